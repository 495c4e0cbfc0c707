// The indexed side of a join, of `isin` or of a multimap.
#pragma once

#include <memory>
#include <optional>

#include "key_lookup.hpp"
#include "packed_keys.hpp"

namespace bykey::detail {

/// The rows of a side whose keys repeat. core/join_tiles.hpp shows the layout.
struct key_runs {
  any_vector rows;
  /// The match of each of `rows`, or of each row in turn if `matches_by_row`.
  any_vector matches;
  any_vector bounds;
  bool matches_by_row = false;

  void use_on(const stream& s) const;
};

/// Until `settle`, it refers to its keys and serves only its own stream, and may lack its runs.
class join_side {
 public:
  /// What will be asked of each left row.
  enum class finds : std::uint8_t { flags, any_match, all_matches };

  join_side(const stream& s, const key_columns& keys, finds wanted, lookup_hints hints = {});

  /// Finds any runs, and waits.
  void settle(const stream& s);
  /// For a caller that has learned that keys repeat.
  void add_runs(const stream& s);
  /// For a lookup of `few` keys: fills in the job's keys and runs, runs it, and keeps any runs.
  /// Waits.
  join_totals join_few(const stream& s, small_join job);
  /// Whether `join_few` serves.
  bool has_few_keys() const { return lookup_->few() != nullptr && !runs_; }

  std::size_t size() const { return size_; }
  const key_lookup& lookup() const { return *lookup_; }
  /// Null where keys are distinct.
  const std::shared_ptr<const key_runs>& runs() const { return runs_; }

  // With `adds`, these join their answers to those of another part of the same side. Neither
  // waits, and both run in slices if memory is short.

  void contains(const stream& s, const key_columns& left, const mutable_column& flags,
                bool adds = false) const;
  void count_each(const stream& s, const key_columns& left, const mutable_column& counts,
                  bool adds = false) const;

 private:
  void sort_into_runs(const stream& s, const lookup_hints& hints);

  std::size_t size_;
  plan plan_;
  std::optional<packed_keys> keys_;
  std::optional<key_lookup> lookup_;
  std::shared_ptr<const key_runs> runs_;
};

/// Writes or adds the number of each left row's pairs.
void count_pairs(const stream& s, const match_tiles& job, const mutable_column& counts, bool adds);

// The outputs of `contains` and `count_each`.
void check_flag_output(const ordered_call& call, const column& flags, const key_columns& left);
void check_count_output(const ordered_call& call, const column& counts, const key_columns& left,
                        std::size_t highest);

}  // namespace bykey::detail
