// A stable sort. A range too large for the cache is partitioned by its highest varying bits, with
// all threads, and its pieces are sorted by themselves. A range in the cache is sorted only by as
// many high bits as it takes to tell nearly all its rows apart; the few ties are then sorted in
// turn. So wide keys cost little more than narrow ones. That takes radix passes from the lowest
// digit up, or one vector quicksort. Keys without values go to the quicksort whole.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <numeric>
#include <vector>

#include <bykey/runtime/buffer.hpp>

#include "core/ordered_kernels.hpp"
#include "cpu/scan_memory.hpp"
#include "cpu/sort_keys.hpp"
#include "cpu/sort_loops.hpp"

namespace bykey::detail::cpu {
namespace {

/// Both copies of a range this large fit in a core's L2 cache.
constexpr std::size_t cached_bytes = 384 << 10;
/// A 32-bit word holds the number of one of this many rows, and enough of its key.
constexpr std::size_t most_packed_rows = 1 << 13;
/// Beyond this many keys a partition and many quicksorts beat one: with threads, and without.
constexpr std::size_t most_unshared_keys = 1 << 18;
constexpr std::size_t most_quicksorted_keys = 1 << 22;
/// A thread's share of a partition is at least this many rows.
constexpr std::size_t piece_rows = 1 << 15;
/// More open write streams than this overflow the L1 cache.
constexpr unsigned partition_bits = 8;
constexpr unsigned most_digit_bits = 10;
/// With this many bits more than log2 of the rows, about one row in 30 is left in a tie.
constexpr unsigned spare_bits = 4;

using partition_counts = std::array<std::size_t, 1 << partition_bits>;

/// Calls `body(piece, first, count)` for each of `pieces` even pieces.
void for_each_piece(std::size_t count, std::size_t pieces,
                    function_ref<void(std::size_t, std::size_t, std::size_t)> body) {
  if (pieces == 1) return body(0, 0, count);
  parallel_tasks(pieces, [&](std::size_t piece) {
    const std::size_t begin = piece * count / pieces;
    body(piece, begin, (piece + 1) * count / pieces - begin);
  });
}

class sorter {
 public:
  sorter(const sort_loops& loops, const sort_job& job)
      : loops_{loops}, format_{job.format}, value_bytes_{job.value_bytes} {}

  /// Returns false, having done nothing, unless one quicksort is the best way.
  bool quicksort(sort_rows rows, std::size_t count, std::size_t threads) const {
    return has_quicksort_ && value_bytes_ == 0 &&
           count <= (threads > 1 ? most_unshared_keys : most_quicksorted_keys) &&
           quicksort_keys(format_, rows.keys, count);
  }

  bool is_large(std::size_t count) const {
    return count * (format_.bytes + value_bytes_) > cached_bytes;
  }

  /// Sorts `rows`, with `other` for scratch. The result is in `other` if `move`, else in `rows`.
  void sort(sort_rows rows, sort_rows other, std::size_t count, bool move,
            std::size_t threads) const {
    if (count <= (has_quicksort_ ? 8 : 24)) {
      loops_.insertion_sort(rows, count);
    } else if (!quicksort(rows, count, threads)) {
      if (is_large(count)) {
        if (sort_by_partition(rows, other, rows, count, !move, threads)) return;
      } else if (const std::uint64_t varying = varying_bits(format_, rows.keys, count, rows.keys)) {
        return sort_cached(rows, other, count, move, varying);
      }
    }
    if (!move) return;
    parallel_ranges(count, 8 * piece_rows, [&](std::size_t begin, std::size_t end) {
      copy(from(rows, begin), from(other, begin), end - begin);
    });
  }

  /// Partitions `source` into `rows`, and sorts the parts as `sort` does. Returns false, having
  /// done nothing, if all keys are equal.
  bool sort_by_partition(sort_rows source, sort_rows rows, sort_rows other, std::size_t count,
                         bool move, std::size_t threads) const {
    const std::size_t pieces = std::clamp<std::size_t>(count / piece_rows, 1, threads);
    std::atomic<std::uint64_t> varying{0};
    for_each_piece(count, pieces, [&](std::size_t, std::size_t at, std::size_t size) {
      varying |= varying_bits(format_, from(source, at).keys, size, source.keys);
    });
    const unsigned top = std::bit_width(varying.load());
    if (top == 0) return false;

    const digit by{top - std::min(top, partition_bits), partition_bits};
    std::vector<partition_counts> next(pieces);
    for_each_piece(count, pieces, [&](std::size_t piece, std::size_t at, std::size_t size) {
      loops_.count(from(source, at).keys, size, by, next[piece].data());
    });
    std::vector<std::size_t> starts(by.values() + 1);
    for (std::size_t value = 0; value < by.values(); ++value) {
      std::size_t place = starts[value];
      for (partition_counts& of_piece : next) place += std::exchange(of_piece[value], place);
      starts[value + 1] = place;
    }
    for_each_piece(count, pieces, [&](std::size_t piece, std::size_t at, std::size_t size) {
      loops_.scatter(from(source, at), at, size, by, next[piece].data(), rows);
    });
    if (!move && std::cmp_greater_equal(std::countr_zero(varying.load()), by.shift)) return true;

    // A part that would keep one thread busy long after the others gets all of them.
    const std::size_t fair = pieces == 1 ? count : std::max(count / (2 * threads), 2 * piece_rows);
    const auto sort_part = [&](std::size_t value, bool heavy) {
      const std::size_t at = starts[value];
      const std::size_t size = starts[value + 1] - at;
      if ((size > fair) != heavy) return;
      sort(from(rows, at), from(other, at), size, move, heavy ? threads : 1);
    };
    for (std::size_t value = 0; value < by.values(); ++value) sort_part(value, true);
    parallel_tasks(by.values(), [&](std::size_t value) { sort_part(value, false); });
    return true;
  }

 private:
  void sort_cached(sort_rows rows, sort_rows other, std::size_t count, bool move,
                   std::uint64_t varying) const {
    const unsigned top = std::bit_width(varying);
    const unsigned span = top - std::countr_zero(varying);
    const unsigned count_bits = std::bit_width(count);
    const unsigned widest = std::min(count_bits, most_digit_bits);
    const unsigned passes = (std::min(span, count_bits + spare_bits) + widest - 1) / widest;
    const bool packs = has_quicksort_ && passes > 1 && count <= most_packed_rows;
    const unsigned row_bits = std::bit_width(count - 1);
    const unsigned sorted_bits = std::min(span, packs ? 32 - row_bits : passes * widest);
    const unsigned bits = packs ? sorted_bits : (sorted_bits + passes - 1) / passes;
    for (unsigned shift = top - sorted_bits; shift < top; shift += bits) {
      packs ? sort_packed(rows, other, count, shift, row_bits)
            : sort_by_digit(rows, other, count, {shift, bits});
      std::swap(rows, other);
      move = !move;
    }
    if (sorted_bits < span) {
      loops_.for_each_tie(rows.keys, count, top - sorted_bits,
                          [&](std::size_t at, std::size_t ties) {
                            sort(from(rows, at), from(other, at), ties, false, 1);
                          });
    }
    if (move) copy(rows, other, count);
  }

  // These two are not inlined, so that the recursion keeps none of their arrays.

  [[gnu::noinline]] void sort_packed(sort_rows rows, sort_rows to, std::size_t count,
                                     unsigned shift, unsigned row_bits) const {
    alignas(64) std::uint32_t words[most_packed_rows];
    quicksort_rows(format_, rows.keys, count, shift, row_bits, words);
    loops_.gather(rows, count, words, (1U << row_bits) - 1, to);
  }

  [[gnu::noinline]] void sort_by_digit(sort_rows rows, sort_rows to, std::size_t count,
                                       digit by) const {
    std::array<std::size_t, 1 << most_digit_bits> next;
    loops_.count(rows.keys, count, by, next.data());
    std::exclusive_scan(next.begin(), next.begin() + by.values(), next.begin(), std::size_t{0});
    loops_.scatter(rows, 0, count, by, next.data(), to);
  }

  sort_rows from(sort_rows rows, std::size_t at) const {
    return {rows.keys + at * format_.bytes,
            rows.values != nullptr ? rows.values + at * value_bytes_ : nullptr};
  }

  void copy(sort_rows rows, sort_rows to, std::size_t count) const {
    std::memcpy(to.keys, rows.keys, count * format_.bytes);
    if (value_bytes_ > 0) std::memcpy(to.values, rows.values, count * value_bytes_);
  }

  const sort_loops& loops_;
  key_format format_;
  std::size_t value_bytes_;
  bool has_quicksort_ = has_quicksort();
};

bool is_in_order(const sort_job& job) {
  constexpr std::size_t piece_bytes = 1 << 20;
  const auto* keys = static_cast<const std::byte*>(job.keys);
  const auto holds_for = [&](std::size_t begin, std::size_t end) {
    return is_sorted(job.format, keys + begin * job.format.bytes,
                     std::min(end + 1, job.rows) - begin);
  };
  if (!holds_for(0, piece_rows)) return false;
  std::atomic<bool> holds{true};
  parallel_ranges(job.rows - std::min(job.rows, piece_rows), piece_bytes / job.format.bytes,
                  [&](std::size_t begin, std::size_t end) {
                    if (holds && !holds_for(piece_rows + begin, piece_rows + end)) holds = false;
                  });
  return holds;
}

/// Puts the job's rows in its outputs as they are.
void copy_to_outputs(const stream& s, const sort_job& job) {
  if (job.keys != job.sorted_keys)
    copy_bytes(s, job.sorted_keys, job.keys, job.rows * job.format.bytes);
  if (job.values == job.sorted_values || job.value_bytes == 0) return;
  if (job.values != nullptr)
    return copy_bytes(s, job.sorted_values, job.values, job.rows * job.value_bytes);
  run_series({job.rows, {.step = 1}, 0, job.value_bytes, job.sorted_values});
}

void sort_with(const stream& s, const sort_job& job, const sorter& how) {
  const auto rows_at = [](const void* keys, const void* values) {
    return sort_rows{static_cast<std::byte*>(const_cast<void*>(keys)),
                     static_cast<std::byte*>(const_cast<void*>(values))};
  };
  const sort_rows source = rows_at(job.keys, job.values);
  const sort_rows rows = rows_at(job.sorted_keys, job.sorted_values);
  const std::size_t threads = cpu_threads();
  if (source.keys == rows.keys && how.quicksort(rows, job.rows, threads)) return;

  const std::size_t value_bytes = round_up(job.rows * job.value_bytes, line_bytes);
  scan_scratch scratch{s, value_bytes + job.rows * job.format.bytes};
  const sort_rows other{scratch.data() + value_bytes, scratch.data()};
  const bool apart = source.keys != rows.keys && source.values != rows.values;
  if (apart && how.is_large(job.rows)) {
    how.sort_by_partition(source, rows, other, job.rows, false, threads);
    return;
  }
  copy_to_outputs(s, job);
  how.sort(rows, other, job.rows, false, threads);
}

}  // namespace

void sort(const stream& s, const sort_job& job) {
  if (is_in_order(job)) return copy_to_outputs(s, job);
  if (sort_by_counting(s, job)) return;
  visit_types(job, [&]<class Order, class Value>(Order order, Value) {
    const typed_sort_loops<Order, Value> loops{order};
    sort_with(s, job, sorter{loops, job});
  });
}

}  // namespace bykey::detail::cpu
