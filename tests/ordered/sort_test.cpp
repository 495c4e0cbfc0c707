#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "reference.hpp"

namespace {

using enum bk::sort_order;
using key_types =
    bt::type_list<std::int8_t, std::uint16_t, std::int32_t, std::uint64_t, bk::int128, bk::half,
                  bk::bfloat16, float, double, std::array<std::int16_t, 5>, std::array<float, 3>>;
using word_key_types = bt::type_list<std::int8_t, bk::half, std::int32_t, float, double>;
using float_types = bt::type_list<bk::half, float, double>;
using value_types =
    bt::type_list<std::uint8_t, std::int16_t, double, std::array<char, 4>, std::array<int, 5>>;

template <class Key>
void check_sorts(const bk::stream& s, bk::span<const Key> keys, bk::sort_order order,
                 const std::vector<std::int64_t>& rows) {
  CAPTURE(keys.size(), order);
  const std::vector<Key> sorted = reference::pick(bk::to_host(s, keys), rows);
  REQUIRE_THAT(bk::argsort(s, keys, order), bt::equals(s, rows));

  auto moved = bk::copy(s, keys);
  bk::sort(s, moved, order);
  REQUIRE_THAT(moved, bt::bitwise_equals(s, sorted));

  moved = bk::copy(s, keys);
  auto values = bk::copy(s, bk::counting{0, keys.size()});
  bk::sort_by_key(s, moved, values, order);
  REQUIRE_THAT(moved, bt::bitwise_equals(s, sorted));
  REQUIRE_THAT(values, bt::equals(s, rows));
}

template <class Key>
void check_sorts(const bk::stream& s, bk::span<const Key> keys, bk::sort_order order) {
  check_sorts(s, keys, order, reference::argsort(bk::to_host(s, keys), order));
}

/// Random keys, with edge values in every third place.
template <class Key>
bk::vector<Key> awkward_keys(const bk::stream& s, std::size_t size, std::uint64_t seed) {
  std::vector<Key> keys = bt::uniform<Key>(s, size, seed).to_host(s);
  const std::vector<Key> edges = bt::edge_values<Key>(s).to_host(s);
  for (std::size_t i = 0; i < size; i += 3) keys[i] = edges[i / 3 % edges.size()];
  return {s, keys};
}

}  // namespace

TEST_CASE("sorts are stable both ways", "[sort]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> keys{s, {1, 2, 1, 2}};
  CHECK_THAT(bk::argsort(s, keys), bt::equals(s, {0, 2, 1, 3}));
  CHECK_THAT(bk::argsort(s, keys, descending), bt::equals(s, {1, 3, 0, 2}));
}

TEST_CASE("zeros tie and keep their signs, and NaN is last", "[sort]") {
  const bk::stream s = BYKEY_STREAM();
  const double nan = -std::nan("");
  bk::vector<double> keys{s, {0.0, -0.0, nan, -1.0}};
  bk::vector<int> rows{s, 4};
  bk::argsort(s, keys, bk::into(rows));
  CHECK_THAT(rows, bt::equals(s, {3, 0, 1, 2}));
  bk::sort(s, keys);
  CHECK_THAT(keys, bt::bitwise_equals(s, {-1.0, 0.0, -0.0, nan}));
}

TEST_CASE("every value stays beside its key", "[sort]") {
  const bk::stream s = BYKEY_STREAM();
  const thread_count cap{GENERATE(as<std::size_t>{}, 1, 2, 64)};
  constexpr int size = 450'000;
  std::vector<int> keys(size), sorted_keys(size), sorted_values(size);
  for (int i = 0; i < size; ++i) {
    keys[i] = i % 500;
    sorted_keys[i] = i / 900;
    sorted_values[i] = i % 900 * 500 + i / 900;
  }
  bk::vector moved{s, keys};
  bk::sort(s, moved);
  CHECK_THAT(moved, bt::equals(s, sorted_keys));
  moved = bk::vector{s, keys};
  auto values = bk::copy(s, bk::counting{0, size});
  bk::sort_by_key(s, moved, values);
  CHECK_THAT(std::tie(moved, values), bt::equals(s, std::tie(sorted_keys, sorted_values)));
}

BYKEY_TEST_LIST("sorts of every key type", "[sort]", key_types) {
  const bk::stream s = BYKEY_STREAM();
  const auto keys = awkward_keys<TestType>(s, 17'000, 1);
  for (const bk::sort_order order : {ascending, descending}) {
    for (const std::size_t size : {0, 1, 20, 1'000, 17'000})
      check_sorts(s, keys.slice(0, size), order);
  }
}

using narrow_types = bt::type_list<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t>;
BYKEY_TEST_LIST("many narrow keys are sorted, however often each comes", "[sort]", narrow_types) {
  const bk::stream s = BYKEY_STREAM();
  const auto [size, threads] =
      GENERATE(table<std::size_t, std::size_t>({{140'001, 1}, {1'600'003, 3}}));
  const thread_count cap{threads};
  // Squares leave out most keys, and repeat a few often.
  std::vector<TestType> keys = bt::uniform<TestType>(s, size, 1).to_host(s);
  using limits = std::numeric_limits<TestType>;
  std::vector<std::size_t> counts(limits::max() - limits::min() + 1);
  for (std::size_t i = 0; i < size; ++i) {
    if (i % 2 == 0) keys[i] = static_cast<TestType>(std::int64_t{keys[i]} * keys[i]);
    ++counts[keys[i] - limits::min()];
  }
  std::vector<TestType> expected;
  for (std::size_t i = 0; i < counts.size(); ++i)
    expected.insert(expected.end(), counts[i], i + limits::min());
  for (const bk::sort_order order : {ascending, descending}) {
    bk::vector sorted{s, keys};
    bk::sort(s, sorted, order);
    CHECK(std::ranges::equal(sorted.to_host(s), expected));
    std::ranges::reverse(expected);
  }
}

BYKEY_TEST_LIST("floats with no -0.0 and one kind of NaN keep their bits", "[sort]", float_types) {
  const bk::stream s = BYKEY_STREAM();
  std::vector<TestType> keys = awkward_keys<TestType>(s, 3'000, 1).to_host(s);
  for (TestType& key : keys) {
    if (key == 0) key = TestType(0);
    if (key != key) key = TestType(NAN);
  }
  check_sorts<TestType>(s, bk::vector{s, keys}, GENERATE(ascending, descending));
}

TEST_CASE("keys may be in order, wholly or but for one", "[sort]") {
  const bk::stream s = BYKEY_STREAM();
  std::vector<std::int64_t> keys(170'000);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = i / 3;
  keys[GENERATE(0, 17, 32'768, 32'769, 163'840, 169'999)] = -1;
  check_sorts<std::int64_t>(s, bk::vector{s, keys}, ascending);
}

TEST_CASE("sorts are right around every tile", "[sort]") {
  const bk::stream s = BYKEY_STREAM();
  const auto keys = bt::uniform<int>(s, 20'000, 1, -9'000, 9'000);
  std::vector<std::size_t> edges{2, 8, 24, 32, 1'024, 2'048};
  const std::size_t step = s.device().is_cuda() ? 128 : 8'192;
  for (std::size_t size = 4'096; size <= 12'288; size += step) edges.push_back(size);
  for (const std::size_t size : around(edges)) check_sorts(s, keys.slice(0, size), ascending);
}

BYKEY_TEST_LIST("a large sort on the GPU agrees with the CPU", "[sort]", word_key_types) {
  const bk::stream s = BYKEY_GPU_STREAM();
  const bk::stream cpu{bk::device::cpu()};
  // A multiple of every large tile.
  for (const std::size_t size : around({11 * 147'456})) {
    const bk::sort_order order = size % 2 == 0 ? ascending : descending;
    const auto keys = awkward_keys<TestType>(cpu, size, size);
    const auto rows = bk::argsort(cpu, keys, order);
    check_sorts<TestType>(s, bk::vector{s, keys}, order, rows.to_host(cpu));
  }
}

TEST_CASE("sorts are right whichever bytes of the keys vary", "[sort]") {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t varying = GENERATE(as<std::uint64_t>{}, 0, 0xff, 0x0100'0000'0000'0000,
                                         0xff'00ff'00ff, 0x8000'0000'00ff'ffff, ~0ULL >> 8);
  CAPTURE(varying);
  std::vector<std::uint64_t> keys = bt::uniform<std::uint64_t>(s, 70'000, 1).to_host(s);
  for (std::uint64_t& key : keys) key = (key & varying) ^ 0x0123'4567'89ab'cdef;
  check_sorts<std::uint64_t>(s, bk::vector{s, keys}, descending);
}

TEST_CASE("sorts are right where a few keys are most rows", "[sort]") {
  const bk::stream s = BYKEY_STREAM();
  check_sorts<std::int64_t>(s, bt::zipf<std::int64_t>(s, 250'000, 1, 10'000, 1.5), ascending);
}

BYKEY_TEST_LIST("sort_by_key moves values of any size", "[sort]", value_types) {
  const bk::stream s = BYKEY_STREAM();
  auto keys = bt::uniform<std::int8_t>(s, GENERATE(300, 9'000), 1);
  auto values = bt::uniform<TestType>(s, keys.size(), 2);
  const auto expected =
      reference::pick(values.to_host(s), reference::argsort(keys.to_host(s), ascending));
  bk::sort_by_key(s, keys, values);
  CHECK_THAT(values, bt::bitwise_equals(s, expected));
}

TEST_CASE("wide keys may tie in their first word, a few or many at a time", "[sort]") {
  const bk::stream s = BYKEY_STREAM();
  using key = std::array<std::int64_t, 3>;
  std::vector<key> keys = bt::sampled<key>(s, 70'000, 1, 50'000).to_host(s);
  const std::int64_t first_words = GENERATE(10, 5'000);
  for (key& each : keys) each[0] %= first_words;
  check_sorts<key>(s, bk::vector{s, keys}, GENERATE(ascending, descending));
}

TEST_CASE("a sort that runs out of memory changes nothing", "[sort]") {
  bt::limited_memory memory;
  const bk::stream s = BYKEY_STREAM();
  auto keys = bt::uniform<std::array<int, 3>>(s, 9'000, 1);
  auto values = bt::uniform<short>(s, 9'000, 2);
  const auto before = std::pair{keys.to_host(s), values.to_host(s)};
  for (std::size_t limit = 64;; limit *= 2) {
    REQUIRE_THAT(std::tie(keys, values), bt::equals(s, before));
    memory.set_limit(limit);
    try {
      bk::sort_by_key(s.with_memory(memory), keys, values);
      break;
    } catch (const bk::out_of_memory&) {
      continue;
    }
  }
  CHECK(memory.stats().refusals > 0);
  CHECK(std::ranges::is_sorted(keys.to_host(s)));
}

BYKEY_TEST_LIST("searches of every key type", "[search]", key_types) {
  const bk::stream s = BYKEY_STREAM();
  const bk::sort_order order = GENERATE(ascending, descending);
  const auto before = [&](const TestType& a, const TestType& b) {
    return order == ascending ? reference::less(a, b) : reference::less(b, a);
  };
  const auto queries = awkward_keys<TestType>(s, 301, 2);
  for (const std::size_t size : {0, 1, 2, 255, 256, 1'000}) {
    auto keys = awkward_keys<TestType>(s, size, 1);
    bk::sort(s, keys, order);
    const std::vector<TestType> host = keys.to_host(s);
    std::vector<std::int64_t> lower, upper;
    for (const TestType& query : queries.to_host(s)) {
      const auto [first, last] = std::equal_range(host.begin(), host.end(), query, before);
      lower.push_back(first - host.begin());
      upper.push_back(last - host.begin());
    }
    REQUIRE_THAT(bk::lower_bound(s, keys, queries, order), bt::equals(s, lower));
    REQUIRE_THAT(bk::upper_bound(s, keys, queries, order), bt::equals(s, upper));
  }
}

TEST_CASE("counting queries turn sorted keys into offsets", "[search]") {
  const bk::stream s = BYKEY_STREAM();
  bk::vector<int> offsets{s, 5};
  bk::lower_bound(s, bk::vector<int>{s, {0, 0, 2, 3, 3}}, bk::counting{0, 5}, bk::into(offsets));
  CHECK_THAT(offsets, bt::equals(s, {0, 2, 2, 3, 5}));
  CHECK_THAT(
      bk::upper_bound(s, bk::vector<bk::int128>{s, {-2, 0}}, bk::counting<bk::int128>{-3, 4}),
      bt::equals(s, {0, 1, 1, 2}));
}

BYKEY_TEST("a sort may have more than 2^32 rows", "[sort][large]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  constexpr std::size_t each = (std::size_t{1} << 16) + 1;
  auto keys = bk::copy(s, bk::counting<std::uint16_t>{0, each << 16, 40'503});
  bk::sort(s, keys);
  bk::vector<std::uint16_t> distinct{s, 1 << 16};
  bk::vector<std::int64_t> lengths{s, 1 << 16};
  CHECK(bk::run_length_encode(s, keys, bk::into(distinct, lengths)).get() == 1 << 16);
  CHECK_THAT(distinct, bt::equals(s, bt::sequence<std::uint16_t>(s, 1 << 16)));
  CHECK_THAT(lengths, bt::equals(s, std::vector(1 << 16, each)));
}
