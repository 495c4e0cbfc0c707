// Batches and containers of 2^32 + 5 items, where a 32-bit count or index would wrap around.
#include "../sketches/support.hpp"

namespace {

constexpr std::size_t huge = (std::size_t{1} << 32) + 5;

/// A stream on each GPU that has this much memory to give.
#define STREAM_WITH(gigabytes) with_room(BYKEY_GPU_STREAM(), gigabytes)

bk::stream with_room(const bk::stream& s, std::size_t gigabytes) {
  try {
    const bk::vector<std::byte> room{s, gigabytes << 30, bk::uninitialized};
  } catch (const bk::out_of_memory&) {
    SKIP("this needs " << gigabytes << " GiB of GPU memory");
  }
  s.wait();
  return s;
}

/// All 7, but for a 9 in the last row.
template <class Key>
bk::vector<Key> sevens(const bk::stream& s) {
  bk::vector<Key> keys{s, huge, 7};
  keys.set(s, huge - 1, 9);
  return keys;
}

constexpr auto last_row = static_cast<std::int64_t>(huge - 1);

}  // namespace

BYKEY_TEST("a set holds 2^32 + 5 keys", "[huge][large]") {
  const bk::stream s = STREAM_WITH(100);
  const auto keys = sequence<std::uint64_t>(s, huge, 0, 3);
  bk::static_set<std::uint64_t> set{s, huge, {.load_factor = 0.9}};
  REQUIRE(set.insert(s, keys).get() == bk::insert_counts{huge, 0, 0});
  REQUIRE(set.size(s).get() == huge);
  REQUIRE(count_set(s, set.contains(s, keys)) == huge);
  REQUIRE(set.count(s, sequence<std::uint64_t>(s, 3'000'000)).get() == 1'000'000);

  bk::hyperloglog<std::uint64_t> sketch{s, 18};
  sketch.add(s, keys);
  CHECK(std::abs(sketch.estimate(s).get() / huge - 1) < 0.01);

  REQUIRE(set.erase(s, keys.slice(0, huge - 2)).get() == huge - 2);
  CHECK_THAT(set.items(s), equals_as_multiset(s, keys.slice(huge - 2, 2)));
}

BYKEY_TEST("containers take batches of 2^32 + 5 rows", "[huge][large]") {
  const bk::stream s = STREAM_WITH(70);
  const auto keys = sevens<std::uint32_t>(s);
  bk::vector<std::uint8_t> values{s, huge, 1};
  values.set(s, huge - 2, 3);
  bk::hash_map<std::uint32_t, std::uint8_t> map{s};
  REQUIRE(map.insert_or_assign(s, keys, values).get() == bk::insert_counts{2, huge - 2, 0});
  map.find(s, keys, bk::into(values));
  CHECK_THAT(values.slice(huge - 2, 2), equals(s, {3, 1}));
  CHECK(map.count(s, keys).get() == huge);

  bk::bloom_filter<std::uint32_t> filter{s, 1 << 20, bk::plan::partitioned};
  filter.add(s, keys);
  CHECK(count_set(s, filter.contains(s, keys)) == huge);

  bk::key_index<std::uint32_t> index{s};
  CHECK_THAT(index.encode(s, keys).slice(huge - 2, 2), equals(s, {0, 1}));
}

BYKEY_TEST("groups and joins take 2^32 + 5 rows", "[huge][large]") {
  const bk::stream s = STREAM_WITH(110);
  const auto keys = sevens<std::uint16_t>(s);
  const auto found = bk::unique(s, keys, {.first = true, .counts = true});
  CHECK_THAT(found.first, equals(s, {std::int64_t{0}, last_row}));
  CHECK_THAT(found.counts, equals(s, {last_row, std::int64_t{1}}));

  const bk::vector<std::uint16_t> nine{s, {8, 9}};
  CHECK(count_set(s, bk::isin(s, keys, nine)) == 1);
  CHECK_THAT(bk::isin(s, nine, keys), equals(s, {0, 1}));
  CHECK_THAT(bk::inner_join(s, keys, nine).left, equals(s, {last_row}));
  CHECK(bk::join_size(s, keys, nine, bk::join_kind::full) == huge + 1);
}

BYKEY_TEST("scans and copies take 2^32 + 5 rows", "[huge][large]") {
  const bk::stream s = STREAM_WITH(50);
  const auto keys = sevens<std::uint8_t>(s);
  const bk::constant<std::int64_t> ones{1, huge};
  CHECK(bk::reduce(s, ones).get() == last_row + 1);
  CHECK(bk::exclusive_scan(s, ones).get(s, huge - 1) == last_row);
  CHECK_THAT(bk::inclusive_scan_by_key(s, keys, ones).slice(huge - 2, 2),
             equals(s, {last_row, std::int64_t{1}}));
  const bk::vector<std::int64_t> ends{s, {0, last_row}};
  CHECK_THAT(bk::segmented_reduce(s, ones, ends), equals(s, {last_row}));
  CHECK_THAT(bk::gather(s, keys, ends), equals(s, {7, 9}));
  CHECK_THAT(bk::lower_bound(s, keys, bk::vector<std::uint8_t>{s, {7, 9}}), equals(s, ends));
  CHECK(bk::copy_if(s, keys, keys).get(s, huge - 1) == 9);
}
