// From the match of each left row to the rows of a join.
//
// A lookup gives each left row a *match*, or -1. Where right keys are distinct, that is the right
// row. Where they repeat, the right rows are sorted stably by match, and `bounds` holds each run's
// ends at its match's place:
//
//   right keys   a b a c a         rows     1 | 0 2 4 | 3
//   match        2 1 2 3 2         bounds   . .  0 1  1 4  4 5  . .
//
// Left rows are taken in tiles. A *tally* finds where each tile's pairs start, and so the size of
// the join; any part of the result can then be written.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/row_source.hpp>
#include <bykey/runtime/stream.hpp>

namespace bykey::detail {

inline constexpr std::size_t join_tile_rows = 4096;
/// A tile with more pairs is shared out in pieces of this many, so no key is too heavy.
inline constexpr std::size_t join_piece_pairs = 16384;
/// Sizes stop growing here, which only two sides of billions of rows can reach.
inline constexpr std::uint64_t most_pairs = INT64_MAX;

BYKEY_INLINE std::uint64_t add_pairs(std::uint64_t some, std::uint64_t more) {
  return some + more < most_pairs ? some + more : most_pairs;
}

/// How many rows of the result a left row gives.
struct pair_counter {
  /// If null, a left row gives at most one.
  index_array bounds;
  std::uint32_t on_hit = 1;
  std::uint32_t on_miss = 0;

  BYKEY_INLINE bool has_runs() const { return bounds.data != nullptr; }
  BYKEY_INLINE std::uint32_t without_runs(std::int64_t match) const {
    return match < 0 ? on_miss : on_hit;
  }
  BYKEY_INLINE std::uint64_t operator()(std::int64_t match) const {
    if (match < 0 || !has_runs()) return without_runs(match);
    return bounds[2 * match + 1] - bounds[2 * match];
  }
};

struct match_tiles {
  index_array matches;
  std::size_t rows = 0;
  pair_counter count;
  /// Where each tile's pairs start, and then the end.
  std::uint64_t* offsets = nullptr;

  /// Whether the matches and any runs have 32 bits, as most do.
  bool is_narrow() const {
    return matches.element == element_type::int32 &&
           (!count.has_runs() || count.bounds.element == element_type::int32);
  }
  BYKEY_INLINE std::size_t tiles() const { return (rows + join_tile_rows - 1) / join_tile_rows; }
  BYKEY_INLINE std::uint32_t rows_in(std::size_t tile) const {
    const std::size_t rest = rows - tile * join_tile_rows;
    return static_cast<std::uint32_t>(rest < join_tile_rows ? rest : join_tile_rows);
  }
  /// The tile that has this pair.
  BYKEY_INLINE std::size_t tile_of(std::uint64_t pair) const {
    std::size_t low = 0;
    for (std::size_t high = tiles() - 1; low < high;) {
      const std::size_t middle = high - (high - low) / 2;
      offsets[middle] <= pair ? low = middle : high = middle - 1;
    }
    return low;
  }
};

struct join_totals {
  std::uint64_t size;
  /// Not 0 if any right key repeats.
  std::uint64_t repeats;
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

/// The most left rows whose pairs a tally can write.
inline constexpr std::size_t most_early_rows = 512 * join_tile_rows;

/// Writes `offsets` and `totals`.
struct tally_job : match_tiles {
  join_totals* totals = nullptr;
  /// Goes to `totals` unless it is null, so that one wait serves for both.
  const std::uint64_t* repeats = nullptr;
  /// On the GPU, for 32-bit matches without runs: room for a pair a row. If there is a left side,
  /// the pairs are written in place of `offsets`.
  pair_outputs out = {};

  BYKEY_INLINE void report(std::uint64_t size) const {
    offsets[0] = 0;
    totals->size = size;
    if (repeats != nullptr) totals->repeats = *repeats;
  }
};

/// Writes the pairs from `first` up to `end` to the front of `out`.
struct write_job : match_tiles {
  /// In their runs.
  index_array right_rows;
  std::uint64_t first, end;
  pair_outputs out;

  /// The pairs of one tile that one block or task writes. There may be none.
  struct share {
    std::size_t tile;
    std::uint64_t first, end;
  };

  /// Each tile has a share for its first pairs: all of them, or at least a piece.
  BYKEY_INLINE share share_of_tile(std::size_t tile) const {
    return clipped(tile, offsets[tile], end_of_lead(tile));
  }
  /// Further shares start at multiples of a piece.
  BYKEY_INLINE std::size_t pieces() const {
    return count.has_runs() ? (end - 1) / join_piece_pairs - first / join_piece_pairs + 1 : 0;
  }
  BYKEY_INLINE share share_of_piece(std::size_t piece) const {
    const std::uint64_t start = (first / join_piece_pairs + piece) * join_piece_pairs;
    const std::size_t tile = tile_of(start);
    return start < end_of_lead(tile) ? share{} : clipped(tile, start, start + join_piece_pairs);
  }

 private:
  BYKEY_INLINE std::uint64_t end_of_lead(std::size_t tile) const {
    return (offsets[tile] + 2 * join_piece_pairs - 1) / join_piece_pairs * join_piece_pairs;
  }
  BYKEY_INLINE share clipped(std::size_t tile, std::uint64_t from, std::uint64_t to) const {
    const std::uint64_t limit = offsets[tile + 1] < end ? offsets[tile + 1] : end;
    return {tile, from > first ? from : first, to < limit ? to : limit};
  }
};

// There is at least one left row, and at least one pair to write.

namespace cpu {
/// Writes the number of each left row's pairs, unless matches have 64 bits. Returns whether it did.
bool count_pairs(const match_tiles& job, std::int64_t* counts);
void tally(const tally_job& job);
void write_pairs(const write_job& job);
}  // namespace cpu

namespace gpu {
void tally(const stream& s, const tally_job& job);
void write_pairs(const stream& s, const write_job& job);
}  // namespace gpu

}  // namespace bykey::detail
