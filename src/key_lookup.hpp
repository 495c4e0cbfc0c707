#pragma once

#include <cstdint>
#include <optional>

#include <bykey/runtime/any_vector.hpp>
#include <bykey/table.hpp>

#include "core/join_tiles.hpp"
#include "core/key_rows.hpp"
#include "core/small_lookup.hpp"
#include "packed_keys.hpp"

namespace bykey::detail {

/// What a `key_lookup` chooses its form by. No result depends on it.
struct lookup_hints {
  /// How many there will be in all.
  std::size_t queries = SIZE_MAX;
  /// `direct` and `partitioned` ask for a table that runs so.
  bykey::plan plan = plan::automatic;
  bool mostly_distinct = false;
  /// `find` will write 64-bit rows.
  bool wide_rows = false;
};

/// Finds, for any packed key, a row that has it. A few keys on the GPU get a `small_job`, keys in a
/// small range index an array, and all others go into a table.
class key_lookup {
 public:
  enum class keys_are : std::uint8_t {
    distinct,
    /// They may repeat, and `repeats()` tells.
    any,
    /// They may repeat, and only `contains` is called.
    members,
  };

  /// May wait. The keys must stay as they are for all queries, or until `copy_keys`.
  key_lookup(const stream& s, const column& keys, keys_are kind, const lookup_hints& hints = {});

  void copy_keys(const stream& s);
  /// Null unless there are few keys on the GPU.
  const small_job* few() const { return few_ ? &*few_ : nullptr; }
  /// Waits. With `few` keys only a tally tells.
  bool repeats() const { return counts_ && counts_->get().present > 0; }
  /// The narrowest type that `find` can write.
  row_type found_type() const { return found_type_; }

  // None of these waits.

  /// Queries as the calls below take them.
  packed_keys pack(const stream& s, const key_columns& queries) const {
    if (few_ && is_narrow_integer(queries)) return packed_keys{queries.columns()[0]};
    return {s, queries};
  }
  /// Writes one and the same row for all equal queries, or -1.
  void find(const stream& s, const column& queries, const mutable_column& rows) const;
  any_vector find(const stream& s, const column& queries) const;
  /// Writes the job's `matches`, which are `rows`, and tallies them.
  void find_and_tally(const stream& s, const column& queries, const mutable_column& rows,
                      tally_job job) const;
  void contains(const stream& s, const column& queries, const mutable_column& flags) const;

  /// Drops what only `repeats` and a tally's report of it need.
  void forget_repeats() { counts_.reset(); }

 private:
  bool index_densely(const stream& s, const column& keys, keys_are kind);
  void fill_table(const stream& s, const column& keys, keys_are kind, const lookup_hints& hints);
  void find_in_table(const stream& s, const column& queries, const lookup_options& options) const;
  template <class Result>
  void find_densely(const stream& s, const column& queries, void* results) const;
  void find_among_few(const stream& s, const column& queries, mutable_index_array rows, flag* found,
                      const tally_job* tally = nullptr) const;

  row_type found_type_;
  bool stays_on_one_thread_ = false;
  /// `present` is not 0 if keys repeat.
  std::optional<pending<insert_counts>> counts_;
  std::optional<table> table_;
  std::optional<small_job> few_;
  buffer copied_keys_;
  buffer slots_;
  dense_slots dense_;
};

/// Queues a tally on either back end.
void tally_matches(const stream& s, const tally_job& job);

}  // namespace bykey::detail
