#include <catch2/generators/catch_generators_range.hpp>

#include "support.hpp"

BYKEY_TEST("a join needs little more memory than its result", "[memory]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::join_kind kind = GENERATE(Catch::Generators::from_range(all_kinds));
  const auto left = sampled<double>(s, 60'000, 1, 200'000);
  const auto right = sampled<double>(s, 50'000, 1, 100'000);
  const auto expected = bk::join(s, left, right, kind);
  const std::size_t result_bytes = 8 * (expected.left.size() + expected.right.size());
  constexpr std::size_t scratch_bytes = 400'000;

  limited_memory memory{scratch_bytes};
  const bk::stream tight = s.with_memory(memory);
  CHECK(bk::join_size(tight, left, right, kind) == expected.left.size());
  memory.set_limit(result_bytes + scratch_bytes);
  {
    const auto [left_rows, right_rows] = bk::join(tight, left, right, kind);
    CHECK_THAT(left_rows, equals(s, expected.left));
    CHECK_THAT(right_rows, equals(s, expected.right));
  }
  CHECK(bk::join(tight, left, right, kind, {bk::order::any}).left.size() == expected.left.size());
  memory.set_limit(result_bytes - 1);
  CHECK_THROWS_WITH(bk::join(tight, left, right, kind),
                    ContainsSubstring(std::to_string(expected.left.size()) + " rows"));
}

BYKEY_TEST("a join outlives the failure of any one allocation", "[memory]") {
  limited_memory memory;
  const bk::stream s = BYKEY_STREAM();
  const bk::stream failing = s.with_memory(memory);
  const auto left = sampled<float>(s, 5000, 1, 8000);
  const auto right = sampled<float>(s, 5000, 1, 4000);
  const auto expected = bk::full_join(failing, left, right);
  const std::size_t allocations = memory.stats().allocations;
  for (std::size_t n = 1; n <= allocations; ++n) {
    memory.fail_allocation(n);
    const auto found = bk::full_join(failing, left, right);
    REQUIRE_THAT(found.left, equals(s, expected.left));
    REQUIRE_THAT(found.right, equals(s, expected.right));
  }
}

BYKEY_TEST("isin and queries of an index run in slices", "[memory]") {
  limited_memory memory{200'000};
  const bk::stream s = BYKEY_STREAM();
  const bk::stream tight = s.with_memory(memory);
  const auto keys = sampled<double>(s, 100'000, 1, 100'000);
  const auto members = sampled<double>(s, 50'000, 1, 50'000);
  const auto expected = bk::isin(s, keys, members);
  bk::vector<bk::flag> flags{s, keys.size()};
  bk::isin(tight, keys, members, bk::into(flags));
  CHECK_THAT(flags, equals(s, expected));

  const bk::join_index index{s, members};
  bk::vector<std::int64_t> counts{s, keys.size()};
  index.count_each(tight, keys, counts);
  CHECK(bk::reduce(s, counts).get() == std::ssize(bk::inner_join(s, keys, members).left));
}

BYKEY_TEST("a key index encodes a long batch in slices", "[memory]") {
  limited_memory memory{1 << 20};
  const bk::stream s = BYKEY_STREAM();
  const bk::stream tight = s.with_memory(memory);
  const auto keys = zipf<double>(s, 500'000, 1, 3000, 1.5);
  bk::key_index<double> index{tight};
  bk::vector<std::int32_t> ids{s, keys.size()};
  index.encode(tight, keys, bk::into(ids));
  CHECK_THAT(ids, equals(s, bk::unique(s, keys, {.inverse = true}).inverse));
  CHECK(memory.stats().refusals > 0);
}

BYKEY_TEST("a key index that runs out of memory forgets the whole batch", "[memory]") {
  limited_memory memory;
  const bk::stream s = BYKEY_STREAM();
  const bk::stream failing = s.with_memory(memory);
  const bk::vector<float> keys{s, {1, 2, 3}};
  bk::vector<std::int32_t> ids{s, 3};
  for (std::size_t n = 1, refusals = 0; refusals + 1 == n; ++n) {
    bk::key_index<float> index{failing};
    index.encode(failing, keys.slice(1, 1));
    memory.fail_allocation(n);
    try {
      index.encode(failing, keys, bk::into(ids));
    } catch (const bk::out_of_memory&) {
      REQUIRE_THAT(index.lookup(s, keys), equals(s, {-1, 0, -1}));
      index.encode(failing, keys, bk::into(ids));
    }
    REQUIRE_THAT(ids, equals(s, {1, 0, 2}));
    refusals = memory.stats().refusals;
  }
}
