// Queries sorted by region, for tables and filters that are far larger than the L2 cache. Each tile
// of queries is sorted in place; a run is the queries of one tile for one region. Answering run
// after run, region by region, keeps the part in use in the cache.
#pragma once

#include "core/scratch.hpp"
#include "cuda/partition.cuh"

namespace bykey::detail::gpu {

inline constexpr unsigned queries_per_thread = 16;
inline constexpr unsigned tile_queries = tile_threads * queries_per_thread;
inline constexpr unsigned most_regions = tile_threads - 1;
inline constexpr unsigned answer_threads = 128;
inline constexpr unsigned answer_warps = answer_threads / warp_size;

struct region_runs {
  std::uint32_t regions, tiles;
  /// The warps that share a run, for about two rounds each. With fewer, a small batch would have
  /// many regions in flight.
  std::uint32_t warps_each;
  /// Where each region's run starts in each tile, by region, with one more region for the ends.
  std::uint16_t* run_starts;

  /// Takes room for `rows` queries, and returns how many whole tiles hold.
  std::size_t lay_out_runs(scratch_layout& layout, std::size_t rows) {
    tiles = divide_up(rows, tile_queries);
    warps_each = std::max(tile_queries / (2 * warp_size) / regions, 1U);
    run_starts = layout.take<std::uint16_t>(std::size_t{tiles} * (regions + 1));
    return std::size_t{tiles} * tile_queries;
  }
  /// For a kernel that calls `sort_by_region`: a block for each tile.
  template <class Query>
  launch_shape sort_shape() const {
    return {tiles, tile_threads, tile_queries * sizeof(Query)};
  }
  /// For a kernel that calls `answer_run`.
  launch_shape answer_shape() const {
    return {divide_up(std::size_t{tiles} * regions * warps_each, answer_warps), answer_threads};
  }
};

__device__ inline std::uint32_t place_in_tile(unsigned j) { return j * tile_threads + threadIdx.x; }

/// Sorts the block's tile into `sorted`. A thread's j-th query belongs to `region_of(j)`, and
/// `query_at(j, rank)` gives it once its place in the sorted tile is known.
template <class Query, class RegionOf, class QueryAt>
__device__ void sort_by_region(const region_runs& runs, Query* sorted, const RegionOf& region_of,
                               const QueryAt& query_at) {
  extern __shared__ uint4 dynamic_shared[];
  __shared__ tile_ranker ranker;
  ranker.reset();
  __syncthreads();
  std::uint32_t tickets[queries_per_thread];
#pragma unroll
  for (unsigned j = 0; j < queries_per_thread; ++j) {
    const std::uint32_t region = region_of(j);
    __builtin_assume(region < tile_threads);
    tickets[j] = ranker.count(region);
  }
  __syncthreads();
  std::uint32_t total = 0;
  const std::uint32_t start = ranker.finish(total);
  if (threadIdx.x <= runs.regions) runs.run_starts[threadIdx.x * runs.tiles + blockIdx.x] = start;
  __syncthreads();
#pragma unroll
  for (unsigned j = 0; j < queries_per_thread; ++j) {
    const std::uint32_t rank = ranker.rank(tickets[j]);
    reinterpret_cast<Query*>(dynamic_shared)[rank] = query_at(j, rank);
  }
  __syncthreads();
  auto* out = reinterpret_cast<uint4*>(sorted + std::size_t{blockIdx.x} * tile_queries);
#pragma unroll
  for (unsigned j = 0; j < queries_per_thread * sizeof(Query) / sizeof(uint4); ++j) {
    out[place_in_tile(j)] = dynamic_shared[place_in_tile(j)];
  }
}

/// Calls `answer(region, query, place, counts)` for the warp's share of a run, with all lanes at
/// once. Lanes past the end do not count; they repeat the last query, which needs no request of its
/// own. Blocks start in order, which keeps all warps in the same region; long-lived warps drift
/// apart, and the cache then holds none of theirs.
template <class Query, class Answer>
__device__ void answer_run(const region_runs& runs, const Query* sorted, const Answer& answer) {
  const std::uint32_t warp = blockIdx.x * answer_warps + threadIdx.x / warp_size;
  const std::uint32_t run = runs.warps_each == 1 ? warp : warp / runs.warps_each;
  const std::uint32_t step = runs.warps_each * warp_size;
  if (run >= runs.tiles * runs.regions) return;
  const std::uint32_t region = run / runs.tiles;
  const std::uint32_t tile_start = run % runs.tiles * tile_queries;
  const std::uint32_t end = tile_start + runs.run_starts[run + runs.tiles];
  std::uint32_t first = tile_start + runs.run_starts[run] + warp * warp_size - run * step;
  const unsigned lane = threadIdx.x % warp_size;
  // The next region's run shares a sector with this one, so the reads are not marked as streaming.
  const auto query_from = [&](std::uint32_t place) {
    return place < end ? sorted[min(place + lane, end - 1)] : Query{};
  };
  for (Query query = query_from(first); first < end; first += step) {
    const Query next = query_from(first + step);
    answer(region, query, first + lane, first + lane < end);
    query = next;
  }
}

}  // namespace bykey::detail::gpu
