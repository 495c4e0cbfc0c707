// All that the kit asks of CUDA itself. A build without CUDA has no_gpu.cpp in place of gpu.cu.
#pragma once

#include <chrono>
#include <cstdint>

#include <bykey/runtime/stream.hpp>

namespace bykey::testing::detail::gpu {

/// The states of a gate, a word of host memory that a kernel watches.
enum gate_state : std::uint32_t { closed, open, expired };

/// Queues a kernel that ends once the gate is open, or marks it expired after `patience`.
std::uint32_t* close_gate(const stream& s, std::chrono::nanoseconds patience);

/// Waits for every stream of a GPU.
void wait_for_all(device where);

/// Starts and ends an NVTX range.
void push_range(const char* name);
void pop_range();

}  // namespace bykey::testing::detail::gpu
