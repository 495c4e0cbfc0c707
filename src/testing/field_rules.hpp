// When two fields are equal.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/testing/matchers.hpp>

#include "testing/host_rows.hpp"

namespace bykey::testing::detail {

/// Two sides, and the rule that compares them.
struct sides {
  host_rows actual;
  host_rows expected;
  comparison how;
  tolerance within;

  /// Throws `invalid_argument` unless each field can be compared with its opposite.
  void check_shapes() const;
  /// Compares fields [first, last) of two rows in the windows.
  bool equal(std::size_t actual_row, std::size_t expected_row, std::size_t first,
             std::size_t last) const;
  /// Whether rows with the same bytes are sure to be equal.
  bool bytes_suffice() const;
};

/// Hashes the first `fields` of a row. Rows that are equal up to NaNs hash alike, whatever types
/// their numbers have.
std::uint64_t hash_row(const host_rows& side, std::size_t row, std::size_t fields);

}  // namespace bykey::testing::detail
