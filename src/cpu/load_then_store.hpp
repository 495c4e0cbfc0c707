#pragma once

#include <cstddef>

namespace bykey::detail::cpu {

/// Calls `store(i, load(i))` for each i below `count`. Where loads may not pass a store whose
/// address is unknown, loading several items first keeps each from waiting for the one before.
/// `Fenced` keeps the compiler to that order, but also takes its loop state out of registers.
template <bool Fenced = true, class Load, class Store>
[[gnu::always_inline]] inline void load_then_store(std::size_t count, const Load& load,
                                                   const Store& store) {
  std::size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const auto a = load(i), b = load(i + 1), c = load(i + 2), d = load(i + 3);
    if (Fenced) asm volatile("" ::: "memory");
    store(i, a), store(i + 1, b), store(i + 2, c), store(i + 3, d);
  }
  for (; i < count; ++i) store(i, load(i));
}

}  // namespace bykey::detail::cpu
