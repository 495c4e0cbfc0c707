// What each back end supplies for the calls on ordered data.
#pragma once

#include <memory>

#include <bykey/cpu/parallel.hpp>
#include <bykey/cpu/scan.hpp>

#include "core/sort_job.hpp"
#include "runtime/platform.hpp"

namespace bykey::detail {

namespace cpu {

std::unique_ptr<scan_loops> builtin_loops(element_type element, operation code);
void scan(const stream& s, const scan_job& job, const scan_loops& loops);
void sort(const stream& s, const sort_job& job);

}  // namespace cpu

namespace gpu {

void scan_builtin(const stream& s, const scan_job& job, element_type element, operation code);
void sort(const stream& s, const sort_job& job);
template <class Job>
void run_elementwise(const stream& s, const Job& job);

}  // namespace gpu

inline constexpr std::size_t default_grain = 1 << 15;

/// Runs an element-wise job on the stream's device, in pieces of `cpu_grain` bodies on the CPU.
template <class Job>
void run_elementwise(const stream& s, const Job& job, std::size_t cpu_grain = default_grain) {
  if (s.device().is_cpu()) {
    job.visit([&](std::size_t count, const auto& shared_body) {
      cpu::parallel_ranges(count, cpu_grain, [&](std::size_t begin, std::size_t end) {
        // The compiler can see that no store changes a local copy.
        const auto body = shared_body;
        for (std::size_t i = begin; i < end; ++i) body(i);
      });
    });
  } else if constexpr (has_cuda) {
    gpu::run_elementwise(s, job);
  }
}

}  // namespace bykey::detail
