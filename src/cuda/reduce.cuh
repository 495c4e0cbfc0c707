// Two reductions that are faster without the scan: the sum of an array, and segments of a small
// input. Which thread takes which rows depends only on the sizes and the GPU, so floating-point
// results repeat.
#pragma once

#include <bykey/core/scan_job.hpp>
#include <bykey/cuda/collectives.cuh>
#include <bykey/cuda/tile.cuh>
#include <bykey/runtime/buffer.hpp>

#include "core/scratch.hpp"

namespace bykey::detail::gpu {

inline constexpr unsigned adding_threads = 1024;
inline constexpr unsigned vectors_in_flight = 4;

/// The block's last thread gets the sum.
template <class Sum>
__device__ Sum add_in_block(Sum mine) {
  __shared__ Sum of_warp[warp_size];
  const auto add = [](Sum a, Sum b) { return static_cast<Sum>(a + b); };
  mine = warp_scan(mine, add);
  if (threadIdx.x % warp_size + 1 == warp_size) of_warp[threadIdx.x / warp_size] = mine;
  __syncthreads();
  return threadIdx.x + warp_size >= adding_threads
             ? warp_scan(of_warp[threadIdx.x % warp_size], add)
             : mine;
}

/// As a sum commutes, rows go straight to registers.
template <class T, class Sum>
__global__ void __launch_bounds__(adding_threads, 1)
    add_up_kernel(const __grid_constant__ scan_job job, Sum* of_block) {
  constexpr unsigned each = vector_bytes / sizeof(T);
  struct alignas(vector_bytes) pack {
    T at[each];
  };
  const auto* values = reinterpret_cast<const T*>(job.values.data);
  const auto load = [=, aligned = misalignment(values) == 0](std::size_t i) {
    if (aligned) return load_as<pack>(values + i * each);
    pack some;
#pragma unroll
    for (unsigned j = 0; j < each; ++j) some.at[j] = load_as<T>(values + i * each + j);
    return some;
  };
  // Of floats, only -0.0 changes no sum.
  const auto zero = static_cast<Sum>(-Sum{});
  Sum sum = zero;
  const auto add = [&](const pack& some) {
#pragma unroll
    for (const T& value : some.at) sum += static_cast<Sum>(value);
  };
  const std::size_t vectors = job.rows / each;
  const std::size_t step = threads_in_grid();
  std::size_t i = thread_in_grid();
  for (; i + (vectors_in_flight - 1) * step < vectors; i += vectors_in_flight * step) {
    pack some[vectors_in_flight];
#pragma unroll
    for (unsigned j = 0; j < vectors_in_flight; ++j) some[j] = load(i + j * step);
#pragma unroll
    for (const pack& one : some) add(one);
  }
#pragma unroll 3
  for (; i < vectors; i += step) add(load(i));
  if (const std::size_t row = vectors * each + thread_in_grid(); row < job.rows) {
    sum += static_cast<Sum>(load_as<T>(values + row));
  }

  const bool is_last = threadIdx.x + 1 == adding_threads;
  sum = add_in_block(sum);
  if (gridDim.x > 1) {
    if (is_last) of_block[blockIdx.x] = sum;
    meet();
    if (blockIdx.x > 0) return;
    sum = add_in_block(threadIdx.x < gridDim.x ? of_block[threadIdx.x] : zero);
  }
  if (is_last) job.result<T>(0, 0) = static_cast<T>(static_cast<Sum>(job.initial.at<T>(0)) + sum);
}

template <class T>
void add_up(const stream& s, const scan_job& job) {
  using sum = accumulator<T, plus>;
  constexpr std::size_t block_bytes = adding_threads * vectors_in_flight * vector_bytes;
  const std::size_t bytes = job.rows * sizeof(T);
  const std::size_t blocks =
      bytes <= 2 * block_bytes
          ? 1
          : std::min({divide_up(bytes, block_bytes), std::size_t{adding_threads},
                      resident_blocks(s, add_up_kernel<T, sum>, adding_threads)});
  const buffer of_block{s, blocks > 1 ? blocks * sizeof(sum) : 0};
  launch(s, {blocks, adding_threads, 0, blocks > 1}, add_up_kernel<T, sum>, job,
         of_block.data<sum>());
}

/// A warp folds a segment, and each of its lanes a stretch of that.
template <class T, class Operator>
__global__ void few_segments_kernel(const __grid_constant__ scan_job job, const Operator op) {
  using sum = accumulator<T, Operator>;
  const auto join = [&](const sum& a, const sum& b) { return static_cast<sum>(op(a, b)); };
  const unsigned index = thread_in_grid() / warp_size;
  const unsigned lane = threadIdx.x % warp_size;
  const int length = index < job.offset_count ? static_cast<int>(job.length_before(index)) : -1;
  if (length < 0) return;
  const T* values = reinterpret_cast<const T*>(job.values.data) + job.offsets[index - 1];
  const int each = max((length + 31) / 32, 1);
  const unsigned lanes = max((length + each - 1) / each, 1);
  const int first = static_cast<int>(lane) * each;
  sum total = job.initial.at<T>(0);
  if (first < length) {
    total = lane == 0 ? join(total, load_as<T>(values)) : sum(load_as<T>(values + first));
  }
#pragma unroll 8
  for (int row = first + 1; row < min(first + each, length); ++row)
    total = join(total, load_as<T>(values + row));
  __syncwarp();
  total = warp_scan(total, join, lanes);
  if (lane + 1 == lanes) job.result<T>(index - 1, 0) = static_cast<T>(total);
}

/// Whether one warp could fold all rows in about the time of the scan's further launch.
inline bool has_few_segments(const scan_job& job) {
  constexpr std::size_t most = 1 << 14;
  return job.output == scan_output::segments && job.values.is_array_of(job.part_bytes) &&
         job.rows <= most && job.offset_count <= most;
}

template <class T, class Operator>
void fold_few_segments(const stream& s, const scan_job& job, const Operator& op) {
  constexpr unsigned threads = 128;
  launch(s, {divide_up(job.offset_count * warp_size, threads), threads},
         few_segments_kernel<T, Operator>, job, op);
}

}  // namespace bykey::detail::gpu
