// The memory that the CPU's scan and its reduction work in.
#pragma once

#include <cstddef>

#include <bykey/runtime/buffer.hpp>

#include "core/move_job.hpp"
#include "core/ordered_kernels.hpp"

namespace bykey::detail::cpu {

inline constexpr std::size_t line_bytes = 64;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

/// Scratch that costs no allocation if it is small.
class scan_scratch {
 public:
  scan_scratch(const stream& s, std::size_t bytes) : large_{s, bytes > sizeof small_ ? bytes : 0} {}

  std::byte* data() { return large_.size() > 0 ? large_.data() : small_; }

 private:
  alignas(line_bytes) std::byte small_[12 << 10];
  buffer large_;
};

/// `count` rows of `bytes` as an array: where they lie if they are one, else in `space`.
inline const std::byte* as_array(const row_source& source, std::uint32_t bytes, std::size_t first,
                                 std::size_t count, std::byte* space) {
  if (source.is_array_of(bytes)) return source.data + first * bytes;
  if (count == 1 && source.data != nullptr) return source.data;
  if (count == 1 && source.step == 0 && !source.floating) return cell_of(source.first).data;
  if (source.data != nullptr) {
    repeat_row(space, count, source.data, bytes);
  } else {
    run_series({count, source, first, bytes, space});
  }
  return space;
}

}  // namespace bykey::detail::cpu
