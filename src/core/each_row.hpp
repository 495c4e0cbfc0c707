// Running a body for each row, on either back end, from a file that g++ compiles.
#pragma once

#include <cstddef>

#include <bykey/core/row_source.hpp>
#include <bykey/cpu/parallel.hpp>

#include "runtime/platform.hpp"

namespace bykey::detail {

namespace gpu {

/// cuda/group_rows.cu has an instance for each body.
template <class Body>
void each_row(const stream& s, std::size_t count, const Body& body);

}  // namespace gpu

/// Queues `body(i)` for each i below `count`.
template <class Body>
void each_row(const stream& s, std::size_t count, const Body& body,
              std::size_t cpu_grain = std::size_t{1} << 15) {
  if (s.device().is_cpu()) {
    cpu::parallel_ranges(count, cpu_grain, [&](std::size_t begin, std::size_t end) {
      const Body mine = body;  // No store can change a local copy.
      for (std::size_t i = begin; i < end; ++i) mine(i);
    });
  } else if constexpr (has_cuda) {
    gpu::each_row(s, count, body);
  }
}

/// A list of row numbers. Where there is none, each stands for itself.
struct row_map {
  index_array rows;

  row_map() = default;
  explicit row_map(const column& list) : rows{list} {}

  BYKEY_INLINE std::int64_t operator[](std::size_t i) const {
    return rows.data != nullptr ? rows[i] : static_cast<std::int64_t>(i);
  }
};

}  // namespace bykey::detail
