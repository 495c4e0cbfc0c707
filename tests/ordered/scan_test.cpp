#include <array>
#include <atomic>
#include <cmath>
#include <future>

#include "folds.hpp"

namespace {

/// Values whose sums are exact in any order. For floats they are the steps of a bounded walk.
template <class T>
bk::vector<T> summable(const bk::stream& s, std::size_t size) {
  if constexpr (reference::is_float<T>) {
    const std::vector<int> walk = bt::uniform<int>(s, size + 1, 1, 0, 50).to_host(s);
    std::vector<T> steps(size);
    for (std::size_t i = 0; i < size; ++i) steps[i] = T(walk[i + 1] - walk[i]);
    return {s, steps};
  } else {
    return bt::uniform<T>(s, size, 1);
  }
}

using summed_types = bt::type_list<std::int8_t, std::uint16_t, std::int64_t, bk::int128, bk::half,
                                   bk::bfloat16, float, double, std::array<int, 3>>;
using compared_types = bt::type_list<std::uint8_t, std::int16_t, std::int32_t, std::uint32_t,
                                     std::int64_t, bk::int128, bk::half, float, double>;

}  // namespace

TEST_CASE("scans and reductions are right around every vector, tile and chunk", "[scan]") {
  const bk::stream s = BYKEY_STREAM();
  std::vector<std::size_t> edges{1, 8, 16, 32, 64, 3 * 8'192, 32 * 1'792};
  for (std::size_t size = 128; size <= 8'192; size += 128) edges.push_back(size);
  check_folds(s, summable<int>(s, 60'000), around(edges), 40, bk::plus{});
}

TEST_CASE("scans and reductions are right for any run length and thread count", "[scan]") {
  const bk::stream s = BYKEY_STREAM();
  const auto [longest, threads] =
      GENERATE(table<std::size_t, std::size_t>({{1, 2}, {3, 64}, {2'000, 1}, {100'000, 2}}));
  const thread_count cap{threads};
  check_folds(s, summable<int>(s, 200'001), {200'001}, longest, bk::plus{});
}

TEST_CASE("scans and reductions are right over more than a thousand tiles", "[scan]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const std::size_t longest = GENERATE(30, 3'000'000);
  check_folds(s, summable<int>(s, 9'000'001), {9'000'001}, longest, bk::plus{});
}

BYKEY_TEST_LIST("sums of every type", "[scan]", summed_types) {
  const bk::stream s = BYKEY_STREAM();
  const auto values = summable<TestType>(s, 20'000);
  for (const std::size_t longest : {5, 9'000})
    check_folds(s, values, {0, 1, 200, 20'000}, longest, bk::plus{});
}

using float_rows = bt::type_list<std::array<float, 3>, std::array<float, 6>, std::array<float, 8>>;
BYKEY_TEST_LIST("sums of rows of floats, aligned or not", "[scan]", float_rows) {
  const bk::stream s = BYKEY_STREAM();
  using row = TestType;
  constexpr std::size_t size = 20'000;
  const auto numbers =
      bk::gather(s, bk::counting{-3.0F, 7}, bt::uniform<int>(s, row{}.size() * size + 1, 1, 0, 6));
  const auto* first = reinterpret_cast<const row*>(numbers.data() + GENERATE(0, 1));
  const auto keys = bt::runs<std::int64_t>(s, size, 1, 1, GENERATE(5, 3'000));
  check_folds<std::int64_t, row>(s, keys, {first, size, s.device()}, {1, 2, 3}, bk::plus{});
}

TEST_CASE("tiles of wide keys may have few heads or many", "[scan]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  constexpr std::size_t size = 2'000'003;
  const auto keys = bt::runs<double>(s, size, 1, 1, GENERATE(1, 11, 4'000));
  check_folds<double, double>(s, keys, summable<double>(s, size), 5, bk::plus{});
}

BYKEY_TEST_LIST("minima and maxima of every type", "[scan]", compared_types) {
  const bk::stream s = BYKEY_STREAM();
  constexpr std::size_t size = 20'000;
  const auto edges = bt::edge_values<TestType>(s);
  auto values = bt::uniform<TestType>(s, size, 2);
  // The second half has both zeros and several NaNs.
  bk::gather(s, edges, bt::uniform<int>(s, size / 2, 3, 0, edges.size() - 1),
             bk::into(values.slice(size / 2, size / 2)));
  for (const std::size_t longest : {6, 3'000}) {
    check_folds(s, values, {16'000, size}, longest, bk::minimum{});
    check_folds(s, values, {size}, longest, bk::maximum{});
  }
}

BYKEY_TEST_LIST("sums of long arrays, aligned or not", "[scan]", summed_types) {
  const bk::stream s = BYKEY_STREAM();
  const auto all = summable<TestType>(s, 300'007);
  const auto values = all.slice(GENERATE(0, 1), all.size() - 1);
  const std::vector<TestType> host = bk::to_host(s, values);
  CHECK_THAT(std::vector{bk::reduce(s, values, host[5]).get()},
             bt::bitwise_equals(
                 s, reference::fold(host, {0, std::ssize(host)}, host[5], bk::plus{}).segments));
}

TEST_CASE("a sum of bools is their or", "[scan]") {
  const bk::stream s = BYKEY_STREAM();
  CHECK_THAT(bk::inclusive_scan(s, bk::vector<bool>{s, {false, true, true, false}}),
             bt::bitwise_equals(s, std::array{false, true, true, true}));
}

TEST_CASE("sums of 16-bit floats keep growing past their precision", "[scan]") {
  const bk::stream s = BYKEY_STREAM();
  CHECK(bk::reduce(s, bk::constant{bk::half{1}, 40'000}).get() == 40'000);
}

TEST_CASE("a sum of 16-bit floats is rounded after its initial value is added", "[scan]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<bk::half> values{s, 2, bk::half{40'000}};
  CHECK(bk::reduce(s, values, bk::half{-60'000}).get() == 20'000);
}

TEST_CASE("an exclusive scan takes its type from the values", "[scan]") {
  const bk::stream s = BYKEY_STREAM();
  constexpr std::int64_t large = std::int64_t{1} << 40;
  CHECK_THAT(bk::exclusive_scan(s, bk::vector<std::int64_t>{s, {large, 1, 1}}, 0),
             bt::equals(s, std::array<std::int64_t, 3>{0, large, large + 1}));
}

TEST_CASE("scans work in place", "[scan]") {
  const bk::stream s = BYKEY_STREAM();
  const auto keys = bt::runs<int>(s, 150'000, 1, 1, 500);
  auto values = summable<int>(s, keys.size());
  const auto check = [&](const bk::vector<int>& expected, const auto& in_place) {
    in_place();
    CHECK_THAT(values, bt::equals(s, expected));
  };
  check(bk::inclusive_scan(s, values), [&] { bk::inclusive_scan(s, values, bk::into(values)); });
  check(bk::exclusive_scan(s, values, 7),
        [&] { bk::exclusive_scan(s, values, bk::into(values), 7); });
  check(bk::inclusive_scan_by_key(s, keys, values),
        [&] { bk::inclusive_scan_by_key(s, keys, values, bk::into(values)); });
  check(bk::exclusive_scan_by_key(s, keys, values, 7),
        [&] { bk::exclusive_scan_by_key(s, keys, values, bk::into(values), 7); });
}

TEST_CASE("floating-point sums have the same bits every time", "[scan]") {
  const bk::stream s = BYKEY_STREAM();
  std::vector<float> host = bt::uniform<float>(s, 250'000, 1, -1, 1).to_host(s);
  for (std::size_t i = 0; i < host.size(); ++i)
    host[i] = std::ldexp(host[i], static_cast<int>(i % 23));
  const bk::vector values{s, host};
  const bk::vector<int> keys{s, host.size()};
  const auto bits = [&] {
    const auto scanned = bk::inclusive_scan(s, values);
    const bk::span words{reinterpret_cast<const std::uint32_t*>(scanned.data()), scanned.size(),
                         s.device()};
    return std::array{
        bk::reduce(s, words).get(), std::bit_cast<std::uint32_t>(bk::reduce(s, values).get()),
        std::bit_cast<std::uint32_t>(bk::reduce_by_key(s, keys, values).second.get(s, 0))};
  };
  const auto first = bits();
  CHECK_THAT(std::bit_cast<float>(first[1]),
             bt::approx_equals(std::accumulate(host.begin(), host.end(), 0.0), {.relative = 1e-3}));
  for (std::size_t round = 0; round < 100; ++round) {
    const thread_count cap{1 + round % 3};
    REQUIRE(bits() == first);
  }
}

TEST_CASE("threads may scan at once, in tiles of different sizes", "[scan]") {
  const bk::device where = BYKEY_STREAM().device();
  std::atomic<int> right{0};
  const auto work = [&](std::size_t size) {
    const bk::stream s{where};
    const bk::vector<std::int64_t> ones{s, size, 1};
    for (int round = 0; round < 100; ++round)
      right += bk::reduce(s, ones).get() == std::ssize(ones);
  };
  std::vector<std::future<void>> threads;
  for (const std::size_t size : {4'500, 6'000, 7'900, 150'000})
    threads.push_back(std::async(std::launch::async, work, size));
  for (auto& thread : threads) thread.get();
  CHECK(right == 400);
}

TEST_CASE("constant and counting inputs need no memory", "[scan]") {
  bt::limited_memory memory{4 << 20};
  const bk::stream s = BYKEY_STREAM().with_memory(memory);
  const thread_count cap{2};
  constexpr std::int64_t size = 10'000'000;
  CHECK(bk::reduce(s, bk::counting<std::int64_t>{1, size}).get() == size * (size + 1) / 2);
  CHECK(bk::reduce(s, bk::counting{0.5, 1'000, 0.25}).get() == 125'375);
  CHECK(bk::reduce(s, bk::constant{std::array{1, -2, 3}, 50'000}, {10, 20, 30}).get() ==
        std::array{50'010, -99'980, 150'030});
}

TEST_CASE("segments may have one row on average", "[scan]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> values{s, {5, -7, 2, 9, 4}};
  const bk::vector<int> offsets{s, {0, 1, 1, 4, 4, 5}};
  CHECK_THAT(bk::segmented_reduce(s, values, offsets, 1), bt::equals(s, {6, 1, 5, 1, 5}));
}

TEST_CASE("segments may be empty and need not cover the values", "[scan]") {
  const bk::stream s = BYKEY_STREAM();
  const int unit = GENERATE(32, 128);
  const auto values = summable<int>(s, 391 * unit);
  std::vector<std::int64_t> offsets = bt::uniform<std::int64_t>(s, 3'000, 1, 1, 390).to_host(s);
  for (std::int64_t& offset : offsets) offset *= unit;
  offsets.insert(offsets.end(), GENERATE(0, 3), values.size());
  std::ranges::sort(offsets);
  const std::vector<int> narrow(offsets.begin(), offsets.end());
  CHECK_THAT(bk::segmented_reduce(s, values, bk::vector{s, narrow}, 9),
             bt::equals(s, reference::fold(values.to_host(s), offsets, 9, bk::plus{}).segments));

  const bk::vector<int> none;
  CHECK_THAT(bk::segmented_reduce(s, none, bk::vector<int>{s, {0, 0, 0}}, 4),
             bt::equals(s, {4, 4}));
  CHECK(bk::segmented_reduce(s, values, none).empty());
}

TEST_CASE("threads share segments of very different lengths", "[scan]") {
  const bk::stream s = BYKEY_STREAM();
  std::vector<std::int64_t> offsets{3, 3, 300'000, 300'001, 320'000};
  while (offsets.back() < 400'000) offsets.push_back(offsets.back() + offsets.size() % 40);
  offsets.insert(offsets.end(), {540'000, 999'990});
  const bk::vector bounds{s, offsets};
  const bk::counting numbers{5, 1'000'000};
  const auto expected = reference::fold(bk::copy(s, numbers).to_host(s), offsets, 9, bk::plus{});
  const auto floats = bt::uniform<float>(s, numbers.size(), 1, -1, 1);
  const auto sums = bk::segmented_reduce(s, floats, bounds);
  const thread_count cap{GENERATE(as<std::size_t>{}, 1, 3, 64)};
  CHECK_THAT(bk::segmented_reduce(s, numbers, bounds, 9), bt::equals(s, expected.segments));
  CHECK_THAT(bk::segmented_reduce(s, floats, bounds), bt::bitwise_equals(s, sums));

  offsets[GENERATE(0, 2, 900)] = GENERATE(-1, 1'000'001);
  const auto unfinished = bk::segmented_reduce(s, floats, bk::vector{s, offsets});
  CHECK_REFUSED(s.wait(), "segmented_reduce: an offset is out of order or past the values");
}

TEST_CASE("calls on columns take their types and their operator at run time", "[scan]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<short> values{s, {3, 1, 4, 1, 5, 9}};
  const bk::row_type pairs{bk::element_type::int16, 2};
  bk::vector<short> output{s, 6};
  const bk::vector<short> initial{s, {2, 6}};
  bk::exclusive_scan(s, bk::column{values.data(), 3, pairs, s.device()},
                     {output.data(), 3, pairs, s.device()},
                     bk::column{initial.data(), 1, pairs, s.device()}, bk::operation::maximum);
  CHECK_THAT(output, bt::equals(s, {2, 6, 3, 6, 4, 6}));
}
