#include <thread>

#include "support.hpp"

namespace {

using pairs = std::pair<row_list, row_list>;
constexpr bk::join_kind all_kinds[]{bk::join_kind::inner, bk::join_kind::left, bk::join_kind::full,
                                    bk::join_kind::semi, bk::join_kind::anti};

template <class Key>
pairs reference_join(const std::vector<Key>& left, const std::vector<Key>& right,
                     bk::join_kind kind) {
  std::map<Key, row_list> rows_of;
  for (std::int64_t row = 0; row < std::ssize(right); ++row) rows_of[right[row]].push_back(row);
  pairs result;
  const auto add = [&](std::int64_t left_row, std::int64_t right_row) {
    result.first.push_back(left_row);
    if (kind < bk::join_kind::semi) result.second.push_back(right_row);
  };
  std::vector<bool> matched(right.size());
  for (std::int64_t row = 0; row < std::ssize(left); ++row) {
    const row_list& matches = rows_of[left[row]];
    if (matches.empty() ? kind != bk::join_kind::inner && kind != bk::join_kind::semi
                        : kind == bk::join_kind::semi) {
      add(row, -1);
    }
    if (kind >= bk::join_kind::semi) continue;
    for (const std::int64_t match : matches) {
      add(row, match);
      matched[match] = true;
    }
  }
  for (std::int64_t row = 0; kind == bk::join_kind::full && row < std::ssize(right); ++row) {
    if (!matched[row]) add(-1, row);
  }
  return result;
}

template <class Key>
void check_joins(const bk::stream& s, const bk::vector<Key>& left, const bk::vector<Key>& right) {
  const bk::join_index index{s, right};
  for (const bk::join_kind kind : all_kinds) {
    CAPTURE(left.size(), right.size(), kind);
    const pairs expected = reference_join(left.to_host(s), right.to_host(s), kind);
    const auto [left_rows, right_rows] = bk::join(s, left, right, kind);
    REQUIRE_THAT(left_rows, equals(s, expected.first));
    REQUIRE_THAT(right_rows, equals(s, expected.second));

    // The same in uneven pieces of 32-bit rows.
    const bk::join_matches matches = index.probe(s, left, kind);
    REQUIRE(matches.size() == expected.first.size());
    bk::vector<std::int32_t> lefts{s, expected.first.size()};
    bk::vector<std::int32_t> rights{s, expected.second.size()};
    for (std::size_t done = 0, size = 1; done < matches.size(); done += size, size = size * 3 + 1) {
      size = std::min(size, matches.size() - done);
      REQUIRE(matches.write(s, done, lefts.slice(done, size)) == size);
      if (!rights.empty()) matches.write(s, done, std::nullopt, rights.slice(done, size));
    }
    REQUIRE_THAT(lefts, equals(s, expected.first));
    REQUIRE_THAT(rights, equals(s, expected.second));
  }
}

}  // namespace

BYKEY_TEST("joins agree with a serial loop", "[join]",
           type_list<std::int32_t, double, std::array<std::int32_t, 3>>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const auto some = sampled<key>(s, 2000, 1, 3000);
  const bk::vector<key> none{s, 0};
  check_joins(s, none, none);
  check_joins(s, some, none);
  check_joins(s, none, some);
  check_joins(s, some, distinct<key>(s, 1500, 1));
  check_joins(s, some, distinct<key>(s, 3000, 1));
  check_joins(s, zipf<key>(s, 1000, 1, 3000), zipf<key>(s, 2000, 1, 2000));
}

BYKEY_TEST("joins on a dense range of keys", "[join]") {
  const bk::stream s = BYKEY_STREAM();
  const auto left = uniform<std::int64_t>(s, 2000, 1, -1500, 1500);
  check_joins(s, left, sequence<std::int64_t>(s, 1000, 999, -2));
  check_joins(s, left, uniform<std::int64_t>(s, 1000, 2, -1000, 1000));
  check_joins(s, left, uniform<std::int64_t>(s, 1000, 3, -50, 50));
}

BYKEY_TEST("joins take keys of several columns", "[join]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> a{s, {1, 1, 2}};
  const bk::vector<double> b{s, {0.0, 5, 0.0}};
  const bk::vector<int> c{s, {2, 1, 3}};
  const bk::vector<double> d{s, {-0.0, -0.0, 5}};
  const auto left = std::tie(a, b);
  const auto right = std::tie(c, d);
  CHECK_THAT(bk::inner_join(s, left, right).right, equals(s, {1, 0}));
  CHECK_THAT(bk::left_join(s, left, right).right, equals(s, {1, -1, 0}));
  CHECK_THAT(bk::full_join(s, left, right).left, equals(s, {0, 1, 2, -1}));
  CHECK_THAT(bk::semi_join(s, left, right), equals(s, {0, 2}));
  CHECK_THAT(bk::anti_join(s, left, right), equals(s, {1}));
}

BYKEY_TEST("a huge join is sized, read in pieces or refused", "[join]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> zeros{s, 10'000'000};
  CHECK(bk::join_size(s, zeros.slice(0, 46'341), zeros.slice(0, 46'341)) == 2'147'488'281);
  const auto some = zeros.slice(0, 65'536);
  const bk::join_matches matches = bk::join_index{s, some}.probe(s, some);
  CHECK(matches.size() == 4'294'967'296);
  CHECK_THAT(matches.rows(s, matches.size() - 2).right, equals(s, {65'534, 65'535}));
  CHECK_THROWS_MATCHES(bk::inner_join(s, zeros, zeros), bk::out_of_memory,
                       Catch::Matchers::MessageMatches(ContainsSubstring("100000000000000 rows")));

  const auto [left, right] =
      bk::inner_join(s, bk::vector<int>{s, {0, 1}}, zeros.slice(0, 1'000'000));
  CHECK_THAT(left, equals(s, zeros.slice(0, 1'000'000)));
  CHECK_THAT(right, equals(s, sequence<std::int64_t>(s, 1'000'000)));
}

BYKEY_TEST("a multiset counts copies", "[multimap]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> queries{s, {2, 2, 4}};
  bk::multiset<int> set{s};
  CHECK(set.count(s, queries) == 0);
  set.insert(s, bk::vector<int>{s, {2, 2, 3}});
  CHECK_THAT(set.count_each(s, queries), equals(s, {2, 2, 0}));
  CHECK_THAT(set.contains(s, queries), equals(s, {1, 1, 0}));
  CHECK(set.count(s, queries) == 4);
  CHECK_THAT(set.retrieve(s, queries).values, equals(s, {0, 1, 0, 1}));
  CHECK_THAT(set.items(s), equals(s, {2, 2, 3}));
  set.clear(s);
  CHECK(set.size() == 0);
  CHECK(set.count(s, queries) == 0);
}

BYKEY_TEST("a multimap retrieves values by query, oldest first", "[multimap]") {
  const bk::stream s = BYKEY_STREAM();
  const auto keys = zipf<std::uint64_t>(s, 6000, 1, 1000);
  const auto values = uniform<float>(s, keys.size(), 2);
  const auto queries = sampled<std::uint64_t>(s, 500, 1, 2000);
  bk::multimap<std::uint64_t, float> map{s};
  for (const std::size_t rows : {0, 1, 999, 5000}) {
    map.insert(s, keys.slice(map.size(), rows), values.slice(map.size(), rows));
    const pairs expected = reference_join(
        queries.to_host(s), bk::to_host(s, keys.slice(0, map.size())), bk::join_kind::inner);
    row_list offsets;
    for (std::int64_t query = 0; query <= std::ssize(queries); ++query) {
      offsets.push_back(std::ranges::lower_bound(expected.first, query) - expected.first.begin());
    }
    const auto found = map.retrieve(s, queries);
    CHECK_THAT(found.offsets, equals(s, offsets));
    CHECK_THAT(found.values,
               equals(s, bk::gather(s, values, bk::vector<std::int64_t>{s, expected.second})));
  }
  CHECK_THAT(map.items(s), equals(s, std::tie(keys, values)));
}

BYKEY_TEST("many threads make the first query of a multiset", "[multimap]") {
  const bk::stream s = BYKEY_STREAM();
  const auto keys = zipf<int>(s, 50'000, 1, 1000);
  bk::multiset<int> set{s};
  set.insert(s, keys);
  const std::size_t expected = bk::join_size(s, keys, keys);
  std::vector<std::size_t> counts(8);
  {
    std::vector<std::jthread> threads;
    for (std::size_t& count : counts) {
      threads.emplace_back([&] { count = set.count(bk::stream{s.device()}, keys); });
    }
  }
  CHECK(counts == std::vector(8, expected));
}
