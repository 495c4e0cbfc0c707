#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/fold_job.hpp"
#include "packed_keys.hpp"

namespace bykey::detail {

/// The groups of one batch of keys of any types, with a word for each of any number of lanes.
///
/// Groups are *numbered* as the fold leaves them. They are *listed* in the order that the caller
/// asked for, and only what is written out goes through `listing()`.
class grouping {
 public:
  /// Waits.
  grouping(const stream& s, const key_columns& keys, std::vector<lane> lanes, order wanted,
           const group_tuning& tuning);

  std::size_t size() const { return groups_.keys.size(); }
  /// The group at each place in the list.
  row_map listing() const { return row_map{listing_.view()}; }
  /// By group, for one of the lanes that were given.
  const std::uint64_t* words(const lane& which) const;

  /// The group of each row.
  index_array groups_of_rows();
  /// Folds at most `most_lanes` more lanes, by group.
  std::vector<any_vector> fold_more(std::span<const lane> lanes);

  void write_keys(const std::vector<mutable_column>& columns) const;
  /// Writes the words of a lane as integers.
  void write_words(const lane& which, const mutable_column& output) const;
  /// Writes the place of each row's group in the list.
  void write_inverse(const mutable_column& output) const;

 private:
  bool is_wide() const { return packed_.rows.type.element == element_type::opaque; }
  column row_words() const { return is_wide() ? stand_ins_.view() : packed_.rows; }
  /// The packed key of each group.
  column group_keys() const { return is_wide() ? wide_keys_.view() : groups_.keys.view(); }
  void list_by_first_row();
  void list_by_key(const std::vector<row_type>& types);

  const stream& stream_;
  group_tuning tuning_;
  packed_keys packed_;
  /// A key that is wider than a word is folded as the number of one row that has it.
  any_vector stand_ins_;
  any_vector wide_keys_;
  std::vector<lane> lanes_;
  fold_result groups_;
  any_vector listing_;
  any_vector groups_of_rows_;
};

}  // namespace bykey::detail
