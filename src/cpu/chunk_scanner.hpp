// One thread's work on one chunk of a scan. On the CPU a row is always one part.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include <bykey/cpu/scan.hpp>

#include "cpu/heads.hpp"
#include "cpu/scan_memory.hpp"

namespace bykey::detail::cpu {

/// Sizes of one thread's scratch, each in whole cache lines.
struct scratch_sizes {
  scratch_sizes(const scan_job& job, const scan_loops& loops, std::size_t rows)
      : heads{round_up((rows + 7) / 8, line_bytes)},
        staged{job.values.is_array_of(job.part_bytes) || job.output == scan_output::lengths
                   ? 0
                   : values_of(job, rows)},
        scanned{job.output == scan_output::runs ? values_of(job, rows) : 0},
        accumulator{round_up(loops.accumulator_bytes(), line_bytes)},
        slot{values_of(job, 1)} {}

  std::size_t heads, staged, scanned, accumulator, slot;

  std::size_t total() const { return heads + staged + scanned + 2 * accumulator + 2 * slot; }

 private:
  static std::size_t values_of(const scan_job& job, std::size_t rows) {
    return round_up(rows * job.part_bytes, line_bytes);
  }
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
        scanned_{staged_ + sizes.staged + sizes.slot},
        total_{scanned_ + sizes.scanned},
        carry_{total_ + sizes.accumulator},
        initial_{carry_ + sizes.accumulator} {
    // Loops read the carry before row 0, and then ignore it.
    for (std::byte* line = carry_; line < initial_; line += line_bytes)
      std::memset(line, 0, line_bytes);
  }

  /// Reads a chunk for what it hands on.
  void open(std::size_t begin, std::size_t rows) {
    begin_ = begin;
    rows_ = rows;
    is_last_ = begin + rows == job_.rows;
    read();
  }

  /// Takes the number of heads and the carry before the chunk, and leaves those after it.
  void exchange(std::size_t& heads, std::byte* carry) {
    first_run_ = std::exchange(heads, heads + head_count_);
    if (job_.output == scan_output::heads) return;
    if (begin_ > 0) std::memcpy(carry_, carry, sum_bytes_);
    if (!hands_on()) return;
    if (head_count_ == 0) loops_.join(carry_, total_);
    std::memcpy(carry, total_, sum_bytes_);
  }

  /// Writes the chunk's results. If the thread's next chunk is likely to start at row `next`, what
  /// `open` will read of it is fetched meanwhile.
  void close(std::size_t next) {
    upcoming_ = next + rows_ <= job_.rows ? read_by_open().from(next) : field{};
    write();
  }

  /// All three, for a job of one chunk.
  void scan_all() {
    rows_ = job_.rows;
    is_last_ = true;
    read();
    write();
  }

 private:
  /// Runs this long on average are folded one by one, which is faster than a scan over them.
  static constexpr std::size_t long_run = 256;

  bool hands_on() const { return job_.output != scan_output::heads && !is_last_; }

  field read_by_open() const {
    if (job_.marks != nullptr) return {job_.marks, job_.mark_format.bytes, job_.mark_format.bytes};
    return job_.values.is_array_of(bytes_) ? field{job_.values.data, bytes_, bytes_} : field{};
  }

  void read() {
    if (job_.output != scan_output::lengths) find_values();
    find_heads();
    if (hands_on()) fold_last_run();
  }

  void find_values() {
    const row_source& source = job_.values;
    // A thread's first chunk is no shorter than its later ones.
    if (values_ != nullptr && source.stride == 0 && source.step == 0) return;
    values_ = as_array(source, bytes_, begin_, rows_, staged_);
  }

  void find_heads() {
    const std::byte* marks = job_.marks + begin_ * job_.mark_format.bytes;
    if (job_.heads == head_source::keys) {
      head_count_ = vectors_.mark_changes(marks, job_.mark_format, rows_, begin_ == 0, heads_);
    } else if (job_.heads == head_source::flags) {
      head_count_ = vectors_.mark_flags(reinterpret_cast<const flag*>(marks), rows_, heads_);
    } else {
      std::fill_n(heads_, (rows_ + 63) / 64, 0);
      heads_[0] = head_count_ = begin_ == 0 ? 1 : 0;
    }
  }

  void fold_last_run() {
    std::size_t head = 0;
    if (head_count_ > 0 && job_.heads != head_source::none) {
      std::size_t word = (rows_ - 1) / 64;
      while (heads_[word] == 0) --word;
      head = 64 * word + 63 - std::countl_zero(heads_[word]);
    }
    if (job_.output == scan_output::lengths)
      return store_word(total_, rows_ - head, bytes_, bytes_);
    loops_.fold(values_ + head * bytes_, rows_ - head, total_);
  }

  void write() {
    if (job_.run_keys.data != nullptr) {
      vectors_.copy_marked(job_.keys[begin_].data, job_.keys.bytes, rows_, heads_,
                           fitting(first_run_, head_count_),
                           job_.run_keys[clipped(first_run_)].data);
    }
    write_results();
    if (is_last_ && job_.compacts()) job_.report_runs(first_run_ + head_count_);
  }

  void write_results() {
    switch (job_.output) {
      case scan_output::inclusive: return write_scan(nullptr);
      case scan_output::exclusive: return write_scan(initial());
      case scan_output::runs: return write_runs();
      case scan_output::lengths: return write_lengths();
      default: return write_marked(values_, first_run_, head_count_);
    }
  }

  void write_scan(const std::byte* initial) {
    loops_.scan(values_, heads_, rows_, initial, carry_, result(begin_), field{upcoming_});
  }

  /// Gives at each head, and after the input's last row, the total of the run that ends there.
  std::byte* totals_at_heads() {
    std::byte* totals = scanned_ - bytes_;
    loops_.narrow(carry_, totals);
    if (head_count_ * long_run > rows_) {
      loops_.scan(values_, heads_, rows_, nullptr, carry_, scanned_, field{upcoming_});
      return totals;
    }
    std::size_t start = 0;
    const auto fold_up_to = [&](std::size_t end) {
      if (end == 0) return;
      loops_.fold(values_ + start * bytes_, end - start, total_);
      if (start == 0 && heads_[0] % 2 == 0) loops_.join(carry_, total_);
      loops_.narrow(total_, totals + end * bytes_);
      start = end;
    };
    for (std::size_t first = 0; first < rows_; first += 64) {
      for (std::uint64_t bits = heads_[first / 64]; bits != 0; bits &= bits - 1) {
        fold_up_to(first + std::countr_zero(bits));
      }
    }
    if (is_last_) fold_up_to(rows_);
    return totals;
  }

  void write_runs() {
    if (head_count_ == 0 && !is_last_) return;
    const std::byte* totals = totals_at_heads();
    // No run ends at row 0.
    const std::size_t opening = begin_ == 0 ? 1 : 0;
    heads_[0] ^= opening;
    write_marked(totals, first_run_ + opening - 1, head_count_ - opening);
    const std::size_t last = first_run_ + head_count_ - 1;
    if (is_last_ && last < job_.capacity)
      std::memcpy(result(last), totals + rows_ * bytes_, bytes_);
  }

  void write_lengths() {
    // No run ends at row 0.
    const std::size_t opening = begin_ == 0 ? 1 : 0;
    heads_[0] ^= opening;
    const std::size_t first = first_run_ + opening - 1;
    vectors_.measure_runs(heads_, rows_, load_word(carry_, bytes_, bytes_),
                          fitting(first, head_count_ - opening + (is_last_ ? 1 : 0)), bytes_,
                          result(clipped(first)));
  }

  void write_marked(const std::byte* from, std::size_t first, std::size_t count) {
    vectors_.copy_marked(from, bytes_, rows_, heads_, fitting(first, count),
                         result(clipped(first)));
  }

  const std::byte* initial() const { return as_array(job_.initial, bytes_, 0, 1, initial_); }
  std::byte* result(std::size_t row) const { return job_.results + row * bytes_; }
  std::size_t clipped(std::size_t run) const { return std::min(run, job_.capacity); }
  std::size_t fitting(std::size_t first, std::size_t count) const {
    return clipped(first + count) - clipped(first);
  }

  const scan_job& job_;
  const scan_loops& loops_;
  const head_loops& vectors_ = best_head_loops();
  const std::size_t bytes_;
  const std::size_t sum_bytes_;
  std::uint64_t* const heads_;
  std::byte* const staged_;
  /// Has room for one value in front.
  std::byte* const scanned_;
  std::byte* const total_;
  std::byte* const carry_;
  std::byte* const initial_;

  std::size_t begin_ = 0, rows_ = 0;
  bool is_last_ = false;
  const std::byte* values_ = nullptr;
  field upcoming_;
  std::size_t first_run_ = 0, head_count_ = 0;
};

}  // namespace bykey::detail::cpu
