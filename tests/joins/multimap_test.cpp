#include <thread>

#include "support.hpp"

BYKEY_TEST("a multiset counts copies", "[multimap]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> queries{s, {2, 2, 4}};
  bk::multiset<int> set{s};
  CHECK(set.count(s, queries) == 0);
  set.insert(s, bk::vector<int>{s, {2, 2, 3}});
  CHECK_THAT(set.count_each(s, queries), equals(s, {2, 2, 0}));
  CHECK_THAT(set.contains(s, queries), equals(s, {1, 1, 0}));
  CHECK(set.count(s, queries) == 4);
  CHECK_THAT(set.retrieve(s, queries).values, equals(s, {0, 1, 0, 1}));
  CHECK_THAT(set.items(s), equals(s, {2, 2, 3}));
  set.clear(s);
  CHECK(set.size() == 0);
  CHECK(set.count(s, queries) == 0);
}

BYKEY_TEST("a multimap retrieves values by query, oldest first", "[multimap]") {
  const bk::stream s = BYKEY_STREAM();
  // The GPU merges all layers that are shorter.
  const std::size_t scale = s.device().is_cuda() ? 200 : 1;
  const auto keys = zipf<std::uint64_t>(s, 6000 * scale, 1, 1000 * scale, 0.5);
  const auto values = uniform<float>(s, keys.size(), 2);
  const auto queries = sampled<std::uint64_t>(s, 500, 1, 2000 * scale);
  bk::multimap<std::uint64_t, float> map{s};
  // The last batches leave two and then three layers.
  for (const std::size_t rows : {0, 1, 4999, 900, 100}) {
    map.insert(s, keys.slice(map.size(), rows * scale), values.slice(map.size(), rows * scale));
    const pairs expected = reference_join(
        queries.to_host(s), bk::to_host(s, keys.slice(0, map.size())), bk::join_kind::inner);
    row_list offsets{0};
    row_list counts;
    std::vector<bk::flag> present;
    for (std::int64_t query = 0; query < std::ssize(queries); ++query) {
      counts.push_back(std::ssize(std::ranges::equal_range(expected.first, query)));
      offsets.push_back(offsets.back() + counts.back());
      present.push_back(counts.back() > 0);
    }
    const auto found = map.retrieve(s, queries);
    CHECK_THAT(found.offsets, equals(s, offsets));
    CHECK_THAT(found.values,
               equals(s, bk::gather(s, values, bk::vector<std::int64_t>{s, expected.second})));
    CHECK_THAT(map.count_each(s, queries), equals(s, counts));
    CHECK_THAT(map.contains(s, queries), equals(s, present));
    CHECK(map.count(s, queries) == expected.first.size());
  }
  CHECK_THAT(map.items(s), equals(s, std::tie(keys, values)));
}

BYKEY_TEST("inserts and queries in turn index each row a few times", "[multimap]") {
  // A layer lasts as long as the process.
  static std::size_t indexed_rows = 0;
  static std::size_t builds = 0;
  static const bk::dispatch_key counter =
      bk::register_layer("indexed rows", [](bk::call& what, const bk::redispatch& next) {
        if (std::string_view{what.name} == "join_index") {
          indexed_rows += what.items;
          ++builds;
        }
        next();
      });
  const bk::include_guard counting{counter};
  const bk::stream s = BYKEY_STREAM();
  const std::size_t batch = s.device().is_cuda() ? 50'000 : 500;
  const auto keys = sampled<int>(s, 200 * batch, 1, 100 * batch);
  const auto first = keys.slice(0, 10);
  bk::multiset<int> set{s};
  indexed_rows = 0;
  while (set.size() < keys.size()) {
    const auto more = keys.slice(set.size(), batch);
    set.insert(s, more);
    REQUIRE(set.count(s, more) >= batch);
  }
  CHECK(indexed_rows < 15 * keys.size());  // One index for each batch would make it 100.

  // Queries alone bring the layers together, once.
  set.insert(s, first);
  const std::size_t expected = set.count(s, first);
  builds = 0;
  for (int round = 0; round < 6; ++round) static_cast<void>(set.count(s, keys));
  CHECK(builds == 1);
  CHECK(set.count(s, first) == expected);
}

BYKEY_TEST("many threads make the first query of a multiset", "[multimap]") {
  const bk::stream s = BYKEY_STREAM();
  const auto keys = zipf<int>(s, 50'000, 1, 1000);
  bk::multiset<int> set{s};
  set.insert(s, keys);
  const std::size_t expected = bk::join_size(s, keys, keys);
  std::vector<std::size_t> counts(8);
  {
    std::vector<std::jthread> threads;
    for (std::size_t& count : counts) {
      threads.emplace_back([&] { count = set.count(bk::stream{s.device()}, keys); });
    }
  }
  CHECK(counts == std::vector(8, expected));
}
