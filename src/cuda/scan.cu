#include <bykey/cuda/scan.cuh>

#include <algorithm>
#include <bit>
#include <climits>

#include "core/builtin_operators.hpp"
#include "core/scratch.hpp"
#include "cuda/ordered_kernels.hpp"
#include "cuda/reduce.cuh"

namespace bykey::detail::gpu {
namespace {

/// Much of a tile's time is fixed, so tiles are large. A Hopper multiprocessor holds three of the
/// first, or four of the second, which suits calls that write as much as they read.
constexpr std::size_t compacting_tile_bytes = 73 << 10;
constexpr std::size_t other_tile_bytes = 55 << 10;
/// Runs of 8-byte keys and values would leave a thread few rows, and gain up to 16% from two tiles.
constexpr std::size_t wide_tile_bytes = 110 << 10;
constexpr std::size_t most_items_with_heads = 31;
constexpr std::size_t most_items = 63;
/// A group's node takes two trips through L2 to arrive, and a leaf one. Four groups are a quarter
/// of the tiles that run at once, and by then the nodes are there: this saves 5% to 25%.
constexpr unsigned near_groups = 4;
/// Smaller tiles would save less than their tree's further level costs.
constexpr std::size_t fewest_items = 7;
/// How far ahead blocks prefetch. From 2 to 8 MiB it makes no difference; at 16 the data is gone
/// from L2 before it is read.
constexpr std::size_t lead_bytes = 4 << 20;

/// Shared memory for `bytes` that may be misaligned.
constexpr unsigned area_for(std::size_t bytes) {
  constexpr std::size_t line = 128;
  return divide_up(bytes + vector_bytes, line) * line;
}

std::size_t tile_bytes_for(const stream& s, const scan_job& job, std::size_t row_bytes) {
  if (!job.compacts()) return other_tile_bytes;
  const bool is_wide =
      job.part_bytes == 8 && row_bytes > 16 &&
      attribute(s.device(), cudaDevAttrMaxSharedMemoryPerMultiprocessor) > 2 * wide_tile_bytes;
  return is_wide ? wide_tile_bytes : compacting_tile_bytes;
}

/// One tile if that holds all rows, as it needs no tree. Else at least one a multiprocessor.
std::size_t choose_items(const stream& s, const scan_job& job, std::size_t row_bytes) {
  const std::size_t tile_bytes = tile_bytes_for(s, job, row_bytes);
  const std::size_t fitting =
      (std::clamp<std::size_t>(
           tile_bytes / row_bytes / scan_threads, 1,
           job.heads == head_source::none ? most_items : most_items_with_heads) -
       1) |
      1;
  const std::size_t for_one_tile = divide_up(job.rows, scan_threads) | 1;
  if (for_one_tile <= fitting) return for_one_tile;
  const std::size_t multiprocessors = attribute(s.device(), cudaDevAttrMultiProcessorCount);
  return std::min(std::max(divide_up(for_one_tile, multiprocessors), fewest_items) | 1, fitting);
}

template <unsigned Count>
struct alignas(alignment_in(Count * sizeof(float))) floats {
  float at[Count];

  __host__ __device__ floats operator+(floats more) const {
    BYKEY_UNROLL
    for (unsigned i = 0; i < Count; ++i) more.at[i] = at[i] + more.at[i];
    return more;
  }
};

}  // namespace

scan_plan plan_scan(const stream& s, const scan_job& job, std::size_t accumulator_bytes) {
  const std::size_t value_bytes = job.output == scan_output::lengths ? 0 : job.part_bytes;
  const std::size_t input_bytes = value_bytes + job.mark_format.bytes;
  const std::size_t head_row_bytes = job.compacts() ? sizeof(std::uint16_t) : 0;
  const std::size_t items = choose_items(s, job, input_bytes + head_row_bytes);
  const std::size_t tile_rows = scan_threads * items;
  const std::size_t tiles = std::max<std::size_t>(divide_up(job.rows, tile_rows), 1);
  if (tiles > INT_MAX / job.parts) fail("scan", job.rows, " rows are too many for one call");

  scan_tiling tiling{};
  tiling.items = items;
  tiling.tiles = tiles;
  // For a total no tile waits, so DRAM is busy anyway.
  tiling.lead = job.output == scan_output::total ? 0 : lead_bytes / (tile_rows * input_bytes);

  const bool by_offsets = job.heads == head_source::offsets;
  const std::size_t mark_bytes =
      by_offsets ? scan_threads * sizeof(std::uint32_t) : tile_rows * job.mark_format.bytes;
  tiling.marks_at = area_for((tile_rows + 1) * value_bytes);
  tiling.head_rows_at = tiling.marks_at + area_for(mark_bytes);
  const std::size_t shared_bytes =
      tiling.head_rows_at + (by_offsets ? 2 * sizeof(std::size_t) : tile_rows * head_row_bytes);

  tiling.tree_levels = divide_up(std::bit_width(tiles - 1), tree_level_bits);
  tiling.near_groups = std::min(near_groups, scan_warps - tiling.tree_levels);
  tiling.tree_words = level_start(tiles, tiling.tree_levels) * node_words(accumulator_bytes);
  buffer trees{s, job.parts * tiling.tree_words * sizeof(std::uint64_t)};
  fill_bytes(s, trees.data(), 0, trees.size());
  tiling.trees = trees.data<std::uint64_t>();
  return {shared_bytes, tiling, std::move(trees)};
}

void scan_builtin(const stream& s, const scan_job& job, element_type element, operation code) {
  if (element == element_type::float32 && job.part_bytes > sizeof(float)) {
    return job.part_bytes == sizeof(floats<3>) ? scan<floats<3>>(s, job, plus{})
                                               : scan<floats<4>>(s, job, plus{});
  }
  visit_operator(element, code, [&]<class T, class Operator>(T, const Operator& op) {
    if constexpr (std::is_same_v<Operator, plus>) {
      if (job.output == scan_output::total && job.values.is_array_of(sizeof(T)))
        return add_up<T>(s, job);
    }
    has_few_segments(job) ? fold_few_segments<T>(s, job, op) : scan<T>(s, job, op);
  });
}

}  // namespace bykey::detail::gpu
