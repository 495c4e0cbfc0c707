// What each back end supplies for the calls on ordered data.
#pragma once

#include <bykey/cpu/parallel.hpp>
#include <bykey/cpu/scan.hpp>

#include "core/sort_job.hpp"
#include "cuda/ordered_kernels.hpp"
#include "runtime/platform.hpp"

namespace bykey::detail {

struct combine_job;
struct search_job;
struct series_job;

namespace cpu {

/// Writing less than this does not repay waking a thread.
inline constexpr std::size_t piece_bytes = 512 << 10;

/// The size of the fewest equal pieces of `count` items that have up to about `most` each. Pieces
/// start on the same place in a cache line.
inline std::size_t even_grain(std::size_t count, std::size_t most) {
  return count <= most ? most : (count / ((count + most - 1) / most) | 63) + 1;
}

void run_series(const series_job& job);
void combine(const stream& s, const combine_job& job);
/// Flags the first of an array of keys, and each whose bytes differ from the one before.
void flag_changes(const field& keys, std::size_t rows, flag* heads);
void search(const search_job& job);
/// For rows in memory, and a job that has either `reads` or `writes`.
void move(const move_job& job, std::size_t grain);
/// Scatters rows in memory. Each part of the output is written by one thread, in the order of the
/// rows.
void scatter_in_order(const stream& s, const move_job& job);
void scan(const stream& s, const scan_job& job, const scan_loops& loops);
void scan_builtin(const stream& s, const scan_job& job, row_type type, operation code);
/// For the total of one row or more, and for segments.
void reduce(const stream& s, const scan_job& job, const scan_loops& loops);
void sort(const stream& s, const sort_job& job);
/// `indices` lists the rows of `keys` by their first words, which are `words`. Orders the rows that
/// tie, or returns false if so many do that a radix sort would be faster.
bool break_ties(const field& keys, const row_order& order, const std::uint64_t* words,
                const mutable_column& indices);

template <class Body>
[[gnu::noinline]] void run_range(const Body& shared_body, std::size_t begin, std::size_t end) {
  // The compiler can see that no store changes a local copy.
  const Body body = shared_body;
  for (std::size_t i = begin; i < end; ++i) body(i);
}

}  // namespace cpu

inline constexpr std::size_t default_grain = 1 << 15;

/// Runs an element-wise job on the stream's device, in pieces of `cpu_grain` bodies on the CPU.
template <class Job>
void run_elementwise(const stream& s, const Job& job, std::size_t cpu_grain = default_grain) {
  if (s.device().is_cpu()) {
    job.visit([&](std::size_t count, const auto& body) {
      cpu::parallel_ranges(count, cpu_grain, [&](std::size_t begin, std::size_t end) {
        cpu::run_range(body, begin, end);
      });
    });
  } else if constexpr (has_cuda) {
    gpu::run_elementwise(s, job);
  }
}

inline void run_series(const stream& s, const series_job& job) {
  if (s.device().is_cpu()) return cpu::run_series(job);
  if constexpr (has_cuda) gpu::run_elementwise(s, job);
}

}  // namespace bykey::detail
