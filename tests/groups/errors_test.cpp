#include "support.hpp"

BYKEY_TEST("bad keys and values are named", "[errors]") {
  const bk::stream s = BYKEY_STREAM();
  bk::vector<int> three{s, 3};
  const bk::vector<int> four{s, 4};
  const bk::vector<float> floats{s, 3};
  const bk::vector<std::array<std::int64_t, 8>> widest{s, 3};
  const bk::vector<bk::int128> huge{s, 3};
  const bk::column opaque{three.data(), 3, {bk::element_type::opaque, 4}, s.device()};

  CHECK(bk::unique(s, widest).keys.size() == 1);
  CHECK_THROWS_WITH(bk::unique(s, std::tie(widest, three)), ContainsSubstring("68 bytes"));
  CHECK_THROWS_WITH(bk::unique(s, std::vector<bk::column>{}), ContainsSubstring("0 columns"));
  CHECK_THROWS_WITH(bk::unique(s, std::tie(three, four)), ContainsSubstring("has 4 rows"));
  CHECK_THROWS_WITH(bk::unique(s, opaque, {.order = bk::order::sorted}),
                    ContainsSubstring("not numbers"));
  CHECK_THROWS_WITH(bk::unique(s, three, {static_cast<bk::order>(7)}),
                    "unique: order 7 is unknown");
  const bk::column hollow{three.data(), 3, {bk::element_type::int32, 0}, s.device()};
  CHECK_THROWS_WITH(bk::group_by(s, bk::key_columns{three}, {{bk::aggregation::sum, hollow}}),
                    ContainsSubstring("no elements"));
  CHECK_THROWS_WITH(bk::unique(s, three, bk::into(three)), ContainsSubstring("overlaps"));
  CHECK_THROWS_WITH(bk::group_by(s, three, agg::sum(four)),
                    "group_by: values has 4 rows, but keys has 3");
  CHECK_THROWS_WITH(bk::group_by(s, three, agg::min(huge)), ContainsSubstring("128 bits"));
  CHECK_THROWS_WITH(bk::join(s, three, floats), "join: right has type float32, not int32");

  bk::group_accumulator totals{s, three, agg::min(floats)};
  CHECK_THROWS_WITH(totals.add(s, three, agg::max(floats)),
                    ContainsSubstring("aggregate 0 differs"));
  const bk::join_matches matches = bk::join_index{s, three}.probe(s, four, bk::join_kind::semi);
  CHECK_THROWS_WITH(matches.rows(s, 5), ContainsSubstring("first is 5"));
  CHECK_THROWS_WITH(matches.write(s, 0, std::nullopt, three), ContainsSubstring("no right rows"));
}

BYKEY_TEST("memory on another device is refused", "[errors]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const bk::stream host{bk::device::cpu()};
  const std::vector<int> keys{1, 2};
  CHECK_THROWS_WITH(bk::unique(s, keys), ContainsSubstring("keys is on cpu"));
  CHECK_THROWS_WITH(bk::key_index<int>{s}.encode(host, keys),
                    ContainsSubstring("index is on cuda"));
  CHECK_THROWS_WITH(bk::multiset<int>{s}.insert(host, keys), ContainsSubstring("is on cuda"));
}

BYKEY_TEST("containers keep what they held when memory runs out", "[memory]") {
  limited_memory memory{1 << 30};
  const bk::stream plain = BYKEY_STREAM();
  const bk::stream s = plain.with_memory(memory);
  const bk::vector<int> few{plain, {5, 6, 5}};
  const auto many = distinct<int>(plain, 300, 1);

  // Fails each allocation of `change` in turn. Some of them it can do without.
  const auto check = [&](const auto& make, const auto& change, const auto& contents) {
    auto changed = make();
    const std::size_t before = memory.stats().allocations;
    change(changed);
    const std::size_t allocations = memory.stats().allocations - before;
    for (std::size_t n = 1; n <= allocations; ++n) {
      auto container = make();
      memory.fail_allocation(n);
      try {
        change(container);
      } catch (const bk::out_of_memory&) {
        REQUIRE_THAT(contents(container), equals(s, contents(make())));
        change(container);
      }
      REQUIRE_THAT(contents(container), equals(s, contents(changed)));
    }
  };
  check(
      [&] {
        bk::key_index<int> index{s};
        index.encode(s, few);
        return index;
      },
      [&](auto& index) { index.encode(s, many); },
      [&](const auto& index) { return index.lookup(plain, many); });
  check([&] { return bk::group_accumulator{s, few, agg::sum(few), agg::last(few)}; },
        [&](auto& totals) { totals.add(s, many, agg::sum(many), agg::last(many)); },
        [&](const auto& totals) { return totals.result(plain); });
  check(
      [&] {
        bk::multimap<int, int> map{s};
        map.insert(s, few, few);
        return map;
      },
      [&](auto& map) { map.insert(s, many, many); },
      [&](const auto& map) { return map.items(plain); });
}

BYKEY_TEST("a key index takes new keys out again with no memory left", "[memory]") {
  struct dwindling_memory final : bk::memory_resource {
    void* allocate(const bk::stream& s, std::size_t bytes) override {
      if (grants_left == 0) throw bk::out_of_memory{"no more"};
      --grants_left;
      return bk::default_memory(s.device()).allocate(s, bytes);
    }
    void deallocate(const bk::stream& s, void* block) override {
      bk::default_memory(s.device()).deallocate(s, block);
    }
    std::size_t grants_left = 0;
  } memory;
  const bk::stream s = BYKEY_STREAM();
  constexpr std::size_t size = 140'000;
  const auto keys = sampled<int>(s, size, 1, size);
  const auto few = keys.slice(0, 3);
  for (std::size_t grants = 0;; ++grants) {
    CAPTURE(grants);
    bk::key_index<std::tuple<int, int>> index{s};
    index.encode(s, std::tie(few, few));
    const auto before = index.lookup(s, std::tie(keys, keys));
    memory.grants_left = grants;
    try {
      index.encode(s.with_memory(memory), std::tie(keys, keys));
      break;
    } catch (const bk::out_of_memory&) {
      REQUIRE(index.size() == 3);
      REQUIRE_THAT(index.lookup(s, std::tie(keys, keys)), equals(s, before));
    }
  }
}

BYKEY_TEST("a group-by with no room to partition runs without", "[memory]") {
  limited_memory memory{2 << 20};
  const bk::stream s = BYKEY_STREAM();
  const bk::group_tuning tuning = EVERY_GROUP_PLAN();
  const cpu_thread_scope threads{2};
  const auto keys = sampled<std::int64_t>(s, 2'000'000, 1, 1000);
  const auto [groups, counts] =
      bk::group_by(s.with_memory(memory), keys, {.tuning = tuning}, agg::count());
  CHECK(groups.size() == 1000);
  CHECK(bk::reduce(s, counts).get() == 2'000'000);
}
