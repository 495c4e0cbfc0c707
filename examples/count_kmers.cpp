// Counts the canonical k-mers of FASTA files, and those that each file shares with the first. The
// report repeats that with std::unordered_map.
#include "count_kmers.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <bykey/bykey.hpp>

namespace bk = bykey;
using namespace kmers;

namespace {

tally count_with_bykey(const bk::stream& s, const std::vector<genome>& genomes) {
  using counter = bk::hash_map<std::uint64_t, std::uint32_t>;
  tally result;
  std::optional<counter> first;
  counter all{s};
  all.reserve(s, total_size(genomes));

  for (const genome& kmers : genomes) {
    const bk::vector<std::uint64_t> keys{s, kmers};
    const bk::vector<std::uint32_t> ones{s, std::vector<std::uint32_t>(kmers.size(), 1)};
    counter own{s};
    own.reserve(s, keys.size());
    own.insert_or_apply(s, keys, ones, bk::plus{});
    result.distinct.push_back(own.size(s).get());

    const auto [distinct, counts] = own.items(s);
    all.insert_or_apply(s, distinct, counts, bk::plus{});
    if (first) {
      result.shared.push_back(first->count(s, distinct).get());
    } else {
      first = std::move(own);
    }
  }

  const auto [distinct, counts] = all.items(s);
  result.distinct_in_all = distinct.size();
  for (const std::uint32_t count : counts.to_host(s)) {
    result.highest_count = std::max(result.highest_count, count);
  }
  return result;
}

}  // namespace

int main(int argc, char** argv) {
  return run(argc, argv, [](const request& asked) {
    const bk::stream s{bk::device::parse(asked.device)};
    const std::vector<genome> genomes = read(asked);
    const auto [result, milliseconds] = timed([&] { return count_with_bykey(s, genomes); });
    const std::string threads = ", threads: " + std::to_string(bk::cpu_threads());
    report(asked, genomes, result, milliseconds,
           s.device().name() + (s.device().is_cpu() ? threads : ""));
  });
}
