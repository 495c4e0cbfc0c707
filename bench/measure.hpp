// Timing for benchmarks that show several related figures in one row.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>
#include <vector>

#include <bykey/bykey.hpp>
#include <bykey/testing/generators.hpp>

namespace bk = bykey;

namespace bykey::bench {

inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error{std::string{"wrong answer; expected that "} + what};
}

/// The time of `work` on the stream's device: by events under nvcc on a GPU, else by the clock.
template <class Work>
double seconds_of(const stream& s, const Work& work) {
#ifdef __CUDACC__
  if (s.device().is_cuda()) {
    cudaEvent_t events[2];
    for (cudaEvent_t& event : events) detail::gpu::check(cudaEventCreate(&event), "event");
    cudaEventRecord(events[0], s.native());
    work();
    cudaEventRecord(events[1], s.native());
    s.wait();
    float milliseconds = 0;
    detail::gpu::check(cudaEventElapsedTime(&milliseconds, events[0], events[1]), "event");
    for (cudaEvent_t event : events) cudaEventDestroy(event);
    return milliseconds / 1e3;
  }
#endif
  s.wait();
  const auto start = std::chrono::steady_clock::now();
  work();
  s.wait();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// How often work is repeated: as fits in `seconds`, within bounds.
struct repeats {
  double seconds = 0.05;
  int fewest_on_cpu = 3;
  int most = 201;
};

/// The median time of `work`, after one run to warm up. `prepare` comes before each run and is not
/// timed.
template <class Prepare, class Work>
double median_seconds(const stream& s, const Prepare& prepare, const Work& work,
                      const repeats& wanted = {}) {
  prepare();
  const double fitting = std::min<double>(wanted.seconds / seconds_of(s, work), wanted.most);
  std::vector<double> runs(
      std::max(static_cast<int>(fitting), s.device().is_cuda() ? 7 : wanted.fewest_on_cpu) | 1);
  for (double& run : runs) {
    prepare();
    run = seconds_of(s, work);
  }
  std::ranges::sort(runs);
  return runs[runs.size() / 2];
}

template <class Work>
double median_seconds(const stream& s, const Work& work) {
  return median_seconds(s, [] {}, work);
}

/// Gives a peer the same huge pages.
template <class T>
struct heap_allocator {
  using value_type = T;
  heap_allocator() = default;
  template <class Other>
  heap_allocator(const heap_allocator<Other>&) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(host().memory().allocate(host(), count * sizeof(T)));
  }
  void deallocate(T* block, std::size_t) { host().memory().deallocate(host(), block); }
  friend bool operator==(heap_allocator, heap_allocator) { return true; }

  static const bk::stream& host() {
    static const bk::stream s{bk::device::cpu()};
    return s;
  }
};

/// Shows billions of items a second.
inline void report_rate(benchmark::State& state, const std::string& name, std::size_t items,
                        double seconds) {
  state.counters[name] = static_cast<double>(items) / seconds / 1e9;
}

/// For a family that does its own timing.
inline benchmark::Benchmark* once(benchmark::Benchmark* family) {
  return family->Iterations(1)->UseManualTime()->Unit(benchmark::kMicrosecond);
}

/// Ends a benchmark of such a family, with the time to show for it.
inline void finish(benchmark::State& state, double seconds) {
  for ([[maybe_unused]] const auto iteration : state) state.SetIterationTime(seconds);
}

}  // namespace bykey::bench
