// Bloom filters beside Boost.Bloom, and HyperLogLog, on the CPU. Figures are G/s unless their name
// says otherwise.
#include <numeric>

#include "measure.hpp"

// Boost.Bloom came with Boost 1.89, and its bulk calls with 1.90.
#include <boost/version.hpp>
#if BOOST_VERSION >= 109000
#include <boost/bloom.hpp>
#endif

namespace {

using namespace bykey::bench;
namespace data = bykey::testing;
using key = std::uint64_t;

constexpr std::size_t rows = 1 << 24;

/// Keys are drawn from a pool of one for every 16 bits of the filter, and at most `rows`. Half the
/// queries come from that pool.
struct workload {
  explicit workload(std::size_t size)
      : bytes{size},
        items{std::min(bytes / 2, rows)},
        keys{data::sampled<key>(s, rows, 1, items)},
        asked{data::queries<key>(s, rows, 1, items, 0.5)} {}

  template <class Clear, class Add, class Query>
  void time(benchmark::State& state, const Clear& clear, const Add& add, const Query& query) {
    const double seconds = median_seconds(s, clear, add);
    report_rate(state, "add", rows, seconds);
    report_rate(state, "query", rows, median_seconds(s, query));
    state.counters["percent_passed"] =
        100.0 * std::accumulate(found.begin(), found.end(), 0) / rows;
    finish(state, seconds);
  }

  bk::stream s{bk::device::cpu()};
  std::size_t bytes, items;
  bk::vector<key> keys, asked;
  std::vector<bk::flag> found = std::vector<bk::flag>(rows);
};

void bloom(benchmark::State& state) {
  bk::set_cpu_threads(state.range(1));
  workload work{static_cast<std::size_t>(state.range(0)) << 10};
  bk::bloom_filter<key> filter{work.s, work.bytes};
  work.time(
      state, [&] { filter.clear(work.s); }, [&] { filter.add(work.s, work.keys); },
      [&] { filter.contains(work.s, work.asked, bk::into(work.found)); });
}

#if BOOST_VERSION >= 109000
/// The peer's filter of the same shape, through its bulk calls. It adds on one thread only.
void boost_bloom(benchmark::State& state) {
  bk::set_cpu_threads(state.range(1));
  workload work{static_cast<std::size_t>(state.range(0)) << 10};
  boost::bloom::filter<key, 1, boost::bloom::fast_multiblock32<8>, 0, boost::hash<key>,
                       heap_allocator<unsigned char>>
      filter{8 * work.bytes};
  const auto query = [&](std::size_t begin, std::size_t end) {
    bk::flag* out = work.found.data() + begin;
    filter.may_contain(work.asked.data() + begin, work.asked.data() + end,
                       [&out](key, bool passes) { *out++ = passes; });
  };
  work.time(
      state, [&] { filter.clear(); },
      [&] { filter.insert(work.keys.data(), work.keys.data() + rows); },
      [&] { bk::detail::cpu::parallel_ranges(rows, 1 << 16, query); });
}
#endif

void hyperloglog(benchmark::State& state) {
  bk::set_cpu_threads(state.range(1));
  const bk::stream s{bk::device::cpu()};
  const auto keys = data::distinct<key>(s, rows, 1);
  bk::hyperloglog<key> sketch{s, static_cast<int>(state.range(0))};
  const double seconds = median_seconds(s, [&] { sketch.clear(s); }, [&] { sketch.add(s, keys); });
  report_rate(state, "add", rows, seconds);
  finish(state, seconds);
}

/// One, two and all.
std::vector<std::int64_t> thread_counts() {
  std::vector<std::int64_t> counts{1, 2};
  if (bk::cpu_threads() > 2) counts.push_back(static_cast<std::int64_t>(bk::cpu_threads()));
  return counts;
}

void bloom_cells(benchmark::Benchmark* family) {
  once(family)
      ->ArgNames({"KiB", "threads"})
      ->ArgsProduct({{128, 16 << 10, 256 << 10}, thread_counts()});
}

BENCHMARK(bloom)->Apply(bloom_cells);
#if BOOST_VERSION >= 109000
BENCHMARK(boost_bloom)->Apply(bloom_cells);
#endif
BENCHMARK(hyperloglog)
    ->Apply(once)
    ->ArgNames({"precision", "threads"})
    ->ArgsProduct({{14, 18}, thread_counts()});

}  // namespace
