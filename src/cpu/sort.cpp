// A stable radix sort. A range too large for the cache is partitioned by its highest varying bits,
// with all threads, and its pieces are sorted by themselves. A range in the cache is sorted from
// the lowest digit up, but only by as many high bits as it takes to tell nearly all its rows apart;
// the few ties are then sorted in turn. So wide keys cost little more than narrow ones.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <vector>

#include <bykey/runtime/buffer.hpp>

#include "core/ordered_kernels.hpp"
#include "cpu/sort_loops.hpp"

namespace bykey::detail::cpu {
namespace {

/// Both copies of a range this large fit in a core's L2 cache.
constexpr std::size_t cached_bytes = 384 << 10;
constexpr std::size_t insertion_rows = 24;
/// A thread's share of a partition is at least this many rows.
constexpr std::size_t piece_rows = 1 << 15;
/// More open write streams than this overflow the L1 cache.
constexpr unsigned partition_bits = 8;
constexpr unsigned most_digit_bits = 10;
/// With this many bits more than log2 of the rows, about one row in 30 is left in a tie.
constexpr unsigned spare_bits = 4;

using partition_counts = std::array<std::size_t, 1 << partition_bits>;

class sorter {
 public:
  sorter(const sort_loops& loops, std::size_t key_bytes, std::size_t value_bytes)
      : loops_{loops}, key_bytes_{key_bytes}, value_bytes_{value_bytes} {}

  /// Sorts `rows`, with `other` for scratch. The result is in `other` if `move`, else in `rows`.
  void sort(sort_rows rows, sort_rows other, std::size_t count, bool move,
            std::size_t threads) const {
    if (count <= insertion_rows) {
      loops_.insertion_sort(rows, count);
    } else if (count * (key_bytes_ + value_bytes_) > cached_bytes) {
      return sort_large(rows, other, count, move, threads);
    } else if (const std::uint64_t varying = loops_.varying_bits(rows.keys, count, rows.keys)) {
      return sort_cached(rows, other, count, move, varying);
    }
    if (move) copy(rows, other, count);
  }

 private:
  void sort_cached(sort_rows rows, sort_rows other, std::size_t count, bool move,
                   std::uint64_t varying) const {
    const unsigned top = std::bit_width(varying);
    const unsigned span = top - std::countr_zero(varying);
    const unsigned count_bits = std::bit_width(count);
    const unsigned widest = std::min(count_bits, most_digit_bits);
    const unsigned passes = (std::min(span, count_bits + spare_bits) + widest - 1) / widest;
    const unsigned sorted_bits = std::min(span, passes * widest);
    const unsigned bits = (sorted_bits + passes - 1) / passes;
    for (unsigned shift = top - sorted_bits; shift < top; shift += bits) {
      std::array<std::size_t, 1 << most_digit_bits> next;
      const digit by{shift, bits};
      loops_.count(rows.keys, count, by, next.data());
      std::exclusive_scan(next.begin(), next.begin() + by.values(), next.begin(), std::size_t{0});
      loops_.scatter(rows, count, by, next.data(), other);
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

  void sort_large(sort_rows rows, sort_rows other, std::size_t count, bool move,
                  std::size_t threads) const {
    const std::size_t pieces = std::clamp<std::size_t>(count / piece_rows, 1, threads);
    const auto for_each_piece =
        [&](function_ref<void(std::size_t, std::size_t, std::size_t)> body) {
          parallel_tasks(pieces, [&](std::size_t piece) {
            const std::size_t begin = piece * count / pieces;
            body(piece, begin, (piece + 1) * count / pieces - begin);
          });
        };

    std::vector<std::uint64_t> varying(pieces);
    for_each_piece([&](std::size_t piece, std::size_t at, std::size_t size) {
      varying[piece] = loops_.varying_bits(from(rows, at).keys, size, rows.keys);
    });
    const unsigned top = std::bit_width(std::ranges::max(varying));
    if (top == 0) {
      if (!move) return;
      return for_each_piece([&](std::size_t, std::size_t at, std::size_t size) {
        copy(from(rows, at), from(other, at), size);
      });
    }

    const digit by{top - std::min(top, partition_bits), partition_bits};
    std::vector<partition_counts> next(pieces);
    for_each_piece([&](std::size_t piece, std::size_t at, std::size_t size) {
      loops_.count(from(rows, at).keys, size, by, next[piece].data());
    });
    std::vector<std::size_t> starts(by.values() + 1);
    for (std::size_t value = 0; value < by.values(); ++value) {
      std::size_t place = starts[value];
      for (partition_counts& of_piece : next) place += std::exchange(of_piece[value], place);
      starts[value + 1] = place;
    }
    for_each_piece([&](std::size_t piece, std::size_t at, std::size_t size) {
      loops_.scatter(from(rows, at), size, by, next[piece].data(), other);
    });

    // A part that would keep one thread busy long after the others gets all of them.
    const std::size_t fair = pieces == 1 ? count : std::max(count / (2 * threads), 2 * piece_rows);
    const auto sort_part = [&](std::size_t value, bool heavy) {
      const std::size_t at = starts[value];
      const std::size_t size = starts[value + 1] - at;
      if ((size > fair) != heavy) return;
      sort(from(other, at), from(rows, at), size, !move, heavy ? threads : 1);
    };
    for (std::size_t value = 0; value < by.values(); ++value) sort_part(value, true);
    parallel_tasks(by.values(), [&](std::size_t value) { sort_part(value, false); });
  }

  sort_rows from(sort_rows rows, std::size_t at) const {
    return {rows.keys + at * key_bytes_, rows.values + at * value_bytes_};
  }

  void copy(sort_rows rows, sort_rows to, std::size_t count) const {
    std::memcpy(to.keys, rows.keys, count * key_bytes_);
    if (value_bytes_ > 0) std::memcpy(to.values, rows.values, count * value_bytes_);
  }

  const sort_loops& loops_;
  std::size_t key_bytes_;
  std::size_t value_bytes_;
};

}  // namespace

void sort(const stream& s, const sort_job& job) {
  const buffer keys{s, job.rows * job.format.bytes};
  const buffer values{s, job.rows * job.value_bytes};
  const sort_rows rows{static_cast<std::byte*>(job.sorted_keys),
                       static_cast<std::byte*>(job.sorted_values)};
  if (job.keys != rows.keys) copy_bytes(s, rows.keys, job.keys, keys.size());
  if (job.values != nullptr && job.values != rows.values) {
    copy_bytes(s, rows.values, job.values, values.size());
  }
  visit_types(job, [&]<class Order, class Value>(Order order, Value) {
    if constexpr (bytes_of_value<Value> > 0) {
      parallel_ranges(job.values == nullptr ? job.rows : 0, 8 * piece_rows,
                      [=](std::size_t begin, std::size_t end) {
                        auto* numbers = reinterpret_cast<Value*>(rows.values);
                        std::iota(numbers + begin, numbers + end, static_cast<Value>(begin));
                      });
    }
    const typed_sort_loops<Order, Value> loops{order};
    sorter{loops, job.format.bytes, job.value_bytes}.sort(rows, {keys.data(), values.data()},
                                                          job.rows, false, cpu_threads());
  });
}

}  // namespace bykey::detail::cpu
