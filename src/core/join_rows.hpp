// What a join does for each row.
//
// The right side's table gives some row with the key, its *match*. Where right keys repeat, the
// right rows are sorted stably by match, and `bounds` holds each run's ends at its match's place:
//
//   right keys   a b a c a         rows     1 | 0 2 4 | 3
//   match        2 1 2 3 2         bounds   . .  0 1  1 4  4 5  . .
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/each_row.hpp"

namespace bykey::detail {

struct note_run_bounds {
  index_array sorted_matches;
  std::size_t count;
  mutable_index_array bounds;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::int64_t match = sorted_matches[i];
    if (i == 0 || sorted_matches[i - 1] != match) bounds.set(2 * match, i);
    if (i + 1 == count || sorted_matches[i + 1] != match) bounds.set(2 * match + 1, i + 1);
  }
};

struct count_matches {
  index_array matches;
  /// Null if right keys are distinct.
  index_array bounds;
  std::size_t without_match;
  mutable_index_array counts;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::int64_t match = matches[i];
    if (match < 0) return counts.set(i, without_match);
    counts.set(i, bounds.data != nullptr ? bounds[2 * match + 1] - bounds[2 * match] : 1);
  }
};

struct clear_matched {
  index_array matches;
  flag* unmatched;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::int64_t match = matches[i];
    if (match >= 0 && atomic_load(unmatched + match) != 0) atomic_store(unmatched + match, 0);
  }
};

/// Either side may be null.
struct pair_outputs {
  mutable_index_array left;
  mutable_index_array right;

  BYKEY_INLINE void set(std::size_t i, std::int64_t left_row, std::int64_t right_row) const {
    if (left.data != nullptr) left.set(i, left_row);
    if (right.data != nullptr) right.set(i, right_row);
  }
};

/// For a result with at most one row for each left row.
struct write_single_pair {
  row_map kept;
  /// Null for a semi or anti join.
  index_array matches;
  std::size_t first;
  pair_outputs out;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::int64_t row = kept[first + i];
    out.set(i, row, matches.data != nullptr ? matches[row] : -1);
  }
};

struct write_unmatched_right {
  index_array rows;
  std::size_t first;
  std::size_t first_output;
  pair_outputs out;

  BYKEY_INLINE void operator()(std::size_t i) const {
    out.set(first_output + i, -1, rows[first + i]);
  }
};

/// A part of a result in which left rows have any number of pairs. Work is shared out by pairs, not
/// by left rows, so no key is too heavy for one thread.
struct pair_range {
  static constexpr std::size_t tile = 512;

  /// Where each left row's pairs start.
  const std::int64_t* offsets;
  std::size_t first;
  std::size_t count;
  /// The left row of each tile's first pair, and then that of the last pair.
  std::int64_t* tile_rows;

  /// The left row of the part's pair `i`, which is known to be from `low` to `high`.
  BYKEY_INLINE std::int64_t row_of(std::size_t i, std::int64_t low, std::int64_t high) const {
    while (low < high) {
      const std::int64_t middle = high - (high - low) / 2;
      const bool started = offsets[middle] <= static_cast<std::int64_t>(first + i);
      low = started ? middle : low;
      high = started ? high : middle - 1;
    }
    return low;
  }
};

struct find_tile_row {
  pair_range pairs;
  std::int64_t last_left_row;

  BYKEY_INLINE void operator()(std::size_t tile) const {
    const std::size_t pair = tile * pair_range::tile;
    pairs.tile_rows[tile] =
        pairs.row_of(pair < pairs.count ? pair : pairs.count - 1, 0, last_left_row);
  }
};

/// Writes `each` pairs: one on the GPU, so that neighbours write side by side, and a tile on the
/// CPU.
struct write_pairs {
  pair_range pairs;
  std::size_t each;
  index_array matches;
  index_array bounds;
  index_array right_rows;
  pair_outputs out;

  BYKEY_INLINE void operator()(std::size_t piece) const {
    std::size_t i = piece * each;
    const std::size_t end = i + each < pairs.count ? i + each : pairs.count;
    const std::int64_t* tile_row = pairs.tile_rows + i / pair_range::tile;
    for (std::int64_t row = pairs.row_of(i, tile_row[0], tile_row[1]); i < end; ++row) {
      const std::int64_t match = matches[row];
      const std::int64_t shift = pairs.first - pairs.offsets[row];
      const std::int64_t start = match >= 0 ? bounds[2 * match] + shift : 0;
      const std::size_t row_end = pairs.offsets[row + 1] - pairs.first;
      for (; i < end && i < row_end; ++i) out.set(i, row, match >= 0 ? right_rows[start + i] : -1);
    }
  }
};

}  // namespace bykey::detail
