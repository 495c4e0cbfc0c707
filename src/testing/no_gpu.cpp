// Without CUDA no stream or array lies on a GPU, and no profiler listens.
#include "testing/gpu.hpp"

namespace bykey::testing::detail::gpu {

std::uint32_t* close_gate(const stream&, std::chrono::nanoseconds) { return nullptr; }
void wait_for_all(device) {}
void push_range(const char*) {}
void pop_range() {}

}  // namespace bykey::testing::detail::gpu
