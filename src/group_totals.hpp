#pragma once

#include <optional>
#include <vector>

#include "group_ids.hpp"
#include "summaries.hpp"

namespace bykey::detail {

/// What the groups of all rows so far have come to. Each batch is grouped on its own, the id of
/// each of its groups is found, and they are merged into the totals. No two of them meet there, so
/// the merge needs no atomics.
class group_totals {
 public:
  /// Only the types of the keys and aggregates count.
  group_totals(const stream& s, const key_columns& keys, const std::vector<aggregate>& aggregates,
               const group_options& options);

  std::size_t size() const { return ids_.size(); }
  /// Adds nothing if it throws. Waits.
  void add(const ordered_call& call, const key_columns& keys,
           const std::vector<aggregate>& aggregates);
  any_groups result(const ordered_call& call) const;

 private:
  /// One aggregate, by the id of each group.
  struct running_total {
    aggregate_part part;
    row_type result;
    /// For `first` and `last`, the values.
    any_vector words;
    std::optional<any_vector> more = {};
  };

  group_options options_;
  group_ids ids_;
  any_vector counts_;
  std::vector<running_total> totals_;
  std::uint64_t rows_ = 0;
};

}  // namespace bykey::detail
