// Where groups are to be sorted and there are nearly as many as rows, a hash table saves the sort
// too little to pay for itself.
#pragma once

#include "core/fold_job.hpp"

namespace bykey::detail {

/// Whether the keys are numbers, and the lanes only count rows or find the first.
bool can_fold_by_sorting(const fold_rows& rows);
/// Judges by a sample. May wait.
bool sorting_pays(const stream& s, const fold_rows& rows, const fold_wishes& wishes);
/// Lists the groups by key, and grants a wish for the group of each row. Waits.
fold_result fold_by_sorting(const stream& s, const fold_rows& rows, const fold_wishes& wishes);

}  // namespace bykey::detail
