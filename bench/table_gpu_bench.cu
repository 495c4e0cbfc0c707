// Tables on the GPU, and the card's own limits. Figures are G/s unless their name says otherwise.
#include <bykey/core/hash.hpp>

#include "measure.hpp"

namespace {

using namespace bykey::bench;
namespace data = bykey::testing;

/// Runs `body` on a new GPU stream, and shows the time that it returns.
template <class Body>
void on_gpu(benchmark::State& state, const Body& body) {
  if (bk::device::best().is_cpu()) return state.SkipWithMessage("no GPU");
  finish(state, body(bk::stream{bk::device::cuda()}));
}

template <class T>
struct count_wrong {
  __device__ void operator()(std::size_t i) const {
    if (found[i] != hit || values[i] != (hit ? asked[i] : 0)) atomicAdd(wrong, 1);
  }
  const T *asked, *values;
  const bk::flag* found;
  bool hit;
  unsigned* wrong;
};

/// Times lookups in a map whose values are its keys, and checks every answer.
template <class Map, class T>
double time_find(const bk::stream& s, const Map& map, const bk::vector<T>& asked, bool hit) {
  bk::vector<T> values{s, asked.size()};
  bk::vector<bk::flag> found{s, asked.size()};
  const double seconds = median_seconds(s, [&] { map.find(s, asked, bk::into(values, found)); });
  bk::vector<unsigned> wrong{s, 1};
  bk::detail::gpu::for_each_index(
      s, asked.size(),
      count_wrong<T>{asked.data(), values.data(), found.data(), hit, wrong.data()});
  require(wrong.to_host(s)[0] == 0, "every lookup is right");
  return seconds;
}

struct random_read {
  __device__ void operator()(std::size_t i) const {
    const uint4 seen = sectors[2 * (bk::detail::mix(i) % count)];
    if (seen.x == 1) sectors[0] = seen;
  }
  uint4* sectors;
  std::uint32_t count;
};

struct random_atomic : random_read {
  __device__ void operator()(std::size_t i) const {
    if (atomicCAS(&sectors[2 * (bk::detail::mix(i) % count)].x, 0, 2) == 1) sectors[0] = {};
  }
};

void card_limits(benchmark::State& state) {
  on_gpu(state, [&](const bk::stream& s) {
    constexpr std::uint32_t count = 50'000'000;
    bk::vector<uint4> from{s, 2 * std::size_t{count}};
    bk::vector<uint4> to{s, from.size()};
    const std::size_t bytes = from.size() * sizeof(uint4);
    const double copy =
        median_seconds(s, [&] { bk::detail::copy_bytes(s, to.data(), from.data(), bytes); });
    report_rate(state, "copy_GB", 2 * bytes, copy);
    const auto rate = [&](const char* name, const auto& access) {
      report_rate(state, name, count,
                  median_seconds(s, [&] { bk::detail::gpu::for_each_index(s, count, access); }));
    };
    rate("random_read", random_read{from.data(), count});
    rate("random_atomic", random_atomic{{from.data(), count}});
    rate("cached_read", random_read{from.data(), count / 100});
    return copy;
  });
}

/// Distinct keys into an empty static table, then shuffled hits and misses, and erasing all.
template <class T>
void table(benchmark::State& state) {
  on_gpu(state, [&](const bk::stream& s) {
    const auto count = static_cast<std::size_t>(state.range(0));
    const auto keys = data::distinct<T>(s, count, 1);
    const bk::vector<T> values{s, keys};
    bk::static_map<T, T> map{
        s,
        count,
        {static_cast<double>(state.range(1)) / 100, static_cast<bk::plan>(state.range(2))}};
    const double insert = median_seconds(
        s, [&] { map.clear(s); }, [&] { static_cast<void>(map.insert(s, keys, values)); });
    require(map.size(s).get() == count, "all keys go in");
    report_rate(state, "insert", count, insert);
    report_rate(state, "hit", count,
                time_find(s, map, data::queries<T>(s, count, 1, count, 1), true));
    report_rate(state, "miss", count,
                time_find(s, map, data::queries<T>(s, count, 1, count, 0), false));
    report_rate(state, "erase", count,
                median_seconds(
                    s, [&] { static_cast<void>(map.insert(s, keys, values)); },
                    [&] { map.erase(s, keys); }));
    require(map.size(s).get() == 0, "all keys go");
    return insert;
  });
}

/// Batches too small to partition, on a table of 10^8 keys.
template <class T>
void small_batch(benchmark::State& state) {
  on_gpu(state, [&](const bk::stream& s) {
    constexpr std::size_t size = 100'000'000;
    const auto count = static_cast<std::size_t>(state.range(0));
    bk::static_map<T, T> map{s, size};
    const auto keys = data::distinct<T>(s, size, 1);
    // Each run takes other keys, so that none finds its buckets in the cache.
    std::size_t done = size - 10 * count;
    static_cast<void>(map.insert(s, keys.slice(0, done), keys.slice(0, done)));
    std::vector<double> runs;
    for (; done < size; done += count) {
      const auto part = keys.slice(done, count);
      runs.push_back(seconds_of(s, [&] { static_cast<void>(map.insert(s, part, part)); }));
    }
    std::ranges::sort(runs);
    require(map.size(s).get() == size, "all keys go in");
    report_rate(state, "insert", count, runs[5]);
    report_rate(state, "hit", count,
                time_find(s, map, data::queries<T>(s, count, 1, size, 1), true));
    report_rate(state, "miss", count,
                time_find(s, map, data::queries<T>(s, count, 1, size, 0), false));
    return runs[5];
  });
}

/// 10^8 rows of which a given percentage repeat an earlier key; 100 assigns to a full table, and
/// -1 draws keys by Zipf's law.
template <class T>
void duplicates(benchmark::State& state) {
  on_gpu(state, [&](const bk::stream& s) {
    constexpr std::size_t count = 100'000'000;
    const std::int64_t percent = state.range(0);
    const std::size_t key_count = percent == 100 ? count : count / 100 * (100 - percent);
    const auto keys = percent < 0 ? data::zipf<T>(s, count, 1, count)
                                  : data::queries<T>(s, count, 1, key_count, 1);
    const bk::vector<T> values{s, keys};
    bk::static_map<T, T> map{s, count};
    double seconds = 0;
    for (const auto rule : {bk::duplicates::any, bk::duplicates::ordered}) {
      seconds = median_seconds(
          s,
          [&] {
            if (percent < 100) map.clear(s);
          },
          [&] {
            static_cast<void>(percent < 100 ? map.insert(s, keys, values, rule)
                                            : map.insert_or_assign(s, keys, values, rule));
          });
      require(percent < 0 || map.size(s).get() == key_count, "each key goes in once");
      report_rate(state, rule == bk::duplicates::any ? "any" : "ordered", count, seconds);
    }
    report_rate(state, "hit", count, time_find(s, map, keys, true));
    report_rate(state, "apply", count,
                median_seconds(
                    s, [&] { map.clear(s); },
                    [&] { static_cast<void>(map.insert_or_apply(s, keys, values, bk::plus{})); }));
    return seconds;
  });
}

/// A growing table with default options: made, filled in `batches` and freed, all inside the time.
template <class T>
void growing(benchmark::State& state) {
  on_gpu(state, [&](const bk::stream& s) {
    constexpr std::size_t count = 60'000'000;
    const std::size_t each = count / state.range(0);
    const auto keys = data::distinct<T>(s, count, 1);
    const double seconds = median_seconds(s, [&] {
      bk::hash_map<T, T> map{s};
      for (std::size_t at = 0; at < count; at += each)
        map.insert(s, keys.slice(at, each), keys.slice(at, each));
      require(map.size(s).get() == count, "all keys go in");
    });
    report_rate(state, "insert", count, seconds);
    return seconds;
  });
}

__global__ void empty_kernel() {}

/// Microseconds from the host's call to the end of its wait, for 1,000 keys.
void call_cost(benchmark::State& state) {
  on_gpu(state, [&](const bk::stream& s) {
    const bk::stream host{bk::device::cpu()};
    const auto keys = data::distinct<std::uint64_t>(s, 1000, 1);
    bk::vector<std::uint64_t> values{s, keys.size()};
    bk::static_map<std::uint64_t, std::uint64_t> map{s, keys.size()};
    const auto time = [&](const char* name, const auto& prepare, const auto& call) {
      const double seconds =
          median_seconds(host, [&] { prepare(), s.wait(); }, [&] { call(), s.wait(); });
      state.counters[name] = seconds * 1e6;
      return seconds;
    };
    time("empty_us", [] {}, [&] { empty_kernel<<<1, 32, 0, s.native()>>>(); });
    const auto insert = [&] { static_cast<void>(map.insert(s, keys, keys)); };
    time("erase_us", insert, [&] { map.erase(s, keys); });
    time("find_us", insert, [&] { map.find(s, keys, bk::into(values)); });
    return time("insert_us", [&] { map.clear(s); }, insert);
  });
}

void table_cells(benchmark::Benchmark* family) {
  once(family)->ArgNames({"keys", "load", "plan"});
  // Plan 0 is the automatic one, and plan 1 the direct path.
  family->Args({100'000'000, 50, 0})->Args({100'000'000, 90, 0})->Args({100'000'000, 50, 1});
  family->ArgsProduct({{1'000'000, 10'000'000}, {50}, {0}});
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define BOTH_WIDTHS(family, ...)                \
  BENCHMARK(family<std::uint32_t>) __VA_ARGS__; \
  BENCHMARK(family<std::uint64_t>) __VA_ARGS__
// NOLINTEND(bugprone-macro-parentheses)

BENCHMARK(card_limits)->Apply(once);
BOTH_WIDTHS(table, ->Apply(table_cells));
BOTH_WIDTHS(small_batch, ->Apply(once)->Arg(4'000'000));
BOTH_WIDTHS(duplicates, ->Apply(once)->Arg(1)->Arg(50)->Arg(100)->Arg(-1));
BOTH_WIDTHS(growing, ->Apply(once)->Arg(1)->Arg(60));
BENCHMARK(call_cost)->Apply(once);

}  // namespace
