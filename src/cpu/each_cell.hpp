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

/// Sets `hashes[i] = hash(bytes, word_at)` for an array of cells of 2, 4 or 8 words, in loops that
/// the compiler gives vector instructions. Returns false, having done nothing, for any other cells.
template <class Hash>
bool hash_wide_cells(field cells, std::size_t count, std::uint64_t* __restrict hashes,
                     const Hash& hash) {
  const auto loop = [&](std::uint32_t bytes) {
    if (cells.bytes != bytes || cells.stride != bytes) return false;
    for (std::size_t i = 0; i < count; ++i) {
      hashes[i] = hash(bytes, [key = cells.data + i * bytes](std::size_t word) {
        return load_as<std::uint64_t>(key + 8 * word);
      });
    }
    return true;
  };
  return loop(16) || loop(32) || loop(64);
}

/// 1 if all `count` cells have the same bytes, else `count`. A sketch needs only one of them, and
/// the updates of the rest would each wait for the one before.
inline std::size_t rows_that_count(field cells, std::size_t count) {
  if (count < 2 || cells.stride != cells.bytes || cells[0].word(0) != cells[count - 1].word(0))
    return count;
  return std::memcmp(cells.data, cells[1].data, (count - 1) * cells.bytes) == 0 ? 1 : count;
}

}  // namespace bykey::detail::cpu
