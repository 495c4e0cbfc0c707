// What the benchmarks of calls on unsorted data share.
#pragma once

#include <string>

#include "measure.hpp"

namespace bykey::bench {

/// A stream with a heap of its own, which tells the peak.
struct workbench {
  explicit workbench(bk::device where)
      : inputs{where},
        heap{where, bk::heap_options{.idle_share = 1}},
        s{inputs.with_memory(heap)},
        rows{where.is_cuda() ? 100'000'000U : 50'000'000U} {}

  template <class Work>
  double measure(benchmark::State& state, const std::string& name, const Work& work) {
    const double seconds = median_seconds(s, [&] { static_cast<void>(work()); });
    report_rate(state, name, rows, seconds);
    return seconds;
  }
  void report_peak(benchmark::State& state, std::size_t bytes_a_row) const {
    state.counters["peak"] =
        static_cast<double>(heap.stats().peak) / static_cast<double>(rows * bytes_a_row);
  }

  bk::stream inputs;
  bk::binned_heap heap;
  bk::stream s;
  std::size_t rows;
};

}  // namespace bykey::bench
