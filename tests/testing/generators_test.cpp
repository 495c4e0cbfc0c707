#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <string>

#include <bykey/runtime/column.hpp>
#include <bykey/testing.hpp>

namespace bk = bykey;
using namespace bykey::testing;

namespace {

using key_types = type_list<bool, std::int8_t, std::uint32_t, bk::int128, bk::half, double,
                            std::array<float, 3>, custom_type<3>>;

/// The bytes of each element.
std::vector<std::string> bytes_of(const bk::stream& s, const bk::column& values) {
  const bk::span all{static_cast<const char*>(values.data), values.bytes(), values.device};
  const std::vector<char> host = to_host(s, all);
  std::vector<std::string> rows;
  rows.reserve(values.size);
  for (std::size_t i = 0; i < values.size; ++i) {
    rows.emplace_back(&host[i * values.type.bytes()], values.type.bytes());
  }
  return rows;
}

std::size_t count_different(const std::vector<std::string>& rows) {
  return std::set(rows.begin(), rows.end()).size();
}

std::vector<std::size_t> run_lengths(const std::vector<std::string>& rows) {
  std::vector<std::size_t> lengths;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || rows[i] != rows[i - 1]) lengths.push_back(0);
    ++lengths.back();
  }
  return lengths;
}

/// Within five standard deviations of a binomial count.
bool plausible(double count, double draws, double chance) {
  return std::abs(count - draws * chance) <= 5 * std::sqrt(draws * chance * (1 - chance));
}

template <class T>
auto every_generator(const bk::stream& s, std::uint64_t seed) {
  const std::size_t keys = std::min<std::size_t>(distinct_count<T>() / 2, 5000);
  return std::array{uniform<T>(s, 20'000, seed),         distinct<T>(s, keys, seed, 1),
                    sampled<T>(s, 999, seed, keys),      zipf<T>(s, 999, seed, keys, 0.9),
                    queries<T>(s, 999, seed, keys, 0.3), runs<T>(s, {3, 1, 4}, seed),
                    runs<T>(s, 999, seed, 1, 9),         edge_values<T>(s)};
}

}  // namespace

BYKEY_TEST_LIST("a seed gives the same data on every back end", "[generators]", key_types) {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(1);
  const auto here = every_generator<TestType>(s, seed);
  const auto on_cpu = every_generator<TestType>(bk::stream{bk::device::cpu()}, seed);
  for (std::size_t i = 0; i < here.size(); ++i) {
    CAPTURE(i);
    CHECK_THAT(here[i], bitwise_equals(s, on_cpu[i]));
  }
  CHECK_THAT(here[0], !bitwise_equals(s, uniform<TestType>(s, here[0].size(), seed + 1)));
}

BYKEY_TEST_LIST("distinct keys differ, and are no NaN", "[generators]", key_types) {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(1);
  const std::size_t count = std::min<std::size_t>(distinct_count<TestType>(), 65'536);
  const auto keys = distinct<TestType>(s, count, seed);
  CHECK(count_different(bytes_of(s, keys)) == count);
  CHECK_THAT(distinct<TestType>(s, count - 1, seed, 1), equals(s, keys.slice(1, count - 1)));
}

BYKEY_TEST("narrow types run out of keys", "[generators]") {
  const bk::stream s = BYKEY_STREAM();
  CHECK(distinct_count<bk::half>() == 65'536 - 2046 - 1);
  CHECK(distinct_count<std::array<std::uint8_t, 3>>() == 1 << 24);
  CHECK(distinct_count<std::uint64_t>() == SIZE_MAX);
  CHECK_THAT(distinct<std::uint8_t>(s, 256, 1), equals_as_multiset(s, sequence<int>(s, 256)));
  CHECK_THROWS_WITH(distinct<std::uint8_t>(s, 257, 1),
                    "distinct: size is 257 and skip is 0, but uint8 has only 256 keys");
}

BYKEY_TEST_LIST("random keys vary in every bit", "[generators]",
                type_list<std::uint64_t, bk::int128, std::array<std::int16_t, 7>>) {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(2);
  constexpr std::size_t count = 2000;
  for (const auto& keys :
       std::array{uniform<TestType>(s, count, seed), distinct<TestType>(s, count, seed)}) {
    const std::vector<std::string> rows = bytes_of(s, keys);
    for (std::size_t bit = 0; bit < 8 * sizeof(TestType); ++bit) {
      const auto is_set = [&](const std::string& row) {
        return (row[bit / 8] >> bit % 8 & 1) != 0;
      };
      CAPTURE(bit);
      REQUIRE(plausible(std::ranges::count_if(rows, is_set), count, 0.5));
    }
  }
}

BYKEY_TEST_LIST("uniform numbers fill their range evenly", "[generators]",
                type_list<std::int8_t, std::int64_t, bk::half, float, double>) {
  using T = TestType;
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(1);
  constexpr std::size_t count = 10'000;
  const auto numbers = uniform<T>(s, count, seed, T(-3), T(6));
  CHECK_THAT(numbers, bitwise_equals(
                          s, uniform<T>(bk::stream{bk::device::cpu()}, count, seed, T(-3), T(6))));
  const std::vector<T> host = numbers.to_host(s);
  CHECK(std::ranges::all_of(host, [](double x) { return x >= -3 && x <= 6; }));
  const auto above = std::ranges::count_if(host, [](double x) { return x > 5; });
  CHECK(plausible(above, count, std::is_integral_v<T> ? 1.0 / 10 : 1.0 / 9));

  using limits = std::numeric_limits<T>;
  const std::vector<T> all = uniform<T>(s, count, seed, limits::lowest(), limits::max()).to_host(s);
  CHECK(plausible(std::ranges::count_if(all, [](double x) { return x < 0; }), count, 0.5));
  CHECK(std::ranges::all_of(uniform<T>(s, count, seed).to_host(s),
                            [](double x) { return std::isfinite(x); }));
}

BYKEY_TEST("sequences count in any type", "[generators]") {
  const bk::stream s = BYKEY_STREAM();
  CHECK_THAT(sequence<std::uint8_t>(s, 3, 254), equals(s, {254, 255, 0}));
  CHECK_THAT(sequence<bk::int128>(s, 3, 2, -2), equals(s, {2, 0, -2}));
  CHECK_THAT(sequence<bk::bfloat16>(s, 2, -7, 0), equals(s, {-7, -7}));
}

BYKEY_TEST("Zipf and sampled keys have their frequencies", "[generators]") {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(1);
  const double exponent = GENERATE(0.0, 1.0, 1.5);
  constexpr std::size_t draws = 50'000;
  constexpr std::size_t keys = 4095;
  const auto drawn = exponent == 0 ? sampled<int>(s, draws, seed, keys)
                                   : zipf<int>(s, draws, seed, keys, exponent);
  std::map<int, int> counts;
  for (const int key : drawn.to_host(s)) ++counts[key];

  // Ranks are grouped by octave, so that each group gets enough draws.
  std::array<double, 12> seen{};
  std::array<double, 12> weights{};
  double total = 0;
  std::size_t rank = 0;
  for (const int key : distinct<int>(s, keys, seed).to_host(s)) {
    const auto octave = std::bit_width(++rank) - 1;
    seen.at(octave) += counts[key];
    weights.at(octave) += std::pow(rank, -exponent);
    total += std::pow(rank, -exponent);
  }
  CHECK(counts.size() == keys);
  for (std::size_t octave = 0; octave < seen.size(); ++octave) {
    CAPTURE(exponent, octave);
    CHECK(plausible(seen[octave], draws, weights[octave] / total));
  }
}

BYKEY_TEST("queries hit exactly as often as asked, all over the batch", "[generators]") {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(1);
  const double rate = GENERATE(0.0, 0.25, 1.0);
  const std::vector<std::string> keys = bytes_of(s, distinct<std::uint16_t>(s, 1000, seed));
  const std::set present(keys.begin(), keys.end());
  const auto hit = [&](const std::string& key) { return present.contains(key); };
  const auto asked = bytes_of(s, queries<std::uint16_t>(s, 1000, seed, 1000, rate));
  CHECK(std::ranges::count_if(asked, hit) == std::lround(1000 * rate));
  CHECK(plausible(std::count_if(asked.begin(), asked.begin() + 500, hit), 500, rate));
  CHECK(count_different(asked) == 1000);
  CHECK(asked != keys);
}

BYKEY_TEST_LIST("runs have their lengths", "[generators]", type_list<bool, float>) {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(1);
  const auto lengths_in = [&](const bk::column& keys) { return run_lengths(bytes_of(s, keys)); };
  const std::vector<std::size_t> lengths{1, 9000, 2, 1, 1};
  CHECK_THAT(lengths_in(runs<TestType>(s, lengths, seed)), equals(lengths));
  CHECK_THAT(lengths_in(runs<TestType>(s, 10, seed, 4, 4)), equals({4, 4, 2}));
  CHECK_THAT(lengths_in(runs<TestType>(s, {}, seed)), equals({}));

  std::vector<std::size_t> random = lengths_in(runs<TestType>(s, 1000, seed, 2, 4));
  random.pop_back();
  CHECK_THAT(std::set(random.begin(), random.end()), equals({2, 3, 4}));
}

BYKEY_TEST("edge values", "[generators]") {
  const bk::stream s = BYKEY_STREAM();
  CHECK_THAT(edge_values<std::int8_t>(s),
             equals_as_multiset(s, {0, 1, 2, 15, 16, 126, 127, -128, -127, -2, -1}));

  using limits = std::numeric_limits<float>;
  std::vector<float> floats;
  for (const float x :
       {0.0F, limits::denorm_min(), limits::min(), 1.0F, 2.0F, limits::max(), limits::infinity(),
        limits::quiet_NaN(), std::bit_cast<float>(0x7fffffff)}) {
    floats.insert(floats.end(), {x, -x});
  }
  CHECK_THAT(edge_values<float>(s), bitwise_equals(s, floats));
  CHECK(count_different(bytes_of(s, edge_values<std::array<std::int32_t, 3>>(s))) == 1 + 10 * 4);
}

BYKEY_TEST("generators refuse what they cannot make", "[generators]") {
  const bk::stream s = BYKEY_STREAM();
  using bk::invalid_argument;
  CHECK_THROWS_AS(uniform<int>(s, 1, 0, 1, -1), invalid_argument);
  CHECK_THROWS_AS(uniform<float>(s, 1, 0, 0, HUGE_VALF), invalid_argument);
  CHECK_THROWS_AS(distinct<int>(s, 2, 0, SIZE_MAX), invalid_argument);
  CHECK_THROWS_AS(sampled<int>(s, 1, 0, 0), invalid_argument);
  CHECK_THROWS_AS(zipf<std::uint8_t>(s, 1, 0, 257), invalid_argument);
  CHECK_THROWS_AS(zipf<int>(s, 1, 0, 5, -1), invalid_argument);
  CHECK_THROWS_AS(queries<int>(s, 1, 0, 5, 1.5), invalid_argument);
  CHECK_THROWS_AS(queries<std::uint8_t>(s, 10, 0, 256, 0.5), invalid_argument);
  CHECK_THROWS_AS(runs<int>(s, {1, 0}, 0), invalid_argument);
  CHECK_THROWS_AS(runs<int>(s, {SIZE_MAX, 2}, 0), bk::out_of_memory);
  CHECK_THROWS_AS(runs<int>(s, 9, 0, 3, 2), invalid_argument);
  CHECK(zipf<int>(s, 0, 0, 0).empty());
}

BYKEY_TEST("generators and matchers work beyond 2^32 elements", "[generators][large]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  constexpr std::size_t count = (std::size_t{1} << 32) + 5;
  const auto keys = runs<std::uint8_t>(s, {count - 1, 1}, 1);
  const matcher one_run = equals(s, runs<std::uint8_t>(s, {count}, 1));
  CHECK_FALSE(one_run.match(keys));
  CHECK_THAT(one_run.describe(), Catch::Matchers::ContainsSubstring("mismatches:\n  [4294967300]"));
}
