#pragma once

#include <tuple>

#include <bykey/runtime/span.hpp>

namespace bykey {

/// The outputs of a call, in the caller's memory. Made by `into`.
template <class... T>
struct outputs {
  std::tuple<span<T>...> spans;
};

/// Has a call write its results to these arrays, in place of returning new vectors.
template <array_like... Ranges>
outputs<detail::element_of<Ranges>...> into(Ranges&&... ranges) {
  return {{span<detail::element_of<Ranges>>{ranges}...}};
}

}  // namespace bykey
