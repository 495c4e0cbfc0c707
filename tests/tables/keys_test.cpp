// Every value of every key type is a legal key.
#include <array>
#include <cmath>
#include <limits>

#include "support.hpp"

BYKEY_TEST("a table fills, clears and fills again", "[table]", fill_types) {
  using T = get<0, TestType>;
  check_fill_and_clear<bk::static_map<T, T>>(BYKEY_STREAM(), EVERY_PLAN());
}

BYKEY_TEST("edge values are stored, found, listed and erased", "[table]",
           type_list<std::int8_t, std::uint16_t, std::int32_t, std::int64_t, bk::int128>) {
  using T = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const auto keys = sizeof(T) <= 2 ? distinct<T>(s, distinct_count<T>(), 1) : edge_values<T>(s);
  bk::hash_map<T, T> map{s, 0, EVERY_PLAN()};
  REQUIRE(map.insert(s, keys, keys).get() == bk::insert_counts{keys.size(), 0, 0});
  map.rehash(s, 4 * keys.size());
  REQUIRE(map.count(s, keys).get() == keys.size());
  REQUIRE_THAT(map.find(s, keys, T{5}).values, equals(s, keys));
  REQUIRE_THAT(map.items(s).first, equals_as_multiset(s, keys));
  REQUIRE(map.erase(s, keys).get() == keys.size());
  REQUIRE(map.count(s, keys).get() == 0);
}

BYKEY_TEST("the zeros are one key and so are the NaNs", "[table]",
           type_list<bk::half, bk::bfloat16, float, double>) {
  using T = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const bk::table_options options = EVERY_PLAN();
  const T nan = std::numeric_limits<T>::quiet_NaN();
  T all_ones;
  std::memset(static_cast<void*>(&all_ones), 0xff, sizeof all_ones);
  const auto keys = on<T>(s, {T(-0.0), all_ones, T(0.0), nan, T(-nan)});

  bk::hash_map<T, int> map{s, 0, options};
  REQUIRE(map.insert(s, keys, sequence<int>(s, 5)).get() == bk::insert_counts{2, 3, 0});
  REQUIRE_THAT(map.find(s, keys).values, equals(s, std::vector{0, 1, 0, 1, 1}));
  auto listed = map.items(s).first.to_host(s);
  if (listed[0] != T(0)) std::swap(listed[0], listed[1]);
  REQUIRE_THAT(listed, bitwise_equals(std::vector{T(0.0), nan}));

  using pair = std::array<T, 2>;
  bk::hash_set<pair> pairs{s, 0, options};
  const auto rows = on<pair>(s, {{T(-0.0), all_ones}, {T(0.0), nan}, {nan, T(0.0)}, {T(1), nan}});
  REQUIRE(pairs.insert(s, rows).get().inserted == 3);
}

TEST_CASE("rows, structs, enums and bools are keys", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  using triple = std::array<std::int32_t, 3>;
  bk::hash_set<triple> triples{s, 0, EVERY_PLAN()};
  triples.insert(s, on<triple>(s, {{1, 2, 3}, {1, 2, 4}, {1, 2, 3}}));
  REQUIRE_THAT(triples, equals_as_multiset(s, std::vector<triple>{{1, 2, 3}, {1, 2, 4}}));

  struct edge {
    std::uint16_t from, to;
  };
  bk::hash_set<edge> edges{s};
  REQUIRE(edges.insert(s, on<edge>(s, {{1, 2}, {2, 1}, {1, 2}})).get().inserted == 2);

  enum class colour : std::uint8_t { red, green };
  bk::hash_set<colour> colours{s};
  REQUIRE(colours.insert(s, on<colour>(s, {colour::green, colour::green})).get().inserted == 1);

  bk::hash_set<bool> truths{s};
  REQUIRE(truths.insert(s, bk::vector{s, std::array{true, false, true}}).get().inserted == 2);
}

TEST_CASE("pairs go in as one array", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  using pair = std::pair<std::int16_t, double>;
  const auto pairs = on<pair>(s, {{-1, 0.5}, {7, 2.0}, {-1, 4.0}});
  const auto keys = on<std::int16_t>(s, {-1, 7, 8});
  bk::hash_map<std::int16_t, double> map{s, 0, EVERY_PLAN()};
  map.insert_if(s, pairs, on<bk::flag>(s, {1, 0, 1}));
  REQUIRE_THAT(map.find(s, keys, -1).values, equals(s, std::vector{0.5, -1.0, -1.0}));
  map.insert(s, pairs);
  map.insert_or_apply(s, pairs, bk::plus{});
  REQUIRE_THAT(map.find(s, keys).values, equals(s, std::vector{5.0, 4.0, 0.0}));
  bk::vector<double> stored{s, 3};
  bk::vector<bk::flag> inserted{s, 3};
  map.insert_and_find(s, pairs, bk::into(stored, inserted));
  REQUIRE_THAT(stored, equals(s, std::vector{5.0, 4.0, 5.0}));
  map.insert_or_assign(s, pairs);
  REQUIRE_THAT(map.find_if(s, keys, on<bk::flag>(s, {1, 0, 1})).values,
               equals(s, std::vector{4.0, 0.0, 0.0}));
  REQUIRE_THAT(map.contains_if(s, keys, on<bk::flag>(s, {0, 1, 1})),
               equals(s, std::vector<bk::flag>{0, 1, 0}));
}

TEST_CASE("arrays may start anywhere in a buffer", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  const auto keys = distinct<std::uint16_t>(s, 5000, 1);
  const auto values = uniform<std::uint8_t>(s, 5000, 2);
  bk::hash_map<std::uint16_t, std::uint8_t> map{s, 0, EVERY_PLAN()};
  map.insert(s, keys.slice(3, 4990), values.slice(7, 4990));
  bk::vector<std::uint8_t> out{s, 5000};
  map.find(s, keys.slice(3, 4990), bk::into(out.slice(1, 4990)));
  std::vector<std::uint8_t> expected(5000);
  std::copy_n(values.to_host(s).begin() + 7, 4990, expected.begin() + 1);
  REQUIRE_THAT(out, equals(s, expected));
}
