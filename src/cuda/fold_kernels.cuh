// A block folds its share of the rows in shared memory. If that was a whole partition, its groups
// are final and go straight to the output; otherwise they are merged in the device's table.
#pragma once

#include "cuda/fold_block_table.cuh"
#include "cuda/fold_partition.cuh"
#include "cuda/fold_runs.cuh"

namespace bykey::detail::gpu {

inline constexpr unsigned most_fold_threads = 1024;
/// A thread's rows in each strip. It needs a byte of shared memory for each, after the table.
inline constexpr unsigned strip_items = 8;

template <class Key>
struct fold_launch {
  fold_rows rows;
  row_pieces pieces;
  /// Where even the finest partitions have too many groups, this many blocks read each share, and
  /// each keeps its own part of the keys.
  std::uint32_t rounds;
  /// Whether a block whose table is full fails the fold, or goes on in the device's table.
  bool gives_up;
  /// The rows at the start of a share in which most keys that miss their first slot are new.
  std::uint32_t early_rows;
  /// Hashed, and then dense.
  block_table_shape shapes[2];
  std::uint32_t table_bytes;
  device_table<Key> shared_groups;
  fold_output<Key> out;
  /// Null, or those of a `moved_numbers`.
  std::uint32_t* numbers;
  std::uint32_t* firsts;
};

/// Whether most lanes have the same group as the one before them.
__device__ inline bool in_runs(std::uint32_t number, bool has_group) {
  const bool repeats = __shfl_up_sync(all_lanes, number, 1) == number;
  return __popc(__ballot_sync(all_lanes, repeats && has_group)) > 20;
}

/// Each warp takes strips of rows. Those whose key is in its first slot are folded without a
/// branch. The others are set aside until there is one for each thread, so that probing is done by
/// full warps. With `Numbers`, it notes the group of each row.
template <class Key, bool Numbers>
class block_folder {
 public:
  __device__ block_folder(const fold_launch<Key>& job, const block_table<Key>& table,
                          const row_pieces::share& share)
      : job_{job}, table_{table}, share_{share} {}

  /// Called by the whole block. False if the fold has failed.
  __device__ bool fold_share() const {
    const unsigned step = each * blockDim.x;
    if (share_.count < step) {
      // With too few strips for all warps, each thread takes a row at a time.
      for (std::uint32_t at = 0; at < share_.count; at += blockDim.x) {
        const std::uint32_t row = at + threadIdx.x;
        if (!fold_any_row(share_.first + min(row, share_.count - 1), row < share_.count))
          return false;
      }
      return true;
    }
    extern __shared__ uint4 dynamic_shared[];
    std::uint8_t* missed = reinterpret_cast<std::uint8_t*>(dynamic_shared) + job_.table_bytes +
                           threadIdx.x / warp_size * strip;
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
  static constexpr unsigned each = strip_items;
  static constexpr unsigned strip = each * warp_size;

  __device__ const Key* keys() const { return static_cast<const Key*>(job_.rows.keys); }
  __device__ std::uint32_t home_of(Key key) const {
    return table_.home_of(hash_word(key, job_.pieces.seed));
  }
  __device__ bool is_mine(Key key) const {
    return scale(hash_word(key, job_.pieces.seed) << bin_bits, job_.rounds) ==
           blockIdx.x % job_.rounds;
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
    const auto look_up = [&](const auto& look) {
#pragma unroll
      for (unsigned j = 0; j < each; ++j) {
        const bool found = look(mine[j], numbers[j]);
        numbers[j] = found ? numbers[j] : no_room;
        left |= found ? 0 : 1U << j;
      }
    };
    if (table_.is_dense()) {
      look_up([&](Key key, std::uint32_t& number) { return table_.look_densely(key, number); });
    } else {
      look_up(
          [&](Key key, std::uint32_t& number) { return table_.look(key, home_of(key), number); });
      if (at >= job_.early_rows && __popc(__ballot_sync(all_lanes, left != 0)) > 20) {
        look_again(keys() + first + lane, numbers, left);
      }
    }
#pragma unroll 1
    for (unsigned j = 0; job_.rounds > 1 && j < each; ++j) {
      if (!is_mine(keys()[first + lane + j * warp_size])) left &= ~(1U << j);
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
    if constexpr (Numbers) {
#pragma unroll
      for (unsigned j = 0; j < each; ++j) note_number(first + lane + j * warp_size, numbers[j]);
      __syncwarp();
    }
    if (misses < strip) fold_lanes(first + lane, numbers);
    return misses;
  }

  /// In a full table, the slot after the first has most of the keys that are left.
  __device__ void look_again(const Key* mine, std::uint32_t (&numbers)[each],
                             std::uint32_t& left) const {
    // The keys and hashes of the first look, if the compiler kept them, would be spilled.
    asm volatile("" : "+l"(mine));
    Key again[each];
#pragma unroll
    for (unsigned j = 0; j < each; ++j) again[j] = __ldg(mine + j * warp_size);
#pragma unroll
    for (unsigned j = 0; j < each; ++j) {
      // The others all read one slot, which costs no bank conflict.
      const std::uint32_t slot = table_.after(home_of(again[j])) & -(left >> j & 1);
      std::uint32_t number = 0;
      const bool found = table_.look(again[j], slot, number);
      numbers[j] = found ? number : numbers[j];
      left &= found ? ~(1U << j) : ~0U;
    }
  }

  /// One row a thread, of a new key or a known one.
  __device__ bool fold_any_row(std::size_t row, bool valid) const {
    const Key key = keys()[row];
    valid = valid && (job_.rounds == 1 || is_mine(key));
    std::uint32_t number[1]{table_.number_of(key, home_of(key), valid)};
    bool placed = !valid || number[0] != no_room;
    if (!placed && (!job_.gives_up || table_.is_dense())) {
      placed = fold_in_device_table(
          key, [&](unsigned lane) { return word_at(job_.rows.lanes[lane], row); });
    }
    if (!__all_sync(all_lanes, placed)) return false;
    if (Numbers && valid) note_number(row, number[0]);
    fold_lanes(row, number);
    return true;
  }

  __device__ void note_number(std::size_t row, std::uint32_t number) const {
    job_.numbers[row] = share_.partition << 16 | number;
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
          const bool is_head = __shfl_up_sync(all_lanes, numbers[j], 1) != numbers[j] ||
                               threadIdx.x % warp_size == 0;
          const std::uint64_t word = fold_runs(op, __ballot_sync(all_lanes, is_head), words[j]);
          if (is_head) table_.template fold<1>(op, lane, {table_.place_of(numbers[j])}, {word});
        }
      });
    }
  }

  const fold_launch<Key>& job_;
  const block_table<Key>& table_;
  const row_pieces::share& share_;
};

/// What a key for each thread, and the key after it, tell of a long share.
template <class Key>
struct share_sample {
  Key key = 0;
  Key low = 0;
  bool is_dense = false;
  bool has_many_runs = false;

  /// Called by the whole block.
  __device__ void draw(const Key* keys, std::uint32_t count, std::uint32_t dense_capacity) {
    const Key* mine = keys + std::size_t{count - 2} * threadIdx.x / blockDim.x;
    const Key origin = keys[0];
    key = mine[0];
    const bool repeats = mine[1] == key;
    // Distances from one of the keys, so that a range may span 0 whether or not keys have a sign.
    constexpr int far = 1 << 20;
    const int distance = key - origin + far < 2 * far ? static_cast<int>(key - origin) : far;
    __shared__ int least, greatest;
    if (threadIdx.x == 0) least = greatest = 0;
    const auto threads = static_cast<int>(blockDim.x);
    const bool mostly_repeats = __syncthreads_count(repeats) > threads / 4 * 3;
    const int warp_least = __reduce_min_sync(all_lanes, distance);
    const int warp_greatest = __reduce_max_sync(all_lanes, distance);
    if (threadIdx.x % warp_size == 0) {
      atomicMin(&least, warp_least);
      atomicMax(&greatest, warp_greatest);
    }
    const bool differs = __shfl_up_sync(all_lanes, key, 1) != key;
    has_many_runs = (__syncthreads_count(differs) > threads / 32) & mostly_repeats;
    const int margin = (greatest - least) / 64;
    is_dense = greatest - least + 2 * margin < static_cast<int>(dense_capacity);
    low = origin + static_cast<Key>(least - margin);
  }

  /// Adds the keys to an empty table, and tells whether far more than it holds are likely to come:
  /// n draws from g groups repeat about n^2 / 2g times. Called by the whole block.
  __device__ bool promises_too_many(const block_table<Key>& table, std::uint64_t seed,
                                    std::uint32_t capacity) const {
    table.number_of(key, table.home_of(hash_word(key, seed)), true);
    __syncthreads();
    const std::uint32_t repeats = blockDim.x - table.size();
    return __syncthreads_or(repeats * 5 * capacity < blockDim.x * blockDim.x) != 0;
  }
};

template <class Key, bool Numbers>
__global__ void __launch_bounds__(most_fold_threads)
    fold_kernel(const __grid_constant__ fold_launch<Key> job) {
  __shared__ std::uint32_t count;
  __shared__ std::uint64_t first_output;
  // In registers, these would be spilled from the loop over the rows.
  __shared__ row_pieces::share share;
  __shared__ Key low;
  wait_for_earlier_kernel();
  const auto* keys = static_cast<const Key*>(job.rows.keys);
  if (threadIdx.x == 0) share = job.pieces.share_of(blockIdx.x / job.rounds, keys);
  __syncthreads();
  if (share.count == 0) return;
  fold_status* status = job.shared_groups.status;
  share_sample<Key> sample;
  const bool samples = job.pieces.partitions == 1 && share.count >= 4 * blockDim.x;
  if (samples) {
    sample.draw(keys + share.first, share.count, job.shapes[1].capacity);
    if (job.gives_up && sample.has_many_runs) {
      if (threadIdx.x == 0) atomic_store(&status->saw_runs, 1);
      return;
    }
  }
  if (threadIdx.x == 0) low = sample.low;
  const block_table<Key> table{job.shapes[sample.is_dense ? 1 : 0], job.rows, low, count};
  const block_folder<Key, Numbers> folder{job, table, share};
  __syncthreads();
  const bool hopeless = samples && job.gives_up && !sample.is_dense &&
                        sample.promises_too_many(table, job.pieces.seed, job.shapes[0].capacity);
  if (hopeless || __syncthreads_or(folder.fold_share() ? 0 : 1) != 0) {
    if (threadIdx.x == 0) atomic_store(&status->failed, 1);
    return;
  }

  if (!share.is_whole || table.is_dense()) {
    for (unsigned i = threadIdx.x; i < table.size(); i += blockDim.x) {
      if (table.has(i) && !folder.fold_in_device_table(
                              table.key(i), [&](unsigned lane) { return table.total(lane, i); }))
        return;
    }
    return;
  }
  if (threadIdx.x == 0) {
    first_output = atomic_add(&status->size, table.size());
    if (Numbers) job.firsts[share.partition] = first_output;
  }
  __syncthreads();
  if (first_output + table.size() > job.out.capacity) return;
  for (unsigned i = threadIdx.x; i < table.size(); i += blockDim.x) {
    job.out.keys[first_output + i] = table.key(i);
#pragma unroll 1
    for (unsigned lane = 0; lane < job.rows.lane_count; ++lane) {
      job.out.lanes[lane][first_output + i] = table.total(lane, i);
    }
  }
}

}  // namespace bykey::detail::gpu
