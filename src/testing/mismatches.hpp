#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "testing/field_rules.hpp"

namespace bykey::testing::detail {

/// Stands for the row of a side that has none to offer.
inline constexpr std::size_t no_row = SIZE_MAX;

struct mismatch {
  std::size_t actual_row;
  std::size_t expected_row;
  /// An earlier actual row has the same key.
  bool repeated = false;
};

/// Counts mismatches, and keeps the first and last few.
class mismatches {
 public:
  void add(mismatch found) {
    (count_ < kept ? first_[count_] : last_[count_ % kept]) = found;
    ++count_;
  }

  bool empty() const { return count_ == 0; }
  /// `compared` is the number of places where a mismatch could have been.
  std::string report(sides& both, std::size_t compared) const;

 private:
  static constexpr std::size_t kept = 5;

  std::size_t count_ = 0;
  std::array<mismatch, kept> first_{};
  std::array<mismatch, kept> last_{};
};

/// Each of these gives a report, or nothing if the sides match.
std::string compare_in_order(sides& both);
std::string compare_unordered(sides& both);

}  // namespace bykey::testing::detail
