// The left rows of a join once each has its match.
#pragma once

#include <memory>

#include <bykey/join.hpp>

#include "core/join_rows.hpp"
#include "join_side.hpp"

namespace bykey::detail {

/// Whether the result has right rows.
constexpr bool lists_matches(join_kind kind) { return kind < join_kind::semi; }

/// For distinct right keys.
inline pair_counter counter_for(join_kind kind) {
  const bool keeps_misses = kind != join_kind::inner && kind != join_kind::semi;
  return {{}, kind != join_kind::anti ? 1U : 0U, keeps_misses ? 1U : 0U};
}

/// Throws `out_of_memory`, with the number of rows, if they do not fit.
join_result new_join_result(const stream& s, std::size_t rows, join_kind kind);

inline pair_outputs outputs_of(join_result& rows) {
  return {mutable_index_array{rows.left}, mutable_index_array{rows.right}};
}

/// Sets the flag of each match, other than -1, to `mark`.
void mark_matches(const stream& s, const column& matches, vector<flag>& flags, flag mark);

/// It knows the size of the join, and can write any part. It needs neither side any more.
class matched_rows {
 public:
  // Both wait. They may write the result before that, and then leave it in `early`, after which
  // only `size` is of use.

  /// Probes a side that is settled.
  matched_rows(const stream& s, const key_columns& left, const join_side& right, join_kind kind,
               std::optional<join_result>* early = nullptr);
  /// Indexes `right` too. Unless its keys are many and repeat, one wait serves for all.
  matched_rows(const stream& s, const key_columns& left, const key_columns& right, join_kind kind,
               plan wanted, std::optional<join_result>* early = nullptr);

  bykey::device device() const { return matches_.device(); }
  join_kind kind() const { return kind_; }
  std::size_t size() const { return pairs_ + unmatched_right_.size(); }
  std::size_t left_rows() const { return matches_.size(); }
  std::size_t right_rows() const { return right_rows_; }

  /// Lists the right rows that have no match last, as a full join does by itself. Waits.
  void add_unmatched_right(const stream& s);

  // None of these waits.

  /// Writes `count` rows of the result, from `first` on.
  void write(const stream& s, std::size_t first, std::size_t count, const pair_outputs& out) const;
  /// The same in new columns.
  join_result rows(const stream& s, std::size_t first, std::size_t count) const;
  /// Writes the number of each left row's pairs, or adds it to its entry.
  void count_each(const stream& s, std::int64_t* counts, bool adds) const;
  /// Writes each left row's pairs at its cursor, and moves that past them.
  void place(const stream& s, const pair_places& to) const;

 private:
  void allocate(const stream& s, std::size_t left_rows, const join_side& right);
  pair_outputs guess(const stream& s, std::size_t room, std::optional<join_result>* early) const;
  join_totals match(const stream& s, const key_columns& left, const join_side& right,
                    std::optional<join_result>* early);
  std::uint64_t match_few(const stream& s, const key_columns& left, join_side& right,
                          std::optional<join_result>* early);
  void finish(const stream& s, std::uint64_t pairs, std::optional<join_result>* early);
  match_tiles tiles() const;
  void write_pairs(const stream& s, std::size_t first, std::size_t count,
                   const pair_outputs& out) const;

  join_kind kind_;
  std::size_t right_rows_;
  std::size_t pairs_ = 0;
  std::shared_ptr<const key_runs> runs_;
  any_vector matches_;
  buffer offsets_;
  /// Takes its place for one tile on the CPU.
  mutable std::uint64_t lone_offsets_[2] = {};
  any_vector unmatched_right_;
};

}  // namespace bykey::detail
