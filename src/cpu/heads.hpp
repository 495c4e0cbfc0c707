// Heads on the CPU: one bit a row in 64-bit words, with zeros after the last row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <bykey/core/key_order.hpp>

namespace bykey::detail::cpu {

/// The loops of one instruction set.
struct head_loops {
  /// Marks the keys that differ from the key before. With `from_start` there is none before the
  /// first, which is then marked. Returns the number of marks.
  std::size_t (*mark_changes)(const void* keys, const key_format& format, std::size_t rows,
                              bool from_start, std::uint64_t* heads);
  /// Marks the flags that are not 0, and returns their number.
  std::size_t (*mark_flags)(const flag* flags, std::size_t rows, std::uint64_t* heads);
  /// Writes the lengths of the first `count` runs, as integers of 4 or 8 `bytes`. Runs end at the
  /// marks and after `rows` rows, and the first began `open` rows before row 0.
  void (*measure_runs)(const std::uint64_t* heads, std::size_t rows, std::size_t open,
                       std::size_t count, std::size_t bytes, void* to);
  /// Copies the first `count` marked rows of `bytes` bytes, and writes nothing behind them.
  void (*copy_marked)(const std::byte* from, std::size_t bytes, std::size_t rows,
                      const std::uint64_t* heads, std::size_t count, std::byte* to);
};

head_loops choose_head_loops();

inline const head_loops& best_head_loops() {
  static const head_loops best = choose_head_loops();
  return best;
}

}  // namespace bykey::detail::cpu
