// Batches large enough for every plan to show its edges. Sorting gives the expected result.
#include "support.hpp"

namespace {

template <class Key>
void check_against_sorting(const bk::stream& s, const bk::vector<Key>& keys,
                           bk::group_tuning tuning) {
  CAPTURE(keys.size(), tuning.plan, tuning.expected_groups.value_or(0));
  const auto values = uniform<std::int64_t>(s, keys.size(), 9);
  const auto rows = bk::argsort(s, keys);
  const auto sorted = bk::gather(s, keys, rows);
  const auto [expected_keys, expected_sums] =
      bk::reduce_by_key(s, sorted, bk::gather(s, values, rows));
  const auto numbers = sequence<std::int64_t>(s, keys.size());
  const auto [groups, sums, firsts] =
      bk::group_by(s, keys, {.order = bk::order::sorted, .tuning = tuning}, agg::sum(values),
                   agg::first(numbers));
  REQUIRE_THAT(groups, equals(s, expected_keys));
  REQUIRE_THAT(sums, equals(s, expected_sums));
  REQUIRE_THAT(firsts, equals(s, bk::unique_by_key(s, sorted, rows).second));
  if (tuning.plan != bk::group_plan::automatic) return;

  const auto [seen, seen_sums, last_rows, low_rows] = bk::group_by(
      s, keys, {.tuning = tuning}, agg::sum(values), agg::last(numbers), agg::argmin(values));
  const auto as_seen = bk::argsort(s, firsts);
  const auto lows = bk::reduce_by_key(s, sorted, bk::gather(s, values, rows), bk::minimum{}).second;
  REQUIRE_THAT(seen, equals(s, bk::gather(s, groups, as_seen)));
  REQUIRE_THAT(seen_sums, equals(s, bk::gather(s, sums, as_seen)));
  REQUIRE_THAT(bk::gather(s, values, low_rows), equals(s, bk::gather(s, lows, as_seen)));
  const auto lasts = bk::reduce_by_key(s, sorted, rows, bk::maximum{}).second;
  REQUIRE_THAT(last_rows, equals(s, bk::gather(s, lasts, as_seen)));
}

/// The default order, and all that `unique` tells.
template <class Key>
void check_unique_against_sorting(const bk::stream& s, const bk::vector<Key>& keys) {
  CAPTURE(keys.size());
  const auto rows = bk::argsort(s, keys);
  const auto sorted = bk::gather(s, keys, rows);
  auto [expected_keys, expected_first] = bk::unique_by_key(s, sorted, rows);
  auto expected_counts = bk::run_length_encode(s, sorted).second;
  for (const bk::order order : {bk::order::sorted, bk::order::first_seen}) {
    if (order == bk::order::first_seen) {
      expected_counts = bk::gather(s, expected_counts, bk::argsort(s, expected_first));
      bk::sort_by_key(s, expected_first, expected_keys);
    }
    const auto found = bk::unique(s, keys, {order, true, true, true});
    REQUIRE_THAT(found.keys, equals(s, expected_keys));
    REQUIRE_THAT(found.first, equals(s, expected_first));
    REQUIRE_THAT(found.counts, equals(s, expected_counts));
    REQUIRE_THAT(bk::gather(s, found.keys, found.inverse), equals(s, keys));
    REQUIRE_THAT(bk::unique(s, keys, {order}).keys, equals(s, expected_keys));
  }
}

}  // namespace

BYKEY_TEST("the automatic plan takes keys of every spread", "[group_by]",
           type_list<std::int32_t, std::uint64_t>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const cpu_thread_scope threads{3};
  const std::size_t rows = s.device().is_cuda() ? GENERATE(50'001, 700'001, 5'000'001) : 300'001;
  const auto check = [&](const bk::vector<key>& keys) {
    check_against_sorting(s, keys, {});
    check_unique_against_sorting(s, keys);
  };
  for (const std::size_t groups : {5, 7000, 14'000, 100'000, 50'000'000}) {
    check(sampled<key>(s, rows, groups, groups));
  }
  for (const std::size_t longest : {8, 40}) check(runs<key>(s, rows, 2, 1, longest));

  // Long runs in the first rows alone.
  auto mixed = distinct<key>(s, rows, 1);
  bk::copy(s, runs<key>(s, rows / 10, 3, 20, 30), bk::into(mixed));
  check(mixed);

  // Keys that crowd into some parts of their range.
  auto crowded = uniform<key>(s, rows, 5, 0, 3'000'000);
  for (const key far : {key{300'000'000}, key{2'000'000'000}}) {
    crowded.set(s, 9, far);
    check_unique_against_sorting(s, crowded);
  }

  // A small range around 0, with a few keys far outside it.
  const auto range = bk::copy(s, bk::counting{static_cast<key>(-4000), 9000});
  auto dense = bk::gather(s, range, uniform<int>(s, rows, 4, 0, 8999));
  check(dense);
  bk::copy(s, distinct<key>(s, 5, 1), bk::into(dense.slice(rows / 2 + 7, 5)));
  check(dense);
}

BYKEY_TEST("keys that mostly differ keep their order", "[group_by]",
           type_list<std::uint32_t, std::int64_t>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_GPU_STREAM();
  const std::size_t rows = GENERATE(4097, 1'300'001, 9'000'001, 16'000'001);
  auto keys = distinct<key>(s, rows, 1);
  check_unique_against_sorting(s, keys);
  for (const std::size_t groups : {rows, rows / 8}) {
    check_unique_against_sorting(s, sampled<key>(s, rows, 1, groups));
  }
  // Some keys fill their partitions more and more.
  for (const std::size_t copies : {900, 4000}) {
    for (std::size_t i = 0; i + 1 < std::min<std::size_t>(rows / copies, 300); ++i) {
      bk::fill(s, keys.slice(i * copies + 5, copies), static_cast<key>(i));
    }
    check_against_sorting(s, keys, {});
  }
}

BYKEY_TEST("new keys among copies of the first key and of their neighbours", "[group_by]",
           type_list<std::uint32_t, std::int64_t>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  for (const std::size_t rows : {100, 991, 4001, 70'001}) {
    std::vector<key> keys = distinct<key>(s, rows, 1).to_host(s);
    for (std::size_t i = 9; i < rows; i += 9) keys[i] = keys[0];
    for (std::size_t i = 11; i < rows; i += 11) keys[i] = keys[i - 1 - i % 7];
    check_unique_against_sorting(s, bk::vector<key>{s, keys});
  }
}

BYKEY_TEST("sorted keys whose upper bytes tie", "[unique]") {
  const bk::stream s = BYKEY_STREAM();
  for (const std::int64_t ties : {3, 2048, 2049, 9000}) {
    std::vector<std::int64_t> keys = sampled<std::int64_t>(s, 20'000, 1, 30'000).to_host(s);
    for (std::int64_t i = 0; i < ties; ++i) keys[2 * i] = -1 - i * 7919 % 1000;
    std::vector<std::int64_t> expected = keys;
    std::ranges::sort(expected);
    expected.erase(std::ranges::unique(expected).begin(), expected.end());
    row_list firsts(expected.size());
    for (std::int64_t row = std::ssize(keys); row-- > 0;)
      firsts[std::ranges::lower_bound(expected, keys[row]) - expected.begin()] = row;
    const auto found =
        bk::unique(s, bk::vector<std::int64_t>{s, keys},
                   {bk::order::sorted, true, true, false, {bk::group_plan::sorting}});
    CHECK_THAT(found.keys, equals(s, expected));
    CHECK_THAT(found.first, equals(s, firsts));
    CHECK_THAT(bk::gather(s, found.keys, found.inverse), equals(s, keys));
  }
}

BYKEY_TEST("a second fold of more groups than the GPU's cache holds", "[group_by]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  check_against_sorting(s, sampled<std::int32_t>(s, 17'000'001, 1, 4'000'000), {});
}

// Small enough for a sanitizer.
BYKEY_TEST("each of the GPU's plans takes its fewest rows", "[group_by]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  for (const std::size_t rows : {3000, 9001, 140'001, 1'200'001}) {
    const auto keys = sampled<std::int64_t>(s, rows, 1, 2 * rows);
    const auto expected =
        bk::unique(bk::stream{bk::device::cpu()}, keys.to_host(s), {.counts = true});
    const auto found = bk::unique(s, keys, {.inverse = true, .counts = true});
    CHECK_THAT(found.counts, equals(s, expected.counts.to_host(bk::stream{bk::device::cpu()})));
    CHECK_THAT(bk::gather(s, found.keys, found.inverse), equals(s, keys));
    const auto sorted = bk::unique(
        s, keys,
        {.order = bk::order::sorted,
         .inverse = true,
         .tuning = {rows > 1'000'000 ? bk::group_plan::one_pass : bk::group_plan::automatic}});
    CHECK_THAT(bk::gather(s, sorted.keys, sorted.inverse), equals(s, keys));
    CHECK(std::ranges::is_sorted(sorted.keys.to_host(s)));
  }
}

BYKEY_TEST("every plan takes any number of groups", "[group_by]",
           type_list<std::uint32_t, std::int64_t>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const bk::group_tuning tuning = EVERY_GROUP_PLAN();
  const std::size_t rows = s.device().is_cuda() ? 5'000'001 : 400'001;
  for (const std::size_t groups : {std::size_t{1}, std::size_t{3000}, rows / 20, 10 * rows}) {
    check_against_sorting(s, sampled<key>(s, rows, groups, groups), tuning);
  }
  check_against_sorting(s, zipf<key>(s, rows, 1, rows), tuning);
  check_against_sorting(s, runs<key>(s, rows, 2, 1, 600), tuning);
  check_against_sorting(s, uniform<key>(s, rows, 3, 1000, 50'000), tuning);
}

BYKEY_TEST("a wrong estimate changes no result", "[group_by]") {
  const bk::stream s = BYKEY_STREAM();
  bk::group_tuning tuning = EVERY_GROUP_PLAN();
  const std::size_t rows = s.device().is_cuda() ? 3'000'000 : 300'000;
  for (const std::size_t constant_from : {std::size_t{0}, rows / 10}) {
    auto keys = distinct<std::uint32_t>(s, rows, 1);
    bk::fill(s, keys.slice(constant_from, rows / 10 * 9), 7);
    for (const auto expected : {std::optional<std::size_t>{}, {0}, {SIZE_MAX}}) {
      tuning.expected_groups = expected;
      check_against_sorting(s, keys, tuning);
    }
  }
}

BYKEY_TEST("any number of CPU threads gives the same groups", "[group_by]") {
  const bk::stream s{bk::device::cpu()};
  const cpu_thread_scope threads{GENERATE(1U, 2U, 64U)};
  for (const std::size_t groups : {100, 15'000, 1'000'000}) {
    check_against_sorting(s, sampled<std::uint32_t>(s, 1'000'000, 1, groups), {});
  }
  check_against_sorting(s, zipf<std::uint32_t>(s, 1'000'000, 1, 100'000'000, 1.1), {});
}

BYKEY_TEST("a group-by of more than 2^32 rows", "[group_by][large]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const std::int64_t rows = (std::int64_t{1} << 32) + 5;
  bk::vector<std::int32_t> keys{s, static_cast<std::size_t>(rows)};
  keys.set(s, rows - 1, 9);
  const auto found = bk::unique(s, keys, {.first = true, .counts = true});
  CHECK_THAT(found.first, equals(s, row_list{0, rows - 1}));
  CHECK_THAT(found.counts, equals(s, row_list{rows - 1, 1}));
}

BYKEY_TEST("more rows that mostly differ than one survey can partition", "[group_by][large]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  check_unique_against_sorting(s, sampled<std::uint32_t>(s, 260'000'000, 1, 500'000'000));
}

BYKEY_TEST("more groups than the finest partitions hold", "[group_by][large]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  check_against_sorting(s, sampled<std::int64_t>(s, 120'000'000, 1, 200'000'000), {});
  check_unique_against_sorting(s, sampled<std::int64_t>(s, 50'000'000, 1, 5'000'000));
  check_against_sorting(s, sampled<std::int64_t>(s, 100'000'000, 1, 10'500'000), {});
}
