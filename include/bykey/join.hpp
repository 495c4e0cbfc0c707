// Equality joins that give row numbers, and membership. Both sides have keys of the same types, and
// NaN matches NaN. Pairs are listed by left row, then right row. Building and probing wait.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include <bykey/key_columns.hpp>
#include <bykey/table_policy.hpp>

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

struct join_options {
  /// `order::any` lists the rows in no set order, which is faster for a long right side.
  bykey::order order = order::first_seen;
  /// For tests and measurements.
  bykey::plan plan = plan::automatic;
};

struct join_result {
  vector<std::int64_t> left;
  /// Empty for a semi or anti join.
  vector<std::int64_t> right;
};

namespace detail {
class join_side;
class matched_rows;
}  // namespace detail

/// A join whose size is known but whose rows are not yet written. It takes memory in proportion to
/// its inputs, however large the result, and needs neither them nor its index any more.
class join_matches {
 public:
  /// The number of rows in the result.
  std::size_t size() const;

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
  friend join_matches match_rows(const stream&, const key_columns&, const key_columns&, join_kind);

  join_matches() = default;
  const detail::matched_rows& rows_for(const char* call, const stream& s, std::size_t first) const;

  std::shared_ptr<const detail::matched_rows> rows_;
};

/// The right side of a join, built once and probed any number of times, from any threads and
/// streams. It does not refer to the keys that it was built from. Copies share one index.
class join_index {
 public:
  join_index(const stream& s, const key_columns& right, plan wanted = plan::automatic);

  bykey::device device() const;
  /// The number of right rows.
  std::size_t size() const;

  /// The whole result. It waits less than `probe` and `rows` do.
  [[nodiscard]] join_result join(const stream& s, const key_columns& left,
                                 join_kind kind = join_kind::inner) const;
  [[nodiscard]] join_matches probe(const stream& s, const key_columns& left,
                                   join_kind kind = join_kind::inner) const;
  /// Flags each left row that has a match. Never waits.
  void contains(const stream& s, const key_columns& left, const mutable_column& flags) const;
  /// Writes how many matches each left row has, as 32- or 64-bit integers. Never waits.
  void count_each(const stream& s, const key_columns& left, const mutable_column& counts) const;

 private:
  struct state;

  const detail::join_side& side_for(const char* call, const stream& s,
                                    const key_columns& left) const;

  std::shared_ptr<const state> state_;
};

/// Builds an index of `right` and probes it once.
[[nodiscard]] join_matches match_rows(const stream& s, const key_columns& left,
                                      const key_columns& right, join_kind kind = join_kind::inner);

// The next three run in slices if memory is short.

/// Throws `out_of_memory` at once, with the number of rows, if the result does not fit.
[[nodiscard]] join_result join(const stream& s, const key_columns& left, const key_columns& right,
                               join_kind kind = join_kind::inner, const join_options& options = {});

/// The number of rows that `join` would give.
[[nodiscard]] std::size_t join_size(const stream& s, const key_columns& left,
                                    const key_columns& right, join_kind kind = join_kind::inner,
                                    plan wanted = plan::automatic);

/// Flags each of `keys` that is among `members`, which may repeat. May wait.
void isin(const stream& s, const key_columns& keys, const key_columns& members,
          const mutable_column& flags, plan wanted = plan::automatic);

// The same on typed arrays.

template <keys_like Left, keys_of_type<key_of<Left>> Right>
[[nodiscard]] join_result inner_join(const stream& s, const Left& left, const Right& right,
                                     const join_options& options = {}) {
  return join(s, left, right, join_kind::inner, options);
}

template <keys_like Left, keys_of_type<key_of<Left>> Right>
[[nodiscard]] join_result left_join(const stream& s, const Left& left, const Right& right,
                                    const join_options& options = {}) {
  return join(s, left, right, join_kind::left, options);
}

template <keys_like Left, keys_of_type<key_of<Left>> Right>
[[nodiscard]] join_result full_join(const stream& s, const Left& left, const Right& right,
                                    const join_options& options = {}) {
  return join(s, left, right, join_kind::full, options);
}

template <keys_like Left, keys_of_type<key_of<Left>> Right>
[[nodiscard]] vector<std::int64_t> semi_join(const stream& s, const Left& left, const Right& right,
                                             const join_options& options = {}) {
  return join(s, left, right, join_kind::semi, options).left;
}

template <keys_like Left, keys_of_type<key_of<Left>> Right>
[[nodiscard]] vector<std::int64_t> anti_join(const stream& s, const Left& left, const Right& right,
                                             const join_options& options = {}) {
  return join(s, left, right, join_kind::anti, options).left;
}

template <keys_like Keys, keys_of_type<key_of<Keys>> Members, class Flag>
void isin(const stream& s, const Keys& keys, const Members& members, outputs<Flag> out) {
  isin(s, key_columns{keys}, key_columns{members}, std::get<0>(out.spans));
}

template <keys_like Keys, keys_of_type<key_of<Keys>> Members>
[[nodiscard]] vector<flag> isin(const stream& s, const Keys& keys, const Members& members) {
  auto flags = detail::new_output<flag>(s, key_columns{keys}.rows());
  bykey::isin(s, keys, members, into(flags));
  return flags;
}

}  // namespace bykey
