#include <algorithm>

#include "testing/mismatches.hpp"

namespace bykey::testing::detail {

std::string compare_in_order(sides& both) {
  // Device memory comes over in pieces, so the host needs little whatever the size.
  constexpr std::size_t piece = 1 << 18;
  const std::size_t common = std::min(both.actual.size(), both.expected.size());
  const std::size_t fields = both.actual.fields().size();
  mismatches found;
  for (std::size_t first = 0; first < common; first += piece) {
    const std::size_t count = std::min(piece, common - first);
    both.actual.load(first, count);
    both.expected.load(first, count);
    if (both.bytes_suffice() && both.actual.same_bytes(both.expected)) continue;
    for (std::size_t row = first; row < first + count; ++row) {
      if (!both.equal(row, row, 0, fields)) found.add({row, row});
    }
  }
  for (std::size_t row = common; row < both.actual.size(); ++row) found.add({row, no_row});
  for (std::size_t row = common; row < both.expected.size(); ++row) found.add({no_row, row});
  if (found.empty()) return {};
  return found.report(both, std::max(both.actual.size(), both.expected.size()));
}

}  // namespace bykey::testing::detail
