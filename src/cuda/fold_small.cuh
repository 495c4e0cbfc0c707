// A whole fold in one block and one launch, for so few rows that launches are most of the time.
#pragma once

#include <cub/block/block_scan.cuh>

#include <bykey/core/row_source.hpp>

#include "cuda/fold_tile.cuh"

namespace bykey::detail::gpu {

/// Also the most groups that the block sorts.
inline constexpr unsigned small_fold_threads = 1024;

template <class Key>
struct small_fold_job {
  fold_rows rows;
  std::uint64_t seed;
  /// Has no bytes for the order in which the keys come.
  key_format sorted_by;
  fold_output<Key> out;
  mutable_index_array groups_of_rows;
  std::uint64_t* size;
};

template <class Key, unsigned Items>
struct small_fold_memory {
  static constexpr unsigned rows = small_fold_threads * Items;
  using scan = cub::BlockScan<std::uint32_t, small_fold_threads, cub::BLOCK_SCAN_WARP_SCANS>;

  /// By row, and later the ranks of the groups' keys.
  Key keys[rows];
  union {
    /// The first row with a key.
    std::uint32_t slots[3 * rows];
    Key spare[small_fold_threads];
  };
  /// The slot of each row, and later the group of each first row.
  std::uint16_t groups[rows];
  typename scan::TempStorage scanning;
};

/// Replaces `ranks[i]` with the number of lesser ones, for `count` that differ. A sample cuts them
/// into a bucket for each lane, and each then counts within its bucket. The whole block calls it.
template <class Word>
__device__ void rank_by_buckets(Word* ranks, unsigned count, Word* spread) {
  __shared__ Word splitters[warp_size];
  __shared__ unsigned sizes[warp_size];
  static_assert(small_fold_threads == warp_size * warp_size, "a warp places one sample");
  const unsigned lane = threadIdx.x % warp_size;
  const unsigned warp = threadIdx.x / warp_size;
  const bool has_word = threadIdx.x < count;
  const Word mine = ranks[has_word ? threadIdx.x : 0];
  const Word sample = ranks[warp * count / warp_size];
  const Word other = ranks[lane * count / warp_size];
  const unsigned lesser =
      __ballot_sync(all_lanes, other < sample || (other == sample && lane < warp));
  if (lane == 0) {
    splitters[__popc(lesser)] = sample;
    sizes[warp] = 0;
  }
  __syncthreads();
  unsigned bucket = 0;
#pragma unroll
  for (unsigned step = warp_size / 2; step > 0; step /= 2) {
    if (splitters[bucket + step] <= mine) bucket += step;
  }
  const unsigned ticket = has_word ? atomicAdd(sizes + bucket, 1) : 0;
  __syncthreads();
  unsigned end = sizes[lane];
#pragma unroll
  for (unsigned distance = 1; distance < warp_size; distance *= 2) {
    const unsigned before = __shfl_up_sync(all_lanes, end, distance);
    if (lane >= distance) end += before;
  }
  end = __shfl_sync(all_lanes, end, static_cast<int>(bucket));
  const unsigned start = end - sizes[bucket];
  // Threads trade words, so that those of a warp read the same bucket.
  __shared__ ushort4 tasks[small_fold_threads];
  if (has_word) {
    spread[start + ticket] = mine;
    tasks[start + ticket] = make_ushort4(start, end, threadIdx.x, 0);
  }
  __syncthreads();
  if (has_word) {
    const ushort4 task = tasks[threadIdx.x];
    const Word word = spread[threadIdx.x];
    unsigned rank = task.x;
#pragma unroll 8
    for (unsigned i = task.x; i < task.y; ++i) rank += spread[i] < word ? 1 : 0;
    ranks[task.z] = rank;
  }
  __syncthreads();
}

template <class Key, unsigned Items>
__global__ void __launch_bounds__(small_fold_threads)
    small_fold_kernel(const __grid_constant__ small_fold_job<Key> job) {
  using memory = small_fold_memory<Key, Items>;
  extern __shared__ uint4 dynamic_shared[];
  auto& shared = *reinterpret_cast<memory*>(dynamic_shared);
  const auto for_my_rows = [&](const auto& body) {
#pragma unroll
    for (unsigned j = 0; j < Items; ++j) {
      if (threadIdx.x * Items + j < job.rows.count) body(j, threadIdx.x * Items + j);
    }
  };

  wait_for_earlier_kernel();
  Key keys[Items] = {};
  for_my_rows(
      [&](unsigned j, unsigned row) { keys[j] = static_cast<const Key*>(job.rows.keys)[row]; });
  const tile_index<Key> index{shared.keys, shared.slots, 3 * memory::rows, job.seed};
  index.clear();
  for_my_rows([&](unsigned j, unsigned row) { shared.keys[row] = keys[j]; });
  __syncthreads();
  index.add_firsts(job.rows.count, shared.groups);
  __syncthreads();

  std::uint32_t firsts[Items] = {};
  std::uint32_t is_first[Items] = {};
  for_my_rows([&](unsigned j, unsigned row) {
    firsts[j] = shared.slots[shared.groups[row]];
    is_first[j] = firsts[j] == row;
  });
  std::uint32_t groups[Items];
  std::uint32_t size = 0;
  typename memory::scan{shared.scanning}.ExclusiveSum(is_first, groups, size);
  if (threadIdx.x == 0) *job.size = size;
  const key_format& format = job.sorted_by;
  const bool sorts = format.bytes != 0 && size <= small_fold_threads;
  for_my_rows([&](unsigned j, unsigned row) {
    shared.groups[row] = groups[j];
    if (!sorts || is_first[j] == 0) return;
    shared.keys[groups[j]] =
        format.infinity == 0 ? keys[j] ^ static_cast<Key>(format.flip)
                             : key_order<Key, true>{static_cast<Key>(format.infinity), 0}(keys[j]);
  });
  __syncthreads();
  if (sorts) rank_by_buckets(shared.keys, size, shared.spare);
  for_my_rows([&](unsigned j, unsigned) {
    groups[j] = shared.groups[firsts[j]];
    if (sorts) groups[j] = static_cast<std::uint32_t>(shared.keys[groups[j]]);
  });

  for_my_rows([&](unsigned j, unsigned row) {
    if (is_first[j] != 0) job.out.keys[groups[j]] = keys[j];
    if (job.groups_of_rows.data != nullptr) job.groups_of_rows.set(row, groups[j]);
  });
#pragma unroll 1
  for (unsigned i = 0; i < job.rows.lane_count; ++i) {
    const lane& current = job.rows.lanes[i];
    std::uint64_t* totals = job.out.lanes[i];
    std::uint64_t words[Items] = {};
    current.visit([&](const auto& read) {
      for_my_rows([&](unsigned j, unsigned row) { words[j] = read(row); });
    });
    for_my_rows([&](unsigned j, unsigned) {
      if (is_first[j] != 0)
        totals[groups[j]] = combine(current.op, identity_of(current.op), words[j]);
    });
    if (current.first_wins) continue;
    __syncthreads();
    for_my_rows([&](unsigned j, unsigned) {
      if (is_first[j] == 0) fold_atomically(current.op, totals + groups[j], words[j]);
    });
  }
}

}  // namespace bykey::detail::gpu
