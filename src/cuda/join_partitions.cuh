// The join in no set order. One or two radix passes sort both sides by hash, until a partition of
// the right side fits in shared memory. One block then joins each pair of partitions.
#pragma once

#include "core/join_tiles.hpp"
#include "cuda/partition.cuh"

namespace bykey::detail::gpu {

/// A key and its row.
template <class Word>
using keyed_row = entry<Word, true>;

/// Zero at the start.
struct partition_totals {
  unsigned long long size;
  std::uint32_t overflowed;
};

struct side_job {
  const void* keys;
  std::uint32_t rows;
  std::uint64_t seed;
  std::uint32_t partition_count;
  /// By groups of `1 << shift` partitions, and by partition. With one pass they are the same.
  std::uint32_t shift;
  partitions coarse, fine;
  partition_totals* totals;
};

/// The first pass reads the keys, and the second the groups that the first made.
template <class Word, bool First>
__global__ void __launch_bounds__(tile_threads, 2)
    split_side_kernel(const __grid_constant__ side_job job, std::uint32_t tiles_a_group) {
  using item = keyed_row<Word>;
  constexpr unsigned each = entries_per_thread<item, false>;
  wait_for_earlier_kernel();
  const std::uint32_t group = First ? 0 : blockIdx.x / tiles_a_group;
  const std::uint32_t first = (blockIdx.x - group * tiles_a_group) * tile_entries<item, false>;
  const std::uint32_t size = First ? job.rows : job.coarse.sizes[group];
  if (!First && size > job.coarse.capacity) {
    job.totals->overflowed = 1;
    return;
  }
  if (first >= size) return;

  item mine[each];
  std::uint32_t valid = 0;
#pragma unroll
  for (unsigned j = 0; j < each; ++j) {
    const std::uint32_t place = first + j * tile_threads + threadIdx.x;
    valid |= place < size ? 1U << j : 0;
    if constexpr (First) {
      mine[j] = {{__ldcs(static_cast<const Word*>(job.keys) + min(place, size - 1)), place}};
    } else {
      const auto* all = static_cast<const item*>(job.coarse.entries) + job.coarse.start(group);
      mine[j] = all[min(place, size - 1)];
    }
  }
  const std::uint32_t base = group << job.shift;
  const auto digit_of = [&](const item& one) {
    const std::uint32_t partition = scale(hash_word(one.words[0], job.seed), job.partition_count);
    return First ? partition >> job.shift : partition - base;
  };
  const std::uint32_t no_tags[each]{};
  scatter_tile<false>(mine, no_tags, valid, digit_of, First ? job.coarse : job.fine, base);
}

struct pairs_job {
  partitions left, right;
  std::uint64_t seed;
  pair_counter count;
  /// Null for a semi or anti join.
  std::int64_t* right_rows;
  std::int64_t* left_rows;
  /// Pairs past this many are only counted.
  std::uint64_t room;
  bool lists_matches;
  partition_totals* totals;
};

/// A partition of the right side, with a chain for each bucket.
template <class Word>
struct chained_rows {
  /// Rows a thread. 4 to 10, and twice the buckets, take the same time.
  static constexpr unsigned each = 6;
  static constexpr unsigned bucket_bits = 12;
  static constexpr std::uint32_t capacity = each * tile_threads;
  static constexpr std::uint32_t buckets = 1 << bucket_bits;
  static constexpr std::uint32_t none = ~0U;

  /// A key, and the next node of its chain.
  keyed_row<Word> nodes[capacity];
  std::uint32_t rows[capacity];
  std::uint32_t heads[buckets];

  /// The product's upper half is the partition, and its lower half is still spread evenly.
  __device__ std::uint32_t& head_of(Word key, std::uint64_t seed) {
    return heads[hash_word(key, seed) * gridDim.x >> (32 - bucket_bits)];
  }
  /// Calls `visit(node)` for each node with the key.
  template <class Visit>
  __device__ void for_each_match(Word key, std::uint32_t at, const Visit& visit) const {
    while (at != none) {
      const keyed_row<Word> node = nodes[at];
      if (node.words[0] == key) visit(at);
      at = static_cast<std::uint32_t>(node.words[1]);
    }
  }
};

template <class Word, unsigned Count>
__device__ void load_rows(keyed_row<Word> (&mine)[Count], const partitions& side,
                          std::uint32_t first, std::uint32_t size) {
  const auto* all = static_cast<const keyed_row<Word>*>(side.entries) + side.start(blockIdx.x);
#pragma unroll
  for (unsigned j = 0; j < Count; ++j) {
    const std::uint32_t place = first + j * tile_threads + threadIdx.x;
    mine[j] = place < size ? all[place] : keyed_row<Word>{};
  }
}

/// Reserves `count` places for each warp, with one atomic for the block. Returns the warp's first.
__device__ inline std::uint64_t reserve_pairs(partition_totals& totals, std::uint32_t count) {
  constexpr unsigned warps = tile_threads / warp_size;
  __shared__ std::uint32_t of_warp[warps];
  __shared__ std::uint64_t block_first;
  const unsigned lane = threadIdx.x % warp_size;
  const unsigned warp = threadIdx.x / warp_size;
  if (lane == 0) of_warp[warp] = count;
  __syncthreads();
  const std::uint32_t other = lane < warps ? of_warp[lane] : 0;
  const std::uint32_t total = __reduce_add_sync(all_lanes, other);
  if (threadIdx.x == 0) block_first = atomicAdd(&totals.size, total);
  const std::uint32_t before = __reduce_add_sync(all_lanes, lane < warp ? other : 0);
  __syncthreads();
  return block_first + before;
}

template <class Word>
__global__ void __launch_bounds__(tile_threads, sizeof(Word) == 4 ? 3 : 2)
    join_partitions_kernel(const __grid_constant__ pairs_job job) {
  extern __shared__ uint4 dynamic_shared[];
  using table = chained_rows<Word>;
  auto& chains = *reinterpret_cast<table*>(dynamic_shared);
  constexpr unsigned each = table::each;
  for (unsigned i = threadIdx.x; i < table::buckets / 4; i += tile_threads) {
    reinterpret_cast<uint4*>(chains.heads)[i] = {~0U, ~0U, ~0U, ~0U};
  }
  wait_for_earlier_kernel();
  const std::uint32_t left_size = job.left.sizes[blockIdx.x];
  const std::uint32_t right_size = job.right.sizes[blockIdx.x];
  const bool overflowed = left_size > job.left.capacity || right_size > job.right.capacity;
  if (__syncthreads_or(overflowed || job.totals->overflowed != 0) != 0) {
    if (threadIdx.x == 0) job.totals->overflowed = 1;
    return;
  }

  keyed_row<Word> mine[each];
  load_rows(mine, job.right, 0, right_size);
  constexpr unsigned line_rows = 128 / sizeof(keyed_row<Word>);
  if (threadIdx.x * line_rows < left_size) {
    prefetch(static_cast<const keyed_row<Word>*>(job.left.entries) + job.left.start(blockIdx.x) +
             threadIdx.x * line_rows);
  }
#pragma unroll
  for (unsigned j = 0; j < each; ++j) {
    const std::uint32_t at = j * tile_threads + threadIdx.x;
    if (at >= right_size) break;
    const Word key = mine[j].words[0];
    chains.nodes[at] = {{key, atomicExch(&chains.head_of(key, job.seed), at)}};
    chains.rows[at] = static_cast<std::uint32_t>(mine[j].words[1]);
  }

  const unsigned lane = threadIdx.x % warp_size;
  const auto write = [&](std::uint64_t place, Word left_row, std::uint32_t node) {
    if (place >= job.room) return;
    __stcs(job.left_rows + place, static_cast<std::int64_t>(left_row));
    if (!job.lists_matches) return;
    __stcs(job.right_rows + place, node == table::none ? -1 : std::int64_t{chains.rows[node]});
  };
  for (std::uint32_t first = 0; first < left_size; first += table::capacity) {
    load_rows(mine, job.left, first, left_size);
    __syncthreads();
    // A row's last match is written side by side with its neighbours'. Others are rare.
    std::uint32_t last[each];
    std::uint32_t kept = 0;
    std::uint32_t others = 0;
#pragma unroll
    for (unsigned j = 0; j < each; ++j) {
      last[j] = table::none;
      if (first + j * tile_threads + threadIdx.x >= left_size) continue;
      const Word key = mine[j].words[0];
      chains.for_each_match(key, chains.head_of(key, job.seed), [&](std::uint32_t node) {
        last[j] = node;
        ++others;
      });
      others -= last[j] != table::none;
      kept |= job.count.without_runs(static_cast<std::int32_t>(last[j])) << j;
    }
    if (!job.lists_matches) others = 0;
    std::uint64_t next =
        reserve_pairs(*job.totals, __reduce_add_sync(all_lanes, __popc(kept) + others));
#pragma unroll
    for (unsigned j = 0; j < each; ++j) {
      const unsigned lanes = __ballot_sync(all_lanes, kept >> j & 1);
      if ((kept >> j & 1) != 0) {
        write(next + __popc(lanes & ((1U << lane) - 1)), mine[j].words[1], last[j]);
      }
      next += __popc(lanes);
    }
    if (__any_sync(all_lanes, others != 0) == 0) continue;
    using scan = cub::WarpScan<std::uint32_t>;
    __shared__ scan::TempStorage storage[tile_threads / warp_size];
    scan{storage[threadIdx.x / warp_size]}.ExclusiveSum(others, others);
    next += others;
#pragma unroll
    for (unsigned j = 0; j < each; ++j) {
      if (last[j] == table::none) continue;
      const Word key = mine[j].words[0];
      chains.for_each_match(key, chains.head_of(key, job.seed), [&](std::uint32_t node) {
        if (node != last[j]) write(next++, mine[j].words[1], node);
      });
    }
  }
}

}  // namespace bykey::detail::gpu
