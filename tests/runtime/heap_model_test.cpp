#include <atomic>
#include <map>
#include <random>
#include <thread>

#include "support.hpp"

namespace {

/// From 1 byte to 2^bits, every magnitude alike.
std::size_t random_size(std::mt19937_64& random, int bits) {
  const std::size_t most = std::size_t{2} << random() % bits;
  return 1 + random() % most;
}

std::size_t rounded(std::size_t bytes) { return (bytes + 127) / 128 * 128; }

/// The live blocks of a fixed heap, by address.
struct model {
  std::size_t largest_gap() const {
    std::size_t largest = 0;
    const char* end = base;
    for (const auto& [address, size] : live) {
      largest = std::max<std::size_t>(largest, address - end);
      end = address + size;
    }
    return std::max<std::size_t>(largest, base + bytes - end);
  }

  bool is_free(char* address, std::size_t size) const {
    const auto next = live.lower_bound(address);
    const char* gap_end = next == live.end() ? base + bytes : next->first;
    const char* gap =
        next == live.begin() ? base : std::prev(next)->first + std::prev(next)->second;
    return gap <= address && address + size <= gap_end;
  }

  char* base;
  std::size_t bytes;
  std::map<char*, std::size_t> live = {};
};

}  // namespace

TEST_CASE("a heap fails only when no gap fits", "[heap][model]") {
  const bk::stream first = BYKEY_STREAM();
  std::mt19937_64 random{BYKEY_SEED(3)};
  const std::array streams{first, bk::stream{first.device()}, bk::stream{first.device()}};
  bk::binned_heap heap{first.device(), 4 * mib};
  model expected{static_cast<char*>(heap.allocate(first, 4 * mib)), 4 * mib};
  heap.deallocate(first, expected.base);

  std::size_t in_use = 0;
  std::size_t refusals = 0;
  for (int step = 0; step < 4000; ++step) {
    const bk::stream& s = streams[random() % streams.size()];
    const std::size_t bytes = random_size(random, 20);
    if (!expected.live.empty() && random() % 100 < 45) {
      const auto block = std::next(expected.live.begin(), random() % expected.live.size());
      heap.deallocate(s, block->first);
      in_use -= block->second;
      expected.live.erase(block);
    } else if (bytes > expected.largest_gap()) {
      REQUIRE_THROWS_AS(heap.allocate(s, bytes), bk::out_of_memory);
      ++refusals;
    } else {
      auto* address = static_cast<char*>(heap.allocate(s, bytes));
      REQUIRE(reinterpret_cast<std::uintptr_t>(address) % 128 == 0);
      REQUIRE(expected.is_free(address, bytes));
      in_use += expected.live[address] = rounded(bytes);
    }
    const bk::heap_stats stats = heap.stats();
    std::size_t free_bytes = 0;
    for (const bk::heap_bin& bin : stats.bins) free_bytes += bin.free_bytes;
    REQUIRE(stats.in_use == in_use);
    REQUIRE(free_bytes == expected.bytes - in_use);
    if (s.device().is_cpu()) REQUIRE(stats.largest_free == expected.largest_gap());
  }
  CHECK(refusals > 0);
  for (const auto& [address, size] : expected.live) heap.deallocate(first, address);
  CHECK(heap.allocate(streams[1], 4 * mib) == expected.base);
}

TEST_CASE("threads that share a growing heap keep their own bytes", "[heap][model]") {
  const bk::device where = BYKEY_STREAM().device();
  const std::uint64_t seed = BYKEY_SEED(2);
  bk::binned_heap heap{where, {.limit = 96 * mib, .idle_share = GENERATE(0.0, 0.1)}};
  std::atomic<int> wrong{0};
  const auto work = [&](unsigned char thread) {
    const bk::stream s = bk::stream{where}.with_memory(heap);
    std::mt19937_64 random{seed + thread};
    std::array<bk::detail::buffer, 8> live;
    for (int step = 0; step < 400; ++step) {
      const std::size_t slot = random() % live.size();
      const auto mark = static_cast<unsigned char>(thread * live.size() + slot);
      bk::detail::buffer& block = live[slot];
      wrong += holds(s, block.data(), std::min(block.size(), 4 * kib), mark) ? 0 : 1;
      block = {};
      try {
        block = {s, random_size(random, 22)};
      } catch (const bk::out_of_memory&) {
        continue;
      }
      bk::detail::fill_bytes(s, block.data(), mark, block.size());
      if (step % 100 == 0) heap.trim();
      wrong += heap.stats().reserved <= 96 * mib ? 0 : 1;
    }
  };
  {
    std::array<std::jthread, 4> threads;
    for (std::size_t i = 0; i < threads.size(); ++i) threads[i] = std::jthread{work, i};
  }
  CHECK(wrong == 0);
  heap.trim();
  CHECK(heap.stats().reserved == 0);
}

TEST_CASE("streams that stall and die never see each other's writes", "[heap][model]") {
  const bk::stream reader = BYKEY_GPU_STREAM();
  std::mt19937_64 random{BYKEY_SEED(3)};
  const bk::device where = reader.device();
  bk::binned_heap heap{where, mib};
  std::array streams{bk::stream{where}, bk::stream{where}, bk::stream{where}};
  constexpr std::size_t steps = 60;
  for (int round = 0; round < 20; ++round) {
    // Each block is filled, and its last byte is read back when its stream next has a turn.
    bk::vector<unsigned char> seen{reader, steps};
    std::vector<unsigned char> expected(steps);
    std::array<std::pair<char*, std::size_t>, streams.size()> live{};
    std::array<unsigned char, streams.size()> marks{};
    reader.wait();
    stall held{streams[random() % streams.size()]};
    for (std::size_t step = 0; step < steps; ++step) {
      const std::size_t which = step + streams.size() < steps ? random() % 3 : step % 3;
      auto& [block, bytes] = live[which];
      if (block != nullptr) {
        bk::detail::copy_bytes(streams[which], seen.data() + step, block + bytes - 1, 1);
        expected[step] = marks[which];
        heap.deallocate(streams[which], std::exchange(block, nullptr));
      }
      if (step + streams.size() >= steps) continue;
      bytes = 1 + random() % (mib / 5);
      block = static_cast<char*>(heap.allocate(streams[which], bytes));
      marks[which] = static_cast<unsigned char>(step + 1);
      bk::detail::fill_bytes(streams[which], block, marks[which], bytes);
    }
    for (const bk::stream& s : streams) reader.wait_for(s);
    streams[round % streams.size()] = bk::stream{where};
    held.release();
    REQUIRE_THAT(seen, equals(reader, expected));
  }
}
