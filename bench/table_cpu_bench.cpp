// Tables on the CPU, beside boost::unordered_flat_map and absl::flat_hash_map. The peers are
// reserved, take the same huge pages from the same heap, and use as many threads: one map a thread
// to build, and one shared map to look up. Each row shows G/s, and bykey over the better peer.
#include "peer_maps.hpp"

namespace {

using namespace bykey::bench;
namespace data = bykey::testing;

struct times {
  double build, hit, miss;
};

template <class T>
struct workload {
  workload(std::size_t keys_wanted, std::size_t thread_count)
      : count{keys_wanted},
        threads{thread_count},
        keys{data::distinct<T>(s, count, 1)},
        hits{data::queries<T>(s, count, 1, count, 1)},
        misses{data::queries<T>(s, count, 1, count, 0)} {}

  /// Times `find(queries)` on hits and on misses, and checks what it wrote.
  template <class Find>
  times with_lookups(double build, const Find& find) {
    const double hit = median_seconds(s, [&] { find(hits); });
    require(std::equal(hits.data(), hits.data() + count, values.data()), "hits give their values");
    const double miss = median_seconds(s, [&] { find(misses); });
    require(std::count(found.data(), found.data() + count, 1) == 0, "misses are not found");
    return {build, hit, miss};
  }

  times ours() {
    bk::static_map<T, T> map{s, count};
    const double build = median_seconds(
        s, [&] { map.clear(s); },
        [&] { require(map.insert(s, keys, keys).get().inserted == count, "all keys go in"); });
    return with_lookups(build,
                        [&](const auto& asked) { map.find(s, asked, bk::into(values, found)); });
  }

  template <class Map>
  times peer() {
    const std::size_t share = (count + threads - 1) / threads;
    std::vector<lone_map<Map>> maps(threads);
    const auto renew = [&](std::size_t size) {
      for (Map& map : maps) (map = Map{}).reserve(size);
    };
    const auto fill = [&](Map& map, std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) map.emplace(keys.data()[i], keys.data()[i]);
    };
    const double build = median_seconds(
        s, [&] { renew(share); },
        [&] {
          bk::detail::cpu::parallel_ranges(count, share, [&](std::size_t begin, std::size_t end) {
            fill(maps[begin / share], begin, end);
          });
        });
    if (threads > 1) {
      maps.resize(1);
      renew(count);
      fill(maps[0], 0, count);
    }
    return with_lookups(build, [&](const auto& asked) {
      bk::detail::cpu::parallel_ranges(count, share, [&](std::size_t begin, std::size_t end) {
        const Map& map = maps[0];
        const T* in = asked.data();
        T* out = values.data();
        bk::flag* flags = found.data();
        for (std::size_t i = begin; i < end; ++i) {
          const auto entry = map.find(in[i]);
          out[i] = entry != map.end() ? entry->second : 0;
          flags[i] = entry != map.end();
        }
      });
    });
  }

  bk::stream s{bk::device::cpu()};
  std::size_t count, threads;
  bk::vector<T> keys, hits, misses, values{s, count};
  bk::vector<bk::flag> found{s, count};
};

template <class T>
void cpu_table(benchmark::State& state) {
  bk::set_cpu_threads(state.range(1));
  workload<T> work(state.range(0), state.range(1));
  const times ours = work.ours();
  const times boost = work.template peer<boost_map<T>>();
  const times absl = work.template peer<absl_map<T>>();
  for (const auto& [name, phase] :
       {std::pair{"build", &times::build}, {"hit", &times::hit}, {"miss", &times::miss}}) {
    report_rate(state, name, work.count, ours.*phase);
    state.counters[name + std::string{"_x"}] = std::min(boost.*phase, absl.*phase) / ours.*phase;
  }
  finish(state, ours.build);
}

void sizes(benchmark::Benchmark* family) {
  once(family)
      ->ArgNames({"keys", "threads"})
      ->ArgsProduct({{10'000, 1'000'000, 30'000'000}, {1, 2}});
}

BENCHMARK(cpu_table<std::uint32_t>)->Apply(sizes);
BENCHMARK(cpu_table<std::uint64_t>)->Apply(sizes);

}  // namespace
