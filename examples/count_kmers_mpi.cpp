// count_kmers.cpp on the ranks of an MPI job. Each rank counts a slice of each genome, and holds
// the k-mers that it owns.
#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include <bykey/mpi.hpp>

#include "count_kmers.hpp"

namespace bk = bykey;
using namespace kmers;

namespace {

std::span<const std::uint64_t> my_slice(const bk::mpi::team& world, const genome& kmers) {
  const auto start = [&](int rank) { return kmers.data() + kmers.size() * rank / world.size(); };
  return {start(world.rank()), start(world.rank() + 1)};
}

tally count_on_ranks(const bk::stream& s, const bk::mpi::team& world,
                     const std::vector<genome>& genomes) {
  using counter = bk::mpi::sharded_map<std::uint64_t, std::uint32_t>;
  tally result;
  std::optional<counter> first;
  counter all{s, world, total_size(genomes)};

  for (const genome& kmers : genomes) {
    const bk::vector<std::uint64_t> keys{s, my_slice(world, kmers)};
    counter own{s, world, kmers.size()};
    own.insert_or_apply(s, keys, bk::vector<std::uint32_t>{s, keys.size(), 1}, bk::plus{});
    result.distinct.push_back(own.size(s).get());

    // A key has one owner in all tables of a team, so none of these leaves its rank.
    const auto [distinct, counts] = own.items(s);
    all.insert_or_apply(s, distinct, counts, bk::plus{});
    if (first) result.shared.push_back(first->count(s, distinct).get());
    if (!first) first = std::move(own);
  }

  result.distinct_in_all = all.size(s).get();
  result.highest_count = bk::reduce(s, all.items(s).second, 0, bk::maximum{}).get();
  return result;
}

void count_and_report(const bk::mpi::team& world, const request& asked) {
  std::optional<bk::stream> s;
  std::vector<genome> genomes;
  // If one rank cannot read a file, all stop.
  world.together([&] {
    s.emplace(asked.device == "best" ? world.best_device() : bk::device::parse(asked.device));
    genomes = read(asked);
  });
  auto [result, milliseconds] = timed([&] {
    tally mine;
    world.together([&] { mine = count_on_ranks(*s, world, genomes); });
    MPI_Allreduce(MPI_IN_PLACE, &mine.highest_count, 1, MPI_UINT32_T, MPI_MAX, MPI_COMM_WORLD);
    return mine;
  });
  if (world.rank() > 0) return;
  std::string where = s->device().name() + ", ranks: " + std::to_string(world.size());
  if (s->device().is_cpu()) where += ", threads on each: " + std::to_string(bk::cpu_threads());
  report(asked, genomes, result, milliseconds, where);
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const bk::mpi::communicator world{MPI_COMM_WORLD};
  const int status = run(
      argc, argv, [&](const request& asked) { count_and_report(world, asked); }, world.rank() == 0);
  MPI_Finalize();
  return status;
}
