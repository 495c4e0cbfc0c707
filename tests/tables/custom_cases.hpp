// Policies, operators and views, which are compiled in the user's file. nvcc compiles these cases
// for every back end where there is a toolkit, and else g++ does for the CPU.
#pragma once

#include <array>

#include "model.hpp"

namespace {

struct constant_hash {
  BYKEY_HOST_DEVICE std::size_t operator()(std::uint32_t) const { return 7; }
};
using colliding = bk::table_policy<bk::double_hashing, bk::best_slots, constant_hash>;
using colliding_map = bk::static_map<std::uint32_t, std::uint32_t, colliding>;

/// Keys are equal when their last decimal digits are.
struct digit_hash {
  BYKEY_HOST_DEVICE std::size_t operator()(std::uint32_t key) const { return key % 10; }
};
struct digit_equal {
  BYKEY_HOST_DEVICE bool operator()(std::uint32_t a, std::uint32_t b) const {
    return a % 10 == b % 10;
  }
};

struct range {
  double low, high;
};
struct hull {
  BYKEY_HOST_DEVICE range operator()(range a, range b) const {
    return {a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
  }
};
struct times {
  BYKEY_HOST_DEVICE std::uint32_t operator()(std::uint32_t a, std::uint32_t b) const {
    return a * b;
  }
};

template <class View, class Key>
struct insert_through {
  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    bk::detail::atomic_add(&tally[static_cast<int>(view.insert(keys[i], keys[i]))], 1);
  }
  View view;
  bk::span<const Key> keys;
  bk::span<std::uint64_t> tally;
};

template <class View, class Key>
struct find_through {
  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    const auto [value, found] = view.find(keys[i]);
    out[i] = found && view.contains(keys[i]) ? value : Key{};
  }
  View view;
  bk::span<const Key> keys;
  bk::span<Key> out;
};

template <class View, class Key>
struct erase_through {
  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    bk::detail::atomic_add(&tally[0], view.erase(keys[i]) ? 1 : 0);
  }
  View view;
  bk::span<const Key> keys;
  bk::span<std::uint64_t> tally;
};

struct scatter_items {
  BYKEY_HOST_DEVICE void operator()(std::int32_t key, std::int64_t value) const {
    out[key + 1] = value;
  }
  bk::span<std::int64_t> out;
};

template <class Map, class Key = typename Map::key_type>
bk::insert_counts insert_through_view(const bk::stream& s, Map& map, const bk::vector<Key>& keys) {
  bk::vector<std::uint64_t> tally{s, 3};
  bk::for_each_index(s, keys.size(),
                     insert_through<typename Map::view_type, Key>{map.view(s), keys, tally});
  const auto counts = tally.to_host(s);
  return {counts[0], counts[1], counts[2]};
}

}  // namespace

BYKEY_TEST("a linear-probing table fills, clears and fills again", "[table]", fill_types,
           value_list<1U, 5U>) {
  using T = get<0, TestType>;
  using policy = bk::table_policy<bk::linear_probing, get<1, TestType>::value>;
  check_fill_and_clear<bk::static_map<T, T, policy>>(BYKEY_STREAM(), EVERY_PLAN());
}

TEST_CASE("a table takes its capacity under a constant hash", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::table_options options = EVERY_PLAN();
  const auto check = [&](std::size_t count) {
    colliding_map map{s, count, options};
    const auto keys = distinct<std::uint32_t>(s, count, 1);
    REQUIRE(map.insert(s, keys, keys).get() == bk::insert_counts{count, 0, 0});
    REQUIRE(map.size(s).get() == count);
    REQUIRE(map.count(s, keys.slice(count - count % 67, count % 67)).get() == count % 67);
  };
  for (std::size_t count = 0; count <= 64; ++count) check(count);
  // The keys overflow from segment to segment, which takes quadratic time.
  check(options.plan == bk::plan::partitioned ? 50'000 : 3000);
}

TEST_CASE("erasing a key does not hide or double those behind it", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  colliding_map map{s, 100, EVERY_PLAN()};
  const auto keys = sequence<std::uint32_t>(s, 20, 1);
  const auto one = keys.slice(0, 1);
  const auto last = keys.slice(19, 1);
  REQUIRE(map.insert(s, keys.slice(0, 19), keys.slice(0, 19)).get().inserted == 19);
  REQUIRE(map.insert(s, last, last).get().inserted == 1);
  REQUIRE(map.erase(s, keys.slice(0, 19)).get() == 19);
  REQUIRE(map.count(s, last).get() == 1);
  REQUIRE(map.insert(s, last, one).get() == bk::insert_counts{0, 1, 0});
  REQUIRE(map.size(s).get() == 1);
  REQUIRE(map.erase(s, last).get() == 1);
  REQUIRE(map.count(s, keys).get() == 0);
}

TEST_CASE("random calls under custom policies agree with the model", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(2);
  const bk::table_options options = EVERY_PLAN();
  const auto check = [&](auto map) {
    modelled_table table{s, std::move(map.untyped())};
    run_random_calls(table, s, seed, 300, 200, 40);
  };
  check(colliding_map{s, 100, options});
  check(bk::hash_map<std::uint32_t, std::uint32_t, bk::table_policy<bk::linear_probing, 1>>{
      s, 0, options});
  check(bk::static_map<std::uint64_t, std::uint64_t, bk::table_policy<bk::linear_probing, 5>>{
      s, 99, options});
}

TEST_CASE("of keys that a user's equality joins, the first is kept", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  using policy = bk::table_policy<bk::double_hashing, 16, digit_hash, digit_equal>;
  bk::hash_map<std::uint32_t, std::uint32_t, policy> map{s, 0, EVERY_PLAN()};
  const auto keys = sequence<std::uint32_t>(s, 50'000);
  REQUIRE(map.insert_or_assign(s, keys, keys).get().inserted == 10);
  REQUIRE_THAT(map.items(s).first, equals_as_multiset(s, keys.slice(0, 10)));
  REQUIRE_THAT(map.find(s, keys.slice(20, 10)).values, equals(s, keys.slice(49'990, 10)));
}

TEST_CASE("a user's operator combines narrow and wide values", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::table_options options = EVERY_PLAN();
  const auto keys = uniform<std::uint32_t>(s, 20'000, 1, 0, 49);
  const auto odd = sequence<std::uint32_t>(s, keys.size(), 1, 2);
  std::vector<std::uint32_t> products(50, 1);
  std::vector<range> ranges;
  std::vector<range> hulls(50, {1e9, -1});
  for (const std::uint32_t key : keys.to_host(s)) {
    const auto row = static_cast<std::uint32_t>(ranges.size());
    products[key] *= 2 * row + 1;
    ranges.push_back({row * 1.0, row * 2.0});
    hulls[key] = hull{}(hulls[key], ranges.back());
  }
  const auto all_keys = sequence<std::uint32_t>(s, 50);
  bk::hash_map<std::uint32_t, std::uint32_t> narrow{s, 0, options};
  narrow.insert_or_apply(s, keys, odd, times{});
  REQUIRE_THAT(narrow.find(s, all_keys).values, equals(s, products));
  bk::hash_map<std::uint32_t, range> wide{s, 0, options};
  wide.insert_or_apply(s, keys, on(s, ranges), hull{});
  REQUIRE_THAT(wide.find(s, all_keys).values, bitwise_equals(s, hulls));
}

BYKEY_TEST("views insert, find and erase beside batch calls", "[table]",
           type_list<std::uint32_t, std::array<std::uint16_t, 5>>) {
  using T = get<0, TestType>;
  using map_type = bk::hash_map<T, T>;
  const bk::stream s = BYKEY_STREAM();
  map_type map{s, 30'000, EVERY_PLAN()};
  const auto early = sampled<T>(s, 100'000, 1, 1000);
  REQUIRE(insert_through_view(s, map, early) == bk::insert_counts{1000, 99'000, 0});
  const auto late = distinct<T>(s, 25'000, 1, 1000);
  REQUIRE(map.insert(s, late, late).get().inserted == late.size());

  const auto all = distinct<T>(s, 26'000, 1);
  bk::vector<T> out{s, all.size()};
  bk::for_each_index(
      s, all.size(),
      find_through<typename map_type::const_view_type, T>{std::as_const(map).view(s), all, out});
  REQUIRE_THAT(out, equals(s, all));

  bk::vector<std::uint64_t> erased{s, 1};
  bk::for_each_index(s, early.size(),
                     erase_through<typename map_type::view_type, T>{map.view(s), early, erased});
  REQUIRE(erased.to_host(s)[0] == 1000);
  REQUIRE(map.count(s, all).get() == late.size());

  const std::size_t room = map.capacity() - late.size();
  REQUIRE(insert_through_view(s, map, distinct<T>(s, 50'000, 1, 26'000)) ==
          bk::insert_counts{room, 0, 50'000 - room});
  REQUIRE(map.insert(s, all, all).get() == bk::insert_counts{1000, late.size(), 0});
}

TEST_CASE("taking a view renews the marks that erasing left", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  using map_type = bk::static_map<std::uint32_t, std::uint32_t>;
  map_type map{s, 5000, {.load_factor = 0.9}};
  const auto keys = distinct<std::uint32_t>(s, 5000, 1);
  REQUIRE(insert_through_view(s, map, keys).inserted == keys.size());
  map.erase(s, keys);
  map.view(s);
  const bk::detail::table_ref table = map.untyped().ref_for_reading(s);
  REQUIRE_THAT((bk::span{table.marks, table.bucket_count, s.device()}),
               equals(s, std::vector<std::uint8_t>(table.bucket_count)));
}

TEST_CASE("for_each visits every item", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  const auto values = uniform<std::int64_t>(s, 100'000, 1);
  bk::hash_map<std::int32_t, std::int64_t> map{s};
  map.insert(s, sequence<std::int32_t>(s, values.size(), -1), values);
  bk::vector<std::int64_t> out{s, values.size()};
  map.for_each(s, scatter_items{out});
  REQUIRE_THAT(out, equals(s, values));
}
