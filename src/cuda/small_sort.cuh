// A sort in one block, for inputs so small that launches would be most of the radix sort's time.
#pragma once

#include <cub/block/block_radix_sort.cuh>

#include <bykey/cuda/launch.cuh>

#include "core/sort_job.hpp"

namespace bykey::detail::gpu {

inline constexpr unsigned small_sort_threads = 256;

/// Makes `to[i]` the row of `from` that `rows` names, or its number if `from` is null. `from` may
/// be `to`.
template <unsigned Items>
__device__ void permute_block(const void* from, void* to, unsigned bytes,
                              const std::uint16_t (&rows)[Items], unsigned count) {
  visit_word(bytes, [&]<class Word>(Word) {
    Word mine[Items];
#pragma unroll
    for (unsigned i = 0; i < Items; ++i) {
      mine[i] =
          from != nullptr && rows[i] < count ? static_cast<const Word*>(from)[rows[i]] : rows[i];
    }
    __syncthreads();
#pragma unroll
    for (unsigned i = 0; i < Items; ++i) {
      if (rows[i] < count) static_cast<Word*>(to)[i * small_sort_threads + threadIdx.x] = mine[i];
    }
  });
}

/// Sorts the keys' orders with their row numbers, and then moves the rows themselves.
template <class Rank, unsigned Items>
__global__ void __launch_bounds__(small_sort_threads) small_sort_kernel(const sort_job job) {
  // A wider digit saves passes but makes each cost more, whatever the number of rows.
  constexpr int digit_bits = Items > 4 ? 6 : 5;
  using block_sort =
      cub::BlockRadixSort<Rank, small_sort_threads, Items, std::uint16_t, digit_bits>;
  __shared__ typename block_sort::TempStorage storage;
  Rank ranks[Items];
  std::uint16_t rows[Items];
  job.format.visit([&]<class Order>(Order order) {
    const auto* keys = static_cast<const typename Order::word*>(job.keys);
#pragma unroll
    for (unsigned i = 0; i < Items; ++i) {
      rows[i] = threadIdx.x * Items + i;
      // Padding has the highest rank and starts last, so it stays last.
      ranks[i] = rows[i] < job.rows ? static_cast<Rank>(order(keys[rows[i]])) : ~Rank{0};
    }
  });
  block_sort{storage}.SortBlockedToStriped(ranks, rows, 0, 8 * job.format.bytes);
  permute_block(job.keys, job.sorted_keys, job.format.bytes, rows, job.rows);
  if (job.value_bytes > 0)
    permute_block(job.values, job.sorted_values, job.value_bytes, rows, job.rows);
}

template <class Rank>
void sort_small(const stream& s, const sort_job& job) {
  const auto kernel = job.rows <= 4 * small_sort_threads
                          ? small_sort_kernel<Rank, 4>
                          : small_sort_kernel<Rank, small_sort_rows / small_sort_threads>;
  launch(s, {1, small_sort_threads}, kernel, job);
}

}  // namespace bykey::detail::gpu
