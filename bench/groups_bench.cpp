// Unique and group-by on every device. Times are by the host's clock, from the call until
// the stream is idle, and include taking memory from a warm heap. Rates are 10^9 rows a second.
// "peak" is the most memory that a call held, results included, over the bytes of its input.
#include <cstdint>
#include <string>

#include "workbench.hpp"

namespace {

using namespace bykey::bench;
using namespace bykey::testing;
namespace agg = bykey::agg;

enum class spread : std::uint8_t { uniform, zipf, sorted, dense };

template <class Key>
bk::vector<Key> keys_for(const workbench& bench, spread how, std::size_t groups) {
  const bk::stream& s = bench.inputs;
  if (how == spread::zipf) return zipf<Key>(s, bench.rows, 1, groups);
  if (how == spread::dense) return uniform<Key>(s, bench.rows, 1, 0, static_cast<Key>(groups - 1));
  bk::vector<Key> keys = sampled<Key>(s, bench.rows, 1, groups);
  if (how == spread::sorted) bk::sort(s, keys);
  return keys;
}

template <class Key>
void sum_by_key(benchmark::State& state, bk::device where, spread how) {
  workbench bench{where};
  const bk::stream& s = bench.s;
  const auto keys = keys_for<Key>(bench, how, state.range(0));
  const auto values = uniform<Key>(bench.inputs, bench.rows, 2, 0, 1'000'000);
  const auto sum = [&](bk::order order) {
    return bk::group_by(s, keys, {order}, agg::sum(values));
  };
  const double seconds = bench.measure(state, "any", [&] { return sum(bk::order::any); });
  bench.measure(state, "first_seen", [&] { return sum(bk::order::first_seen); });
  bench.report_peak(state, 2 * sizeof(Key));
  const auto total = bk::reduce(s, std::get<1>(sum(bk::order::any))).get();
  require(static_cast<Key>(total) == bk::reduce(s, values).get(), "each row is added once");
  finish(state, seconds);
}

void float_aggregates(benchmark::State& state, bk::device where) {
  workbench bench{where};
  const bk::stream& s = bench.s;
  const auto keys = keys_for<std::int32_t>(bench, spread::uniform, state.range(0));
  const auto values = uniform<float>(bench.inputs, bench.rows, 2, -1, 1);
  const auto with = [&](const char* name, bool reproducible, auto... aggregates) {
    return bench.measure(state, name, [&] {
      return bk::group_by(s, keys, {.reproducible = reproducible}, aggregates...);
    });
  };
  const double seconds = with("sum", false, agg::sum(values));
  with("mean_min_max", false, agg::mean(values), agg::min(values), agg::max(values));
  with("variance", false, agg::variance(values));
  with("reproducible", true, agg::sum(values));
  finish(state, seconds);
}

void unique_keys(benchmark::State& state, bk::device where) {
  workbench bench{where};
  const bk::stream& s = bench.s;
  const auto keys = keys_for<std::int64_t>(bench, spread::uniform, state.range(0));
  const auto unique = [&](const char* name, bk::unique_options options) {
    return bench.measure(state, name, [&] { return bk::unique(s, keys, options); });
  };
  const double seconds = unique("sorted", {.order = bk::order::sorted});
  unique("first_seen", {});
  unique("inverse", {.order = bk::order::sorted, .inverse = true});
  bench.report_peak(state, sizeof(std::int64_t));
  finish(state, seconds);
}

/// Microseconds for 10^6 rows, of which all or none share a key.
void one_hot_key(benchmark::State& state, bk::device where) {
  const bk::stream s{where};
  constexpr std::size_t rows = 1'000'000;
  const auto show = [&](const char* name, const auto& work) {
    return state.counters[name] = 1e6 * median_seconds(s, [&] { static_cast<void>(work()); });
  };
  const auto apart = distinct<float>(s, rows, 1);
  const bk::vector<float> nans{s, rows, std::numeric_limits<float>::quiet_NaN()};
  const auto skewed = zipf<float>(s, rows, 1, rows);
  const double microseconds = show("unique_distinct", [&] { return bk::unique(s, apart); });
  show("unique_nan", [&] { return bk::unique(s, nans); });
  show("unique_zipf", [&] { return bk::unique(s, skewed); });
  show("unique_of_1000", [&] { return bk::unique(s, apart.slice(0, 1000)); });
  finish(state, microseconds / 1e6);
}

/// Microseconds for `range(0)` rows, with keys drawn from 100 and from as many as there are rows.
void small_calls(benchmark::State& state, bk::device where) {
  const bk::stream s{where};
  const std::size_t rows = state.range(0);
  const auto values = uniform<std::int64_t>(s, rows, 2, 0, 100);
  for (const std::size_t pool : {std::size_t{100}, rows}) {
    const auto keys = sampled<std::int64_t>(s, rows, 1, pool);
    const auto show = [&](const std::string& name, const auto& work) {
      state.counters[name + (pool == rows ? "_many" : "_few")] =
          1e6 * median_seconds(s, [&] { static_cast<void>(work()); });
    };
    show("sorted", [&] { return bk::unique(s, keys, {.order = bk::order::sorted}); });
    show("inverse",
         [&] { return bk::unique(s, keys, {.order = bk::order::sorted, .inverse = true}); });
    show("sum", [&] { return bk::group_by(s, keys, agg::sum(values)); });
  }
  finish(state, state.counters["sorted_many"] / 1e6);
}

}  // namespace

int main(int argc, char** argv) {
  for (const bk::device where : bk::device::all()) {
    const auto add = [&](const std::string& name, auto function, auto... arguments) {
      return once(
          benchmark::RegisterBenchmark(where.name() + "/" + name, function, where, arguments...));
    };
    for (const auto& [name, how] : {std::pair{"uniform", spread::uniform},
                                    {"zipf", spread::zipf},
                                    {"sorted", spread::sorted},
                                    {"dense", spread::dense}}) {
      add(std::string{"sum32/"} + name, sum_by_key<std::int32_t>, how)
          ->RangeMultiplier(10)
          ->Range(10, 100'000'000);
    }
    add("sum64/uniform", sum_by_key<std::int64_t>, spread::uniform)
        ->RangeMultiplier(10)
        ->Range(10, 100'000'000);
    add("floats", float_aggregates)->Arg(10)->Arg(100'000)->Arg(10'000'000);
    add("unique", unique_keys)->Arg(100)->Arg(100'000)->Arg(10'000'000);
    add("small", small_calls)->RangeMultiplier(10)->Range(1000, 10'000'000);
    add("hot_key", one_hot_key);
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
