#include <optional>

#include "support.hpp"

using bk::detail::fill_bytes;

TEST_CASE("a freed block serves its own stream at once and others later", "[heap]") {
  const bk::stream a = BYKEY_GPU_STREAM();
  const bk::stream b{a.device()};
  bk::binned_heap heap{a.device()};
  void* block = heap.allocate(a, 16 * mib);
  stall held{a};
  heap.deallocate(a, block);
  CHECK(heap.allocate(a, 16 * mib) == block);
  heap.deallocate(a, block);
  CHECK(heap.allocate(b, 16 * mib) != block);
  b.wait();
  held.release();
  a.wait();
  CHECK(heap.allocate(b, 16 * mib) == block);
}

TEST_CASE("no stream sees the late write of a stalled one", "[heap]") {
  const bk::stream b = BYKEY_GPU_STREAM();
  const bool destroy_a = GENERATE(false, true);
  // In the smaller heap, B and C can only have A's block.
  bk::binned_heap heap{b.device(), GENERATE(mib, 4 * mib)};
  std::optional<bk::stream> a{b.device()};
  void* x = heap.allocate(*a, mib);
  fill_bytes(*a, x, 0, mib);
  stall held{*a};
  fill_bytes(*a, x, 'a', mib);
  heap.deallocate(*a, x);
  if (destroy_a) a.reset();

  const bk::stream c{b.device()};
  void* for_b = heap.allocate(b, mib / 2);
  void* for_c = heap.allocate(c, mib / 2);
  fill_bytes(b, for_b, 'b', mib / 2);
  fill_bytes(c, for_c, 'c', mib / 2);
  if (heap.stats().reserved > mib) c.wait();
  held.release();
  CHECK_THAT(bk::span(static_cast<char*>(for_b), mib / 2, b.device()),
             equals(std::string(mib / 2, 'b')));
  CHECK(holds(c, for_c, mib / 2, 'c'));
}

TEST_CASE("a heap at its limit joins a busy stream's block to idle ones", "[heap]") {
  const bk::stream a = BYKEY_GPU_STREAM();
  const bk::stream b{a.device()};
  bk::binned_heap heap{a.device(), {.limit = mib, .fixed = GENERATE(false, true)}};
  void* part = heap.allocate(a, 256 * kib);
  fill_bytes(a, part, 0, 256 * kib);
  stall held{a};
  fill_bytes(a, part, 'a', 256 * kib);
  heap.deallocate(a, part);
  void* whole = heap.allocate(b, mib);
  fill_bytes(b, whole, 'b', mib);
  held.release();
  a.wait();
  CHECK(holds(b, whole, mib, 'b'));
}

TEST_CASE("slabs do not pile up behind busy streams", "[heap]") {
  const bk::stream first = BYKEY_GPU_STREAM();
  bk::binned_heap heap{first.device(), {.idle_share = 0}};
  const stall held{first};
  for (int i = 0; i < 100; ++i) {
    const bk::stream s{first.device()};
    s.wait_for(first);
    heap.deallocate(s, heap.allocate(s, 32 * mib));
  }
  CHECK(heap.stats().reserved == 32 * mib);
}

TEST_CASE("a vector's memory waits for every stream that used it", "[heap]") {
  const bk::stream a = BYKEY_GPU_STREAM();
  const bk::stream b{a.device()};
  const std::vector<int> ones(1000, 1);
  bk::vector<int> source{a, ones};
  a.wait();
  stall held{b};
  const bk::vector<int> copy{b, bk::span<const int>{source}};
  source = {};
  const bk::vector<int> zeros{a, ones.size()};
  held.release();
  a.wait();
  CHECK_THAT(copy, equals(b, ones));
}

TEST_CASE("a pinned heap serves the host and the GPU", "[heap]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const bk::stream host{bk::device::cpu()};
  bk::binned_heap heap{s.device(), {.limit = 16 * mib, .pinned = true}};
  const bk::vector<char> zeros{s, 16 * mib};
  void* staging = heap.allocate(s, 16 * mib);
  bk::detail::copy_bytes(s, staging, zeros.data(), 16 * mib);
  heap.deallocate(s, staging);
  // The host gets the block only once the copy has ended.
  REQUIRE(heap.allocate(host, 16 * mib) == staging);
  static_cast<char*>(staging)[16 * mib - 1] = 'h';
  s.wait();
  CHECK(static_cast<char*>(staging)[16 * mib - 1] == 'h');
}
