#include <bit>
#include <limits>

#include "support.hpp"

using filter64 = bk::bloom_filter<std::uint64_t>;

TEST_CASE("XXH64 gives the hashes of the xxHash library", "[bloom]") {
  bytes data(300);
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = static_cast<std::byte>(i * 37 + 200);
  const std::pair<std::size_t, std::uint64_t> known[]{
      {0, 0xef46db3751d8e999},  {1, 0x0249ac40cbc8f63e},  {3, 0x5dcef3c6109ca4cf},
      {4, 0x001a92de7e9e8246},  {7, 0xb0dbfd413df456aa},  {8, 0x7f9c7313d53d1d9a},
      {12, 0x0606261efda4738a}, {31, 0xb06ef91b45fba0fb}, {32, 0x668702b9c5fbf5ec},
      {47, 0x00598f6de4af3282}, {64, 0xc9cbb51a32220c98}, {300, 0x1ed443ce07f8f336}};
  for (const auto& [size, hash] : known) CHECK(xxh64_of(std::span{data}.first(size)) == hash);
}

BYKEY_TEST_LIST(
    "a filter has the bits and answers of the specification", "[bloom]",
    type_list<std::int8_t, std::uint16_t, std::int32_t, std::uint64_t, bk::int128, double,
              std::array<std::uint8_t, 7>, std::array<std::int32_t, 3>, std::array<std::int32_t, 8>,
              std::array<std::int32_t, 15>, std::array<std::int64_t, 8>>) {
  const bk::stream s = BYKEY_STREAM();
  const std::size_t size = GENERATE(32, 32 * 1237);
  const bool masked = GENERATE(false, true);
  constexpr std::size_t count = 17'001;
  // The slices start off any alignment but their type's.
  const auto all = uniform<TestType>(s, 2 * count, 1);
  const auto added = all.slice(1, size == 32 ? 30 : count);
  const auto asked = all.slice(3, 2 * count - 3);
  const auto mask = uniform<bk::flag>(s, asked.size(), 2, masked ? 0 : 1, 2);

  reference_filter expected{bytes(size)};
  const std::vector host = all.to_host(s);
  const std::vector wanted = mask.to_host(s);
  for (std::size_t i = 0; i < added.size(); ++i) {
    if (wanted[i] != 0) expected.add(host[1 + i]);
  }
  std::vector<bk::flag> answers(asked.size() + 2, 7);
  for (std::size_t i = 0; i < asked.size(); ++i) {
    answers[1 + i] = wanted[i] != 0 && expected.contains(host[3 + i]);
  }

  for (const bk::plan plan : {bk::plan::direct, bk::plan::partitioned, bk::plan::sliced}) {
    CAPTURE(size, masked, plan);
    bk::bloom_filter<TestType> filter{s, size, plan};
    bk::vector<bk::flag> found{s, answers.size(), 7};
    const auto inner = bk::into(found.slice(1, asked.size()));
    if (masked) {
      filter.add_if(s, added, mask.slice(0, added.size()));
      filter.contains_if(s, asked, mask, inner);
    } else {
      filter.add(s, added);
      filter.contains(s, asked, inner);
    }
    REQUIRE((filter.to_bytes(s) == expected.bitset));
    REQUIRE_THAT(found, equals(s, answers));
  }
}

TEST_CASE("large batches give the same filter on every plan and thread count", "[bloom]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::stream host{bk::device::cpu()};
  const std::size_t size = GENERATE(500'000, 3'000'000);
  const std::size_t distinct_keys = GENERATE(1, 3000, 1'000'000);
  const auto keys = zipf<std::uint64_t>(s, 400'000, 1, distinct_keys);
  const auto asked = distinct<std::uint64_t>(s, 300'000, 1);
  filter64 serial{host, size, bk::plan::direct};
  serial.add(host, keys.to_host(s));
  const bytes expected = serial.to_bytes(host);
  const auto answers = serial.contains(host, asked.to_host(s));

  for (const std::size_t threads : {1, 2, 64}) {
    const thread_count limit{threads};
    for (const bk::plan plan : {bk::plan::automatic, bk::plan::partitioned, bk::plan::sliced}) {
      CAPTURE(size, distinct_keys, threads, plan);
      filter64 filter{s, size, plan};
      filter.add(s, keys.slice(0, 1000));
      filter.add(s, keys.slice(1000, keys.size() - 1000));
      REQUIRE(std::memcmp(filter.to_bytes(s).data(), expected.data(), size) == 0);
      REQUIRE_THAT(filter.contains(s, asked), equals(s, answers));
    }
  }
}

BYKEY_TEST_LIST("a long batch of narrow keys gives the filter of the direct plan", "[bloom]",
                type_list<std::int8_t, std::int16_t, bk::half>) {
  const bk::stream s = BYKEY_STREAM();
  const auto all = zipf<TestType>(s, 600'003, 1, sizeof(TestType) == 1 ? 200 : 50'000, 1.5);
  const auto keys = all.slice(GENERATE(0, 1), all.size() - 1);
  const auto mask = uniform<bk::flag>(s, keys.size(), 2, 0, 1);
  const bool masked = GENERATE(false, true);
  const auto filled = [&](bk::plan plan) {
    bk::bloom_filter<TestType> filter{s, 1 << 17, plan};
    masked ? filter.add_if(s, keys, mask) : filter.add(s, keys);
    return filter.to_bytes(s);
  };
  CHECK((filled(bk::plan::automatic) == filled(bk::plan::direct)));
}

BYKEY_TEST("filters far larger than the cache agree on every plan", "[bloom][large]") {
  const bk::stream s = BYKEY_STREAM();
  const std::size_t size = GENERATE(40'000'000, 300'000'000, 1'000'000'000, 4'400'000'000);
  const auto keys = distinct<std::uint64_t>(s, 10'000'000, 1);
  const auto asked = queries<std::uint64_t>(s, keys.size(), 1, keys.size(), 0.5);
  filter64 direct{s, size, bk::plan::direct};
  filter64 partitioned{s, size, bk::plan::partitioned};
  direct.add(s, keys);
  partitioned.add(s, keys);
  direct.intersect(s, partitioned);
  REQUIRE(count_set(s, direct.contains(s, keys)) == keys.size());
  REQUIRE(count_set(s, direct.contains(s, asked)) < keys.size() / 2 + 1000);
  REQUIRE_THAT(partitioned.contains(s, asked), equals(s, direct.contains(s, asked)));
}

// Half of them fall in one partition, which cannot hold them.
TEST_CASE("keys that crowd one part of the filter are all added", "[bloom]") {
  const bk::stream s = BYKEY_STREAM();
  std::vector<std::uint64_t> keys;
  reference_filter expected{bytes(1 << 16)};
  for (std::uint64_t key = 0; keys.size() < 3000; ++key) {
    if (key % 16 == 0 && keys.size() % 2 == 0) keys.push_back(key);
    if (bk::detail::xxh64_of_word(key, 8) >> 56 == 0) keys.push_back(key);
  }
  for (const std::uint64_t key : keys) expected.add(key);
  filter64 filter{s, expected.bitset.size(), EACH_PLAN()};
  filter.add(s, on(s, keys));
  REQUIRE((filter.to_bytes(s) == expected.bitset));
}

TEST_CASE("false positives keep to the rate asked for", "[bloom]") {
  const bk::stream s = BYKEY_STREAM();
  const double rate = GENERATE(0.5, 0.1, 0.01, 0.001, 0.0001);
  const std::int64_t step = GENERATE(1LL, 1LL << 32, 0x1E3779B97F4A7C15LL);
  CAPTURE(rate, step);
  constexpr std::size_t items = 200'000;
  const auto absent = static_cast<std::size_t>(std::max(500 / rate, 1e5));
  const auto keys = sequence<std::uint64_t>(s, items + absent, 0, step);

  filter64 filter{s, bk::bloom_bytes_for(items, rate)};
  filter.add(s, keys.slice(0, items));
  REQUIRE(count_set(s, filter.contains(s, keys.slice(0, items))) == items);
  const std::size_t passed = count_set(s, filter.contains(s, keys.slice(items, absent)));
  const double ratio = static_cast<double>(passed) / static_cast<double>(absent) / rate;
  CHECK(ratio < 1.25);
  CHECK(ratio > 0.8);
}

TEST_CASE("sizes match the table of the specification", "[bloom]") {
  const std::pair<double, double> bits_for_rate[]{
      {0.1, 6.0}, {0.01, 10.5}, {0.001, 16.9}, {0.0001, 26.4}, {0.00001, 41}};
  for (const auto& [rate, bits] : bits_for_rate) {
    const std::size_t size = bk::bloom_bytes_for(1'000'000, rate);
    CHECK(std::abs(8e-6 * static_cast<double>(size) - bits) < 0.1);
    CHECK(bk::bloom_false_positive_rate(size, 1'000'000) <= rate);
    CHECK(bk::bloom_false_positive_rate(size - 32, 1'000'000) > rate);
  }
  CHECK(bk::bloom_bytes_for(0, 1e-9) == 32);
}

BYKEY_TEST_LIST("equal floating-point keys are never missed", "[bloom]",
                type_list<pair<bk::half, std::uint16_t>, pair<bk::bfloat16, std::uint16_t>,
                          pair<float, std::uint32_t>, pair<double, std::uint64_t>>) {
  using key = typename TestType::first;
  using word = typename TestType::second;
  const bk::stream s = BYKEY_STREAM();
  const bk::plan plan = EACH_PLAN();
  constexpr word all_bits = std::numeric_limits<word>::max();
  const auto from = [](auto bits) { return std::bit_cast<key>(static_cast<word>(bits)); };
  const key zeros[]{from(0), from(all_bits / 2 + 1)};
  const bk::vector<key> asked{s, {zeros[0], zeros[1], from(all_bits), from(all_bits / 2), from(1)}};
  const auto holding = [&](key value) {
    bk::bloom_filter<key> filter{s, 1024, plan};
    filter.add(s, bk::vector<key>{s, {value}});
    return filter;
  };

  CHECK_THAT(holding(from(all_bits - 1)).contains(s, asked), equals(s, {0, 0, 1, 1, 0}));
  for (const int which : {0, 1}) {
    auto filter = holding(zeros[which]);
    reference_filter expected{bytes(1024)};
    expected.add(zeros[which]);
    CHECK((filter.to_bytes(s) == expected.bitset));
    CHECK_THAT(filter.contains(s, asked), equals(s, {1, 1, 1, 1, 0}));
    filter.intersect(s, holding(zeros[1 - which]));
    CHECK_THAT(filter.contains(s, asked), equals(s, {1, 1, 1, 1, 0}));
  }

  using row = std::array<key, 2>;
  bk::bloom_filter<row> rows{s, 1024, plan};
  rows.add(s, bk::vector<row>{s, {row{zeros[1], from(all_bits)}}});
  const bk::vector<row> others{s,
                               {row{zeros[0], from(all_bits / 2)}, row{from(1), from(all_bits)}}};
  CHECK_THAT(rows.contains(s, others), equals(s, {1, 0}));
}

TEST_CASE("filters merge, intersect and clear", "[bloom]") {
  const bk::stream s = BYKEY_STREAM();
  const auto keys = distinct<std::uint64_t>(s, 3000, 1);
  const auto holding = [&](std::size_t first, std::size_t count) {
    filter64 filter{s, 32 * 333};
    filter.add(s, keys.slice(first, count));
    return filter;
  };
  filter64 merged = holding(0, 1500);
  merged.merge(s, holding(1500, 1500));
  merged.merge(s, merged);
  CHECK((merged.to_bytes(s) == holding(0, 3000).to_bytes(s)));

  filter64 common = holding(0, 2000);
  bytes expected = common.to_bytes(s);
  std::ranges::transform(expected, holding(1000, 2000).to_bytes(s), expected.begin(),
                         std::bit_and{});
  common.intersect(s, holding(1000, 2000));
  CHECK((common.to_bytes(s) == expected));
  CHECK(count_set(s, common.contains(s, keys.slice(1000, 1000))) == 1000);

  common.clear(s);
  CHECK((common.to_bytes(s) == holding(0, 0).to_bytes(s)));
  CHECK(count_set(s, common.contains(s, keys)) == 0);
  CHECK(common.contains(s, keys.slice(0, 0)).empty());
}

TEST_CASE("a filter needs no scratch memory", "[bloom]") {
  limited_memory memory{1 << 16};
  const bk::stream plain = BYKEY_STREAM();
  const bk::stream s = plain.with_memory(memory);
  const auto keys = distinct<std::uint64_t>(plain, 20'000, 1);
  bk::vector<bk::flag> found{plain, keys.size()};
  filter64 filter{s, 1 << 15, bk::plan::partitioned};
  filter.add(s, keys);
  filter.contains(s, keys, bk::into(found));
  CHECK(count_set(plain, found) == keys.size());
}

TEST_CASE("a filter refuses bad arguments", "[bloom]") {
  const bk::stream s = BYKEY_STREAM();
  for (const std::size_t size : {0, 33}) {
    CHECK_THROWS_WITH((filter64{s, size}), ContainsSubstring("not a positive multiple of 32"));
  }
  CHECK_THROWS_WITH((filter64{s, std::size_t{1} << 36}), ContainsSubstring("the most is"));
  CHECK_THROWS_WITH((bk::any_bloom_filter{s, {bk::element_type::int64, 9}, 32}),
                    ContainsSubstring("72 bytes"));
  for (const double rate : {0.0, 1.0, std::numeric_limits<double>::quiet_NaN()}) {
    CHECK_THROWS_WITH(bk::bloom_bytes_for(1, rate), ContainsSubstring("not between 0 and 1"));
  }
  CHECK_THROWS_WITH(bk::bloom_bytes_for(SIZE_MAX, 0.1), ContainsSubstring("need more than"));

  filter64 filter{s, 64};
  const bk::vector<std::uint64_t> keys{s, {1, 2, 3}};
  bk::vector<bk::flag> flags{s, 3, 1};
  CHECK_THROWS_WITH(filter.add_if(s, keys, flags.slice(0, 2)),
                    ContainsSubstring("mask has 2 rows"));
  CHECK_THROWS_WITH(filter.untyped().add(s, flags), ContainsSubstring("uint8, not uint64"));
  CHECK_THROWS_WITH(filter.contains(s, keys, bk::into(flags.slice(0, 2))),
                    ContainsSubstring("found has 2 rows"));
  CHECK_THROWS_WITH(filter.contains_if(s, keys, flags, bk::into(flags)),
                    ContainsSubstring("overlaps"));
  CHECK_THROWS_WITH(filter.merge(s, filter64{s, 32}), ContainsSubstring("32 bytes, not 64"));
  CHECK_THROWS_WITH(filter.untyped().intersect(s, bk::bloom_filter<int>{s, 64}.untyped()),
                    ContainsSubstring("keys of type int32"));
  if (s.device().is_cuda()) {
    const bk::stream host{bk::device::cpu()};
    CHECK_THROWS_WITH(filter.clear(host), ContainsSubstring("the stream is on cpu"));
    CHECK_THROWS_WITH(filter.merge(s, filter64{host, 64}), ContainsSubstring("other is on cpu"));
  }
  CHECK((filter.to_bytes(s) == bytes(64)));

  const filter64 heir = std::move(filter);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  CHECK_THROWS_WITH(filter.add(s, keys), ContainsSubstring("moved from"));
}
