// The two uses of a route: leaving rows with their owners, and asking the owners about keys.
#pragma once

#include <span>
#include <vector>

#include "columns.hpp"

namespace bykey::mpi::detail {

/// Rows on the rank that owns their keys, in the order of the batches laid end to end.
struct delivery {
  std::vector<any_vector> keys;
  std::vector<any_vector> values;
  /// The number that each row has among all batches, if that was asked for.
  any_vector row_numbers;
};

/// Collective. With `first_row`, the rows are numbered from that on.
delivery deliver(collective& call, const stream& s, const key_columns& keys,
                 std::span<const column> values = {}, std::optional<std::int64_t> first_row = {});

using answerer = function_ref<void(const key_columns& keys, std::span<const mutable_column> out)>;

/// Fills `outputs`, which have a row for each key, by running `answer` on the keys' owners. It
/// holds one round at a time, and sends a round's equal keys once where that pays. Collective.
void ask(collective& call, const stream& s, const key_columns& keys,
         std::span<const mutable_column> outputs, answerer answer);

}  // namespace bykey::mpi::detail
