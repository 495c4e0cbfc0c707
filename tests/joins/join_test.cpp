#include "support.hpp"

namespace {

/// Puts the rows of a join in no set order into the default one.
pairs in_order(const bk::stream& s, const bk::join_result& rows) {
  pairs listed{rows.left.to_host(s), rows.right.to_host(s)};
  std::vector<std::pair<std::uint64_t, std::int64_t>> both;
  for (std::size_t i = 0; i < listed.first.size(); ++i) {
    both.emplace_back(listed.first[i], listed.second.empty() ? 0 : listed.second[i]);
  }
  std::ranges::sort(both);
  for (std::size_t i = 0; i < both.size(); ++i) {
    listed.first[i] = static_cast<std::int64_t>(both[i].first);
    if (!listed.second.empty()) listed.second[i] = both[i].second;
  }
  return listed;
}

template <class Key>
void check_joins(const bk::stream& s, const bk::vector<Key>& left, const bk::vector<Key>& right,
                 bk::plan plan) {
  // The index must not refer to its keys.
  bk::vector<Key> copy = bk::copy(s, right);
  const bk::join_index index{s, copy, plan};
  bk::fill(s, copy, Key{});
  for (const bk::join_kind kind : all_kinds) {
    CAPTURE(left.size(), right.size(), kind, plan);
    const pairs expected = reference_join(left.to_host(s), right.to_host(s), kind);
    const auto [left_rows, right_rows] = bk::join(s, left, right, kind, {.plan = plan});
    REQUIRE_THAT(left_rows, equals(s, expected.first));
    REQUIRE_THAT(right_rows, equals(s, expected.second));
    REQUIRE(bk::join_size(s, left, right, kind, plan) == expected.first.size());
    const pairs unordered = in_order(s, bk::join(s, left, right, kind, {bk::order::any, plan}));
    REQUIRE_THAT(unordered.first, equals(s, expected.first));
    REQUIRE_THAT(unordered.second, equals(s, expected.second));

    const bk::join_result indexed = index.join(s, left, kind);
    REQUIRE_THAT(indexed.left, equals(s, expected.first));
    REQUIRE_THAT(indexed.right, equals(s, expected.second));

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

BYKEY_TEST("joins agree with a serial loop", "[join]", type_list<std::int32_t, double, triple>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const bk::plan plan = EVERY_PLAN();
  const auto some = sampled<key>(s, 2000, 1, 3000);
  const bk::vector<key> none{s, 0};
  check_joins(s, none, none, plan);
  check_joins(s, some, none, plan);
  check_joins(s, none, some, plan);
  check_joins(s, some, distinct<key>(s, 1500, 1), plan);
  check_joins(s, some, distinct<key>(s, 3000, 1), plan);
  check_joins(s, zipf<key>(s, 1000, 1, 3000), zipf<key>(s, 2000, 1, 2000), plan);
}

BYKEY_TEST("joins of one tile, whose right keys repeat", "[join]",
           type_list<std::int32_t, std::int64_t>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const auto check = [&](std::size_t left, std::size_t right, std::size_t pool) {
    check_joins(s, sampled<key>(s, left, 1, pool + pool / 2), sampled<key>(s, right, 1, pool),
                bk::plan::automatic);
  };
  check(1, 2, 1);
  check(3, 4096, 1);
  check(40, 513, 5);
  check(1025, 1024, 1000);
  check(4096, 4096, 3000);
  check(4097, 4095, 3000);
}

BYKEY_TEST("joins of many tiles", "[join]", type_list<std::uint32_t, std::int64_t>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const bk::plan plan = EVERY_PLAN();
  const auto left = sampled<key>(s, 9001, 1, 20'000);
  check_joins(s, left, distinct<key>(s, 4096, 1), plan);
  check_joins(s, left, distinct<key>(s, 20'000, 1), plan);
  check_joins(s, left, sampled<key>(s, 17'000, 1, 15'000), plan);
  const auto edges = edge_values<key>(s);
  check_joins(s, edges, edges, plan);
}

BYKEY_TEST("joins of narrow keys", "[join]",
           type_list<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const auto left = sampled<key>(s, 5001, 1, 256);
  check_joins(s, left, distinct<key>(s, 200, 1), bk::plan::automatic);
  check_joins(s, left, sampled<key>(s, 300, 1, 200), bk::plan::automatic);
}

BYKEY_TEST("a selective join keeps no memory for the rows that it drops", "[join]") {
  const bk::stream s = BYKEY_STREAM();
  const auto left = sampled<std::int32_t>(s, 100'003, 1, 100'000);
  for (const std::size_t right_rows : {100, 5000}) {
    const auto right = distinct<std::int32_t>(s, right_rows, 1);
    const pairs expected = reference_join(left.to_host(s), right.to_host(s), bk::join_kind::inner);
    for (const bk::join_result& rows :
         {bk::inner_join(s, left, right), bk::join_index{s, right}.join(s, left)}) {
      CHECK_THAT(rows.left, equals(s, expected.first));
      CHECK_THAT(rows.right, equals(s, expected.second));
      CHECK(rows.left.capacity() + rows.right.capacity() <= 4 * expected.first.size());
    }
  }
}

BYKEY_TEST("a short left side and a long right one", "[join]", type_list<float, triple>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const bk::plan plan = bk::plan::automatic;
  const auto right = sampled<key>(s, 6000, 1, 1000);
  check_joins(s, bk::vector<key>{s, 0}, right, plan);
  check_joins(s, distinct<key>(s, 500, 1, 700), right, plan);
  check_joins(s, sampled<key>(s, 700, 1, 1500), right, plan);
  // More pairs than rows.
  check_joins(s, sampled<key>(s, 700, 1, 300), sampled<key>(s, 6000, 1, 300), plan);
}

BYKEY_TEST("a heavy key is shared out between tiles of light ones", "[join]") {
  const bk::stream s = BYKEY_STREAM();
  auto left = distinct<int>(s, 9000, 1);
  auto right = distinct<int>(s, 40'000, 1, 5000);
  bk::fill(s, right.slice(3000, 35'000), 7);
  for (const std::size_t row : {4095, 8000}) left.set(s, row, 7);
  check_joins(s, left, right, GENERATE(bk::plan::automatic, bk::plan::partitioned));
}

BYKEY_TEST("joins on a dense range of keys", "[join]") {
  const bk::stream s = BYKEY_STREAM();
  const auto left = uniform<std::int64_t>(s, 2000, 1, -15'000, 15'000);
  const bk::plan plan = bk::plan::automatic;
  check_joins(s, left, sequence<std::int64_t>(s, 5000, 4999, -2), plan);
  check_joins(s, left, uniform<std::int64_t>(s, 5000, 2, -10'000, 10'000), plan);
  check_joins(s, left, uniform<std::int64_t>(s, 5000, 3, -500, 500), plan);
}

BYKEY_TEST("long sides give the same rows through every plan", "[join]",
           type_list<std::int32_t, std::uint64_t>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const std::size_t rows = s.device().is_cuda() ? 9'000'001 : 600'001;
  const auto check = [&](const bk::vector<key>& left, const bk::vector<key>& right) {
    // Sorting and searching give the number of each left row's matches.
    const auto sorted = bk::gather(s, right, bk::argsort(s, right));
    const auto size = bk::reduce(s, bk::upper_bound(s, sorted, left)).get() -
                      bk::reduce(s, bk::lower_bound(s, sorted, left)).get();
    const auto expected = bk::inner_join(s, left, right, {.plan = bk::plan::direct});
    REQUIRE(std::ssize(expected.left) == size);
    REQUIRE_THAT(bk::gather(s, left, expected.left),
                 equals(s, bk::gather(s, right, expected.right)));
    for (const bk::order order : {bk::order::first_seen, bk::order::any}) {
      auto found = bk::inner_join(s, left, right, {order});
      if (order == bk::order::any) {
        bk::sort_by_key(s, found.right, found.left);
        bk::sort_by_key(s, found.left, found.right);
      }
      REQUIRE_THAT(found.left, equals(s, expected.left));
      REQUIRE_THAT(found.right, equals(s, expected.right));
    }
  };
  check(sampled<key>(s, rows, 1, 2 * rows), distinct<key>(s, rows, 1));
  check(sampled<key>(s, rows, 1, rows / 2), sampled<key>(s, rows, 1, rows / 2));
  check(zipf<key>(s, rows, 1, rows), distinct<key>(s, rows, 1));
  check(distinct<key>(s, rows / 4, 1), zipf<key>(s, rows, 1, rows));
  check(distinct<key>(s, rows / 10, 1), sampled<key>(s, rows, 1, rows / 5));
  check(sampled<key>(s, rows, 1, 150), distinct<key>(s, 100, 1));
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

  CHECK_THROWS_WITH(bk::inner_join(s, some, some, {bk::order::sorted}),
                    ContainsSubstring("order is"));

  const auto [left, right] =
      bk::inner_join(s, bk::vector<int>{s, {0, 1}}, zeros.slice(0, 1'000'000));
  CHECK_THAT(left, equals(s, zeros.slice(0, 1'000'000)));
  CHECK_THAT(right, equals(s, sequence<std::int64_t>(s, 1'000'000)));
}

BYKEY_TEST("a join of more than 2^31 rows on either side", "[join][large]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const std::int64_t rows = (std::int64_t{1} << 31) + 5;
  auto many = sequence<std::uint32_t>(s, rows);
  const auto last = static_cast<std::uint32_t>(rows - 1);
  const bk::vector<std::uint32_t> few{s, {last, UINT32_MAX, 3}};
  CHECK_THAT(bk::inner_join(s, many, few).left, equals(s, row_list{3, rows - 1}));
  CHECK_THAT(bk::left_join(s, few, many).right, equals(s, row_list{rows - 1, -1, 3}));
  CHECK_THAT(bk::match_rows(s, few, many).rows(s).right, equals(s, row_list{rows - 1, 3}));
  {
    const bk::join_matches matches = bk::match_rows(s, many, few, bk::join_kind::full);
    REQUIRE(matches.size() == many.size() + 1);
    CHECK_THAT(matches.rows(s, rows - 1).left, equals(s, row_list{rows - 1, -1}));
    CHECK_THAT(matches.rows(s, rows - 1).right, equals(s, {0, 1}));
    bk::vector<std::int32_t> narrow{s, 1};
    CHECK_THROWS_AS(matches.write(s, 0, narrow), bk::invalid_argument);
  }
  // With runs: first from sorted keys, then from the table's matches.
  bk::fill(s, many.slice(4, rows - 7), 2);
  many.set(s, rows - 2, 3);
  CHECK_THAT(bk::match_rows(s, few, many).rows(s).right,
             equals(s, row_list{rows - 1, 3, rows - 2}));
  CHECK_THAT(bk::inner_join(s, few, many, {.plan = bk::plan::direct}).right,
             equals(s, row_list{rows - 1, 3, rows - 2}));
  CHECK(bk::join_size(s, many.slice(2, 1), many) == many.size() - 6);
}
