#include "testing/gpu.hpp"

#include <nvtx3/nvToolsExt.h>

#include <atomic>

#include <bykey/cuda/launch.cuh>
#include <bykey/runtime/atomic.hpp>

namespace bykey::testing::detail::gpu {
namespace {

using namespace bykey::detail;
using namespace bykey::detail::gpu;

__device__ std::uint64_t nanoseconds_now() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// A kernel, because blocking in a host function would hold up those of every other stream too.
__global__ void wait_at_gate(std::uint32_t* gate, std::uint64_t patience) {
  const std::uint64_t start = nanoseconds_now();
  while (atomic_load(gate) == closed) {
    if (nanoseconds_now() - start > patience) atomic_store(gate, expired);
    __nanosleep(1000);
  }
}

/// Freeing pinned memory waits for the GPU, so gates are never freed, but used in turn.
std::uint32_t* next_gate() {
  constexpr std::size_t count = 1 << 14;
  static std::uint32_t* const gates = [] {
    std::uint32_t* words = nullptr;
    check(cudaHostAlloc(&words, count * sizeof *words, cudaHostAllocPortable | cudaHostAllocMapped),
          "stall");
    return words;
  }();
  static std::atomic<std::size_t> used{0};
  return gates + used++ % count;
}

}  // namespace

std::uint32_t* close_gate(const stream& s, std::chrono::nanoseconds patience) {
  const device_guard guard{s.device()};
  std::uint32_t* gate = next_gate();
  atomic_store(gate, closed);
  launch(s, {1, 1}, wait_at_gate, gate, static_cast<std::uint64_t>(patience.count()));
  return gate;
}

void wait_for_all(device where) {
  const device_guard guard{where};
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

void push_range(const char* name) { nvtxRangePushA(name); }
void pop_range() { nvtxRangePop(); }

}  // namespace bykey::testing::detail::gpu
