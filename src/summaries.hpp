#pragma once

#include <list>
#include <optional>
#include <vector>

#include <bykey/group_by.hpp>

#include "core/aggregate_rows.hpp"
#include "grouping.hpp"

namespace bykey::detail {

/// Checks what every form of group-by takes.
void check_group_by(const ordered_call& call, const key_columns& keys,
                    const std::vector<aggregate>& aggregates, order wanted);

/// The types of the key columns, and then those of the aggregates' results.
std::vector<row_type> output_types(const key_columns& keys,
                                   const std::vector<aggregate>& aggregates);

/// One element of an aggregate, or all of a `first` or `last`.
struct aggregate_part {
  /// The aggregate's place in the caller's list, and the element's in its rows.
  std::size_t column;
  std::uint32_t element;
  aggregation kind;
  std::uint32_t ddof;
  numbers values;
  summary groups = {};
  /// What the first fold does for it.
  term folded = {};

  /// Queues writing the groups in `order` to the aggregate's column among `outputs`.
  void finish(const stream& s, row_map order, std::size_t count,
              std::span<const mutable_column> outputs) const;
};

/// The aggregates of one batch, short of being written out. One fold gives all of them but those
/// that need its result for a second: a variance, a reproducible sum, the place of a 64-bit
/// extreme.
class summaries {
 public:
  /// With `counted`, the groups have a `count_lane`. Waits.
  summaries(const stream& s, const key_columns& keys, const std::vector<aggregate>& aggregates,
            const group_options& options, bool counted = false);

  const grouping& groups() const { return *groups_; }
  const std::vector<aggregate_part>& parts() const { return parts_; }
  /// The result in new columns, which may be the memory that the groups had.
  any_groups take(const std::vector<aggregate>& aggregates) &&;

 private:
  term first_term(aggregate_part& part);
  void complete(aggregate_part& part);
  term reading(fold_op op, const numbers& values, bool as_real);
  term derived(fold_op op, lane_source source, const derive_word& job);
  const std::uint64_t* keep(any_vector words);
  const std::uint64_t* sum_digits(derive_word job, const std::uint64_t* largest, bool of_floats);
  bool folds_again(const aggregate_part& part) const;
  bool sums_later(const aggregate_part& part) const;

  const stream& stream_;
  std::size_t rows_;
  bool reproducible_;
  std::vector<aggregate_part> parts_;
  /// Terms point to these.
  std::list<derive_word> derivations_;
  std::optional<grouping> groups_;
  std::vector<any_vector> kept_;
};

}  // namespace bykey::detail
