// One primitive serves scans, reductions and selection. It cuts the rows into runs, marks the
// first row of each as a head, and folds every run from left to right. The calls differ only in
// where the heads come from and in what is written.
//
// A row of several numbers under a built-in operator has as many parts, each scanned by itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <bykey/core/key_order.hpp>
#include <bykey/core/operators.hpp>
#include <bykey/core/row_source.hpp>
#include <bykey/runtime/fault.hpp>

namespace bykey::detail {

/// Where the heads come from. Row 0 is always one, except in a selection by flags.
enum class head_source : std::uint8_t { none, keys, flags, offsets };

enum class scan_output : std::uint8_t {
  inclusive,  ///< For each row, its run up to and with it.
  exclusive,  ///< For each row, the initial value and its run up to it.
  total,      ///< The initial value and all rows.
  runs,       ///< For each run, its total.
  lengths,    ///< For each run, its number of rows. The values, all ones, are not read.
  segments,   ///< For each pair of offsets, the initial value and the rows between.
  heads,      ///< For each run, its first row.
};

/// Sums of 16-bit floats are kept in `float`: in their own type they would stop growing at 2,048.
template <class T, class Operator>
using accumulator = std::conditional_t<std::is_same_v<Operator, plus> &&
                                           (std::is_same_v<T, half> || std::is_same_v<T, bfloat16>),
                                       float, T>;

struct scan_job {
  scan_output output = scan_output::inclusive;
  std::size_t rows = 0;
  std::uint32_t parts = 1;
  std::uint32_t part_bytes = 0;
  row_source values;
  row_source initial;
  std::byte* results = nullptr;

  head_source heads = head_source::none;
  /// The keys or flags that the heads come from, and the form of one.
  const std::byte* marks = nullptr;
  key_format mark_format;
  /// A tile takes the offsets from where a search finds its first row to where it finds the next
  /// tile's. The first tile starts at offset 0, and the last goes to the end. A search's result
  /// never falls as the row grows, even among offsets out of order, so each offset is checked by
  /// one tile.
  index_array offsets;
  std::size_t offset_count = 0;

  /// If given, the key of each head is copied.
  field keys;
  mutable_field run_keys;
  /// How many runs the outputs hold, and where the number of runs goes.
  std::size_t capacity = 0;
  std::size_t* count = nullptr;
  /// Reports more runs than `capacity`, or a bad offset.
  fault_reporter fault;

  /// Whether the output has a row for each head.
  BYKEY_INLINE bool compacts() const {
    return output == scan_output::runs || output == scan_output::lengths ||
           output == scan_output::heads;
  }

  template <class T>
  BYKEY_INLINE T& result(std::size_t row, std::size_t part) const {
    return reinterpret_cast<T*>(results)[row * parts + part];
  }

  BYKEY_INLINE void report_runs(std::size_t runs) const {
    *count = runs;
    if (runs > capacity) fault(runs, capacity);
  }

  /// The length of the segment that offset `index` ends. Negative for the first offset, and for a
  /// bad one, which is reported.
  BYKEY_INLINE std::int64_t length_before(std::size_t index) const {
    const std::int64_t end = offsets[index];
    const std::int64_t begin = index > 0 ? offsets[index - 1] : 0;
    const bool in_range = static_cast<std::uint64_t>(end) <= rows;
    if (!in_range || end < begin) fault(end, in_range ? begin : rows);
    return in_range && index > 0 && begin >= 0 ? end - begin : -1;
  }
};

}  // namespace bykey::detail
