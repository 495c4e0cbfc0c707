// One thread's work on one chunk of a scan.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <ranges>
#include <utility>

#include <bykey/cpu/scan.hpp>

#include "cpu/heads.hpp"

namespace bykey::detail::cpu {

inline constexpr std::size_t line_bytes = 64;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

/// Sizes of one thread's scratch, each in whole cache lines.
struct scratch_sizes {
  scratch_sizes(const scan_job& job, const scan_loops& loops, std::size_t rows)
      : heads{round_up((rows + 7) / 8, line_bytes)},
        values{round_up(rows * job.part_bytes, line_bytes)},
        accumulators{round_up(job.parts * loops.accumulator_bytes(), line_bytes)},
        slot{round_up(job.part_bytes, line_bytes)} {}

  std::size_t heads, values, accumulators, slot;

  std::size_t total() const { return heads + 2 * values + 2 * accumulators + 2 * slot; }
};

/// Each chunk goes through `open`, `exchange` and `close`.
class alignas(line_bytes) chunk_scanner {
 public:
  chunk_scanner(const scan_job& job, const scan_loops& loops, const scratch_sizes& sizes,
                std::byte* scratch)
      : job_{job},
        loops_{loops},
        bytes_{job.part_bytes},
        sum_bytes_{loops.accumulator_bytes()},
        heads_{reinterpret_cast<std::uint64_t*>(scratch)},
        staged_{scratch + sizes.heads},
        scanned_{staged_ + sizes.values + sizes.slot},
        totals_{scanned_ + sizes.values},
        carries_{totals_ + sizes.accumulators},
        initial_{carries_ + sizes.accumulators} {}

  /// Reads a chunk for what it hands on.
  void open(std::size_t begin, std::size_t rows) {
    begin_ = begin;
    rows_ = rows;
    is_last_ = begin + rows == job_.rows;
    find_heads();
    if (hands_on()) fold_last_run();
  }

  /// Takes the number of heads and the carries before the chunk, and leaves those after it.
  void exchange(std::size_t& heads, std::byte* carries) {
    first_run_ = std::exchange(heads, heads + head_count_);
    std::memcpy(carries_, carries, job_.parts * sum_bytes_);
    if (!hands_on()) return;
    for (std::size_t part = 0; head_count_ == 0 && part < job_.parts; ++part) {
      loops_.join(carries_ + part * sum_bytes_, totals_ + part * sum_bytes_);
    }
    std::memcpy(carries, totals_, job_.parts * sum_bytes_);
  }

  /// Writes the chunk's results. If the thread's next chunk is likely to start at row `next`, what
  /// `open` will read of it is fetched meanwhile.
  void close(std::size_t next) {
    upcoming_ = next + rows_ <= job_.rows ? read_by_open().from(next) : field{};
    if (job_.run_keys.data != nullptr) {
      copy_marked(job_.keys[begin_].data, job_.keys.bytes, rows_, heads_,
                  fitting(first_run_, head_count_), job_.run_keys[clipped(first_run_)].data);
    }
    for (std::size_t part = 0; part < job_.parts; ++part) write(part);
    if (is_last_ && job_.compacts()) job_.report_runs(first_run_ + head_count_);
  }

 private:
  bool hands_on() const {
    return job_.output == scan_output::total || (job_.output != scan_output::heads && !is_last_);
  }

  field read_by_open() const {
    if (job_.marks != nullptr) return {job_.marks, job_.mark_format.bytes, job_.mark_format.bytes};
    return job_.values.is_array_of(bytes_) ? field{job_.values.data, bytes_, bytes_} : field{};
  }

  void find_heads() {
    const std::size_t words = (rows_ + 63) / 64;
    const std::byte* marks = job_.marks + begin_ * job_.mark_format.bytes;
    if (job_.heads == head_source::keys) {
      mark_changes(marks, job_.mark_format, rows_, begin_ == 0, heads_);
    } else if (job_.heads == head_source::flags) {
      mark_flags(reinterpret_cast<const flag*>(marks), rows_, heads_);
    } else {
      std::fill_n(heads_, words, 0);
      heads_[0] = begin_ == 0 ? 1 : 0;
    }
    if (job_.heads == head_source::offsets) {
      first_offset_ = offsets_before(begin_);
      end_offset_ = is_last_ ? job_.offset_count : offsets_before(begin_ + rows_);
      for (std::size_t i = first_offset_; i < end_offset_; ++i) {
        const std::size_t row = job_.offsets[i] - begin_;
        if (row < rows_) heads_[row / 64] |= std::uint64_t{1} << row % 64;
      }
    }
    head_count_ = count_heads(heads_, words);
  }

  std::size_t offsets_before(std::size_t row) const {
    const std::ranges::iota_view all{std::size_t{0}, row > 0 ? job_.offset_count : 0};
    return std::ranges::partition_point(
               all, [&](std::size_t i) { return std::cmp_less(job_.offsets[i], row); }) -
           all.begin();
  }

  void fold_last_run() {
    std::size_t head = 0;
    if (head_count_ > 0) {
      std::size_t word = (rows_ - 1) / 64;
      while (heads_[word] == 0) --word;
      head = 64 * word + 63 - std::countl_zero(heads_[word]);
    }
    for (std::size_t part = 0; part < job_.parts; ++part) {
      const std::byte* values = read(job_.values, begin_ + head, rows_ - head, part, staged_);
      loops_.fold(values, rows_ - head, totals_ + part * sum_bytes_);
    }
  }

  void write(std::size_t part) {
    switch (job_.output) {
      case scan_output::inclusive: return write_scan(part, nullptr);
      case scan_output::exclusive: return write_scan(part, initial(part));
      case scan_output::total: return write_total(part);
      case scan_output::runs: return write_runs(part);
      case scan_output::segments: return write_segments(part);
      case scan_output::heads: return write_marked(values(part), first_run_, head_count_, part);
    }
  }

  void write_scan(std::size_t part, const std::byte* initial) {
    std::byte* to = job_.parts == 1 ? result(begin_, 0) : scanned_;
    loops_.scan(values(part), heads_, rows_, initial, carries_ + part * sum_bytes_, to, upcoming_);
    if (job_.parts > 1) spread(scanned_, begin_, rows_, part);
  }

  void write_total(std::size_t part) {
    if (!is_last_) return;
    // The initial value joins as an accumulator: the rows' total alone may not fit in a value.
    std::byte* first = carries_ + part * sum_bytes_;
    std::byte* total = totals_ + part * sum_bytes_;
    loops_.fold(initial(part), 1, first);
    loops_.join(first, total);
    loops_.narrow(total, scanned_);
    spread(scanned_, 0, 1, part);
  }

  /// Gives at each head, and after the last row, the total of the run that ends there.
  std::byte* totals_at_heads(std::size_t part) {
    std::byte* carry = carries_ + part * sum_bytes_;
    loops_.narrow(carry, scanned_ - bytes_);
    loops_.scan(values(part), heads_, rows_, nullptr, carry, scanned_, upcoming_);
    return scanned_ - bytes_;
  }

  void write_runs(std::size_t part) {
    if (head_count_ == 0 && !is_last_) return;
    const std::byte* totals = totals_at_heads(part);
    // No run ends at row 0.
    const std::size_t opening = begin_ == 0 ? 1 : 0;
    heads_[0] ^= opening;
    write_marked(totals, first_run_ + opening - 1, head_count_ - opening, part);
    heads_[0] ^= opening;
    const std::size_t last = first_run_ + head_count_ - 1;
    if (is_last_) spread(totals + rows_ * bytes_, last, fitting(last, 1), part);
  }

  void write_segments(std::size_t part) {
    if (first_offset_ == end_offset_) return;
    const std::byte* empty = initial(part);
    std::byte* totals = totals_at_heads(part);
    const std::size_t opening = begin_ == 0 ? 1 : 0;
    loops_.prepend(empty, totals + opening * bytes_, rows_ + 1 - opening);
    visit_size(bytes_, [&, job = job_](auto size) {
      for (std::size_t i = first_offset_; i < end_offset_; ++i) {
        const std::int64_t length = job.length_before(i);
        const std::size_t row = job.offsets[i] - begin_;
        if (length < 0 || row > rows_) continue;
        std::memcpy(result(i - 1, part), length > 0 ? totals + row * size : empty, size);
      }
    });
  }

  void write_marked(const std::byte* from, std::size_t first, std::size_t count, std::size_t part) {
    count = fitting(first, count);
    if (job_.parts == 1) {
      return copy_marked(from, bytes_, rows_, heads_, count, result(clipped(first), 0));
    }
    copy_marked(from, bytes_, rows_, heads_, count, staged_);
    spread(staged_, first, count, part);
  }

  /// One part of `count` rows as an array: where they lie if they are one, else in `space`.
  const std::byte* read(const row_source source, std::size_t first, std::size_t count,
                        std::size_t part, std::byte* space) const {
    if (source.is_array_of(bytes_)) return source.data + first * bytes_;
    if (source.data == nullptr) {
      visit_word<16>(bytes_, [=]<class Word>(Word) {
        for (std::size_t i = 0; i < count; ++i) {
          store_as(space + i * sizeof(Word), source.at<Word>(first + i));
        }
      });
      return space;
    }
    visit_size(bytes_, [=](auto size) {
      const std::byte* from = source.data + first * source.stride + part * size;
      for (std::size_t i = 0; i < count; ++i) {
        std::memcpy(space + i * size, from + i * source.stride, size);
      }
    });
    return space;
  }

  /// Writes an array to one part of the results from row `first` on.
  void spread(const std::byte* from, std::size_t first, std::size_t count, std::size_t part) const {
    if (count == 0) return;
    visit_size(bytes_, [=, to = result(first, part), parts = job_.parts](auto size) {
      for (std::size_t i = 0; i < count; ++i)
        std::memcpy(to + i * parts * size, from + i * size, size);
    });
  }

  const std::byte* values(std::size_t part) const {
    return read(job_.values, begin_, rows_, part, staged_);
  }
  const std::byte* initial(std::size_t part) const {
    return read(job_.initial, 0, 1, part, initial_);
  }
  std::byte* result(std::size_t row, std::size_t part) const {
    return job_.results + (row * job_.parts + part) * bytes_;
  }
  std::size_t clipped(std::size_t run) const { return std::min(run, job_.capacity); }
  std::size_t fitting(std::size_t first, std::size_t count) const {
    return clipped(first + count) - clipped(first);
  }

  const scan_job& job_;
  const scan_loops& loops_;
  const std::size_t bytes_;
  const std::size_t sum_bytes_;
  std::uint64_t* const heads_;
  std::byte* const staged_;
  /// Has room for one value in front.
  std::byte* const scanned_;
  std::byte* const totals_;
  std::byte* const carries_;
  std::byte* const initial_;

  std::size_t begin_ = 0, rows_ = 0;
  bool is_last_ = false;
  field upcoming_;
  std::size_t first_run_ = 0, head_count_ = 0;
  std::size_t first_offset_ = 0, end_offset_ = 0;
};

}  // namespace bykey::detail::cpu
