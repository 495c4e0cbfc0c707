// Joins, isin, key indexes and multimaps on every device. Times are by the host's clock, from the
// call until the stream is idle, and include taking memory from a warm heap. Rates are 10^9 rows a
// second. "peak" is the most memory that a call held, results included, over the bytes of its
// input.
#include <cstdint>
#include <string>

#include "workbench.hpp"

namespace {

using namespace bykey::bench;
using namespace bykey::testing;

/// Each right key comes `range(0)` times, and the result has about as many rows as the right side.
void inner_join(benchmark::State& state, bk::device where) {
  workbench bench{where};
  const bk::stream& s = bench.s;
  const std::size_t keys = bench.rows / state.range(0);
  const auto right = keys == bench.rows ? distinct<std::int32_t>(bench.inputs, keys, 1)
                                        : sampled<std::int32_t>(bench.inputs, bench.rows, 1, keys);
  const auto left = queries<std::int32_t>(bench.inputs, keys, 1, keys, 1);
  const double seconds =
      bench.measure(state, "join", [&] { return bk::inner_join(s, left, right); });
  bench.report_peak(state, 2 * sizeof(std::int32_t));
  bench.measure(state, "build", [&] { return bk::join_index{s, right}; });
  finish(state, seconds);
}

}  // namespace

int main(int argc, char** argv) {
  for (const bk::device where : bk::device::all()) {
    once(benchmark::RegisterBenchmark(where.name() + "/copies", inner_join, where))
        ->RangeMultiplier(10)
        ->Range(1, 1000);
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
