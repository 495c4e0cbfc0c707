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

/// A bitonic sort of one word for each of the first `count` threads, a power of two of at least a
/// warp. The whole block calls it. Steps across warps go through the two arrays in turn.
template <class Word>
__device__ Word sort_across_threads(Word mine, unsigned count, Word* one, Word* other) {
  const bool has_word = threadIdx.x < count;
  const auto keep = [&](Word theirs, unsigned length, unsigned distance) {
    const bool keeps_less = ((threadIdx.x & length) == 0) == ((threadIdx.x & distance) == 0);
    if ((theirs < mine) == keeps_less) mine = theirs;
  };
  for (unsigned length = 2; length <= count; length *= 2) {
    for (unsigned distance = length / 2; distance >= warp_size; distance /= 2) {
      if (has_word) one[threadIdx.x] = mine;
      __syncthreads();
      if (has_word) keep(one[threadIdx.x ^ distance], length, distance);
      Word* const used = one;
      one = other;
      other = used;
    }
    if (!has_word) continue;
#pragma unroll
    for (unsigned distance = warp_size / 2; distance > 0; distance /= 2) {
      if (distance < length) keep(__shfl_xor_sync(all_lanes, mine, distance), length, distance);
    }
  }
  return mine;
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
  if (job.sorted_by.bytes == 0 || size > small_fold_threads) {
    for_my_rows([&](unsigned j, unsigned row) { shared.groups[row] = groups[j]; });
    __syncthreads();
    for_my_rows([&](unsigned j, unsigned) { groups[j] = shared.groups[firsts[j]]; });
  } else {
    const key_format& format = job.sorted_by;
    const auto rank_of_key = [&](Key key) {
      if (format.infinity == 0) return key ^ static_cast<Key>(format.flip);
      return key_order<Key, true>{static_cast<Key>(format.infinity), 0}(key);
    };
    for_my_rows([&](unsigned j, unsigned) {
      if (is_first[j] != 0) shared.keys[groups[j]] = rank_of_key(keys[j]);
      groups[j] = 0;
    });
    __syncthreads();
    // Padding is the highest rank, so the first `size` are the groups' even if one has that too.
    const unsigned padded = size <= warp_size ? warp_size : 2U << (31 - __clz(size - 1));
    const Key sorted = sort_across_threads(threadIdx.x < size ? shared.keys[threadIdx.x] : ~Key{0},
                                           padded, shared.spare, shared.keys);
    __syncthreads();
    shared.keys[threadIdx.x] = sorted;
    __syncthreads();
    for_my_rows([&](unsigned j, unsigned) {
      const Key rank = rank_of_key(keys[j]);
      for (unsigned step = padded / 2; step > 0; step /= 2) {
        groups[j] += shared.keys[groups[j] + step - 1] < rank ? step : 0;
      }
    });
  }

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
