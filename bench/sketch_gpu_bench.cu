// Bloom filters and HyperLogLog on the GPU. Figures are G/s unless their name says otherwise.
#include "measure.hpp"

namespace {

using namespace bykey::bench;
namespace data = bykey::testing;

constexpr std::size_t rows = 100'000'000;

bool has_gpu(benchmark::State& state) {
  if (bk::device::best().is_cpu()) state.SkipWithMessage("no GPU");
  return !state.skipped();
}

/// Arguments: the filter's size in MiB, millions of rows, distinct keys (0 for all), and the plan.
template <class Key>
void bloom(benchmark::State& state) {
  if (!has_gpu(state)) return;
  const bk::stream s{bk::device::cuda()};
  const std::size_t count = state.range(1) * 1'000'000;
  const auto keys = state.range(2) == 0 ? data::distinct<Key>(s, count, 1)
                                        : data::zipf<Key>(s, count, 1, state.range(2));
  bk::vector<bk::flag> found{s, count};
  bk::bloom_filter<Key> filter{s, static_cast<std::size_t>(state.range(0)) << 20,
                               static_cast<bk::plan>(state.range(3))};
  const double add = median_seconds(s, [&] { filter.clear(s); }, [&] { filter.add(s, keys); });
  report_rate(state, "add", count, add);
  report_rate(state, "query", count,
              median_seconds(s, [&] { filter.contains(s, keys, bk::into(found)); }));
  bk::vector<bk::flag> hits{s, count};
  require(bk::copy_if(s, found, found, bk::into(hits)).get() == count, "every key passes");
  finish(state, add);
}

/// Arguments: the precision, and distinct keys (0 for all).
template <class Key>
void hyperloglog(benchmark::State& state) {
  if (!has_gpu(state)) return;
  const bk::stream s{bk::device::cuda()};
  const std::size_t distinct = state.range(1) == 0 ? rows : state.range(1);
  const auto keys =
      distinct == rows ? data::distinct<Key>(s, rows, 1) : data::sampled<Key>(s, rows, 1, distinct);
  bk::vector<Key> copied{s, rows};
  const double copy = median_seconds(s, [&] {
    cudaMemcpyAsync(copied.data(), keys.data(), rows * sizeof(Key), cudaMemcpyDefault, s.native());
  });
  bk::hyperloglog<Key> sketch{s, static_cast<int>(state.range(0))};
  const double add = median_seconds(s, [&] { sketch.clear(s); }, [&] { sketch.add(s, keys); });
  const double error = sketch.estimate(s).get() / static_cast<double>(distinct) - 1;
  require(std::abs(error) < 5 * bk::hyperloglog_error(sketch.precision()), "the estimate is close");
  report_rate(state, "add", rows, add);
  // A copy moves each byte twice.
  state.counters["percent_of_copy"] = 100 * copy / (2 * add);
  finish(state, add);
}

void bloom_cells(benchmark::Benchmark* family) {
  once(family)->ArgNames({"MiB", "million", "zipf", "plan"});
  // Plan 0 is the automatic one, 1 the direct and 2 the partitioned.
  family->ArgsProduct({{16, 256}, {100}, {0, 1'000'000}, {0}});
  family->ArgsProduct({{1, 16, 256, 2048}, {4, 10, 100}, {0}, {1, 2}});
}

void hyperloglog_cells(benchmark::Benchmark* family) {
  once(family)->ArgNames({"precision", "distinct"});
  family->ArgsProduct({{4, 10, 14, 16, 17, 18}, {0}})->ArgsProduct({{14, 18}, {1, 10, 1000}});
}

BENCHMARK(bloom<std::uint64_t>)->Apply(bloom_cells);
BENCHMARK(bloom<std::uint32_t>)->Apply(once)->ArgsProduct({{16, 256}, {100}, {0}, {0}});
BENCHMARK(hyperloglog<std::uint32_t>)->Apply(hyperloglog_cells);
BENCHMARK(hyperloglog<std::uint64_t>)->Apply(hyperloglog_cells);

}  // namespace
