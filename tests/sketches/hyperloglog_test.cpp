#include <bit>
#include <cmath>
#include <limits>

#include "support.hpp"

namespace {

using sketch64 = bk::hyperloglog<std::uint64_t>;

bytes registers_of(const bytes& stored) { return {stored.begin() + 16, stored.end() - 8}; }

/// The mean and the root mean square of relative errors.
struct errors {
  void add(double estimate, double truth) {
    sum += estimate / truth - 1;
    squares += std::pow(estimate / truth - 1, 2);
    ++count;
  }
  double mean() const { return sum / count; }
  double spread() const { return std::sqrt(squares / count); }

  double sum = 0, squares = 0, count = 0;
};

}  // namespace

BYKEY_TEST_LIST(
    "a sketch has the registers of a serial loop", "[hyperloglog]",
    type_list<std::uint16_t, std::uint32_t, std::uint64_t, float, std::array<int, 3>,
              std::array<int, 4>, std::array<std::int64_t, 4>, std::array<std::int16_t, 32>>) {
  const bk::stream s = BYKEY_STREAM();
  const int precision = GENERATE(4, 12);
  const bool masked = GENERATE(false, true);
  const auto all = uniform<TestType>(s, 50'001, 1);
  const auto keys = all.slice(1, all.size() - 1);
  const auto mask = uniform<bk::flag>(s, keys.size(), 2, masked ? 0 : 1, 2);
  bk::hyperloglog<TestType> sketch{s, precision, 5};
  masked ? sketch.add_if(s, keys, mask) : sketch.add(s, keys);

  bytes expected(std::size_t{1} << precision);
  const std::vector host = bk::to_host(s, keys);
  const std::vector wanted = mask.to_host(s);
  const bk::detail::sketch_ref hasher = sketch.untyped().ref(s);
  for (std::size_t i = 0; i < host.size(); ++i) {
    if (wanted[i] == 0) continue;
    const std::uint64_t hash = hasher.hash(bk::detail::cell_of(host[i]));
    const int rank = std::min(std::countl_zero(hash << precision), 64 - precision) + 1;
    std::byte& best = expected[hash >> (64 - precision)];
    best = std::max(best, static_cast<std::byte>(rank));
  }
  REQUIRE((registers_of(sketch.to_bytes(s)) == expected));
}

TEST_CASE("merged halves equal the whole, on any device and thread count", "[hyperloglog]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::stream host{bk::device::cpu()};
  const std::size_t distinct_keys = GENERATE(100, 4'000'000);
  const auto keys = sampled<std::uint64_t>(s, 4'500'000, 1, distinct_keys);
  const std::vector host_keys = keys.to_host(s);
  for (const int precision : {4, 15, 16, 17, 18}) {
    sketch64 whole{host, precision};
    {
      const thread_count serial{1};
      whole.add(host, host_keys);
    }
    for (const std::size_t threads : {2, 64}) {
      CAPTURE(distinct_keys, precision, threads);
      const thread_count limit{threads};
      const std::size_t split = threads == 2 ? keys.size() / 2 : 1000;
      sketch64 left{s, precision};
      sketch64 right{s, precision};
      left.add(s, keys.slice(0, split));
      right.add(s, keys.slice(split, keys.size() - split));
      left.merge(s, right);
      left.merge(s, left);
      REQUIRE((left.to_bytes(s) == whole.to_bytes(host)));
      REQUIRE(left.estimate(s).get() == whole.estimate(host).get());
      left.clear(s);
      REQUIRE(left.estimate(s).get() == 0);
    }
  }
}

BYKEY_TEST_LIST("repeated keys give the same registers at every precision", "[hyperloglog]",
                type_list<std::uint16_t, std::uint32_t, std::uint64_t>) {
  limited_memory memory;
  const bk::stream s = BYKEY_STREAM();
  const bk::stream host{bk::device::cpu()};
  const int precision = GENERATE(4, 14, 16, 17, 18);
  const std::size_t count = (std::size_t{8} << precision) + 40'000;
  const auto keys =
      zipf<TestType>(s, count, 1, GENERATE(1, 3, sizeof(TestType) > 2 ? 1'000'000 : 60'000));
  bk::hyperloglog<TestType> expected{host, precision};
  expected.add(host, keys.to_host(s));
  for (const std::size_t scratch : {limited_memory::no_limit, std::size_t{0}}) {
    CAPTURE(precision, scratch);
    memory.set_limit(scratch);
    bk::hyperloglog<TestType> sketch{s, precision};
    sketch.add(s.with_memory(memory), keys);
    REQUIRE((sketch.to_bytes(s) == expected.to_bytes(host)));
  }
}

// The registers are the same on every back end, so the CPU stands for all.
TEST_CASE("errors over many seeds match theory", "[hyperloglog]") {
  const bk::stream s{bk::device::cpu()};
  const auto [precision, seeds] =
      GENERATE(std::pair{4, 10'000}, std::pair{8, 2000}, std::pair{12, 300});
  const bool consecutive = GENERATE(false, true);
  const std::size_t registers = std::size_t{1} << precision;
  const auto keys = consecutive ? sequence<std::uint64_t>(s, 32 * registers)
                                : distinct<std::uint64_t>(s, 32 * registers, 1);
  // The counts straddle the range in which older estimators change their formula.
  const std::vector<std::size_t> counts{registers / 4, registers, 5 * registers / 2, 5 * registers,
                                        keys.size()};
  std::vector<errors> seen(counts.size());
  for (int seed = 0; seed < seeds; ++seed) {
    sketch64 sketch{s, precision, static_cast<std::uint64_t>(seed)};
    for (std::size_t i = 0; i < counts.size(); ++i) {
      sketch.add(s, keys.slice(0, counts[i]));
      seen[i].add(sketch.estimate(s).get(), static_cast<double>(counts[i]));
    }
  }
  const double theory = bk::hyperloglog_error(precision);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    CAPTURE(precision, consecutive, counts[i], seen[i].mean(), seen[i].spread(), theory);
    CHECK(std::abs(seen[i].mean()) < 3.5 * theory / std::sqrt(seeds));
    CHECK(seen[i].spread() < 1.12 * theory);
  }
  CHECK(seen.back().spread() > 0.88 * theory);
}

BYKEY_TEST("a billion keys are estimated without bias", "[hyperloglog][large]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const auto keys = sequence<std::uint32_t>(s, 1'000'000'000);
  const int precision = GENERATE(4, 14, 18);
  constexpr int seeds = 100;
  errors seen;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    bk::hyperloglog<std::uint32_t> sketch{s, precision, seed};
    sketch.add(s, keys);
    seen.add(sketch.estimate(s).get(), 1e9);
  }
  const double theory = bk::hyperloglog_error(precision);
  CAPTURE(precision, seen.mean(), seen.spread(), theory);
  CHECK(std::abs(seen.mean()) < 3.5 * theory / std::sqrt(seeds));
  CHECK(seen.spread() < 1.3 * theory);
}

BYKEY_TEST_LIST("zeros are one key and NaNs another", "[hyperloglog]", type_list<float, double>) {
  const bk::stream s = BYKEY_STREAM();
  constexpr TestType nan = std::numeric_limits<TestType>::quiet_NaN();
  const TestType forms[]{0.0, -0.0, nan, -nan, std::numeric_limits<TestType>::signaling_NaN()};
  std::vector<TestType> keys(GENERATE(5, 50'000));
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = forms[i % 5];
  bk::hyperloglog<TestType> sketch{s, 12};
  sketch.add(s, on(s, keys));
  CHECK(std::abs(sketch.estimate(s).get() - 2) < 0.001);
}

TEST_CASE("a sketch refuses bad arguments", "[hyperloglog]") {
  const bk::stream s = BYKEY_STREAM();
  CHECK_THROWS_WITH((sketch64{s, 3}), ContainsSubstring("precision is 3, not 4 to 18"));
  CHECK_THROWS_WITH((sketch64{s, 19}), ContainsSubstring("precision is 19"));
  CHECK(bk::hyperloglog_precision_for(0.01) == 14);
  CHECK(bk::hyperloglog_precision_for(1) == 4);
  CHECK_THROWS_WITH(bk::hyperloglog_precision_for(0.002), ContainsSubstring("the least is"));

  sketch64 sketch{s};
  CHECK_THROWS_WITH(sketch.merge(s, sketch64{s, 13}), ContainsSubstring("precision 13, not 14"));
  CHECK_THROWS_WITH(sketch.merge(s, sketch64{s, 14, 1}), ContainsSubstring("seed 1, not 0"));
  CHECK_THROWS_WITH(sketch.untyped().add(s, bk::vector<int>{s, 3}), ContainsSubstring("int32"));
  sketch.add(s, bk::vector<std::uint64_t>{});
  CHECK(sketch.estimate(s).get() == 0);
}
