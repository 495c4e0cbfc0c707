// The total of all rows. No thread waits for another: each folds whole pieces, whose totals are
// then joined in order. Pieces do not depend on the number of threads, so neither does the result.
#include <algorithm>

#include "core/ordered_kernels.hpp"
#include "core/scratch.hpp"
#include "cpu/scan_memory.hpp"

namespace bykey::detail::cpu {
namespace {

/// Less than this does not repay waking a thread.
constexpr std::size_t fewest_piece_bytes = 256 << 10;
constexpr std::size_t most_pieces = 512;
/// A piece is folded in blocks, which keeps floating-point sums short and computed rows in cache.
constexpr std::size_t block_bytes = 64 << 10;

}  // namespace

void reduce(const stream& s, const scan_job& job, const scan_loops& loops) {
  const std::uint32_t bytes = job.part_bytes;
  const std::size_t pieces =
      std::clamp<std::size_t>(job.rows / divide_up(fewest_piece_bytes, bytes), 1, most_pieces);
  const std::size_t threads = pieces > 1 ? std::min(pieces, cpu_threads()) : 1;
  const std::size_t block_rows = std::min(divide_up(block_bytes, bytes), job.rows);
  const std::size_t sum_bytes = round_up(loops.accumulator_bytes(), line_bytes);
  const std::size_t staged_rows = job.values.is_array_of(bytes) ? 1 : block_rows;
  const std::size_t thread_bytes = sum_bytes + round_up(staged_rows * bytes, line_bytes);
  scan_scratch scratch{s, pieces * sum_bytes + threads * thread_bytes};
  std::byte* const totals = scratch.data();
  std::byte* const of_threads = totals + pieces * sum_bytes;

  parallel_ranges(threads, 1, [&](std::size_t thread, std::size_t) {
    std::byte* const before = of_threads + thread * thread_bytes;
    for (std::size_t piece = thread * pieces / threads; piece < (thread + 1) * pieces / threads;
         ++piece) {
      std::byte* const total = totals + piece * sum_bytes;
      const std::size_t begin = job.rows / pieces * piece;
      const std::size_t end = piece + 1 == pieces ? job.rows : begin + job.rows / pieces;
      for (std::size_t row = begin; row < end; row += block_rows) {
        const std::size_t count = std::min(block_rows, end - row);
        if (row > begin) std::memcpy(before, total, sum_bytes);
        loops.fold(as_array(job.values, bytes, row, count, before + sum_bytes), count, total);
        if (row > begin) loops.join(before, total);
      }
    }
  });

  // The initial value joins as an accumulator: the rows' total alone may not fit in a value.
  std::byte* so_far = of_threads;
  loops.fold(as_array(job.initial, bytes, 0, 1, of_threads + sum_bytes), 1, so_far);
  for (std::byte* total = totals; total != of_threads; total += sum_bytes) {
    loops.join(std::exchange(so_far, total), total);
  }
  loops.narrow(so_far, job.results);
}

}  // namespace bykey::detail::cpu
