#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <bykey/core/field.hpp>

namespace bykey::detail::cpu {

/// Calls `visit(i, cell)` for the first `count` cells. Common widths have loops of their own, in
/// which the width is a constant, so that no branch on it is left.
template <class Visit>
[[gnu::flatten]] void each_cell(field cells, std::size_t count, const Visit& visit) {
  const auto loop = [&](std::uint32_t bytes, std::uint32_t alignment) {
    if (cells.bytes != bytes || cells.alignment < alignment) return false;
    for (std::size_t i = 0; i < count; ++i) visit(i, cell{cells[i].data, bytes, alignment});
    return true;
  };
  static_cast<void>(loop(1, 1) || loop(2, 2) || loop(4, 4) || loop(8, 8) || loop(12, 4) ||
                    loop(16, 8) || loop(32, 8) || loop(64, 8) ||
                    loop(cells.bytes, cells.alignment));
}

/// 1 if all `count` cells have the same bytes, else `count`. A sketch needs only one of them, and
/// the updates of the rest would each wait for the one before.
inline std::size_t rows_that_count(field cells, std::size_t count) {
  if (count < 2 || cells.stride != cells.bytes || cells[0].word(0) != cells[count - 1].word(0))
    return count;
  return std::memcmp(cells.data, cells[1].data, (count - 1) * cells.bytes) == 0 ? 1 : count;
}

}  // namespace bykey::detail::cpu
