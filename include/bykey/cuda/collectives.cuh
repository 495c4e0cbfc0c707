// What the threads of a block or grid do together.
#pragma once

#include <cooperative_groups.h>

#include <bykey/cuda/launch.cuh>
#include <bykey/runtime/atomic.hpp>

namespace bykey::detail::gpu {

/// Synchronizes the grid. With more than one block, the launch must be cooperative.
__device__ inline void meet() {
  if (gridDim.x == 1) {
    __syncthreads();
  } else {
    cooperative_groups::this_grid().sync();
  }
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
