// What is done for each row, or for each group, to merge, list and sort the groups of a fold.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/hash.hpp>

#include "core/each_row.hpp"
#include "core/fold_job.hpp"

namespace bykey::detail {

/// Takes the words that a slice of the rows has come to in one lane to `to[places[i]]`.
struct carry_words {
  lane of;
  /// Where the slice starts. Its fold counted rows from there.
  std::size_t first_row;
  const std::uint64_t* from;
  std::uint64_t* to;
  row_map places = {};
  bool combines = false;

  BYKEY_INLINE void operator()(std::size_t i) const {
    std::uint64_t word = from[i];
    if (of.source == lane_source::row) word = ((word ^ of.flip) + first_row) ^ of.flip;
    std::uint64_t* target = to + places[i];
    *target = combines ? combine(of.op, *target, word) : word;
  }
};

/// First rows all differ, so they are ranked with no sort. Each 32 rows have a word, with a bit for
/// each first row in its upper half and their number in its lower half. After a prefix sum the
/// lower half counts all earlier first rows, and the difference of two neighbours still has the
/// bits.
struct mark_first_row {
  const std::uint64_t* first_rows;
  std::uint64_t* marks;

  BYKEY_INLINE void operator()(std::size_t group) const {
    const std::uint64_t row = first_rows[group];
    atomic_add(marks + row / 32, (std::uint64_t{1} << (32 + row % 32)) + 1);
  }
};

BYKEY_INLINE std::uint32_t count_bits(std::uint32_t bits) {
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

struct list_by_marks {
  const std::uint64_t* first_rows;
  /// The exclusive prefix sums of the marks.
  const std::uint64_t* sums;
  std::int32_t* listing;

  BYKEY_INLINE void operator()(std::size_t group) const {
    const std::uint64_t row = first_rows[group];
    const std::uint64_t* word = sums + row / 32;
    const auto bits = static_cast<std::uint32_t>((word[1] - word[0]) >> 32);
    const std::uint32_t place =
        static_cast<std::uint32_t>(word[0]) + count_bits(bits & ((1U << row % 32) - 1));
    listing[place] = static_cast<std::int32_t>(group);
  }
};

/// Sets `to[writes[i]]` to `from[i]`.
struct scatter_index {
  row_map from;
  row_map writes;
  mutable_index_array to;

  BYKEY_INLINE void operator()(std::size_t i) const { to.set(writes[i], from[i]); }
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

  BYKEY_INLINE void operator()(std::size_t i) const { sample.set(i, keys[mix(i + 1) % count]); }
};

/// 1 where a run of equal keys starts, but for the first. Their prefix sums number the runs.
struct mark_run_starts {
  index_array keys;
  std::int32_t* runs;

  BYKEY_INLINE void operator()(std::size_t i) const { runs[i] = i > 0 && keys[i] != keys[i - 1]; }
};

}  // namespace bykey::detail
