// Joins, isin, key indexes and multimaps on every device. Times are by the host's clock, from the
// call until the stream is idle, and include taking memory from a warm heap. Rates are 10^9 rows of
// the longer side a second. "peak" is the most memory that the default order held, results
// included, over the bytes of its input.
#include <cstdint>
#include <string>

#include "workbench.hpp"

namespace {

using namespace bykey::bench;
using namespace bykey::testing;

/// Shows the default order beside `order::any`.
template <class Key>
void time_joins(benchmark::State& state, workbench& bench, const bk::vector<Key>& left,
                const bk::vector<Key>& right, std::size_t size) {
  const bk::stream& s = bench.s;
  const auto join = [&](bk::order order) { return bk::inner_join(s, left, right, {order}); };
  const double seconds =
      bench.measure(state, "ordered", [&] { return join(bk::order::first_seen); });
  state.counters["peak"] = static_cast<double>(bench.heap.stats().peak) /
                           static_cast<double>((left.size() + right.size()) * sizeof(Key));
  bench.measure(state, "any", [&] { return join(bk::order::any); });
  for (const bk::order order : {bk::order::first_seen, bk::order::any}) {
    const auto [left_rows, right_rows] = join(order);
    require(left_rows.size() == size, "every match is listed");
    require(bk::reduce(s, bk::gather(s, left, left_rows)).get() ==
                bk::reduce(s, bk::gather(s, right, right_rows)).get(),
            "the keys of a pair are equal");
  }
  finish(state, seconds);
}

/// Each right key comes `range(0)` times, and the left side has each once.
template <class Key>
void copies(benchmark::State& state, bk::device where) {
  workbench bench{where};
  const std::size_t keys = bench.rows / state.range(0);
  const auto right = keys == bench.rows ? distinct<Key>(bench.inputs, keys, 1)
                                        : sampled<Key>(bench.inputs, bench.rows, 1, keys);
  time_joins(state, bench, queries<Key>(bench.inputs, keys, 1, keys, 1), right, bench.rows);
}

/// Each left row has one of the `range(0)` distinct right keys.
void foreign_keys(benchmark::State& state, bk::device where, bool skewed) {
  workbench bench{where};
  const bk::stream& s = bench.inputs;
  const std::size_t keys = state.range(0);
  const auto left = skewed ? zipf<std::uint64_t>(s, bench.rows, 1, keys)
                           : sampled<std::uint64_t>(s, bench.rows, 1, keys);
  time_joins(state, bench, left, distinct<std::uint64_t>(s, keys, 1), bench.rows);
}

/// The right side has Zipf keys, and the left side each of them once.
void skewed_right(benchmark::State& state, bk::device where) {
  workbench bench{where};
  const std::size_t keys = state.range(0);
  time_joins(state, bench, distinct<std::uint32_t>(bench.inputs, keys, 1),
             zipf<std::uint32_t>(bench.inputs, bench.rows, 1, keys), bench.rows);
}

/// The `range(0)` members are half of the keys.
void isin(benchmark::State& state, bk::device where) {
  workbench bench{where};
  const bk::stream& s = bench.s;
  const auto keys = queries<std::int64_t>(bench.inputs, bench.rows, 1, state.range(0), 0.5);
  const auto members = distinct<std::int64_t>(bench.inputs, state.range(0), 1);
  const double seconds = bench.measure(state, "isin", [&] { return bk::isin(s, keys, members); });
  bench.report_peak(state, sizeof(std::int64_t));
  require(bk::copy_if(s, keys, bk::isin(s, keys, members)).size() == bench.rows / 2, "half are in");
  finish(state, seconds);
}

/// Microseconds for two sides of `range(0)` rows.
void short_sides(benchmark::State& state, bk::device where) {
  const bk::stream s{where};
  const std::size_t rows = state.range(0);
  const auto show = [&](const char* name, const auto& work) {
    return state.counters[name] = 1e6 * median_seconds(s, [&] { static_cast<void>(work()); });
  };
  const auto left = sampled<std::int64_t>(s, rows, 1, rows);
  const auto right = distinct<std::int64_t>(s, rows, 1);
  const auto half = distinct<std::int64_t>(s, rows, 1, rows / 2);
  bk::vector<std::int64_t> zeros{s, rows};
  const bk::vector<std::int64_t> two{s, {0, 1}};
  show("one_launch", [&] { bk::iota(s, zeros.slice(0, 1)); });
  const double microseconds = show("join", [&] { return bk::inner_join(s, left, right); });
  show("half_match", [&] { return bk::inner_join(s, left, half); });
  show("repeats", [&] { return bk::inner_join(s, right, left); });
  show("one_key", [&] { return bk::inner_join(s, two, zeros); });
  show("isin", [&] { return bk::isin(s, left, half); });
  finish(state, microseconds / 1e6);
}

/// A tenth of the usual rows come in `range(0)` batches. The multimap is queried after each.
void batches(benchmark::State& state, bk::device where) {
  workbench bench{where};
  const bk::stream& s = bench.s;
  bench.rows /= 10;
  const auto keys = sampled<std::int64_t>(bench.inputs, bench.rows, 1, bench.rows / 2);
  const std::size_t each = bench.rows / state.range(0);
  const double seconds = bench.measure(state, "key_index", [&] {
    bk::key_index<std::int64_t> index{s};
    for (std::size_t first = 0; first < keys.size(); first += each) {
      index.encode(s, keys.slice(first, each));
    }
  });
  bench.measure(state, "multimap", [&] {
    bk::multimap<std::int64_t, std::int64_t> map{s};
    while (map.size() < keys.size()) {
      const auto batch = keys.slice(map.size(), each);
      map.insert(s, batch, batch);
      require(map.retrieve(s, batch).values.size() >= each, "each row finds itself");
    }
  });
  finish(state, seconds);
}

}  // namespace

int main(int argc, char** argv) {
  for (const bk::device where : bk::device::all()) {
    const auto add = [&](const std::string& name, auto function, auto... arguments) {
      return once(benchmark::RegisterBenchmark(where.name() + "/" + name, function, where,
                                               arguments...))
          ->RangeMultiplier(10);
    };
    add("copies32", copies<std::uint32_t>)->Range(1, 1000);
    add("copies64", copies<std::uint64_t>)->Range(1, 1000);
    add("foreign_keys", foreign_keys, false)->Range(100, 10'000'000);
    add("skewed_left", foreign_keys, true)->Arg(10'000'000);
    add("skewed_right", skewed_right)->Arg(10'000'000);
    add("isin", isin)->Range(100, 10'000'000);
    add("short", short_sides)->Range(10, 1'000'000);
    add("batches", batches)->Range(1, 1000);
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
