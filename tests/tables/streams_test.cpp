// Many threads and streams on one table.
#include <atomic>
#include <optional>
#include <thread>

#include "support.hpp"

using map32 = bk::static_map<std::uint32_t, std::uint32_t>;

TEST_CASE("eight threads on eight streams get the same answers", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  const auto keys = distinct<std::uint32_t>(s, 1000, 1);
  const auto asked = queries<std::uint32_t>(s, 500, 1, keys.size(), 0.5);
  map32 map{s, keys.size(), EVERY_PLAN()};
  REQUIRE(map.insert(s, keys, keys).get().inserted == keys.size());
  REQUIRE(map.count(s, asked).get() == 250);
  const auto expected = map.find(s, asked).values.to_host(s);

  std::atomic<int> right{0};
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread{[&] {
        const bk::stream mine{s.device()};
        for (int i = 0; i < 1000; ++i)
          right += map.find(mine, asked).values.to_host(mine) == expected;
      }};
    }
  }
  REQUIRE(right == 8000);
}

TEST_CASE("a table and a vector outlast the work of a stalled stream", "[table]") {
  const bk::stream a = BYKEY_GPU_STREAM();
  const bk::stream b{a.device()};
  constexpr std::size_t count = 10'000;
  std::optional keys{distinct<std::uint32_t>(a, count, 1)};
  const auto expected = keys->to_host(a);
  std::optional<map32> map{std::in_place, a, count, EVERY_PLAN()};
  REQUIRE(map->insert(a, *keys, *keys).get().inserted == count);
  // CUDA may wait for all streams when it first loads a kernel.
  map->find(b, *keys);
  b.wait();

  stall held{b};
  const auto answers = map->find(b, *keys);
  map.reset();
  keys.reset();
  const map32 reuser{a, count};
  const bk::vector<std::uint32_t> zeros{a, count};
  held.release();
  REQUIRE_THAT(answers.values, equals(b, expected));
}

TEST_CASE("a static table never waits", "[table]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const auto keys = distinct<std::uint32_t>(s, 5000, 1);
  bk::vector<std::uint32_t> out{s, keys.size()};
  map32 map{s, keys.size(), EVERY_PLAN()};
  const auto calls = [&] {
    map.clear(s);
    auto counts = map.insert(s, keys, keys);
    map.erase(s, keys.slice(0, 0));
    map.find(s, keys, bk::into(out));
    return counts;
  };
  calls().get();
  stall held{s};
  const auto counts = calls();
  held.release();
  REQUIRE(counts.get().inserted == keys.size());
  REQUIRE_THAT(out, equals(s, keys));
}
