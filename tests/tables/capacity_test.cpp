// Capacity is a promise, and erased slots come back.
#include "support.hpp"

using map32 = bk::static_map<std::uint32_t, std::uint32_t>;
using growing64 = bk::hash_map<std::uint64_t, std::uint64_t>;

TEST_CASE("a table takes as many keys as it was made for", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::table_options options = EVERY_PLAN();
  for (std::size_t count = 0; count <= 64; ++count) {
    map32 map{s, count, options};
    const auto keys = distinct<std::uint32_t>(s, count, count);
    REQUIRE(map.insert(s, keys, keys).get() == bk::insert_counts{count, 0, 0});
    REQUIRE(map.size(s).get() == count);
    REQUIRE(map.bytes() <= 4096);
  }
}

TEST_CASE("many copies of keys that fit leave a table where it is", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  const auto [capacity, keys] =
      GENERATE(table<std::size_t, std::size_t>({{0, 2}, {40, 20}, {100, 1}, {2800, 2500}}));
  const auto rows = sampled<std::uint64_t>(s, 50'000, 1, keys);
  growing64 map{s, capacity};
  const std::size_t before = map.capacity();
  const std::uint64_t seed = map.untyped().ref_for_reading(s).seed;
  map.insert(s, rows, rows);
  REQUIRE(map.size(s).get() == keys);
  // A table that nobody has sized may grow early, but never moves without showing it.
  if (capacity > 0) REQUIRE(map.capacity() == before);
  if (map.capacity() == before) REQUIRE(map.untyped().ref_for_reading(s).seed == seed);
}

TEST_CASE("a full table answers misses, rejects, and takes a key after an erase", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  bk::table_options options = EVERY_PLAN();
  options.load_factor = GENERATE(0.5, 0.95);
  map32 map{s, 100'000, options};
  const std::size_t full = map.capacity();
  const auto keys = distinct<std::uint32_t>(s, full, 1);
  const auto others = distinct<std::uint32_t>(s, 1'000'000, 1, full);
  const auto one = others.slice(0, 1);
  REQUIRE(map.insert(s, keys, keys).get() == bk::insert_counts{full, 0, 0});
  REQUIRE(map.count(s, others).get() == 0);
  REQUIRE(map.insert(s, one, one).get() == bk::insert_counts{0, 0, 1});
  REQUIRE(map.insert_or_assign(s, keys, keys).get() == bk::insert_counts{0, full, 0});
  REQUIRE(map.erase(s, keys.slice(5, 1)).get() == 1);
  REQUIRE(map.insert(s, one, one).get() == bk::insert_counts{1, 0, 0});

  map.clear(s);
  REQUIRE(map.insert(s, others, others).get() == bk::insert_counts{full, 0, others.size() - full});
  REQUIRE(map.count(s, others).get() == full);
}

TEST_CASE("rounds of filling and erasing keep the memory level", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  constexpr std::size_t each = 2000;
  growing64 map{s, 0, EVERY_PLAN()};
  const auto kept = distinct<std::uint64_t>(s, each, 1);
  map.insert(s, kept, kept);
  std::size_t bytes = 0;
  std::size_t erased = 0;
  for (std::size_t round = 1; round <= 1000; ++round) {
    const auto keys = distinct<std::uint64_t>(s, each, 1, round * each);
    map.insert(s, keys, keys);
    erased += map.erase(s, keys).get();
    if (round == 1) bytes = map.bytes();
  }
  REQUIRE(erased == 1000 * each);
  REQUIRE(map.bytes() == bytes);
  REQUIRE_THAT(map.find(s, kept).values, equals(s, kept));
}

TEST_CASE("a table grows through uneven batches", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  constexpr std::size_t count = 1'000'000;
  const auto keys = GENERATE(true, false)
                        ? distinct<std::uint64_t>(s, count, 1)
                        : sequence<std::uint64_t>(s, count, 0, std::int64_t{1} << 32);
  growing64 map{s, 8, EVERY_PLAN()};
  for (std::size_t first = 0, size = 1; first < count; first += size, size = size * 7 % 300'007) {
    const auto part = keys.slice(first, std::min(size, count - first));
    map.insert(s, part, part);
  }
  REQUIRE(map.size(s).get() == count);
  REQUIRE_THAT(map.find(s, keys).values, equals(s, keys));

  const std::size_t capacity = map.capacity();
  REQUIRE(capacity < 5 * count / 2);
  map.insert_or_assign(s, keys, keys);
  REQUIRE(map.capacity() == capacity);

  growing64 copy{s};
  const auto [listed_keys, listed_values] = map.items(s);
  copy.insert(s, listed_keys, listed_values);
  REQUIRE_THAT(copy.find(s, keys).values, equals(s, keys));

  map.erase(s, keys.slice(10, count - 10));
  map.rehash(s);
  REQUIRE(map.bytes() < 4096);
  REQUIRE(map.count(s, keys).get() == 10);
}

TEST_CASE("growth keeps the keys that a full segment sent on to the next", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  bk::hash_map<std::uint32_t, std::uint32_t> map{s, 100'000, EVERY_PLAN()};
  // These keys have one home segment, in this table and in one four times as large.
  const std::uint64_t seed = map.untyped().ref_for_reading(s).seed;
  std::vector<std::uint32_t> crowd{~0U};
  for (std::uint32_t key = 0; crowd.size() < 20'000; ++key) {
    if (bk::detail::hash_word(key, seed) < 1U << 24) crowd.push_back(key);
  }
  const bk::vector keys{s, crowd};
  const auto values = uniform<std::uint32_t>(s, keys.size(), 1);
  map.insert(s, keys, values);
  for (const std::size_t capacity : {400'000, 8'000'000}) {
    map.reserve(s, capacity);
    REQUIRE(map.size(s).get() == keys.size());
    REQUIRE_THAT(map.find(s, keys).values, equals(s, values));
  }
  REQUIRE(map.erase(s, keys).get() == keys.size());
}

TEST_CASE("keys among many misses are found, however they came in", "[table]") {
  const bk::stream s{bk::device::cpu()};
  constexpr std::size_t count = 60'000;
  const auto all = distinct<std::uint64_t>(s, 8 * count, 1);
  std::vector<std::uint64_t> keys{~std::uint64_t{0}};
  for (std::size_t i = 1; i < count; ++i) keys.push_back(all.data()[8 * i]);
  auto queries = all.to_host(s);
  queries[0] = keys[0];
  const auto some = [&](std::size_t third) {
    return bk::span{keys}.slice(third * count / 3, count / 3);
  };

  growing64 map{s, count, EVERY_PLAN()};
  map.insert(s, some(0), some(0));
  const auto view = map.view(s);
  for (std::size_t i = count / 3; i < count / 3 * 2; ++i)
    static_cast<void>(view.insert(keys[i], 0));
  map.erase(s, some(0).slice(1, 1));
  map.insert(s, keys, keys);
  CHECK(map.count(s, queries).get() == count);
  map.reserve(s, 4 * count);
  CHECK(map.count(s, queries).get() == count);
  map.rehash(s);
  CHECK(map.count(s, queries).get() == count);
  // So much erasing makes the next insert work out the marks afresh.
  map.erase(s, some(2));
  map.insert(s, some(2).slice(0, 1), some(2).slice(0, 1));
  CHECK(map.count(s, queries).get() == count / 3 * 2 + 1);
}

TEST_CASE("a first batch that runs out of memory leaves the table empty", "[table]") {
  limited_memory memory;
  const bk::stream s = BYKEY_STREAM();
  const bk::stream failing = s.with_memory(memory);
  const auto keys = sampled<std::uint64_t>(s, 50'000, 1, GENERATE(10, 3000, 1'000'000));
  const std::size_t count = bk::unique(s, keys).keys.size();
  for (std::size_t n = 1, refusals = 0; refusals + 1 == n; ++n) {
    growing64 map{failing};
    memory.fail_allocation(n);
    try {
      map.insert(failing, keys, keys);
    } catch (const bk::out_of_memory&) {
      REQUIRE(map.size(s).get() == 0);
      REQUIRE(map.insert(s, keys, keys).get() == bk::insert_counts{count, keys.size() - count, 0});
    }
    REQUIRE_THAT(map.find(s, keys).values, equals(s, keys));
    refusals = memory.stats().refusals;
  }
}

TEST_CASE("any part of a listing is spread over the whole table", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  constexpr std::size_t count = 400'000;
  bk::static_set<std::uint64_t> set{s, count};
  REQUIRE(set.insert(s, distinct<std::uint64_t>(s, count, 1)).get().inserted == count);
  const auto listed = set.items(s).to_host(s);
  const bk::detail::table_ref table = set.untyped().ref_for_reading(s);
  std::vector<std::size_t> in_segment(table.segment_count());
  for (std::size_t i = 0; i < count / 2; ++i) {
    ++in_segment[bk::detail::scale(bk::detail::hash_word(listed[i], table.seed),
                                   table.segment_count())];
  }
  REQUIRE(std::ranges::max(in_segment) < count / in_segment.size() * 4 / 5);
}

TEST_CASE("a table and a large insert take little more memory than they must", "[table]") {
  limited_memory memory;
  const bk::stream s = BYKEY_STREAM();
  constexpr std::size_t count = 5'000'000;
  constexpr std::size_t input_bytes = count * 8;
  const auto keys = distinct<std::uint32_t>(s, count, 1);
  map32 map{s.with_memory(memory), count, {.load_factor = 0.5}};
  REQUIRE(map.bytes() <= 2 * input_bytes * 105 / 100);
  REQUIRE(map.insert(s.with_memory(memory), keys, keys).get().inserted == count);
  REQUIRE(memory.stats().peak_bytes - map.bytes() <= input_bytes * 5 / 2);
}

BYKEY_TEST("more than 2^31 keys", "[table][large]") {
  const bk::stream s = BYKEY_STREAM();
  constexpr std::size_t count = (std::size_t{1} << 31) + 5;
  const auto keys = distinct<std::uint32_t>(s, count, 1);
  bk::static_set<std::uint32_t> set{
      s, count, {0.8, GENERATE(bk::plan::automatic, bk::plan::direct)}};
  REQUIRE(set.insert(s, keys).get() == bk::insert_counts{count, 0, 0});
  REQUIRE(set.size(s).get() == count);
  REQUIRE(set.count(s, keys).get() == count);
  REQUIRE(set.count(s, distinct<std::uint32_t>(s, 1000, 1, count)).get() == 0);
}
