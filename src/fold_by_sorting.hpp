// Where groups are to be sorted and there are nearly as many as rows, a hash table saves the sort
// too little to pay for itself.
#pragma once

#include <optional>

#include "core/fold_job.hpp"

namespace bykey::detail {

struct sorting_plan {
  /// Low bytes that the GPU's radix passes leave out, since the others tell most keys apart.
  std::uint32_t skipped_bytes = 0;

  /// The plan for keys that lie all over their type. It is right for any others too.
  static sorting_plan for_spread_keys(const stream& s, const fold_rows& rows);
};

/// Whether the keys are numbers, and the lanes only count rows or find the first.
bool can_fold_by_sorting(const fold_rows& rows);
/// Judges by a sample. May wait.
std::optional<sorting_plan> sorting_that_pays(const stream& s, const fold_rows& rows,
                                              const fold_wishes& wishes);
/// Lists the groups by key, and grants a wish for the group of each row. Waits.
fold_result fold_by_sorting(const stream& s, const fold_rows& rows, const fold_wishes& wishes,
                            sorting_plan plan);

}  // namespace bykey::detail
