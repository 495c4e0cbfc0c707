// What a join does for each row, besides the work on tiles. join_tiles.hpp shows the layout.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/each_row.hpp"
#include "core/join_tiles.hpp"

namespace bykey::detail {

/// Writes 1 for each sorted key that differs from the one before, and otherwise 0.
struct note_new_key {
  index_array sorted_keys;
  mutable_index_array steps;

  BYKEY_INLINE void operator()(std::size_t i) const {
    steps.set(i, i > 0 && sorted_keys[i - 1] != sorted_keys[i] ? 1 : 0);
  }
};

struct note_run_bounds {
  index_array sorted_matches;
  std::size_t count;
  mutable_index_array bounds;
  /// Unless these are null, each run's key is copied to its match's place.
  index_array sorted_keys = {};
  mutable_index_array keys = {};

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::int64_t match = sorted_matches[i];
    if (i + 1 == count || sorted_matches[i + 1] != match) bounds.set(2 * match + 1, i + 1);
    if (i > 0 && sorted_matches[i - 1] == match) return;
    bounds.set(2 * match, i);
    if (keys.data != nullptr) keys.set(match, sorted_keys[i]);
  }
};

struct count_matches {
  index_array matches;
  pair_counter count;
  mutable_index_array counts;
  /// Whether to add to what is there.
  bool adds;

  BYKEY_INLINE void operator()(std::size_t i) const {
    counts.set(i, count(matches[i]) + (adds ? counts[i] : 0));
  }
};

struct add_flags {
  const flag* more;
  flag* flags;

  BYKEY_INLINE void operator()(std::size_t i) const { flags[i] |= more[i]; }
};

struct mark_matched {
  index_array matches;
  flag* flags;
  flag mark;
  /// Keeps threads from queueing on a hot key, but a lone CPU thread would mispredict it.
  bool looks_first = true;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::int64_t match = matches[i];
    // A stale flag from the GPU's L1 cache costs a store; going past it would queue on a hot key.
    if (match < 0) return;
    if (looks_first && (in_gpu_code ? flags[match] : atomic_load(flags + match)) == mark) return;
    atomic_store(flags + match, mark);
  }
};

/// Hands the flag of each match to all rows of its run.
struct spread_flags {
  index_array matches;
  row_map rows;
  const flag* by_match;
  flag* by_row;

  BYKEY_INLINE void operator()(std::size_t i) const { by_row[rows[i]] = by_match[matches[i]]; }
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

// The rest serves a right side that is indexed in several parts.

/// Turns each left row's number of matches into its number of rows in the result.
struct count_for_kind {
  pair_counter lone;
  bool lists_matches;
  std::int64_t* counts;

  BYKEY_INLINE void operator()(std::size_t i) const {
    if (counts[i] == 0 || !lists_matches) counts[i] = lone.without_runs(counts[i] - 1);
  }
};

/// Where a slice of left rows meets a part of the right rows, and where their pairs go.
struct pair_places {
  /// The place in `out` of each left row's next pair.
  std::int64_t* cursors;
  std::int64_t first_left_row;
  std::int64_t first_right_row;
  pair_outputs out;
};

/// Gives each left row that is in the result a first pair with no match.
struct write_lone_row {
  pair_places to;

  BYKEY_INLINE void operator()(std::size_t i) const {
    if (to.cursors[i + 1] > to.cursors[i]) to.out.set(to.cursors[i], to.first_left_row + i, -1);
  }
};

/// Moves the pairs of one part, from pair `first` on.
struct place_pair {
  const std::int64_t* left;
  const std::int64_t* right;
  std::size_t first;
  /// Where each left row's pairs start among those of the part.
  const std::int64_t* starts;
  pair_places to;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::int64_t row = left[i];
    to.out.set(to.cursors[row] + (first + i - starts[row]), to.first_left_row + row,
               to.first_right_row + right[i]);
  }
};

}  // namespace bykey::detail
