// What is done for each row, or for each group, to merge, list and sort the groups of a fold.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/hash.hpp>

#include "core/each_row.hpp"
#include "core/fold_job.hpp"

namespace bykey::detail {

/// Copies the words that a slice of the rows has come to in one lane.
struct carry_words {
  lane of;
  /// Where the slice starts. Its fold counted rows from there.
  std::size_t first_row;
  const std::uint64_t* from;
  std::uint64_t* to;

  BYKEY_INLINE void operator()(std::size_t i) const {
    to[i] = of.source == lane_source::row ? ((from[i] ^ of.flip) + first_row) ^ of.flip : from[i];
  }
};

BYKEY_INLINE std::uint32_t count_bits(std::uint32_t bits) {
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

/// Ranks some of the rows with no sort. Each 32 rows have a word, with a bit for each marked row in
/// its upper half and their number in its lower half. After an exclusive prefix sum the lower half
/// counts all earlier marks, and the difference of two neighbours still has the bits.
struct row_marks {
  std::uint64_t* words;

  static std::size_t words_for(std::size_t rows) { return rows / 32 + 2; }

  /// At most once for a row.
  BYKEY_INLINE void mark(std::size_t row) const { atomic_add(words + row / 32, word_of(row)); }
  BYKEY_INLINE static std::uint64_t word_of(std::size_t row) {
    return (std::uint64_t{1} << (32 + row % 32)) + 1;
  }

  // After the prefix sum.

  BYKEY_INLINE bool has(std::size_t row) const { return (bits_around(row) >> row % 32 & 1) != 0; }
  BYKEY_INLINE std::uint32_t before(std::size_t row) const {
    return static_cast<std::uint32_t>(words[row / 32]) +
           count_bits(bits_around(row) & ((1U << row % 32) - 1));
  }
  BYKEY_INLINE std::uint32_t bits_around(std::size_t row) const {
    return static_cast<std::uint32_t>((words[row / 32 + 1] - words[row / 32]) >> 32);
  }
};

struct mark_first_row {
  const std::uint64_t* first_rows;
  row_marks marks;

  BYKEY_INLINE void operator()(std::size_t group) const { marks.mark(first_rows[group]); }
};

struct list_by_marks {
  const std::uint64_t* first_rows;
  row_marks marks;
  std::int32_t* listing;

  BYKEY_INLINE void operator()(std::size_t group) const {
    listing[marks.before(first_rows[group])] = static_cast<std::int32_t>(group);
  }
};

/// Sets `to[writes[i]]` to `from[i]`.
struct scatter_index {
  row_map from;
  row_map writes;
  mutable_index_array to;
  /// Only these places are written.
  std::size_t first = 0;
  std::size_t count = SIZE_MAX;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::size_t place = writes[i];
    const std::size_t index = from[i];
    if (place - first < count) to.set(place, index);
  }
};

struct hash_wide_key {
  field keys;
  std::uint64_t seed;
  mutable_index_array hashes;

  BYKEY_INLINE void operator()(std::size_t i) const { hashes.set(i, hash_cell(keys[i], {}, seed)); }
};

/// Notes whether any row's key differs from its group's.
struct find_collision {
  field keys;
  index_array groups;
  field group_keys;
  std::uint32_t* collides;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const cell mine = keys[i];
    const cell theirs = group_keys[groups[i]];
    std::uint64_t difference = 0;
    for (std::uint32_t word = 0; word < mine.words(); ++word)
      difference |= mine.word(word) ^ theirs.word(word);
    if (difference != 0) atomic_store(collides, 1);
  }
};

/// Draws keys at random, with replacement.
struct draw_sample {
  index_array keys;
  std::size_t count;
  mutable_index_array sample;
  unsigned skipped_bits;

  BYKEY_INLINE void operator()(std::size_t i) const {
    sample.set(i, keys[mix(i + 1) % count] >> skipped_bits);
  }
};

/// Ends a stable sort of 64-bit integers that are in order but for their `low_bits`. Each passes
/// its neighbours that have the same upper bits. If there are too many, the output is of no use.
struct sort_ties {
  static constexpr std::uint32_t most = 2048;

  const std::uint64_t* keys;
  /// May be null.
  const std::int32_t* rows;
  std::uint32_t count;
  std::uint64_t low_bits;
  std::uint64_t* sorted_keys;
  std::int32_t* sorted_rows;
  std::uint32_t* crowded;

  BYKEY_INLINE void operator()(std::uint32_t i) const {
    const std::uint64_t key = keys[i];
    const std::int32_t row = rows != nullptr ? rows[i] : 0;
    const auto ties = [&](std::uint32_t other) { return (keys[other] ^ key) <= low_bits; };
    const std::uint32_t lowest = i > most ? i - most : 0;
    const std::uint32_t limit = count - i > most ? i + most + 1 : count;
    std::uint32_t place = i;
    std::uint32_t first = i;
    std::uint32_t end = i + 1;
    for (; first > lowest && ties(first - 1); --first) place -= keys[first - 1] > key;
    for (; end < limit && ties(end); ++end) place += keys[end] < key;
    if (first == i && end - first > most) atomic_store(crowded, 1);
    sorted_keys[place] = key;
    if (rows != nullptr) sorted_rows[place] = row;
  }
};

/// 1 where a run of equal keys starts, but for the first. Their prefix sums number the runs.
struct mark_run_starts {
  index_array keys;
  std::int32_t* runs;

  BYKEY_INLINE void operator()(std::size_t i) const { runs[i] = i > 0 && keys[i] != keys[i - 1]; }
};

}  // namespace bykey::detail
