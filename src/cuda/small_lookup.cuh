// An index of a few keys in a block's shared memory, and the kernels that need no other.
//
// A slot has 16 bits: the first row with some key, and two flags. Probing is linear, and at most a
// quarter of the slots are used. An empty slot names row 0, so a lookup can compare before it looks
// at the flags, and its one branch is seldom taken.
#pragma once

#include <bit>
#include <cub/block/block_radix_sort.cuh>

#include <bykey/core/hash.hpp>

#include "core/join_rows.hpp"
#include "core/key_rows.hpp"
#include "core/small_lookup.hpp"
#include "cuda/join_tiles.cuh"

namespace bykey::detail::gpu {

static_assert(most_small_keys <= join_tile_rows, "a block holds all keys as one tile");

constexpr std::uint32_t small_slots_for(std::size_t keys) {
  constexpr std::size_t cheap_slots = 1 << 14;
  return std::bit_ceil(std::max(4 * keys, std::min(16 * keys, cheap_slots)));
}

/// The slots, and then the keys.
extern __shared__ uint4 small_memory[];

template <class Key>
class small_lookup {
 public:
  /// The whole block builds it, first thing in a kernel that is launched early.
  __device__ small_lookup(const small_job& job, std::uint32_t slot_count)
      : slots_{reinterpret_cast<std::uint16_t*>(small_memory)},
        keys_{reinterpret_cast<Key*>(slots_ + slot_count)},
        slot_count_{slot_count},
        seed_{job.seed} {
    const unsigned chunks = slot_count * sizeof(std::uint16_t) / sizeof(uint4);
    for (unsigned i = threadIdx.x; i < chunks; i += join_threads) small_memory[i] = {};
    wait_for_earlier_kernel();
#pragma unroll 4
    for (unsigned row = threadIdx.x; row < job.key_count; row += join_threads) {
      keys_[row] = static_cast<const Key*>(job.keys)[row];
    }
    __syncthreads();
    bool seen = false;
    for (unsigned row = threadIdx.x; row < job.key_count; row += join_threads) seen |= insert(row);
    repeats_ = __syncthreads_or(seen) != 0;
  }

  __device__ bool repeats() const { return repeats_; }
  __device__ Key key(unsigned row) const { return keys_[row]; }

  /// The first row with the key, or -1.
  __device__ std::int32_t find(Key key) const {
    for (std::uint32_t at = home(key);; at = (at + 1) & (slot_count_ - 1)) {
      const std::int32_t seen = slots_[at];
      const std::int32_t miss = -static_cast<std::int32_t>(keys_[seen & row_bits] != key);
      if (__builtin_expect((seen & miss & passed) == 0, 1)) return (seen & row_bits) | miss;
    }
  }

 private:
  static constexpr std::uint16_t row_bits = 0x3fff;
  static constexpr std::uint16_t used = 0x4000;
  /// Another key has gone on from here.
  static constexpr std::uint16_t passed = 0x8000;
  static_assert(most_small_keys <= row_bits + 1);

  __device__ std::uint32_t home(Key key) const { return scale(hash_word(key, seed_), slot_count_); }

  /// Returns whether another row has the key.
  __device__ bool insert(std::uint16_t row) const {
    const Key key = keys_[row];
    for (std::uint32_t at = home(key);;) {
      const std::uint16_t seen = atomic_load(slots_ + at);
      const auto replace = [&](std::uint16_t wanted) {
        return atomicCAS(slots_ + at, seen, wanted) == seen;
      };
      if (seen == 0) {
        if (replace(used | row)) return false;
      } else if (keys_[seen & row_bits] == key) {
        if ((seen & row_bits) < row || replace((seen & ~row_bits) | row)) return true;
      } else if ((seen & passed) != 0 || replace(seen | passed)) {
        at = (at + 1) & (slot_count_ - 1);
      }
    }
  }

  std::uint16_t* slots_;
  Key* keys_;
  std::uint32_t slot_count_;
  std::uint64_t seed_;
  bool repeats_;
};

/// `tally` is left out if it has no `totals`.
template <class Key>
__global__ void __launch_bounds__(join_threads, 3)
    find_small_kernel(const __grid_constant__ small_job job, std::uint32_t slot_count,
                      const __grid_constant__ tally_job tally) {
  const small_lookup<Key> index{job, slot_count};
  if (index.repeats() && tally.totals != nullptr && thread_in_grid() == 0)
    tally.totals->repeats = 1;

  for (std::size_t tile = blockIdx.x; tile * join_tile_rows < job.query_count; tile += gridDim.x) {
    const std::size_t first = tile * join_tile_rows;
    const auto rows =
        static_cast<unsigned>(min(job.query_count - first, std::size_t{join_tile_rows}));
    Key queries[rows_per_thread];
    const auto load = [&]<class Query>(Query) {
      load_tile(queries, static_cast<const Query*>(job.queries), tile, rows);
    };
    switch (sizeof(Key) == 4 ? job.query_element : element_type::int64) {
      case element_type::int8: load(std::int8_t{}); break;
      case element_type::int16: load(std::int16_t{}); break;
      case element_type::boolean:
      case element_type::uint8: load(std::uint8_t{}); break;
      case element_type::uint16: load(std::uint16_t{}); break;
      default: load(Key{});
    }
    std::uint32_t pairs = 0;
#pragma unroll
    for (unsigned j = 0; j < rows_per_thread; ++j) {
      const std::int32_t row = index.find(queries[j]);
      if (place_of(j) >= rows) continue;
      pairs += tally.count.without_runs(row);
      if (job.found != nullptr) {
        job.found[first + place_of(j)] = row >= 0;
      } else {
        job.rows.set(first + place_of(j), row);
      }
    }
    if (tally.totals == nullptr) continue;
    tally_tile(tally, tile, pairs);
    __syncthreads();
  }
}

template <unsigned Items>
using run_sort = cub::BlockRadixSort<std::uint32_t, join_threads, Items, cub::NullType,
                                     Items == rows_per_thread ? 4 : 5>;
/// A sort takes as long for places past the end as for rows.
inline constexpr unsigned few_run_items = 2;

/// Writes the runs of keys that repeat. The sort takes the index's memory.
template <unsigned Items, class Key>
__device__ void write_small_runs(const small_join& job, const small_lookup<Key>& index) {
  const std::uint32_t count = job.lookup.key_count;
  // A match above its row. Places past the end repeat the highest match, and so stay last.
  std::uint32_t items[Items];
#pragma unroll
  for (unsigned j = 0; j < Items; ++j) {
    const unsigned row = threadIdx.x * Items + j;
    items[j] = (row < count ? index.find(index.key(row)) : count - 1) << 16 | row;
  }
  __syncthreads();
  run_sort<Items>{*reinterpret_cast<typename run_sort<Items>::TempStorage*>(small_memory)}
      .SortBlockedToStriped(items, 16, 48 - __clz(static_cast<int>(count - 1)));
#pragma unroll
  for (unsigned j = 0; j < Items; ++j) {
    const unsigned place = j * join_threads + threadIdx.x;
    if (place >= count) break;
    job.run_rows[place] = static_cast<std::int32_t>(items[j] & 0xffff);
    job.run_matches[place] = static_cast<std::int32_t>(items[j] >> 16);
  }
  __syncthreads();
  note_run_bounds note{{}, count, {}};
  note.sorted_matches.data = job.run_matches;
  note.bounds.data = job.bounds;
  note.sorted_matches.element = note.bounds.element = element_type::int32;
  for (unsigned place = threadIdx.x; place < count; place += join_threads) note(place);
  __syncthreads();
}

template <class Key>
__global__ void __launch_bounds__(join_threads)
    join_small_kernel(const __grid_constant__ small_join job, std::uint32_t slot_count) {
  const small_lookup<Key> index{job.lookup, slot_count};
  const auto rows = static_cast<unsigned>(job.lookup.query_count);
  auto* matches = static_cast<std::int32_t*>(job.lookup.rows.data);
#pragma unroll 4
  for (unsigned row = threadIdx.x; row < rows; row += join_threads) {
    matches[row] = index.find(static_cast<const Key*>(job.lookup.queries)[row]);
  }
  tally_job tally = job.tally;
  if (index.repeats()) {
    if (job.lookup.key_count <= few_run_items * join_threads) {
      write_small_runs<few_run_items>(job, index);
    } else {
      write_small_runs<rows_per_thread>(job, index);
    }
    tally.count.bounds.data = job.bounds;
    tally.count.bounds.element = element_type::int32;
    if (threadIdx.x == 0) tally.totals->repeats = 1;
  }
  if (rows == 0) return;

  std::uint32_t pairs = 0;
#pragma unroll 4
  for (unsigned row = threadIdx.x; row < rows; row += join_threads)
    pairs += tally.count(matches[row]);
  tally_tile(tally, 0, pairs);
  __syncthreads();
  write_job all{tally, {}, 0, tally.offsets[1], tally.out};
  if (all.end == 0 || all.end > job.room) return;
  all.right_rows.data = job.run_rows;
  if (index.repeats()) return write_runs<std::int32_t, false>(all, {0, 0, all.end});
  write_singles<std::int32_t>(all, 0, 0);
}

template <class Key>
__global__ void __launch_bounds__(join_threads)
    number_small_kernel(const __grid_constant__ small_numbering job, std::uint32_t slot_count) {
  using scan = cub::BlockScan<std::uint32_t, join_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ scan::TempStorage storage;
  __shared__ std::uint16_t ranks[most_small_keys];
  const small_lookup<Key> index{job.keys, slot_count};
  const mutable_index_array& ids = job.keys.rows;
  const unsigned first_row = threadIdx.x * rows_per_thread;
  std::int32_t firsts[rows_per_thread];
  std::uint32_t rank = 0;
#pragma unroll
  for (unsigned j = 0; j < rows_per_thread; ++j) {
    const unsigned row = first_row + j;
    const bool needs_id = row < job.keys.key_count && (job.next == 0 || is_no_row(ids, row));
    firsts[j] = needs_id ? index.find(index.key(row)) : -1;
    rank += firsts[j] == static_cast<std::int32_t>(row);
  }
  std::uint32_t count = 0;
  scan{storage}.ExclusiveSum(rank, rank, count);
  if (threadIdx.x == 0) *job.new_count = count;
#pragma unroll
  for (unsigned j = 0; j < rows_per_thread; ++j) {
    if (firsts[j] != static_cast<std::int32_t>(first_row + j)) continue;
    static_cast<Key*>(job.new_keys)[rank] = index.key(firsts[j]);
    job.new_ids[rank] = static_cast<std::int64_t>(job.next + rank);
    ranks[firsts[j]] = static_cast<std::uint16_t>(rank++);
  }
  __syncthreads();
#pragma unroll
  for (unsigned j = 0; j < rows_per_thread; ++j) {
    if (firsts[j] >= 0) ids.set(first_row + j, job.next + ranks[firsts[j]]);
  }
}

}  // namespace bykey::detail::gpu
