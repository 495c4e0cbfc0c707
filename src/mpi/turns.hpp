// Rows for owners that have no room for their whole share of a batch.
//
// The ranks take *turns*: rank 0 sends its rows slice by slice, then rank 1, and so on. An owner
// thus meets its rows in the order of the batches laid end to end, and holds one slice at a time,
// however the keys are spread. The price is that only one rank sends at a time.
#pragma once

#include <bykey/table.hpp>

#include "delivery.hpp"

namespace bykey::mpi::detail {

/// Runs `work`, and gives false on all ranks if it ran out of memory on any. Collective.
bool fits_in_memory(const team& ranks, function_ref<void()> work);

/// A table's rows as a list of columns, the keys first, and back.
std::vector<column> columns_of(const table_rows& rows);
table_rows rows_of(const delivery& got);

/// Takes rows that this rank owns, and a stream on `spare_memory`.
using row_user = function_ref<void(const stream& on, const table_rows& owned)>;

/// Calls `use` for each slice. It takes all of its memory before the first. Collective.
void deliver_in_turns(collective& call, const team& ranks, const stream& s, const table_rows& rows,
                      row_user use);

}  // namespace bykey::mpi::detail
