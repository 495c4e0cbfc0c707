#include "view_cases.hpp"

BYKEY_TEST_LIST("views on CPU threads agree with batch calls", "[sketch]",
                type_list<std::int16_t, double>) {
  const thread_count limit{GENERATE(1U, 64U)};
  check_views<TestType>(bk::stream{bk::device::cpu()});
}

TEST_CASE("a view takes the hashes of strings", "[bloom]") {
  const bk::stream s{bk::device::cpu()};
  const std::array word{'b', 'y', 'k', 'e', 'y'};
  const std::uint64_t hash = xxh64_of(std::as_bytes(std::span{word}));
  bk::bloom_filter<int> filter{s, 320};
  CHECK(!filter.view(s).contains_hash(hash));
  filter.view(s).add_hash(hash);
  CHECK(filter.view(s).contains_hash(hash));
  reference_filter expected{bytes(320)};
  expected.add(word);
  CHECK((filter.to_bytes(s) == expected.bitset));
}

TEST_CASE("filters and sketches never wait", "[sketch]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const auto keys = distinct<int>(s, 50'000, 1);
  bk::vector<bk::flag> found{s, keys.size()};
  bk::bloom_filter<int> filter{s, 1 << 16, EACH_PLAN()};
  bk::hyperloglog<int> sketch{s, 10};
  const auto calls = [&] {
    filter.clear(s);
    filter.add(s, keys);
    filter.contains(s, keys, bk::into(found));
    sketch.clear(s);
    sketch.add(s, keys);
    return sketch.estimate(s);
  };
  const double expected = calls().get();
  stall held{s};
  const bk::pending_estimate estimate = calls();
  held.release();
  CHECK(estimate.get() == expected);
  CHECK(count_set(s, found) == keys.size());
}
