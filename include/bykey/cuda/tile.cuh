// What a block does with a tile of rows: moving it through shared memory, and scanning a warp.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <cstddef>
#include <cstdint>

#include <bykey/cuda/launch.cuh>
#include <bykey/runtime/loads.hpp>

namespace bykey::detail::gpu {

inline constexpr unsigned vector_bytes = sizeof(sixteen_bytes);

__device__ inline unsigned misalignment(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % vector_bytes;
}

/// The block copies between two places that are equally misaligned. It does the bytes at both ends
/// singly, so nothing outside is touched, and leaves the rest to `copy_vectors(begin, end)`.
template <class CopyVectors>
__device__ void copy_tile(std::byte* to, const std::byte* from, unsigned bytes,
                          CopyVectors copy_vectors) {
  const unsigned begin = min(bytes, (vector_bytes - misalignment(from)) % vector_bytes);
  const unsigned end = bytes - (bytes - begin) % vector_bytes;
  copy_vectors(begin, end);
  const unsigned edge = threadIdx.x < begin ? threadIdx.x : end + threadIdx.x - begin;
  if (edge < bytes) to[edge] = from[edge];
}

template <class Step>
__device__ void for_each_vector(unsigned begin, unsigned end, Step step) {
#pragma unroll 4
  for (unsigned at = begin + threadIdx.x * vector_bytes; at < end; at += blockDim.x * vector_bytes)
    step(at);
}

/// Asks for some of an array's `size` bytes to be brought to L2: `bytes` from `first` on. A kernel
/// does this for a tile well after its own, so that DRAM has work while blocks wait for each other.
__device__ inline void prefetch_tile([[maybe_unused]] const void* array,
                                     [[maybe_unused]] std::size_t size,
                                     [[maybe_unused]] std::size_t first,
                                     [[maybe_unused]] unsigned bytes) {
#if __CUDA_ARCH__ >= 900
  if (threadIdx.x != 0 || first + bytes > size) return;
  const std::byte* from = static_cast<const std::byte*>(array) + first;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from - misalignment(from)),
               "r"(bytes));
#endif
}

/// Waits for the whole block's `__pipeline_memcpy_async`.
__device__ inline void finish_async_copies() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

/// Copies to shared memory past the registers: by the bulk copy engine where there is one.
class tile_loader {
 public:
  __device__ tile_loader() {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x != 0) return;
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async.shared::cta;" ::"r"(barrier())
                 : "memory");
#endif
  }

  /// `area` is aligned and has a vector to spare. Returns where in it the bytes will be.
  __device__ std::byte* start(std::byte* area, const std::byte* from, unsigned bytes) const {
    std::byte* to = area + misalignment(from);
    copy_tile(to, from, bytes, [&](unsigned begin, unsigned end) {
#if __CUDA_ARCH__ >= 900
      if (threadIdx.x != 0 || begin == end) return;
      asm volatile(
          "mbarrier.expect_tx.shared.b64 [%3], %2;"
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, "
          "[%3];" ::"r"(shared_address(to + begin)),
          "l"(from + begin), "r"(end - begin), "r"(barrier())
          : "memory");
#else
      for_each_vector(begin, end, [&](unsigned at) { __pipeline_memcpy_async(to + at, from + at, vector_bytes); });
#endif
    });
    return to;
  }

  /// The whole block calls this once, and then sees all that was started.
  __device__ void finish() const {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0) {
      asm volatile(
          "{ .reg .pred done;"
          "  mbarrier.arrive.shared.b64 _, [%0];"
          "  again: mbarrier.try_wait.parity.shared.b64 done, [%0], 0;"
          "  @!done bra again; }" ::"r"(barrier())
          : "memory");
    }
    __syncthreads();
#else
    finish_async_copies();
#endif
  }

 private:
  __device__ static unsigned shared_address(const void* pointer) {
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
  }

  __device__ static unsigned barrier() {
    __shared__ std::uint64_t state;
    return shared_address(&state);
  }
};

/// The `value` of the lane `distance` below, for any type.
template <class T>
__device__ T shuffle_up(const T& value, unsigned distance) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (unsigned& word : words) word = __shfl_up_sync(all_lanes, word, distance);
  T moved;
  memcpy(static_cast<void*>(&moved), words, sizeof moved);
  return moved;
}

/// An inclusive scan over the first `lanes` lanes. The whole warp calls it.
template <class T, class Combine>
__device__ T warp_scan(T value, const Combine& combine, unsigned lanes = warp_size) {
  const unsigned lane = threadIdx.x % warp_size;
#pragma unroll
  for (unsigned distance = 1; distance < warp_size; distance *= 2) {
    const T before = shuffle_up(value, distance);
    if (lane >= distance && lane < lanes) value = combine(before, value);
  }
  return value;
}

}  // namespace bykey::detail::gpu
