// What the CPU and GPU benchmarks of the calls on ordered data share. Each case is one line: the
// median times of bykey and its peers on one input, and each peer's time over bykey's.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "measure.hpp"

namespace bt = bykey::testing;

using action = std::function<void()>;

class contest {
 public:
  contest(benchmark::State& state, const bk::stream& s)
      : rows{static_cast<int>(state.range(0))}, state_{state}, stream_{s} {}

  const int rows;
  /// Runs before each timed call.
  action prepare = [] {};

  template <class T>
  bk::vector<T> array() const {
    return {stream_, static_cast<std::size_t>(rows)};
  }

  void ours(const action& work) { ours_ = time("bykey", work); }

  /// `agrees` compares the peer's answer with ours.
  void peer(const std::string& name, const action& work, const std::function<bool()>& agrees) {
    state_.counters[name + "/bykey"] = time(name, work) / ours_;
    bk::bench::require(agrees(), (name + " agrees").c_str());
  }

  /// `bytes` is the least that the work must read and write.
  void report(std::size_t bytes) {
    bk::bench::report_rate(state_, "GB/s", bytes, ours_);
    bk::bench::finish(state_, ours_);
  }

 private:
  double time(const std::string& name, const action& work) {
    const double seconds = bk::bench::median_seconds(stream_, prepare, work);
    state_.counters[name + "_us"] = 1e6 * seconds;
    return seconds;
  }

  benchmark::State& state_;
  bk::stream stream_;
  double ours_ = 0;
};

/// Registers a case for each size and, if any are given, each mean run length.
inline void add_case(const char* name, void (*body)(benchmark::State&),
                     const std::vector<std::int64_t>& sizes,
                     const std::vector<std::int64_t>& run_lengths = {}) {
  auto* added = bk::bench::once(benchmark::RegisterBenchmark(name, body));
  if (run_lengths.empty()) {
    added->ArgsProduct({sizes})->ArgNames({"rows"});
  } else {
    added->ArgsProduct({sizes, run_lengths})->ArgNames({"rows", "run"});
  }
}

/// Runs of random length, which no branch predictor can learn.
template <class Key>
bk::vector<Key> keys_in_runs(const bk::stream& s, const benchmark::State& state) {
  return bt::runs<Key>(s, state.range(0), 1, 1, 2 * state.range(1) - 1);
}

/// Small whole numbers about zero, so that float sums are exact in any order.
template <class T>
bk::vector<T> small_values(const bk::stream& s, std::size_t size) {
  return bk::gather(s, bk::counting<T>{-3, 7}, bt::uniform<int>(s, size, 2, 0, 6));
}
