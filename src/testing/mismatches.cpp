#include "testing/mismatches.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace bykey::testing::detail {
namespace {

void print_mismatch(std::ostream& out, sides& both, const mismatch& found) {
  const auto [actual, expected, repeated] = found;
  if (expected == no_row) {
    out << "\n  [" << actual << "] " << both.actual.print(actual)
        << (repeated ? " repeats a key" : " is not expected");
  } else if (actual == no_row) {
    out << "\n  expected [" << expected << "] " << both.expected.print(expected) << " is missing";
  } else {
    out << "\n  [" << actual << "] " << both.actual.print(actual) << ", expected "
        << both.expected.print(expected);
  }
}

}  // namespace

std::string mismatches::report(sides& both, std::size_t compared) const {
  std::ostringstream out;
  out << "sizes: " << both.actual.size() << " actual, " << both.expected.size() << " expected"
      << "\nmismatches: " << count_ << " of " << compared << " (" << std::setprecision(3)
      << 100.0 * static_cast<double>(count_) / static_cast<double>(compared) << "%)";

  constexpr std::size_t context = 3;
  const std::size_t good = std::min(first_[0].actual_row, both.actual.size());
  if (good > 0) out << "\ngood before the first:";
  for (std::size_t row = good - std::min(good, context); row < good; ++row) {
    out << "\n  [" << row << "] " << both.actual.print(row);
  }

  const bool all_shown = count_ <= 2 * kept;
  out << (all_shown ? "\nall mismatches:" : "\nfirst mismatches:");
  for (std::size_t i = 0; i < std::min(count_, kept); ++i) print_mismatch(out, both, first_[i]);
  if (!all_shown) out << "\nlast mismatches:";
  for (std::size_t i = all_shown ? kept : count_ - kept; i < count_; ++i) {
    print_mismatch(out, both, last_[i % kept]);
  }
  return out.str();
}

}  // namespace bykey::testing::detail
