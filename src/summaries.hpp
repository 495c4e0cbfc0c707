#pragma once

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

/// What the groups have come to for one aggregate, and how to write that out.
struct aggregate_part {
  aggregation kind;
  std::uint32_t ddof = 0;
  numbers values = {};
  summary groups = {};

  static aggregate_part of(const aggregate& given);
  /// Queues writing `count` groups in `order`.
  void finish(const stream& s, row_map order, std::size_t count,
              const mutable_column& output) const;
};

/// The aggregates of one batch, short of being written out. The fold by key gives as many of them
/// as it has lanes for. The others are folded once each row's group is known: rows of several
/// values, a variance, a reproducible sum, the place of a 64-bit extreme.
class summaries {
 public:
  /// With `counted`, the groups have a `count_lane`. Waits.
  summaries(const stream& s, const key_columns& keys, const std::vector<aggregate>& aggregates,
            const group_options& options, bool counted = false);

  const grouping& groups() const { return *groups_; }
  /// For the aggregate at `index` in the caller's list.
  const aggregate_part& part(std::size_t index) const { return steps_[index].part; }
  /// The result in new columns, which may be the memory that the groups had.
  any_groups take(const std::vector<aggregate>& aggregates) &&;

 private:
  /// An aggregate, and the first step towards it.
  struct step {
    aggregate_part part;
    word_recipe recipe = {};
    /// Nothing if the fold by key leaves it out.
    std::optional<term> folded = {};
  };

  word_recipe first_recipe(aggregate_part& part) const;
  bool sums_later(const aggregate_part& part) const;
  bool folds_again(const aggregate_part& part) const;
  void complete(step& next);
  const std::uint64_t* keep(any_vector words);
  const std::uint64_t* fold(const word_recipe& recipe) { return keep(groups_->fold_more(recipe)); }
  const std::uint64_t* sum_digits(word_recipe recipe, const std::uint64_t* largest, bool of_floats);

  const stream& stream_;
  std::size_t rows_;
  bool reproducible_;
  /// Terms point into these.
  std::vector<step> steps_;
  std::optional<grouping> groups_;
  std::vector<any_vector> kept_;
};

}  // namespace bykey::detail
