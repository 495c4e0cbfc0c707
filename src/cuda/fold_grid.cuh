// A whole fold in one cooperative launch, for as many rows as all shared memory holds.
//
// Each block finds the first row of each key in its tile, its *leader*. Only leaders meet in the
// grid's table, so no key is frequent there. That table keeps the least row of each key, and a
// group's number is the number of such rows before its own: groups come in first-seen order.
#pragma once

#include <bykey/core/row_source.hpp>
#include <bykey/cuda/collectives.cuh>

#include "core/grouping_rows.hpp"
#include "cuda/fold_tile.cuh"

namespace bykey::detail::gpu {

inline constexpr unsigned grid_fold_threads = 1024;
inline constexpr unsigned most_grid_items = 8;
/// A slot of the grid's table has a row, and above it some bits of the key's hash.
inline constexpr unsigned grid_row_bits = 21;
inline constexpr unsigned most_grid_blocks = 255;
static_assert(most_grid_blocks * most_grid_items * grid_fold_threads < 1U << grid_row_bits);
/// Shared memory for a row: its key and later its word, two slots, and its leader.
inline constexpr unsigned grid_row_bytes = 8 + 2 * 4 + 2;

template <class Key>
struct grid_fold_job {
  fold_rows rows;
  std::uint64_t seed;
  /// A thread's rows.
  std::uint32_t items;
  /// A power of two.
  std::uint32_t slot_count;
  std::uint32_t* slots;
  /// Of the first row of each group. Each tile counts from 0, and has one more word for its total.
  row_marks marks;
  fold_output<Key> out;
  mutable_index_array groups_of_rows;
  std::uint64_t* size;
};

template <class Key, unsigned Items>
class grid_folder {
 public:
  __device__ grid_folder(const grid_fold_job<Key>& job, std::byte* shared)
      : job_{job},
        tile_{job.items * threads},
        first_{blockIdx.x * tile_},
        count_{min(tile_, static_cast<std::uint32_t>(job.rows.count) - first_)},
        keys_{reinterpret_cast<Key*>(shared)},
        slots_{reinterpret_cast<std::uint32_t*>(shared + 8 * tile_)},
        leaders_{reinterpret_cast<std::uint16_t*>(slots_ + 2 * tile_)} {}

  /// Also clears the grid's table and the results.
  __device__ void find_leaders() {
    Key loaded[Items] = {};
    for_my_rows([&](unsigned j, unsigned row) { loaded[j] = all_keys()[first_ + row]; });
    const tile_index<Key> index{keys_, slots_, 2 * tile_, job_.seed};
    index.clear();
    for (std::size_t i = thread_in_grid(); i < job_.slot_count / 4; i += threads_in_grid()) {
      reinterpret_cast<uint4*>(job_.slots)[i] = {vacant, vacant, vacant, vacant};
    }
    for (unsigned i = 0; i < job_.rows.lane_count; ++i) {
      if (job_.rows.lanes[i].first_wins) continue;
      const std::uint64_t identity = identity_of(job_.rows.lanes[i].op);
      for_my_rows([&](unsigned, unsigned row) { job_.out.lanes[i][first_ + row] = identity; });
    }
    for_my_rows([&](unsigned j, unsigned row) { keys_[row] = loaded[j]; });
    __syncthreads();
    index.add_firsts(count_, leaders_);
    __syncthreads();
    for_my_rows([&](unsigned j, unsigned row) {
      leaders_[row] = slots_[leaders_[row]];
      leads_ |= leaders_[row] == row ? 1U << j : 0;
    });
  }

  /// All of a thread's leaders probe together, so that their waits overlap.
  __device__ void insert_leaders() {
    std::uint32_t entries[Items] = {};
    for_my_rows([&](unsigned j, unsigned row) {
      const std::uint64_t hash = mix(keys_[row] ^ job_.seed);
      entries[j] = (static_cast<std::uint32_t>(hash >> 32) & ~row_mask) | (first_ + row);
      numbers_[j] = static_cast<std::uint32_t>(hash) & (job_.slot_count - 1);
    });
    for (std::uint32_t left = leads_, step = 1; __any_sync(all_lanes, left != 0); ++step) {
      std::uint32_t seen[Items] = {};
      for_each_of(left, [&](unsigned j, unsigned) {
        seen[j] = atomicCAS(job_.slots + numbers_[j], vacant, entries[j]);
      });
      std::uint32_t alike = 0;
      for_each_of(left, [&](unsigned j, unsigned) {
        if (seen[j] == vacant) left ^= 1U << j;
        if (seen[j] != vacant && (seen[j] ^ entries[j]) <= row_mask) alike |= 1U << j;
      });
      Key theirs[Items] = {};
      for_each_of(alike, [&](unsigned j, unsigned) { theirs[j] = all_keys()[seen[j] & row_mask]; });
      for_each_of(left, [&](unsigned j, unsigned row) {
        if ((alike >> j & 1) != 0 && theirs[j] == keys_[row]) {
          if (entries[j] < seen[j]) atomicMin(job_.slots + numbers_[j], entries[j]);
          left ^= 1U << j;
        } else {
          numbers_[j] = (numbers_[j] + step) & (job_.slot_count - 1);
        }
      });
    }
  }

  __device__ void mark_first_rows() {
    __shared__ std::uint32_t bits[Items * threads / warp_size];
    for_each_of(leads_, [&](unsigned j, unsigned) { numbers_[j] = job_.slots[numbers_[j]]; });
#pragma unroll
    for (unsigned j = 0; j < Items; ++j) {
      const unsigned row = j * threads + threadIdx.x;
      numbers_[j] &= row_mask;
      const bool is_first = (leads_ >> j & 1) != 0 && numbers_[j] == first_ + row;
      starts_ |= is_first ? 1U << j : 0;
      const std::uint32_t lanes = __ballot_sync(all_lanes, is_first);
      if (threadIdx.x % warp_size == 0) bits[row / warp_size] = lanes;
    }
    __syncthreads();
    const std::uint32_t mine = threadIdx.x < tile_ / warp_size ? bits[threadIdx.x] : 0;
    std::uint64_t total = 0;
    const std::uint64_t before = sum_before(std::uint64_t{mine} << 32 | __popc(mine), total);
    if (threadIdx.x < tile_words())
      job_.marks.words[blockIdx.x * tile_words() + threadIdx.x] = before;
  }

  /// Writes the keys, and the group of each row.
  __device__ void number_groups() {
    __shared__ std::uint32_t before_tile[most_grid_blocks];
    const bool has_tile = threadIdx.x < gridDim.x;
    const std::uint32_t groups =
        has_tile ? job_.marks.words[(threadIdx.x + 1) * tile_words() - 1] : 0;
    std::uint32_t ranks[Items] = {};
    for_each_of(leads_, [&](unsigned j, unsigned) {
      const std::uint32_t tile = numbers_[j] / tile_;
      ranks[j] = job_.marks.before(numbers_[j] + tile * warp_size);
      numbers_[j] = tile;
    });
    std::uint32_t size = 0;
    const std::uint32_t before = sum_before(groups, size);
    if (has_tile) before_tile[threadIdx.x] = before;
    if (thread_in_grid() == 0) *job_.size = size;
    __syncthreads();
    for_each_of(leads_, [&](unsigned j, unsigned row) {
      numbers_[j] = before_tile[numbers_[j]] + ranks[j];
      slots_[row] = numbers_[j];
    });
    for_each_of(starts_,
                [&](unsigned j, unsigned row) { job_.out.keys[numbers_[j]] = keys_[row]; });
    __syncthreads();
    if (job_.groups_of_rows.data == nullptr) return;
    for (unsigned row = threadIdx.x; row < count_; row += threads) {
      job_.groups_of_rows.set(first_ + row, slots_[leaders_[row]]);
    }
  }

  /// A tile's rows are folded into their leaders, and those into the result.
  __device__ void fold_lane(const lane& current, std::uint64_t* totals) const {
    std::uint64_t words[Items] = {};
    current.visit([&](const auto& read) {
      for_my_rows([&](unsigned j, unsigned row) { words[j] = read(first_ + row); });
    });
    if (current.first_wins) {
      return for_each_of(starts_, [&](unsigned j, unsigned) { totals[numbers_[j]] = words[j]; });
    }
    auto* of_rows = reinterpret_cast<std::uint64_t*>(keys_);
    for_my_rows([&](unsigned j, unsigned row) { of_rows[row] = words[j]; });
    __syncthreads();
#pragma unroll 1
    for (unsigned row = threadIdx.x; row < tile_; row += threads) {
      const std::uint32_t leader = row < count_ ? leaders_[row] : row;
      fold_as_warp(current.op, of_rows, leader, leader != row ? of_rows[row] : 0, leader != row);
    }
    __syncthreads();
    visit_op(current.op, [&](auto op) {
      for_each_of(leads_, [&](unsigned j, unsigned row) {
        fold_blindly(op, totals + numbers_[j], of_rows[row]);
      });
    });
  }

 private:
  static constexpr unsigned threads = grid_fold_threads;
  static constexpr std::uint32_t vacant = ~0U;
  static constexpr std::uint32_t row_mask = (1U << grid_row_bits) - 1;

  __device__ std::uint32_t tile_words() const { return tile_ / warp_size + 1; }
  __device__ const Key* all_keys() const { return static_cast<const Key*>(job_.rows.keys); }

  /// Calls `body(j, row)` for each of this thread's rows that has a bit in `some`.
  template <class Body>
  __device__ static void for_each_of(std::uint32_t some, const Body& body) {
#pragma unroll
    for (unsigned j = 0; j < Items; ++j) {
      if ((some >> j & 1) != 0) body(j, j * threads + threadIdx.x);
    }
  }
  template <class Body>
  __device__ void for_my_rows(const Body& body) const {
    for_each_of((1U << (count_ + threads - 1 - threadIdx.x) / threads) - 1, body);
  }

  const grid_fold_job<Key>& job_;
  const std::uint32_t tile_;
  const std::uint32_t first_;
  const std::uint32_t count_;
  Key* const keys_;
  /// At the end, each leader's group.
  std::uint32_t* const slots_;
  std::uint16_t* const leaders_;
  /// A bit for each of the thread's rows that is a leader, and for each that is a group's first.
  std::uint32_t leads_ = 0;
  std::uint32_t starts_ = 0;
  /// For each leader: its slot, then the first row of its group, then its group.
  std::uint32_t numbers_[Items] = {};
};

/// A thread has at most `Items` rows.
template <class Key, unsigned Items>
__global__ void __launch_bounds__(grid_fold_threads)
    grid_fold_kernel(const __grid_constant__ grid_fold_job<Key> job) {
  extern __shared__ uint4 dynamic_shared[];
  grid_folder<Key, Items> folder{job, reinterpret_cast<std::byte*>(dynamic_shared)};
  folder.find_leaders();
  meet();
  folder.insert_leaders();
  meet();
  folder.mark_first_rows();
  meet();
  folder.number_groups();
#pragma unroll 1
  for (unsigned i = 0; i < job.rows.lane_count; ++i) {
    folder.fold_lane(job.rows.lanes[i], job.out.lanes[i]);
  }
}

}  // namespace bykey::detail::gpu
