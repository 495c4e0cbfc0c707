// A block folds its share of the rows in shared memory. If that was a whole partition, its groups
// are final and go straight to the output; otherwise they are merged in the device's table.
#pragma once

#include "cuda/fold_partition.cuh"
#include "cuda/fold_tables.cuh"

namespace bykey::detail::gpu {

template <class Key>
struct fold_output {
  Key* keys;
  std::uint64_t* lanes[most_lanes];
  std::size_t capacity;
};

template <class Key>
struct fold_launch {
  fold_rows rows;
  row_pieces pieces;
  /// Where even the finest partitions have too many groups, this many blocks read each share, and
  /// each keeps its own part of the keys.
  std::uint32_t rounds;
  /// Whether a block whose table is full fails the fold, or goes on in the device's table.
  bool gives_up;
  block_table_shape shape;
  device_table<Key> shared_groups;
  fold_output<Key> out;
};

/// Folds the words of each run of lanes with equal `number` into its first lane, and tells that
/// one.
__device__ inline bool fold_runs(fold_op op, std::uint32_t number, std::uint64_t& word) {
  const unsigned lane = threadIdx.x % warp_size;
  const bool is_head = __shfl_up_sync(all_lanes, number, 1) != number || lane == 0;
  const std::uint32_t later_heads = __ballot_sync(all_lanes, is_head) >> lane >> 1;
  const unsigned followers = later_heads != 0 ? lowest_bit(later_heads) : warp_size - 1 - lane;
#pragma unroll
  for (unsigned step = 1; step < warp_size; step *= 2) {
    const std::uint64_t other = __shfl_down_sync(all_lanes, word, step);
    if (step <= followers) word = combine(op, word, other);
  }
  return is_head;
}

template <class Key>
struct block_folder {
  static constexpr std::uint32_t no_room = block_table<Key>::no_room;
  static constexpr std::uint32_t not_mine = no_room + 1;

  const fold_launch<Key>& job;
  const block_table<Key>& table;
  std::uint32_t round;

  /// A warp folds `Count` rows a thread: `row`, `row + 32` and so on. False if the fold has failed.
  template <unsigned Count>
  __device__ bool fold_strip(std::size_t row, bool valid = true) const {
    std::uint32_t numbers[Count];
    std::uint32_t left_over = number_keys(row, valid, numbers);
    if (__any_sync(all_lanes, left_over != 0)) {
      if (job.gives_up) return false;
      bool placed = true;
      for (; left_over != 0 && placed; left_over &= left_over - 1) {
        placed = fold_in_device_table(row + lowest_bit(left_over) * warp_size);
      }
      if (!__all_sync(all_lanes, placed)) return false;
    }

    // Threads that meet on one word take turns, so runs of equal keys are first folded in
    // registers.
    const std::uint32_t before = __shfl_up_sync(all_lanes, numbers[0], 1);
    const int repeats = __popc(__ballot_sync(all_lanes, before == numbers[0] && before < no_room));
    const bool has_runs = Count > 1 && repeats > 20;
    bool one_run = has_runs;
    if (has_runs) {
#pragma unroll
      for (const std::uint32_t number : numbers) one_run &= number == before;
      one_run = __all_sync(all_lanes, one_run);
    }

#pragma unroll 1
    for (unsigned lane = 0; lane < job.rows.lane_count; ++lane) {
      std::uint64_t words[Count];
      job.rows.lanes[lane].visit([&](const auto& read) {
#pragma unroll
        for (unsigned j = 0; j < Count; ++j) words[j] = valid ? read(row + j * warp_size) : 0;
      });
      visit_op(job.rows.lanes[lane].op, [&](auto op) {
        if (one_run) {
#pragma unroll
          for (unsigned j = 1; j < Count; ++j) words[0] = combine(op, words[0], words[j]);
          if (fold_runs(op, numbers[0], words[0])) table.fold(op, lane, numbers[0], words[0]);
          return;
        }
#pragma unroll
        for (unsigned j = 0; j < Count; ++j) {
          if (has_runs && !fold_runs(op, numbers[j], words[j])) continue;
          if (numbers[j] < no_room) table.fold(op, lane, numbers[j], words[j]);
        }
      });
    }
    return true;
  }

  /// Returns a bit for each row that found the table full.
  template <unsigned Count>
  __device__ std::uint32_t number_keys(std::size_t row, bool valid,
                                       std::uint32_t (&numbers)[Count]) const {
    const Key* from = static_cast<const Key*>(job.rows.keys) + row;
    Key keys[Count];
#pragma unroll
    for (unsigned j = 0; j < Count; ++j) keys[j] = valid ? from[j * warp_size] : 0;
    std::uint32_t missed = 0;
#pragma unroll
    for (unsigned j = 0; j < Count; ++j) {
      const std::uint32_t home = table.home_of(hash_word(keys[j], job.pieces.seed));
      if (!table.look(keys[j], home, numbers[j])) missed |= 1U << j;
    }
    if (!valid) numbers[0] = not_mine;
    if (!valid) missed = 0;
    if (job.rounds > 1) {
#pragma unroll
      for (unsigned j = 0; j < Count; ++j) {
        if (scale(hash_word(keys[j], job.pieces.seed) << job.pieces.bits, job.rounds) == round)
          continue;
        numbers[j] = not_mine;
        missed &= ~(1U << j);
      }
    }
    // Each thread settles its own next miss, so a warp takes as many turns as its worst thread.
    std::uint32_t left_over = 0;
    for (; missed != 0; missed &= missed - 1) {
      const unsigned next = lowest_bit(missed);
      Key key = keys[0];
#pragma unroll
      for (unsigned j = 1; j < Count; ++j) key = j == next ? keys[j] : key;
      const std::uint32_t number =
          table.number_of(key, table.home_of(hash_word(key, job.pieces.seed)));
#pragma unroll
      for (unsigned j = 0; j < Count; ++j) numbers[j] = j == next ? number : numbers[j];
      if (number == no_room) left_over |= 1U << next;
    }
    return left_over;
  }

  __device__ bool fold_in_device_table(std::size_t row) const {
    return merge(static_cast<const Key*>(job.rows.keys)[row], [&](unsigned lane) {
      std::uint64_t word = 0;
      job.rows.lanes[lane].visit([&](const auto& read) { word = read(row); });
      return word;
    });
  }

  template <class WordOf>
  __device__ bool merge(Key key, const WordOf& word_of_lane) const {
    const std::size_t slot = job.shared_groups.slot_of(key);
    if (slot == device_table<Key>::no_slot) return false;
#pragma unroll 1
    for (unsigned lane = 0; lane < job.rows.lane_count; ++lane) {
      fold_atomically<false>(job.rows.lanes[lane].op, job.shared_groups.word(lane, slot),
                             word_of_lane(lane));
    }
    return true;
  }

  /// Called by the whole block. False if the fold has failed.
  __device__ bool fold_share(row_pieces::share share) const {
    constexpr unsigned each = 8;
    constexpr unsigned strip = each * warp_size;
    constexpr unsigned step = each * block_table_shape::threads;
    const unsigned lane = threadIdx.x % warp_size;
    const std::uint32_t in_strips = share.count / strip * strip;
    const auto fetch_strip = [&](const void* array, std::uint32_t bytes, std::uint32_t at) {
      const auto* sector =
          static_cast<const std::byte*>(array) + (share.first + at) * bytes + 32 * lane;
      if (bytes >= 4) prefetch(sector);
      if (bytes == 8) prefetch(sector + 32 * warp_size);
    };
    for (std::uint32_t at = threadIdx.x / warp_size * strip; at < in_strips; at += step) {
#pragma unroll 1
      for (unsigned i = 0; i < job.rows.lane_count; ++i) {
        fetch_strip(job.rows.lanes[i].data, job.rows.lanes[i].bytes(), at);
      }
      if (at + step < in_strips) fetch_strip(job.rows.keys, sizeof(Key), at + step);
      if (!fold_strip<each>(share.first + at + lane)) return false;
    }
    // The last warps have had the fewest strips.
    const std::uint32_t at = in_strips + (block_table_shape::threads - 1 - threadIdx.x);
    return !__any_sync(all_lanes, at < share.count) ||
           fold_strip<1>(share.first + at, at < share.count);
  }
};

template <class Key>
__global__ void __launch_bounds__(block_table_shape::threads, 2)
    fold_kernel(const __grid_constant__ fold_launch<Key> job) {
  __shared__ std::uint32_t count;
  __shared__ std::uint64_t first_output;
  const row_pieces::share share =
      job.pieces.share_of(blockIdx.x / job.rounds, static_cast<const Key*>(job.rows.keys));
  if (share.count == 0) return;
  const block_table<Key> table{job.shape, job.rows, count};
  const block_folder<Key> folder{job, table, blockIdx.x % job.rounds};
  fold_status* status = job.shared_groups.status;
  __syncthreads();
  if (__syncthreads_or(folder.fold_share(share) ? 0 : 1) != 0) {
    if (threadIdx.x == 0) atomic_store(&status->failed, 1);
    return;
  }

  if (!share.is_whole) {
    for (unsigned i = threadIdx.x; i < table.size(); i += block_table_shape::threads) {
      if (!folder.merge(table.key(i), [&](unsigned lane) { return table.total(lane, i); })) return;
    }
    return;
  }
  if (threadIdx.x == 0) first_output = atomic_add(&status->size, table.size());
  __syncthreads();
  if (first_output + table.size() > job.out.capacity) return;
  for (unsigned i = threadIdx.x; i < table.size(); i += block_table_shape::threads) {
    job.out.keys[first_output + i] = table.key(i);
#pragma unroll 1
    for (unsigned lane = 0; lane < job.rows.lane_count; ++lane) {
      job.out.lanes[lane][first_output + i] = table.total(lane, i);
    }
  }
}

inline constexpr unsigned slot_threads = 1024;

template <class Key>
__global__ void clear_device_table_kernel(const __grid_constant__ fold_launch<Key> job) {
  const std::size_t slot = thread_in_grid();
  if (slot == 0) *job.shared_groups.status = {};
  if (slot > job.shared_groups.slots) return;
  job.shared_groups.keys[slot] = device_table<Key>::empty;
  for (unsigned lane = 0; lane < job.rows.lane_count; ++lane) {
    *job.shared_groups.word(lane, slot) = identity_of(job.rows.lanes[lane].op);
  }
}

template <class Key>
__global__ void __launch_bounds__(slot_threads)
    list_device_table_kernel(const __grid_constant__ fold_launch<Key> job) {
  using scan = cub::BlockScan<std::uint32_t, slot_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename scan::TempStorage storage;
  __shared__ std::uint64_t first_output;
  const device_table<Key>& table = job.shared_groups;
  const std::size_t slot = thread_in_grid();
  const Key key = slot <= table.slots ? table.keys[slot] : table.empty;
  std::uint32_t rank = 0;
  std::uint32_t total = 0;
  scan{storage}.ExclusiveSum(key != table.empty ? 1U : 0U, rank, total);
  if (total == 0) return;
  if (threadIdx.x == 0) first_output = atomic_add(&table.status->size, total);
  __syncthreads();
  if (key == table.empty || first_output + total > job.out.capacity) return;
  job.out.keys[first_output + rank] = slot < table.slots ? key : table.empty;
  for (unsigned lane = 0; lane < job.rows.lane_count; ++lane) {
    job.out.lanes[lane][first_output + rank] = *table.word(lane, slot);
  }
}

}  // namespace bykey::detail::gpu
