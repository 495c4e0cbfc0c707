// The kernels that tally and write a join; see core/join_tiles.hpp. A block takes a tile.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include <bykey/cuda/launch.cuh>

#include "core/join_tiles.hpp"

namespace bykey::detail::gpu {

inline constexpr unsigned join_threads = 512;
inline constexpr unsigned rows_per_thread = join_tile_rows / join_threads;

/// The place in its tile of a thread's j-th row. A warp has consecutive rows.
__device__ inline unsigned place_of(unsigned j) {
  return (threadIdx.x / warp_size * rows_per_thread + j) * warp_size + threadIdx.x % warp_size;
}

/// Places past the end of the tile repeat its last row.
template <class To, class From>
__device__ void load_tile(To (&mine)[rows_per_thread], const From* all, std::size_t tile,
                          unsigned rows) {
#pragma unroll
  for (unsigned j = 0; j < rows_per_thread; ++j) {
    mine[j] = all[tile * join_tile_rows + min(place_of(j), rows - 1)];
  }
}

/// The whole block calls it, with the pairs of each thread's rows.
template <class Count>
__device__ void tally_tile(const tally_job& job, std::size_t tile, Count mine) {
  using reduce = cub::BlockReduce<Count, join_threads>;
  __shared__ typename reduce::TempStorage storage;
  const Count pairs = reduce{storage}.Sum(mine);
  if (threadIdx.x != 0) return;
  job.offsets[tile + 1] = pairs;
  if (job.tiles() == 1) job.report(pairs);
}

template <class Match>
__global__ void __launch_bounds__(join_threads)
    tally_kernel(const __grid_constant__ tally_job job) {
  wait_for_earlier_kernel();
  const unsigned rows = job.rows_in(blockIdx.x);
  Match matches[rows_per_thread];
  load_tile(matches, static_cast<const Match*>(job.matches.data), blockIdx.x, rows);
  std::uint64_t pairs = 0;
#pragma unroll
  for (unsigned j = 0; j < rows_per_thread; ++j) {
    if (place_of(j) < rows) pairs += job.count(matches[j]);
  }
  tally_tile(job, blockIdx.x, pairs);
}

inline constexpr unsigned offset_threads = 1024;

/// One block turns the tiles' counts into offsets.
__global__ void __launch_bounds__(offset_threads)
    sum_tiles_kernel(const __grid_constant__ tally_job job) {
  using scan = cub::BlockScan<std::uint64_t, offset_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ scan::TempStorage storage;
  constexpr unsigned each = 4;
  wait_for_earlier_kernel();
  std::uint64_t size = 0;
  for (std::size_t first = 0; first < job.tiles(); first += each * offset_threads) {
    const std::size_t tile = first + each * threadIdx.x;
    std::uint64_t pairs[each];
#pragma unroll
    for (unsigned j = 0; j < each; ++j)
      pairs[j] = tile + j < job.tiles() ? job.offsets[tile + j + 1] : 0;
    std::uint64_t total = 0;
    scan{storage}.InclusiveScan(
        pairs, pairs, [](auto a, auto b) { return add_pairs(a, b); }, total);
#pragma unroll
    for (unsigned j = 0; j < each; ++j) {
      if (tile + j < job.tiles()) job.offsets[tile + j + 1] = add_pairs(size, pairs[j]);
    }
    size = add_pairs(size, total);
    __syncthreads();
  }
  if (threadIdx.x == 0) job.report(size);
}

/// For left rows that give at most one pair each, from pair `start` on. The whole block calls it.
/// The last thread gets where they end.
template <class Match>
__device__ std::uint64_t write_singles(const write_job& job, std::size_t tile,
                                       std::uint64_t start) {
  __shared__ unsigned kept_by_warp[join_threads / warp_size];
  const unsigned lane = threadIdx.x % warp_size;
  const unsigned warp = threadIdx.x / warp_size;
  const unsigned rows = job.rows_in(tile);
  Match matches[rows_per_thread];
  load_tile(matches, static_cast<const Match*>(job.matches.data), tile, rows);
  const auto is_kept = [&](unsigned j) {
    return place_of(j) < rows && job.count.without_runs(matches[j]) != 0;
  };
  unsigned kept = 0;
#pragma unroll
  for (unsigned j = 0; j < rows_per_thread; ++j) kept += is_kept(j);
  kept = __reduce_add_sync(all_lanes, kept);
  if (lane == 0) kept_by_warp[warp] = kept;
  __syncthreads();
  // Pairs before the first wrap around, and fail the test for the end.
  std::uint64_t next =
      start - job.first + __reduce_add_sync(all_lanes, lane < warp ? kept_by_warp[lane] : 0);
#pragma unroll
  for (unsigned j = 0; j < rows_per_thread; ++j) {
    const unsigned lanes = __ballot_sync(all_lanes, is_kept(j));
    const std::uint64_t place = next + __popc(lanes & ((1U << lane) - 1));
    if (is_kept(j) && place < job.end - job.first) {
      job.out.set(place, tile * join_tile_rows + place_of(j), matches[j]);
    }
    next += __popc(lanes);
  }
  return next + job.first;
}

template <class Match>
__global__ void __launch_bounds__(join_threads)
    write_singles_kernel(const __grid_constant__ write_job job) {
  wait_for_earlier_kernel();
  const write_job::share mine = job.share_of_tile(blockIdx.x);
  if (mine.first < mine.end) write_singles<Match>(job, mine.tile, job.offsets[mine.tile]);
}

/// Ends a tally by writing the pairs. Each block adds up the tiles before its own, or their rows if
/// they are not `counted`.
__global__ void __launch_bounds__(join_threads)
    write_early_kernel(const __grid_constant__ tally_job job, bool counted) {
  static_assert(most_early_rows <= join_threads * join_tile_rows, "a thread reads one count");
  __shared__ std::uint32_t start;
  if (threadIdx.x == 0) start = 0;
  wait_for_earlier_kernel();
  std::uint32_t before = counted && threadIdx.x < blockIdx.x ? job.offsets[threadIdx.x + 1] : 0;
  for (unsigned tile = 0; !counted && tile < blockIdx.x; ++tile) {
    std::int32_t matches[rows_per_thread];
    load_tile(matches, static_cast<const std::int32_t*>(job.matches.data), tile, join_tile_rows);
    for (const std::int32_t match : matches) before += job.count.without_runs(match);
  }
  before = __reduce_add_sync(all_lanes, before);
  __syncthreads();
  if (threadIdx.x % warp_size == 0) atomicAdd(&start, before);
  __syncthreads();
  const std::uint64_t end =
      write_singles<std::int32_t>({job, {}, 0, job.rows, job.out}, blockIdx.x, start);
  if (thread_in_grid() + 1 == threads_in_grid()) job.report(end);
}

/// Neighbouring threads write neighbouring pairs, and search the tile for their left rows. The runs
/// are `Settled` unless this kernel wrote them.
template <class Match, bool Settled>
__device__ void write_runs(const write_job& job, const write_job::share& mine) {
  using scan = cub::BlockScan<std::uint64_t, join_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ scan::TempStorage storage;
  // For each left row: the place in the share of its first pair there, and that pair's in its run.
  __shared__ std::uint16_t starts[join_tile_rows];
  __shared__ Match sources[join_tile_rows];
  static_assert(2 * join_piece_pairs <= UINT16_MAX, "a share has under two pieces");
  const unsigned rows = job.rows_in(mine.tile);
  const std::size_t first_row = mine.tile * join_tile_rows;
  const auto* bounds = static_cast<const Match*>(job.count.bounds.data);
  Match run_starts[rows_per_thread];
  Match lengths[rows_per_thread];
  std::uint64_t start = 0;
#pragma unroll
  for (unsigned j = 0; j < rows_per_thread; ++j) {
    const unsigned place = threadIdx.x * rows_per_thread + j;
    const std::int64_t match = place < rows ? job.matches[first_row + place] : -1;
    run_starts[j] = match >= 0 ? bounds[2 * match] : -1;
    lengths[j] = match >= 0 ? bounds[2 * match + 1] - run_starts[j] : job.count.on_miss;
    start += lengths[j];
  }
  scan{storage}.ExclusiveSum(start, start);
  start += job.offsets[mine.tile];
#pragma unroll
  for (unsigned j = 0; j < rows_per_thread; ++j) {
    const unsigned place = threadIdx.x * rows_per_thread + j;
    const std::uint64_t from = min(max(start, mine.first), mine.end);
    starts[place] = static_cast<std::uint16_t>(from - mine.first);
    sources[place] = run_starts[j] < 0 ? -1 : static_cast<Match>(run_starts[j] + (from - start));
    start += lengths[j];
  }
  __syncthreads();
#pragma unroll 4
  for (unsigned pair = threadIdx.x; pair < mine.end - mine.first; pair += join_threads) {
    unsigned place = 0;
#pragma unroll
    for (unsigned step = join_tile_rows / 2; step > 0; step /= 2) {
      if (starts[place + step] <= pair) place += step;
    }
    const Match source = sources[place];
    const auto* right_rows = static_cast<const Match*>(job.right_rows.data);
    const auto read = [&](const Match* row) { return Settled ? __ldg(row) : *row; };
    job.out.set(mine.first - job.first + pair, first_row + place,
                source < 0 ? -1 : read(right_rows + source + (pair - starts[place])));
  }
}

template <class Match>
__global__ void __launch_bounds__(join_threads, 2)
    write_runs_kernel(const __grid_constant__ write_job job) {
  wait_for_earlier_kernel();
  const write_job::share mine = blockIdx.x < job.tiles()
                                    ? job.share_of_tile(blockIdx.x)
                                    : job.share_of_piece(blockIdx.x - job.tiles());
  if (mine.first < mine.end) write_runs<Match, true>(job, mine);
}

}  // namespace bykey::detail::gpu
