// Equality joins that give row numbers. Both sides have keys of the same types, and NaN matches
// NaN. Pairs are listed by left row, then right row. Building and probing wait.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include <bykey/key_columns.hpp>

namespace bykey {

enum class join_kind : std::uint8_t {
  /// Each pair of rows with equal keys.
  inner,
  /// Also each left row that has no match, paired with -1.
  left,
  /// Also each right row that has no match, paired with -1. These come last.
  full,
  /// Each left row that has a match, once, with no right rows.
  semi,
  /// Each left row that has no match, with no right rows.
  anti,
};

struct join_result {
  vector<std::int64_t> left;
  /// Empty for a semi or anti join.
  vector<std::int64_t> right;
};

namespace detail {
struct join_side;
}

/// A join whose size is known but whose rows are not yet written. It takes memory in proportion to
/// its inputs, however large the result, and keeps its index alive.
class join_matches {
 public:
  /// The number of rows in the result.
  std::size_t size() const { return size_; }

  /// Writes the rows from `first` on, as many as the outputs hold, and returns how many. Outputs
  /// hold signed 64-bit integers, or 32-bit ones where the row numbers fit. Either may be left out.
  /// Never waits.
  std::size_t write(const stream& s, std::size_t first, const std::optional<mutable_column>& left,
                    const std::optional<mutable_column>& right = {}) const;
  /// Up to `most` rows from `first` on. Throws `out_of_memory` at once, with the number of rows,
  /// if they do not fit. Never waits.
  [[nodiscard]] join_result rows(const stream& s, std::size_t first = 0,
                                 std::size_t most = SIZE_MAX) const;

 private:
  friend class join_index;

  join_matches() = default;

  std::shared_ptr<const detail::join_side> right_;
  join_kind kind_ = join_kind::inner;
  std::size_t size_ = 0;
  /// For each left row, a right row with its key, or -1.
  any_vector matches_;
  /// Where each left row's pairs start, if right keys repeat.
  any_vector offsets_;
  /// Otherwise the left rows of the result, unless that is all of them.
  any_vector kept_;
  any_vector unmatched_right_;
};

/// The right side of a join, built once and probed any number of times, from any threads and
/// streams. It does not refer to the keys that it was built from. Copies share one index.
class join_index {
 public:
  join_index(const stream& s, const key_columns& right);

  bykey::device device() const;
  /// The number of right rows.
  std::size_t size() const;

  [[nodiscard]] join_matches probe(const stream& s, const key_columns& left,
                                   join_kind kind = join_kind::inner) const;
  /// Flags each left row that has a match. Never waits.
  void contains(const stream& s, const key_columns& left, const mutable_column& flags) const;
  /// Writes how many matches each left row has, as 32- or 64-bit integers. Never waits.
  void count_each(const stream& s, const key_columns& left, const mutable_column& counts) const;

 private:
  friend join_matches match_rows(const stream&, const key_columns&, const key_columns&, join_kind);

  join_index(const char* name, const stream& s, const key_columns& right, bool with_runs);

  std::shared_ptr<const detail::join_side> side_;
};

/// Builds an index of `right` and probes it once.
[[nodiscard]] join_matches match_rows(const stream& s, const key_columns& left,
                                      const key_columns& right, join_kind kind = join_kind::inner);

/// Throws `out_of_memory` at once, with the number of rows, if the result does not fit.
[[nodiscard]] join_result join(const stream& s, const key_columns& left, const key_columns& right,
                               join_kind kind = join_kind::inner);

/// The number of rows that `join` would give.
[[nodiscard]] std::size_t join_size(const stream& s, const key_columns& left,
                                    const key_columns& right, join_kind kind = join_kind::inner);

// The same on typed arrays.

template <keys_like Left, keys_of_type<key_of<Left>> Right>
[[nodiscard]] join_result inner_join(const stream& s, const Left& left, const Right& right) {
  return join(s, left, right, join_kind::inner);
}

template <keys_like Left, keys_of_type<key_of<Left>> Right>
[[nodiscard]] join_result left_join(const stream& s, const Left& left, const Right& right) {
  return join(s, left, right, join_kind::left);
}

template <keys_like Left, keys_of_type<key_of<Left>> Right>
[[nodiscard]] join_result full_join(const stream& s, const Left& left, const Right& right) {
  return join(s, left, right, join_kind::full);
}

template <keys_like Left, keys_of_type<key_of<Left>> Right>
[[nodiscard]] vector<std::int64_t> semi_join(const stream& s, const Left& left,
                                             const Right& right) {
  return join(s, left, right, join_kind::semi).left;
}

template <keys_like Left, keys_of_type<key_of<Left>> Right>
[[nodiscard]] vector<std::int64_t> anti_join(const stream& s, const Left& left,
                                             const Right& right) {
  return join(s, left, right, join_kind::anti).left;
}

}  // namespace bykey
