// One pass over the keys of a fold estimates the number of groups and counts the rows of each
// partition. So partitions lie end to end, and no key is too frequent for one.
#pragma once

#include <bit>
#include <cub/block/block_scan.cuh>
#include <numeric>

#include <bykey/core/registers.hpp>
#include <bykey/cuda/launch.cuh>

namespace bykey::detail::gpu {

/// Rows are counted by *bin*: this many upper bits of their hash. The counters fit in shared
/// memory.
inline constexpr unsigned bin_bits = 14;
inline constexpr unsigned bins = 1U << bin_bits;
inline constexpr unsigned survey_precision = 11;
inline constexpr unsigned survey_threads = 1024;
/// The counters of the bins, and then the registers of a HyperLogLog sketch.
inline constexpr unsigned survey_words = bins + (1U << survey_precision);

template <class Key>
__global__ void __launch_bounds__(survey_threads, 2)
    survey_kernel(const Key* keys, std::size_t count, std::uint64_t seed, std::uint32_t* totals) {
  extern __shared__ uint4 dynamic_shared[];
  auto* mine = reinterpret_cast<std::uint32_t*>(dynamic_shared);
  for (unsigned i = threadIdx.x; i < survey_words; i += survey_threads) mine[i] = 0;
  __syncthreads();
  const auto add = [&](Key key) {
    const std::uint32_t hash = hash_word(key, seed);
    atomicAdd(mine + (hash >> (32 - bin_bits)), 1);
    const auto [index, rank] = update_for(std::uint64_t{hash} << 32, survey_precision);
    // Most ranks are too low to matter.
    std::uint32_t* best = mine + bins + index;
    if (rank > atomic_load(best)) atomicMax(best, rank);
  };
  constexpr unsigned each = 32 / sizeof(Key);
  constexpr std::size_t tile = survey_threads * each;
  for (std::size_t first = blockIdx.x * tile; first + tile <= count; first += gridDim.x * tile) {
    Key loaded[each];
#pragma unroll
    for (unsigned j = 0; j < each; ++j) loaded[j] = keys[first + threadIdx.x + j * survey_threads];
#pragma unroll
    for (const Key key : loaded) add(key);
  }
  for (std::size_t row = count / tile * tile + thread_in_grid(); row < count;
       row += threads_in_grid()) {
    add(keys[row]);
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < survey_words; i += survey_threads) {
    if (mine[i] == 0) continue;
    i < bins ? atomicAdd(totals + i, mine[i]) : atomicMax(totals + i, mine[i]);
  }
}

/// What the host learns from a survey.
struct survey_summary {
  static constexpr unsigned sizes = 32;

  /// How many registers of the sketch hold each rank.
  std::uint16_t with_rank[sizes];
  /// How many bins have more rows than the mean, by a number with this many bits.
  std::uint16_t with_excess[sizes];

  /// Seldom too low.
  std::size_t groups() const {
    constexpr double four_standard_errors = 1.1;
    rank_counts counts{};
    std::ranges::copy(with_rank, counts.begin());
    return static_cast<std::size_t>(estimate_from(counts) * four_standard_errors) + 16;
  }
  /// At least the bins that have `excess` more rows than the mean.
  std::size_t long_bins(std::size_t excess) const {
    const auto bits = std::min<std::size_t>(std::bit_width(excess), sizes - 1);
    return std::accumulate(with_excess + bits, with_excess + sizes, std::size_t{0});
  }
};

/// Turns the counters into where each bin starts, and then the end. One block.
__global__ void __launch_bounds__(survey_threads)
    summarize_kernel(std::uint32_t* totals, std::uint32_t mean, survey_summary* summary) {
  using scan = cub::BlockScan<std::uint32_t, survey_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  constexpr unsigned sizes = survey_summary::sizes;
  __shared__ typename scan::TempStorage storage;
  __shared__ std::uint32_t tallies[2 * sizes];
  wait_for_earlier_kernel();
  if (threadIdx.x < 2 * sizes) tallies[threadIdx.x] = 0;
  __syncthreads();
  constexpr unsigned chunks = bins / survey_threads / 4;
  alignas(uint4) std::uint32_t counts[4 * chunks];
  auto* mine = reinterpret_cast<uint4*>(totals) + threadIdx.x * chunks;
  for (unsigned j = 0; j < chunks; ++j) reinterpret_cast<uint4*>(counts)[j] = mine[j];
  for (unsigned i = bins + threadIdx.x; i < survey_words; i += survey_threads) {
    atomicAdd(tallies + min(totals[i], sizes - 1), 1);
  }
#pragma unroll
  for (const std::uint32_t count : counts) {
    if (count > mean) atomicAdd(tallies + sizes + min(32 - __clz(count - mean), sizes - 1), 1);
  }
  __syncthreads();
  if (threadIdx.x < sizes) {
    summary->with_rank[threadIdx.x] = tallies[threadIdx.x];
    summary->with_excess[threadIdx.x] = tallies[sizes + threadIdx.x];
  }
  std::uint32_t total = 0;
  scan{storage}.ExclusiveSum(counts, counts, total);
  for (unsigned j = 0; j < chunks; ++j) mine[j] = reinterpret_cast<uint4*>(counts)[j];
  if (threadIdx.x == 0) totals[bins] = total;
}

}  // namespace bykey::detail::gpu
