// Rows whose keys come in runs, as sorted ones do, are first folded run by run, in registers.
#pragma once

#include <bykey/cuda/tile.cuh>

#include "cuda/fold_device_table.cuh"

namespace bykey::detail::gpu {

/// Folds the words of each run of lanes into its first lane. `heads` has a bit for each of those.
__device__ inline std::uint64_t fold_runs(fold_op op, std::uint32_t heads, std::uint64_t word) {
  const unsigned lane = threadIdx.x % warp_size;
  const std::uint32_t later_heads = heads >> lane >> 1;
  const unsigned followers = later_heads != 0 ? lowest_bit(later_heads) : warp_size - 1 - lane;
#pragma unroll
  for (unsigned step = 1; step < warp_size; step *= 2) {
    const std::uint64_t other = __shfl_down_sync(all_lanes, word, step);
    if (step <= followers) word = combine(op, word, other);
  }
  return word;
}

inline constexpr unsigned collapse_threads = 256;
inline constexpr unsigned collapse_items = 8;
inline constexpr unsigned collapse_rows = collapse_threads * collapse_items;

/// Writes a row for each run in each warp's strip of rows, in no set order, if there is room.
template <class Key>
__global__ void __launch_bounds__(collapse_threads, 3)
    collapse_runs_kernel(const __grid_constant__ fold_rows rows,
                         const __grid_constant__ fold_output<Key> out, fold_status* status) {
  constexpr unsigned each = collapse_items;
  __shared__ std::uint32_t block_runs;
  __shared__ std::uint64_t first_output;
  const unsigned lane = threadIdx.x % warp_size;
  const std::size_t begin = std::size_t{blockIdx.x} * collapse_rows;
  const std::size_t first = begin + (threadIdx.x - lane) * each + lane;
  // Rows past the end repeat the last key, and fold nothing in.
  const auto row_of = [&](unsigned j) { return min(first + j * warp_size, rows.count - 1); };
  Key keys[each];
#pragma unroll
  for (unsigned j = 0; j < each; ++j) keys[j] = static_cast<const Key*>(rows.keys)[row_of(j)];
  for (unsigned i = 0; i < rows.lane_count; ++i) {
    const std::uint32_t bytes = rows.lanes[i].bytes();
    if (bytes > 0)
      prefetch_tile(rows.lanes[i].data, rows.count * bytes, begin * bytes, collapse_rows * bytes);
  }
  if (threadIdx.x == 0) block_runs = 0;
  __syncthreads();

  std::uint32_t heads[each];
  std::uint32_t runs = 0;
#pragma unroll
  for (unsigned j = 0; j < each; ++j) {
    const Key passed = j > 0 && lane == warp_size - 1 ? keys[j - 1] : keys[j];
    const Key before = __shfl_sync(all_lanes, passed, lane - 1);
    heads[j] = __ballot_sync(all_lanes, before != keys[j]) | (j == 0 ? 1 : 0);
    runs += __popc(heads[j]);
  }
  std::uint32_t start = lane == 0 ? atomicAdd(&block_runs, runs) : 0;
  start = __shfl_sync(all_lanes, start, 0);
  __syncthreads();
  if (threadIdx.x == 0) first_output = atomic_add(&status->size, block_runs);
  __syncthreads();
  if (first_output + block_runs > out.capacity) return;

  // From the last rows to the first, so that what a run has come to can be passed to its head.
  const auto write = [&](auto* array, const auto& value_of) {
    array += first_output + start + runs;
#pragma unroll
    for (int j = each - 1; j >= 0; --j) {
      const auto value = value_of(j);
      array -= __popc(heads[j]);
      if ((heads[j] >> lane & 1) != 0) array[__popc(heads[j] & ((1U << lane) - 1))] = value;
    }
  };
  write(out.keys, [&](int j) { return keys[j]; });
#pragma unroll 1
  for (unsigned i = 0; i < rows.lane_count; ++i) {
    std::uint64_t words[each];
    rows.lanes[i].visit([&](const auto& read) {
#pragma unroll
      for (unsigned j = 0; j < each; ++j) words[j] = read(row_of(j));
    });
    visit_op(rows.lanes[i].op, [&](auto op) {
#pragma unroll
      for (unsigned j = 0; j < each; ++j) {
        if (first + j * warp_size >= rows.count) words[j] = identity_of(op);
      }
      if (runs == 1) {
#pragma unroll
        for (unsigned j = 1; j < each; ++j) words[0] = combine(op, words[0], words[j]);
        const std::uint64_t word = fold_runs(op, 1, words[0]);
        if (lane == 0) out.lanes[i][first_output + start] = word;
        return;
      }
      std::uint64_t carried = identity_of(op);
      write(out.lanes[i], [&](int j) {
        std::uint64_t word = words[j];
        if (lane == warp_size - 1) word = combine(op, word, carried);
        word = fold_runs(op, heads[j], word);
        carried = __shfl_sync(all_lanes, word, 0);
        if ((heads[j] & 1) != 0) carried = identity_of(op);
        return word;
      });
    });
  }
}

}  // namespace bykey::detail::gpu
