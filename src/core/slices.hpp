// Running a batch in slices while memory is short.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include <bykey/key_columns.hpp>
#include <bykey/table_policy.hpp>

#include "core/scratch.hpp"

namespace bykey::detail {

/// Shorter slices would be so slow that an error serves better.
inline constexpr std::size_t fewest_slice_rows = 1024;

/// The length of slice to try first.
constexpr std::size_t first_slice_rows(std::size_t rows, plan wanted) {
  return wanted == plan::sliced ? divide_up(rows, 3) : rows;
}

/// Calls `body(first, count)` for consecutive slices of at most `each` rows. After `out_of_memory`
/// it calls it again from the same row, with half as many, unless there were only `fewest`.
template <class Body>
void in_slices(std::size_t rows, std::size_t each, const Body& body,
               std::size_t fewest = fewest_slice_rows) {
  for (std::size_t first = 0; first < rows;) {
    each = std::min(each, rows - first);
    try {
      body(first, each);
      first += each;
    } catch (const out_of_memory&) {
      if (each <= fewest) throw;
      each = divide_up(each, 2);
    }
  }
}

}  // namespace bykey::detail
