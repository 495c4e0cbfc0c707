// CPU threads. oneTBB stays behind this header.
#pragma once

#include <algorithm>
#include <cstddef>

#include <bykey/runtime/function_ref.hpp>

namespace bykey {

/// Sets how many threads each later CPU call may use; 0 means one for each core, the default.
void set_cpu_threads(std::size_t count);
/// How many threads a CPU call may use. It is 1 in the child of a fork that came after threaded
/// work.
std::size_t cpu_threads();

namespace detail::cpu {

/// Runs `task(i)` for each i below `count`, on the calling thread alone if there is one task.
void parallel_tasks(std::size_t count, function_ref<void(std::size_t)> task);

/// Runs `body(begin, end)` over [0, count) in pieces of `grain`, the last one shorter.
template <class Body>
void parallel_ranges(std::size_t count, std::size_t grain, const Body& body) {
  if (count <= grain) {
    if (count > 0) body(std::size_t{0}, count);
    return;
  }
  parallel_tasks((count + grain - 1) / grain, [&](std::size_t piece) {
    body(piece * grain, std::min(count, (piece + 1) * grain));
  });
}

}  // namespace detail::cpu
}  // namespace bykey
