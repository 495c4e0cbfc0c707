#pragma once

#include <cstddef>
#include <cstdint>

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

}  // namespace bykey::detail::cpu
