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
}

}  // namespace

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

BYKEY_TEST("more groups than the finest partitions hold", "[group_by][large]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  check_against_sorting(s, sampled<std::int64_t>(s, 120'000'000, 1, 200'000'000), {});
}
