// Aggregates in two steps: over each rank's rows, and then over the parts of each group.
//
//     whole                    partial                 merged by
//     sum, count               the same                sum
//     min, max, first, last    the same                the same
//     argmin                   min, argmin             the argmin of the minima picks a row number
//     mean                     sum, count              sum
//     variance                 sum, variance, count    sum, then the parts' gaps to the mean
#pragma once

#include <vector>

#include <bykey/group_by.hpp>

#include "delivery.hpp"

namespace bykey::mpi::detail {

inline bool finds_a_row(aggregation kind) {
  return kind == aggregation::argmin || kind == aggregation::argmax;
}

class partial_groups {
 public:
  partial_groups(const stream& s, const std::vector<aggregate>& whole);

  /// The partial aggregates of this rank's rows, which are numbered from `first_row` on.
  any_groups of_batch(const key_columns& keys, group_options options, std::int64_t first_row) const;
  /// The whole ones, from what `of_batch` gave on all ranks. Overwrites `parts`.
  any_groups merge(delivery& parts, const group_options& options) const;

 private:
  any_vector variance_of(std::size_t i, delivery& parts, const any_groups& groups) const;

  const stream& stream_;
  const std::vector<aggregate>& whole_;
  /// A count, if any aggregate needs one, comes first.
  std::vector<aggregate> partial_;
  /// For each whole aggregate, the first of its partial ones.
  std::vector<std::size_t> firsts_;
};

}  // namespace bykey::mpi::detail
