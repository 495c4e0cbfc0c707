// The element-wise jobs that write and move rows. The common cases have small bodies of their own,
// which a compiler can keep in registers.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <bykey/core/key_order.hpp>
#include <bykey/core/row_source.hpp>
#include <bykey/runtime/fault.hpp>

namespace bykey::detail {

/// A GPU divides 32-bit numbers several times faster than 64-bit ones.
BYKEY_INLINE std::size_t quotient(std::size_t count, std::uint32_t each) {
  if (each == 1) return count;
  return count >> 32 == 0 ? static_cast<std::uint32_t>(count) / each : count / each;
}

/// Calls `function` with a pointer to the indices in their own type.
template <class Function>
void visit_indices(const index_array& indices, const Function& function) {
  if (indices.element == element_type::int32) {
    function(static_cast<const std::int32_t*>(indices.data));
  } else if (indices.element == element_type::uint32) {
    function(static_cast<const std::uint32_t*>(indices.data));
  } else {
    function(static_cast<const std::int64_t*>(indices.data));
  }
}

/// Writes `count` copies of a row on the host, doubling what it copies while that stays in L1.
inline void repeat_row(std::byte* to, std::size_t count, const void* row, std::size_t bytes) {
  constexpr std::size_t cached_bytes = 8 << 10;
  if (count > 0) std::memcpy(to, row, bytes);
  for (std::size_t done = 1, step = 1; done < count; done += step) {
    if (done * bytes <= cached_bytes) step = done;
    std::memcpy(to + done * bytes, to, std::min(step, count - done) * bytes);
  }
}

/// Writes the rows of a count or of a one-word constant, from `first_row` on. Its bodies give the
/// value `at(i)` for `to[i]`, and each back end stores those in its own way.
struct series_job {
  std::size_t rows;
  row_source from;
  std::size_t first_row;
  std::uint32_t row_bytes;
  void* to;

  template <class Word>
  struct integers {
    Word* to;
    Word first, step;

    BYKEY_INLINE Word at(std::size_t i) const {
      using product = std::common_type_t<Word, unsigned>;
      return static_cast<Word>(first + product{step} * static_cast<product>(i));
    }
  };

  /// Where the product is exact it need not be fused, which on some CPUs takes a call.
  template <class Number>
  struct reals {
    Number* to;
    double first, step;
    std::int64_t first_row;
    bool exact;

    BYKEY_INLINE Number at(std::size_t i) const {
      const auto row = static_cast<double>(first_row + static_cast<std::int64_t>(i));
      return static_cast<Number>(exact ? row * step + first : ::fma(row, step, first));
    }
  };

  template <class Run>
  void visit(const Run& run) const {
    if (from.floating) return row_bytes == 4 ? visit_reals<float>(run) : visit_reals<double>(run);
    visit_word<16>(row_bytes, [&]<class Word>(Word) {
      run(rows, integers<Word>{static_cast<Word*>(to), from.computed<Word>(first_row),
                               static_cast<Word>(from.step)});
    });
  }

 private:
  template <class Number, class Run>
  void visit_reals(const Run& run) const {
    const auto bits = static_cast<std::uint64_t>(from.step);
    const auto step = bit_cast<double>(bits);
    const bool exact =
        (first_row + rows) >> std::min(std::countr_zero(bits), 52) == 0 && std::abs(step) < 0x1p900;
    run(rows, reals<Number>{static_cast<Number*>(to),
                            bit_cast<double>(static_cast<std::uint64_t>(from.first)), step,
                            static_cast<std::int64_t>(first_row), exact});
  }
};

/// Copies row `reads[i]` to row `writes[i]`. Where either list is missing, i stands in.
struct move_job {
  std::size_t rows = 0;
  row_source from = {};
  void* to = nullptr;
  std::uint32_t parts = 1;
  std::uint32_t part_bytes = 1;
  /// How many bodies share a row: 1, or `parts` where neighbours should touch neighbouring memory.
  std::uint32_t lanes = 1;
  index_array reads = {};
  index_array writes = {};
  /// Is added to the number of each row that is read.
  std::size_t first_read = 0;
  /// Of neighbouring equal `writes`, only the last counts.
  bool last_write_only = false;
  /// What `writes` must stay below, or `reads` if there are no `writes`.
  std::size_t limit = SIZE_MAX;
  fault_reporter fault = {};

  template <class Word>
  struct body;

  template <class Run>
  void visit(const Run& run) const {
    visit_word<16>(part_bytes, [&]<class Word>(Word) { run(rows * lanes, body<Word>{*this}); });
  }
};

template <class Word>
struct move_job::body : move_job {
  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::size_t row = quotient(i, lanes);
    const std::size_t source = first_read + (reads.data != nullptr ? reads[row] : row);
    const std::size_t target = writes.data != nullptr ? writes[row] : row;
    const std::size_t index = writes.data != nullptr ? target : source;
    if (index >= limit) return fault(index, limit);
    if (last_write_only && row + 1 < rows && writes[row + 1] == writes[row]) return;
    Word* words = static_cast<Word*>(to) + target * parts;
    if (parts == 1) return store_as(words, from.at<Word>(source));
    for (std::size_t part = i - row * lanes; part < parts; part += lanes) {
      store_as(words + part, from.at<Word>(source, part));
    }
  }
};

}  // namespace bykey::detail
