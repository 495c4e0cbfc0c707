#include <cmath>
#include <cstdint>
#include <random>

#include "support.hpp"

using bk::binned_heap;

static_assert(!binned_heap::bin_of(0));
static_assert(binned_heap::bin_of(1) == 0 && binned_heap::bin_of(127) == 0);
static_assert(binned_heap::bin_of(0x80) == 0 && binned_heap::bin_of(0xff) == 0);
static_assert(binned_heap::bin_of(0x100) == 1);
static_assert(binned_heap::bin_of(std::size_t{1} << 63) == 56);

TEST_CASE("a new heap is one free block in its last bin", "[heap]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::heap_stats stats = binned_heap{s.device(), gib}.stats();
  REQUIRE(stats.bins.size() == 24);
  for (std::size_t i = 0; i < 24; ++i) {
    CHECK(stats.bins[i].size == std::size_t{128} << i);
    CHECK(stats.bins[i].free_blocks == (i == 23 ? 1 : 0));
  }
  CHECK(stats.bins[23].free_bytes == gib);
  CHECK(stats.largest_free == gib);
  CHECK(stats.reserved == gib);
  CHECK(stats.in_use == 0);
}

TEST_CASE("a block wastes no more than its alignment", "[heap]") {
  const bk::stream s = BYKEY_STREAM();
  binned_heap heap{s.device(), gib};
  void* first = heap.allocate(s, 513 * mib);
  CHECK(heap.allocate(s, 500 * mib) != nullptr);
  CHECK(heap.allocate(s, 11 * mib - 129) != nullptr);
  CHECK(heap.allocate(s, 1) != nullptr);
  CHECK_THROWS_AS(heap.allocate(s, 1), bk::out_of_memory);
  heap.deallocate(s, first);
  CHECK(heap.stats().in_use == 511 * mib);
  CHECK(heap.stats().peak == gib);
}

TEST_CASE("the same calls on two heaps give the same offsets", "[heap]") {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(2);
  const auto offsets = [&] {
    binned_heap heap{s.device(), 64 * mib};
    const auto* base = static_cast<char*>(heap.allocate(s, 1));
    std::mt19937_64 random{seed};
    std::vector<void*> live(50);
    std::vector<std::ptrdiff_t> all;
    for (int step = 0; step < 2000; ++step) {
      void*& slot = live[random() % live.size()];
      heap.deallocate(s, slot);
      slot = heap.allocate(s, 1 + random() % (256 * kib));
      all.push_back(static_cast<char*>(slot) - base);
    }
    return all;
  };
  CHECK_THAT(offsets(), equals(offsets()));
}

TEST_CASE("bad requests leave a heap working", "[heap]") {
  const bk::stream s = BYKEY_STREAM();
  binned_heap heap{s.device(), {.limit = mib, .fixed = GENERATE(true, false)}};
  CHECK(heap.allocate(s, 0) == nullptr);
  heap.deallocate(s, nullptr);
  CHECK_THROWS_AS(heap.allocate(s, SIZE_MAX - 7), bk::out_of_memory);
  CHECK_THROWS_AS(bk::default_heap(s.device()).allocate(s, SIZE_MAX - 7), bk::out_of_memory);

  auto* block = static_cast<char*>(heap.allocate(s, 1000));
  CHECK_THROWS_MATCHES(heap.allocate(s, mib), bk::out_of_memory,
                       says("in use 1024, peak 1024, reserved 1048576, held by graphs 0, "
                            "largest free block 1047552, free blocks by bin {524288: 1}"));
  int foreign = 0;
  CHECK_THROWS_AS(heap.deallocate(s, &foreign), bk::invalid_argument);
  CHECK_THROWS_AS(heap.deallocate(s, block + 128), bk::invalid_argument);
  heap.deallocate(s, block);
  CHECK_THROWS_MATCHES(heap.deallocate(s, block), bk::invalid_argument, says("freed already"));
  if (s.device().is_cuda()) {
    CHECK_THROWS_MATCHES(heap.allocate(bk::stream{bk::device::cpu()}, 1), bk::invalid_argument,
                         says("the stream is on cpu"));
  }
  CHECK(heap.allocate(s, mib) == block);
}

TEST_CASE("a heap refuses options that it cannot meet", "[heap]") {
  const bk::device cpu = bk::device::cpu();
  CHECK_THROWS_AS(binned_heap(cpu, 127), bk::invalid_argument);
  CHECK_THROWS_AS(binned_heap(cpu, SIZE_MAX), bk::out_of_memory);
  CHECK_THROWS_AS(binned_heap(cpu, {.pinned = true}), bk::invalid_argument);
  for (const double share : {-0.1, 1.1, std::nan("")}) {
    CHECK_THROWS_MATCHES(binned_heap(cpu, {.idle_share = share}), bk::invalid_argument,
                         says("idle_share"));
  }
}

TEST_CASE("a growing heap gives slabs back on trim and before it fails", "[heap]") {
  const bk::stream s = BYKEY_STREAM();
  binned_heap heap{s.device(), {.limit = 64 * mib}};
  CHECK(heap.stats().reserved == 0);
  void* first = heap.allocate(s, 30 * mib);
  void* second = heap.allocate(s, 30 * mib);
  CHECK_THROWS_AS(heap.allocate(s, 5 * mib), bk::out_of_memory);
  heap.deallocate(s, first);
  heap.deallocate(s, second);
  CHECK(heap.stats().reserved == 60 * mib);

  heap.deallocate(s, heap.allocate(s, 64 * mib));
  CHECK(heap.trim() == 64 * mib);
  void* kept = heap.allocate(s, 1);
  CHECK(heap.trim() == 0);
  heap.deallocate(s, kept);
  CHECK(binned_heap{s.device(), mib}.trim() == 0);
}

TEST_CASE("repeated large calls reuse one slab", "[heap]") {
  const bk::stream s = BYKEY_STREAM();
  binned_heap heap{s.device(), {.idle_share = 1}};
  void* const warm = heap.allocate(s, 600 * mib + 1);
  if (s.device().is_cpu()) CHECK(reinterpret_cast<std::uintptr_t>(warm) % (2 * mib) == 0);
  heap.deallocate(s, warm);
  for (const std::size_t result_bytes : {std::size_t{8}, 3 * mib}) {
    // Results outlive the call, so they must not settle in the scratch's place.
    CHECK(heap.allocate(s, result_bytes) != warm);
    s.wait();
    void* scratch = heap.allocate(s, 600 * mib + 1);
    CHECK(scratch == warm);
    heap.deallocate(s, scratch);
  }
  CHECK(heap.stats().reserved == (602 + 2 + 16) * mib);
}

TEST_CASE("unused slabs go back once they pass their share", "[heap]") {
  const bk::stream plain = BYKEY_STREAM();
  binned_heap heap{plain.device(), {.idle_share = 1}};
  const bk::stream s = plain.with_memory(heap);
  const bk::vector<char> kept{s, 20 * mib};
  static_cast<void>(bk::vector<char>{s, 30 * mib});
  s.wait();
  CHECK(heap.stats().reserved == 50 * mib);
  heap.set_idle_share(0);
  CHECK(heap.stats().reserved == 20 * mib);
  static_cast<void>(bk::vector<char>{s, 30 * mib});
  s.wait();
  CHECK(heap.stats().reserved == 20 * mib);
}

TEST_CASE("the longest unused slab goes back first", "[heap]") {
  const bk::stream s{bk::device::cpu()};
  const auto host_bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  binned_heap heap{s.device(), {.idle_share = 50 * mib / host_bytes}};
  const std::array blocks{heap.allocate(s, 20 * mib), heap.allocate(s, 22 * mib),
                          heap.allocate(s, 24 * mib), heap.allocate(s, 60 * mib)};
  for (void* block : blocks) heap.deallocate(s, block);
  // The last slab could never be kept, so it pushed no other out.
  CHECK(heap.stats().reserved == 46 * mib);
}

TEST_CASE("a caller's resource can replace the default", "[heap]") {
  const bk::stream s = BYKEY_STREAM();
  limited_memory mine{limited_memory::no_limit, &bk::system_memory(s.device())};
  bk::memory_resource& before = bk::set_default_memory(s.device(), mine);
  bk::vector<int> numbers{s, 100};
  CHECK(&bk::set_default_memory(s.device(), before) == &mine);
  CHECK(mine.stats().bytes_in_use == 400);
  numbers = {};
  CHECK(mine.stats().bytes_in_use == 0);
}
