// What the threads of a warp, block or grid do together.
#pragma once

#include <cooperative_groups.h>

#include <bykey/cuda/launch.cuh>
#include <bykey/runtime/loads.hpp>

namespace bykey::detail::gpu {

/// Synchronizes the grid. With more than one block, the launch must be cooperative.
__device__ inline void meet() {
  if (gridDim.x == 1) {
    __syncthreads();
  } else {
    cooperative_groups::this_grid().sync();
  }
}

template <class T>
__device__ T shuffle(T value, unsigned from_lane) {
  std::uint32_t words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (std::uint32_t& word : words)
    word = __shfl_sync(all_lanes, word, static_cast<int>(from_lane));
  memcpy(static_cast<void*>(&value), words, sizeof value);
  return value;
}

/// Reduces `value` over each group of `peers` into the group's lowest lane, as a tree.
template <class T, class Operator>
__device__ T reduce_peers(T value, unsigned peers, const Operator& function) {
  const unsigned lane = threadIdx.x % warp_size;
  unsigned rank = __popc(peers & ((1U << lane) - 1));
  unsigned above = peers & (~1U << lane);
  for (; __any_sync(all_lanes, above != 0); rank >>= 1) {
    const T other = shuffle(value, above != 0 ? lowest_bit(above) : lane);
    if (above != 0) value = static_cast<T>(function(value, other));
    above &= __ballot_sync(all_lanes, rank % 2 == 0);
  }
  return value;
}

/// Enough blocks for `threads_wanted`, but no more than run at once.
template <class... Parameters>
std::size_t blocks_for(const stream& s, void (*kernel)(Parameters...), unsigned threads,
                       std::size_t threads_wanted) {
  if (threads_wanted <= threads) return 1;
  return std::min((threads_wanted + threads - 1) / threads, resident_blocks(s, kernel, threads));
}

/// Calls `visit(i)` for this thread's share of the numbers below `count`. The whole warp calls it.
/// Left to themselves, lanes that leave a probe at different times would never meet again.
/// Each time that they have met, they call `together()`.
template <class Index, class Visit, class Together>
__device__ void for_each_in_step(Index count, const Visit& visit, const Together& together) {
  const auto step = static_cast<Index>(threads_in_grid());
  for (auto i = static_cast<Index>(thread_in_grid()); i - threadIdx.x % warp_size < count;
       i += step) {
    if (i < count) visit(i);
    __syncwarp();
    together();
  }
}

template <class Index, class Visit>
__device__ void for_each_in_step(Index count, const Visit& visit) {
  for_each_in_step(count, visit, [] {});
}

/// One thread calls `use` with the block's sum of `mine`, unless that is 0. The whole block calls
/// it.
template <class Use>
__device__ void with_block_sum(std::uint32_t mine, const Use& use) {
  __shared__ std::uint32_t warp_sums[warp_size];
  const std::uint32_t sum = __reduce_add_sync(all_lanes, mine);
  if (__syncthreads_or(sum != 0) == 0) return;
  if (threadIdx.x % warp_size == 0) warp_sums[threadIdx.x / warp_size] = sum;
  __syncthreads();
  if (threadIdx.x >= warp_size) return;
  const std::uint32_t block_sum = __reduce_add_sync(
      all_lanes, threadIdx.x < blockDim.x / warp_size ? warp_sums[threadIdx.x] : 0);
  if (threadIdx.x == 0) use(block_sum);
}

/// Adds the block's sum of `mine` to `*total` with one atomic. The whole block calls it.
__device__ inline void add_block_sum(std::uint64_t* total, std::uint32_t mine) {
  with_block_sum(mine, [total](std::uint32_t sum) { atomic_add(total, sum); });
}

}  // namespace bykey::detail::gpu
