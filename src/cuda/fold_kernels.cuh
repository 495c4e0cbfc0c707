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

/// Whether most lanes have the same group as the one before them.
__device__ inline bool in_runs(std::uint32_t number, bool has_group) {
  const bool repeats = __shfl_up_sync(all_lanes, number, 1) == number;
  return __popc(__ballot_sync(all_lanes, repeats && has_group)) > 20;
}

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

/// Each warp takes strips of rows. Those whose key is in its first slot are folded without a
/// branch. The others are set aside until there is one for each thread, so that probing is done by
/// full warps.
template <class Key>
class block_folder {
 public:
  __device__ block_folder(const fold_launch<Key>& job, const block_table<Key>& table,
                          row_pieces::share share)
      : job_{job}, table_{table}, share_{share} {}

  /// Called by the whole block. False if the fold has failed.
  __device__ bool fold_share() const {
    __shared__ std::uint8_t all_missed[block_table_shape::threads / warp_size][strip];
    std::uint8_t* missed = all_missed[threadIdx.x / warp_size];
    const unsigned lane = threadIdx.x % warp_size;
    // The first `waiting` lanes each hold a row that was set aside.
    std::uint32_t waiting = 0;
    std::uint32_t my_row = 0;
    for (std::uint32_t at = threadIdx.x / warp_size * strip; at < share_.count; at += step) {
      const std::uint32_t misses = fold_strip(at, missed);
      for (std::uint32_t taken = 0; taken < misses;) {
        const std::uint32_t more = min(misses - taken, warp_size - waiting);
        if (lane - waiting < more) my_row = at + missed[taken + lane - waiting];
        taken += more;
        waiting = (waiting + more) % warp_size;
        if (waiting == 0 && !fold_any_row(share_.first + my_row, true)) return false;
      }
      __syncwarp();
    }
    return waiting == 0 || fold_any_row(share_.first + my_row, lane < waiting);
  }

  template <class WordOf>
  __device__ bool fold_in_device_table(Key key, const WordOf& word_of_lane) const {
    const std::size_t slot = job_.shared_groups.slot_of(key);
    if (slot == device_table<Key>::no_slot) return false;
#pragma unroll 1
    for (unsigned lane = 0; lane < job_.rows.lane_count; ++lane) {
      fold_atomically(job_.rows.lanes[lane].op, job_.shared_groups.word(lane, slot),
                      word_of_lane(lane));
    }
    return true;
  }

 private:
  static constexpr std::uint32_t no_room = block_table<Key>::no_room;
  static constexpr unsigned each = 8;
  static constexpr unsigned strip = each * warp_size;
  static constexpr unsigned step = each * block_table_shape::threads;

  __device__ const Key* keys() const { return static_cast<const Key*>(job_.rows.keys); }
  __device__ bool is_mine(std::uint32_t hash) const {
    return scale(hash << job_.pieces.bits, job_.rounds) == blockIdx.x % job_.rounds;
  }

  /// Lists the rows that it leaves in `missed`, and returns their number.
  __device__ std::uint32_t fold_strip(std::uint32_t at, std::uint8_t* missed) const {
    const unsigned lane = threadIdx.x % warp_size;
    const std::size_t first = share_.first + at;
    std::uint32_t left = 0;
    if (const std::uint32_t rest = share_.count - at; rest < strip) {
      for (unsigned i = lane; i < rest; i += warp_size) missed[i] = i;
      __syncwarp();
      return rest;
    }
    Key mine[each];
#pragma unroll
    for (unsigned j = 0; j < each; ++j) mine[j] = keys()[first + lane + j * warp_size];

    std::uint32_t numbers[each];
#pragma unroll
    for (unsigned j = 0; j < each; ++j) {
      if (table_.look(mine[j], table_.home_of(hash_word(mine[j], job_.pieces.seed)), numbers[j])) {
        continue;
      }
      numbers[j] = no_room;
      left |= 1U << j;
    }
    if (job_.rounds > 1) {
#pragma unroll
      for (unsigned j = 0; j < each; ++j) {
        if (!is_mine(hash_word(mine[j], job_.pieces.seed))) left &= ~(1U << j);
      }
    }
    std::uint32_t misses = 0;
    if (__any_sync(all_lanes, left != 0)) {
#pragma unroll
      for (unsigned j = 0; j < each; ++j) {
        const std::uint32_t lanes = __ballot_sync(all_lanes, (left >> j & 1) != 0);
        if ((left >> j & 1) != 0) {
          missed[misses + __popc(lanes & ((1U << lane) - 1))] = j * warp_size + lane;
        }
        misses += __popc(lanes);
      }
      __syncwarp();
    }
    if (misses < strip) fold_lanes(first + lane, numbers);
    return misses;
  }

  /// One row a thread, of a new key or a known one.
  __device__ bool fold_any_row(std::size_t row, bool valid) const {
    const Key key = keys()[row];
    const std::uint32_t hash = hash_word(key, job_.pieces.seed);
    valid = valid && (job_.rounds == 1 || is_mine(hash));
    std::uint32_t number[1]{table_.number_of(key, table_.home_of(hash), valid)};
    bool placed = !valid || number[0] != no_room;
    if (!placed && !job_.gives_up) {
      placed = fold_in_device_table(key, [&](unsigned lane) {
        std::uint64_t word = 0;
        job_.rows.lanes[lane].visit([&](const auto& read) { word = read(row); });
        return word;
      });
    }
    // In sorted rows each block has other keys, so the device's table would fill, but only at the
    // end.
    constexpr std::uint32_t most_sorted_groups = 512;
    if (job_.gives_up && in_runs(number[0], valid && number[0] >= most_sorted_groups)) return false;
    if (!__all_sync(all_lanes, placed)) return false;
    fold_lanes(row, number);
    return true;
  }

  /// Folds rows `row`, `row + 32` and so on into groups `numbers`.
  template <unsigned Count>
  __device__ void fold_lanes(std::size_t row, std::uint32_t (&numbers)[Count]) const {
    // Threads that meet on one word take turns, so runs of equal keys are first folded in
    // registers.
    const bool has_runs = in_runs(numbers[0], numbers[0] != no_room);
    bool one_run = has_runs;
    if (has_runs) {
      const std::uint32_t first = __shfl_sync(all_lanes, numbers[0], 0);
#pragma unroll
      for (const std::uint32_t number : numbers) one_run &= number == first;
      one_run = __all_sync(all_lanes, one_run);
    } else {
#pragma unroll
      for (std::uint32_t& number : numbers) number = table_.place_of(number);
    }

#pragma unroll 1
    for (unsigned lane = 0; lane < job_.rows.lane_count; ++lane) {
      std::uint64_t words[Count];
      job_.rows.lanes[lane].visit([&](const auto& read) {
#pragma unroll
        for (unsigned j = 0; j < Count; ++j) words[j] = read(row + j * warp_size);
      });
      visit_op(job_.rows.lanes[lane].op, [&](auto op) {
        if (!has_runs) return table_.fold(op, lane, numbers, words);
#pragma unroll
        for (unsigned j = 1; j < Count; ++j) {
          if (one_run) words[0] = combine(op, words[0], words[j]);
        }
#pragma unroll
        for (unsigned j = 0; j < Count; ++j) {
          if (one_run && j > 0) break;
          if (fold_runs(op, numbers[j], words[j])) {
            table_.template fold<1>(op, lane, {table_.place_of(numbers[j])}, {words[j]});
          }
        }
      });
    }
  }

  const fold_launch<Key>& job_;
  const block_table<Key>& table_;
  row_pieces::share share_;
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
  const block_folder<Key> folder{job, table, share};
  fold_status* status = job.shared_groups.status;
  __syncthreads();
  if (__syncthreads_or(folder.fold_share() ? 0 : 1) != 0) {
    if (threadIdx.x == 0) atomic_store(&status->failed, 1);
    return;
  }

  if (!share.is_whole) {
    for (unsigned i = threadIdx.x; i < table.size(); i += block_table_shape::threads) {
      if (!folder.fold_in_device_table(table.key(i),
                                       [&](unsigned lane) { return table.total(lane, i); }))
        return;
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
