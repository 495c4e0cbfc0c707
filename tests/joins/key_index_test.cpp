#include "support.hpp"

BYKEY_TEST("a key index numbers keys over many batches", "[key_index]",
           type_list<std::int16_t, std::int64_t, triple>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const auto keys = zipf<key>(s, 20'000, 1, 8000, 0.7);
  std::map<key, std::int64_t> id_of;
  std::vector<key> in_order;
  row_list ids;
  for (const key& each : keys.to_host(s)) {
    const auto [entry, is_new] = id_of.emplace(each, in_order.size());
    if (is_new) in_order.push_back(each);
    ids.push_back(entry->second);
  }
  bk::key_index<key> index{s};
  CHECK_THAT(index.lookup(s, keys.slice(0, 2)), equals(s, {-1, -1}));
  std::size_t done = 0;
  for (const std::size_t rows : {0, 1, 99, 0, 4096, 4097, 1707, 10'000}) {
    REQUIRE_THAT(index.encode(s, keys.slice(done, rows)),
                 equals(s, bk::span{ids}.slice(done, rows)));
    done += rows;
  }
  bk::vector<std::int32_t> again{s, keys.size()};
  index.encode(s, keys, bk::into(again));
  CHECK_THAT(again, equals(s, ids));
  CHECK_THAT(index.lookup(s, distinct<key>(s, 2, 1, 8000)), equals(s, {-1, -1}));
  CHECK(index.size() == in_order.size());
  CHECK_THAT(index.keys(s), equals(s, in_order));
  CHECK_THAT(index.decode(s, again), equals(s, keys));

  const bk::vector<int> bad{s, {-1}};
  CHECK_THROWS_WITH((static_cast<void>(index.decode(s, bad)), s.wait()),
                    ContainsSubstring("out of range"));
  index.clear(s);
  CHECK_THAT(index.encode(s, keys.slice(5, 1)), equals(s, {0}));
}

BYKEY_TEST("a key index writes ids of any integer type", "[key_index]",
           type_list<std::int32_t, std::uint32_t, std::uint64_t>) {
  const bk::stream s = BYKEY_STREAM();
  bk::key_index<int> index{s};
  index.encode(s, bk::vector<int>{s, {7, 8}});
  bk::vector<get<0, TestType>> ids{s, 4};
  index.encode(s, bk::vector<int>{s, {9, 8, 6, 9}}, bk::into(ids));
  CHECK_THAT(ids, equals(s, {2, 1, 3, 2}));
}

BYKEY_TEST("a long first batch gets the ids that unique gives", "[key_index]") {
  const bk::stream s = BYKEY_STREAM();
  const auto check = [&](const bk::vector<std::int64_t>& keys) {
    CHECK_THAT(bk::key_index<std::int64_t>{s}.encode(s, keys),
               equals(s, bk::unique(s, keys, {.inverse = true}).inverse));
  };
  check(sampled<std::int64_t>(s, 30'000, 1, 100));
  check(zipf<std::int64_t>(s, 30'000, 1, 10'000, 1.5));
  check(distinct<std::int64_t>(s, 30'000, 1));
  check(sampled<std::int64_t>(s, 4096, 1, 2000));
  for (const std::size_t threads : {64, 1}) {
    bk::set_cpu_threads(threads);
    check(sampled<std::int64_t>(s, 1'100'000, 1, 500'000));
  }
  bk::set_cpu_threads(0);
  // New keys long after the first rows seemed to have brought all.
  auto late = sampled<std::int64_t>(s, 200'000, 1, 100);
  bk::copy(s, sampled<std::int64_t>(s, 5000, 1, 3000), bk::into(late.slice(150'000, 5000)));
  check(late);
}

BYKEY_TEST("a long first batch of narrow keys", "[key_index]",
           type_list<std::int8_t, std::uint16_t>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const auto keys = zipf<key>(s, 70'000, 1, sizeof(key) == 1 ? 200 : 40'000);
  std::map<key, std::int64_t> id_of;
  row_list ids;
  for (const key each : keys.to_host(s))
    ids.push_back(id_of.emplace(each, id_of.size()).first->second);
  bk::key_index<key> index{s};
  const auto encoded = index.encode(s, keys);
  CHECK_THAT(encoded, equals(s, ids));
  CHECK_THAT(index.lookup(s, keys), equals(s, ids));
  CHECK_THAT(index.decode(s, encoded), equals(s, keys));
}

BYKEY_TEST("a key index decodes keys of several narrow columns", "[key_index]") {
  const bk::stream s = BYKEY_STREAM();
  const auto bytes = uniform<std::int8_t>(s, 1000, 1, -3, 3);
  const auto shorts = uniform<std::int16_t>(s, 1000, 2, -3, 3);
  bk::key_index<std::tuple<std::int8_t, std::int16_t>> index{s};
  const auto ids = index.encode(s, std::tie(bytes, shorts));
  for (const std::size_t rows : {5, 1000}) {
    const auto [first, second] = index.decode(s, ids.slice(0, rows));
    CHECK_THAT(first, equals(s, bytes.slice(0, rows)));
    CHECK_THAT(second, equals(s, shorts.slice(0, rows)));
  }
}
