// Bad input and lack of memory leave a table as it was.
#include <array>
#include <functional>

#include "support.hpp"

using map32 = bk::hash_map<std::uint32_t, std::uint32_t>;

TEST_CASE("bad arguments are named, and change nothing", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  auto keys = distinct<std::uint32_t>(s, 10, 1);
  const auto others = distinct<std::uint32_t>(s, 10, 1, 10);
  bk::vector<std::uint32_t> out{s, 10};
  bk::vector<bk::flag> flags{s, 9};
  map32 map{s};
  map.insert(s, keys, keys);

  CHECK_THROWS_WITH(map.insert(s, others, keys.slice(0, 9)),
                    "insert: values has 9 rows, but keys has 10");
  CHECK_THROWS_WITH(map.insert_if(s, others, others, flags), ContainsSubstring("mask has 9 rows"));
  CHECK_THROWS_WITH(map.insert_if(s, others, others, keys), ContainsSubstring("one byte each"));
  CHECK_THROWS_WITH(map.find(s, keys, bk::into(out, flags)),
                    "find: found has 9 rows, but needs 10");
  CHECK_THROWS_WITH(map.find(s, keys, bk::into(keys)), ContainsSubstring("overlaps keys"));
  CHECK_THROWS_WITH(map.insert_and_find(s, others, others, bk::into(out, flags)),
                    ContainsSubstring("inserted has 9 rows"));
  CHECK_THROWS_WITH(map.untyped().erase(s, sequence<float>(s, 3)),
                    "erase: keys has type float32, not uint32");
  CHECK_THROWS_WITH(map.untyped().insert(s, bk::column{others}), "insert: a map needs values");
  CHECK_THROWS_WITH(map.reserve(s, std::size_t{1} << 60), ContainsSubstring("holds at most"));
  CHECK_THROWS_WITH(map32(s, 1, {.load_factor = 1.5}), ContainsSubstring("load_factor is 1.5"));
  CHECK_THROWS_WITH(bk::table(s, {{bk::element_type::int64, 9}}), ContainsSubstring("72 bytes"));

  bk::vector<std::uint32_t> short_keys{s, 9};
  CHECK_THROWS_WITH(map.items(s, bk::into(short_keys, out)).get(),
                    ContainsSubstring("too short") && ContainsSubstring("10"));
  REQUIRE_THAT(short_keys, equals(s, std::vector<std::uint32_t>(9)));

  if (s.device().is_cuda()) {
    CHECK_THROWS_WITH(map.erase(s, keys.to_host(s)), ContainsSubstring("keys is on cpu"));
    CHECK_THROWS_WITH(map.clear(bk::stream{bk::device::cpu()}),
                      ContainsSubstring("table is on cuda"));
    CHECK_THROWS_WITH(map.insert_or_apply(s, keys, keys, std::multiplies{}),
                      ContainsSubstring("nvcc"));
    using custom = bk::hash_set<std::uint32_t, bk::table_policy<bk::linear_probing, 2>>;
    CHECK_THROWS_WITH(custom{s}, ContainsSubstring("nvcc"));
  }
  REQUIRE(map.size(s).get() == 10);
  REQUIRE_THAT(map.find(s, keys).values, equals(s, keys));

  const map32 moved = std::move(map);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  CHECK_THROWS_WITH(map.size(s), ContainsSubstring("moved from"));
}

BYKEY_TEST("failing each allocation in turn loses and leaks nothing", "[table]",
           type_list<std::uint32_t, std::array<std::uint32_t, 3>>) {
  using T = get<0, TestType>;
  using map_type = bk::hash_map<T, T>;
  const bk::stream plain = BYKEY_STREAM();
  const bk::table_options options = EVERY_PLAN();
  limited_memory memory;
  const bk::stream s = plain.with_memory(memory);
  const auto keys = distinct<T>(plain, 12'000, 1);
  const auto old_keys = keys.slice(0, 3000);
  const auto batch = keys.slice(2000, 10'000);
  const auto values = keys.slice(0, 10'000);
  const T fallback = keys.to_host(plain)[0];

  const std::vector<std::function<void(map_type&)>> calls{
      [&](map_type& map) { map.insert(s, batch, values); },
      [&](map_type& map) { map.insert_or_assign(s, batch, values); },
      [&](map_type& map) { map.insert_or_apply(s, batch, values, bk::plus{}); },
      [&](map_type& map) { static_cast<void>(map.insert_and_find(s, batch, values)); },
      [&](map_type& map) { map.find(s, batch, fallback); },
      [&](map_type& map) { map.contains(s, batch); },
      [&](map_type& map) { map.count(s, batch); },
      [&](map_type& map) { map.erase(s, batch); },
      [&](map_type& map) { map.items(s); },
      [&](map_type& map) { map.reserve(s, 50'000); },
      [&](map_type& map) { map.rehash(s); },
  };
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const auto filled = [&] {
      map_type map{s, 0, options};
      map.insert(s, old_keys, old_keys);
      return map;
    };
    const map_type before = filled();
    map_type after = filled();
    calls[index](after);
    for (std::size_t n = 1;; ++n) {
      CAPTURE(index, n, options.plan);
      map_type map = filled();
      const std::size_t refusals = memory.stats().refusals;
      memory.fail_allocation(n);
      try {
        calls[index](map);
      } catch (const bk::out_of_memory&) {
        REQUIRE_THAT(map, equals_as_map(s, before));
        calls[index](map);
      }
      memory.fail_allocation(0);
      REQUIRE_THAT(map, equals_as_map(s, after));
      if (memory.stats().refusals == refusals) break;
    }
  }
}

TEST_CASE("a large batch runs in the memory that there is", "[table]") {
  const bk::stream plain = BYKEY_STREAM();
  constexpr std::size_t count = 3'000'000;
  const auto keys = distinct<std::uint32_t>(plain, count, 1);
  bk::vector<std::uint32_t> out{plain, count};
  bk::static_map<std::uint32_t, std::uint32_t> map{plain, count, {.plan = bk::plan::partitioned}};
  limited_memory memory{GENERATE(std::size_t{100'000}, std::size_t{30'000'000})};
  const bk::stream s = plain.with_memory(memory);
  REQUIRE(map.insert(s, keys, keys).get().inserted == count);
  map.find(s, keys, bk::into(out));
  REQUIRE_THAT(out, equals(plain, keys));
}
