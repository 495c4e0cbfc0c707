#pragma once

#include <cstddef>
#include <type_traits>

#include <bykey/core/key_order.hpp>

namespace bykey::detail {

/// Calls `function(bytes)`, with a compile-time constant for the most common sizes of a row.
template <class Function>
void visit_size(std::size_t bytes, const Function& function) {
  if (bytes == 12) return function(std::integral_constant<std::size_t, 12>{});
  if (bytes == 32) return function(std::integral_constant<std::size_t, 32>{});
  if (bytes == 64) return function(std::integral_constant<std::size_t, 64>{});
  if (bytes != alignment_in(bytes)) return function(bytes);
  visit_word<16>(bytes,
                 [&](auto word) { function(std::integral_constant<std::size_t, sizeof word>{}); });
}

}  // namespace bykey::detail
