#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/value_words.hpp"
#include "key_lookup.hpp"
#include "packed_keys.hpp"

namespace bykey::detail {

/// A lane of all rows. Its data may be worked out only when it is folded, a slice at a time.
struct term {
  lane read = {};
  /// If not null, the lane reads the words of this.
  const word_recipe* derived = nullptr;

  friend bool operator==(const term&, const term&) = default;
};

/// The groups of one batch of keys of any types, with a word for each of a few terms.
///
/// Groups are *numbered* as the fold leaves them. They are *listed* in the order that the caller
/// asked for, and only what is written out goes through `listing()`.
///
/// Keys that are wider than a word are folded by their hash. Each row is then compared with the
/// first of its group, and if two keys met, it all starts again with another hash.
///
/// A step that runs out of memory goes on in slices of the rows, with the same result.
class grouping {
 public:
  /// The groups are listed as `wishes` says. Its `numbering` is a hint that the inverse or
  /// `fold_more` will follow. There are fewer terms than `most_lanes`. Waits.
  grouping(const stream& s, const key_columns& keys, const std::vector<term>& terms,
           fold_wishes wishes, const group_tuning& tuning);

  std::size_t size() const { return groups_.size(); }
  /// The group at each place in the list.
  row_map listing() const { return row_map{listing_.view()}; }
  /// Whether the fold has told the group of each row.
  bool has_numbers() const { return groups_.groups_of_rows.size() > 0 || groups_.moved; }
  /// By group, for one of the terms that were given.
  const std::uint64_t* words(const term& which) const { return words_[index_of(which)]; }

  /// Folds the words of a recipe, by cell.
  any_vector fold_more(const word_recipe& recipe);
  /// Frees the group of each row. Later folds find them again, a slice at a time.
  void forget_rows();

  void write_keys(const std::vector<mutable_column>& columns) const;
  /// Writes the words of a term as integers.
  void write_words(const term& which, const mutable_column& output) const;
  /// Writes the place of each row's group in the list.
  void write_inverse(const mutable_column& output);

  // The same in new columns. They take over the fold's own memory where that already holds the
  // result.

  std::vector<any_vector> take_keys() &&;
  any_vector take_words(const term& which);
  any_vector take_inverse();

 private:
  struct row_range {
    std::size_t first;
    std::size_t count;
  };
  class slice_lanes;

  std::size_t rows() const { return packed_.rows.size; }
  bool is_wide() const { return packed_.rows.type.element == element_type::opaque; }
  /// Whether the fold's keys are numbers with the order of the caller's.
  bool is_number() const;
  column row_words(row_range range) const;
  /// The packed key of each group.
  column group_keys() const { return is_wide() ? wide_keys_.view() : groups_.keys.view(); }
  std::size_t index_of(const term& which) const;
  /// Whether a result in the fold's memory would waste little of it.
  bool is_snug() const;

  void fold_first(const fold_wishes& wishes);
  fold_result fold_whole(const fold_rows& rows, const fold_wishes& wishes) const;
  /// False if two keys had the same hash.
  bool fold_hashes(const fold_wishes& wishes, row_type hash_type);
  column groups_of_rows(row_range range);
  /// Writes the group of each row, as it is or as `renumbered` has it.
  void write_numbers(const column& renumbered, const mutable_column& output);
  void list_by_first_row();
  void list_by_key();

  const stream& stream_;
  key_columns keys_;
  group_tuning tuning_;
  packed_keys packed_;
  std::size_t slice_rows_;
  bool must_sort_ = false;
  any_vector hashes_;
  any_vector wide_keys_;
  std::vector<term> terms_;
  fold_result groups_;
  /// For each term. They stay good when a lane's memory is taken.
  const std::uint64_t* words_[most_lanes] = {};
  any_vector listing_;
  /// Empty, or the keys as they are listed.
  any_vector listed_keys_;
  std::optional<key_lookup> lookup_;
  any_vector groups_of_slice_;
};

}  // namespace bykey::detail
