// The total of all rows, or of each segment. No thread waits for another. A long range is cut into
// pieces, whose totals are joined in order. Pieces do not depend on the number of threads, so
// neither do the results.
#include <algorithm>
#include <ranges>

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
/// A segment takes about as long as this many bytes of its rows.
constexpr std::size_t segment_bytes = 128;
constexpr std::size_t segments_at_once = 256;

class reducer {
 public:
  reducer(const stream& s, const scan_job& job, const scan_loops& loops)
      : job_{job},
        loops_{loops},
        bytes_{job.part_bytes},
        sum_bytes_{round_up(loops.accumulator_bytes(), line_bytes)},
        block_rows_{job.rows * bytes_ <= block_bytes ? job.rows : divide_up(block_bytes, bytes_)},
        threads_{threads_for(work_before(job.offset_count, job.rows))},
        thread_bytes_{3 * sum_bytes_ + lines_for(job.values.is_array_of(bytes_) ? 0 : block_rows_)},
        scratch_{s, lines_for(1) + threads_ * thread_bytes_ + pieces_in(job.rows) * sum_bytes_},
        initial_{as_array(job.initial, bytes_, 0, 1, scratch_.data())},
        of_threads_{scratch_.data() + lines_for(1)} {}

  /// Writes the fold of the initial value and the rows from `begin` up to `end`, one or more. With
  /// `shared`, all threads help.
  void reduce_range(std::size_t thread, std::size_t begin, std::size_t end, std::byte* result,
                    bool shared) const {
    const std::size_t pieces = pieces_in(end - begin);
    const std::size_t each = pieces > 1 ? (end - begin) / pieces : 0;
    const auto fold_piece = [&](std::size_t by, std::size_t piece, std::byte* total) {
      fold(by, begin + piece * each, piece + 1 < pieces ? begin + (piece + 1) * each : end, total);
    };
    std::byte* const totals = accumulator(threads_, 0);
    const std::size_t helpers = shared ? std::min(threads_, pieces) : 1;
    if (helpers > 1) {
      parallel_tasks(helpers, [&](std::size_t helper) {
        for (std::size_t i = helper * pieces / helpers; i < (helper + 1) * pieces / helpers; ++i) {
          fold_piece(helper, i, totals + i * sum_bytes_);
        }
      });
    }
    // The initial value joins as an accumulator: the rows' total alone may not fit in a value.
    std::byte* so_far = accumulator(thread, 1);
    loops_.fold(initial_, 1, so_far);
    for (std::size_t i = 0; i < pieces; ++i) {
      std::byte* total = helpers > 1 ? totals + i * sum_bytes_ : accumulator(thread, 2 - i % 2);
      if (helpers == 1) fold_piece(thread, i, total);
      loops_.join(std::exchange(so_far, total), total);
    }
    loops_.narrow(so_far, result);
  }

  /// Each thread takes the segments that begin in its share of the work. Its last may be far longer
  /// than that share, and is left to all.
  void reduce_segments() const {
    if (job_.offset_count == 0) return;
    job_.length_before(0);
    const std::size_t segments = job_.offset_count - 1;
    if (threads_ == 1) return reduce_segments(0, 0, segments, false);
    parallel_tasks(threads_, [&](std::size_t thread) {
      const std::size_t first = first_segment_of(thread), end = first_segment_of(thread + 1);
      if (first < end) reduce_segments(thread, first, end - (is_huge(end - 1) ? 1 : 0), false);
    });
    for (std::size_t thread = 0; thread < threads_; ++thread) {
      const std::size_t first = first_segment_of(thread), end = first_segment_of(thread + 1);
      if (first < end && is_huge(end - 1)) reduce_segments(0, end - 1, end, true);
    }
  }

 private:
  static std::size_t threads_for(std::size_t bytes) {
    return bytes < 2 * fewest_piece_bytes ? 1 : std::min(bytes / fewest_piece_bytes, cpu_threads());
  }
  std::size_t pieces_in(std::size_t rows) const {
    return std::clamp<std::size_t>(rows * bytes_ / fewest_piece_bytes, 1,
                                   std::clamp<std::size_t>(rows, 1, most_pieces));
  }
  std::size_t lines_for(std::size_t rows) const { return round_up(rows * bytes_, line_bytes); }
  std::size_t work_before(std::size_t segment, std::size_t row) const {
    return segment * segment_bytes + row * bytes_;
  }
  /// A thread has three, and then room for a block of computed rows.
  std::byte* accumulator(std::size_t thread, std::size_t which) const {
    return of_threads_ + thread * thread_bytes_ + which * sum_bytes_;
  }
  const std::byte* rows(std::size_t thread, std::size_t first, std::size_t count) const {
    return as_array(job_.values, bytes_, first, count, accumulator(thread, 3));
  }

  void fold(std::size_t thread, std::size_t begin, std::size_t end, std::byte* total) const {
    std::byte* const before = accumulator(thread, 0);
    for (std::size_t row = begin; row < end; row += block_rows_) {
      const std::size_t count = std::min(block_rows_, end - row);
      if (row > begin) std::memcpy(before, total, sum_bytes_);
      loops_.fold(rows(thread, row, count), count, total);
      if (row > begin) loops_.join(before, total);
    }
  }

  /// Never falls as `thread` grows, even among offsets out of order.
  std::size_t first_segment_of(std::size_t thread) const {
    const std::ranges::iota_view all{std::size_t{0}, job_.offset_count - 1};
    if (thread == threads_) return all.size();
    const std::size_t work = work_before(all.size(), job_.rows) / threads_ * thread;
    const auto is_earlier = [&](std::size_t i) { return work_before(i, job_.offsets[i]) < work; };
    return std::ranges::partition_point(all, is_earlier) - all.begin();
  }

  bool is_huge(std::size_t segment) const {
    return job_.length_before(segment + 1) > static_cast<std::int64_t>(job_.rows / threads_ / 2);
  }

  /// Stops at a bad offset.
  void reduce_segments(std::size_t thread, std::size_t first, std::size_t end, bool shared) const {
    std::size_t bounds[segments_at_once + 1];
    while (first < end) {
      const std::int64_t length = job_.length_before(first + 1);
      if (length < 0) return;
      const std::size_t begin = job_.offsets[first];
      std::byte* const results = job_.results + first * bytes_;
      if (std::cmp_greater(length, block_rows_)) {
        reduce_range(thread, begin, begin + length, results, shared);
        ++first;
        continue;
      }
      const std::size_t count = list_bounds(first, std::min(end - first, segments_at_once), bounds);
      loops_.fold_segments(rows(thread, begin, bounds[count]), bounds, count, initial_,
                           accumulator(thread, 0), results);
      first += count;
    }
  }

  /// Lists the bounds of up to `most` segments, counted from where segment `first` begins. Returns
  /// how many are good and fit in one block.
  std::size_t list_bounds(std::size_t first, std::size_t most, std::size_t* bounds) const {
    std::size_t count = 0;
    visit_indices(job_.offsets, [&](const auto* all) {
      const std::size_t begin = all[first];
      const std::size_t room = std::min(block_rows_, job_.rows - begin);
      std::size_t good = 0;
      for (std::size_t last = bounds[0] = 0; good < most; bounds[++good] = last) {
        const std::size_t next = static_cast<std::size_t>(all[first + good + 1]) - begin;
        if (next < last || next > room) break;
        last = next;
      }
      count = good;
    });
    return count;
  }

  const scan_job& job_;
  const scan_loops& loops_;
  const std::uint32_t bytes_;
  const std::size_t sum_bytes_;
  const std::size_t block_rows_;
  const std::size_t threads_;
  const std::size_t thread_bytes_;
  /// The initial value, each thread's scratch, and the total of each piece.
  scan_scratch scratch_;
  const std::byte* const initial_;
  std::byte* const of_threads_;
};

[[gnu::noinline]] void reduce_in_blocks(const stream& s, const scan_job& job,
                                        const scan_loops& loops) {
  const reducer all{s, job, loops};
  if (job.output == scan_output::segments) return all.reduce_segments();
  all.reduce_range(0, 0, job.rows, job.results, true);
}

}  // namespace

void reduce(const stream& s, const scan_job& job, const scan_loops& loops) {
  if (job.output == scan_output::segments || !job.values.is_array_of(job.part_bytes) ||
      job.rows * job.part_bytes > block_bytes || loops.accumulator_bytes() > line_bytes) {
    return reduce_in_blocks(s, job, loops);
  }
  alignas(line_bytes) std::byte initial[line_bytes], total[line_bytes];
  const std::size_t bounds[]{0, job.rows};
  loops.fold_segments(job.values.data, bounds, 1,
                      as_array(job.initial, job.part_bytes, 0, 1, initial), total, job.results);
}

}  // namespace bykey::detail::cpu
