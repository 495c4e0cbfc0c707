// Times each distributed call against the plain one on all rows, and counts the bytes that it
// sends.
//
//     mpi_benchmark [device] [rows in all] [threads a rank] [round bytes]
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <bykey/mpi.hpp>
#include <bykey/testing/generators.hpp>

namespace bk = bykey;
namespace mpi = bykey::mpi;
namespace agg = bykey::agg;

namespace {

using number = std::uint64_t;
using step = std::function<void()>;

/// A barrier that leaves the cores and the memory bus to the rank that is still working.
void wait_asleep() {
  MPI_Request request{};
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    std::this_thread::sleep_for(std::chrono::microseconds{200});
  }
}

class bench {
 public:
  bench(const mpi::team& world, bk::device where, std::size_t rows)
      : world_{world}, s_{where}, rows_{rows} {}

  void tables() const {
    const bk::vector keys = bk::testing::distinct<number>(s_, rows_, 1);
    const bk::vector queries = bk::testing::queries<number>(s_, rows_, 1, rows_, 1.0);
    std::optional<bk::hash_map<number, number>> plain;
    std::optional<mpi::sharded_map<number, number>> sharded;
    compare(
        "insert", [&] { plain->insert(s_, keys, queries); },
        [&] { sharded->insert(s_, mine(keys), mine(queries)); },
        [&] {
          if (world_.rank() == 0) plain.emplace(s_, rows_);
          sharded.emplace(s_, world_, rows_);
        });
    compare("find", [&] { plain->find(s_, queries); }, [&] { sharded->find(s_, mine(queries)); });
    const bk::vector skewed = bk::testing::zipf<number>(s_, rows_, 1, 1'000'000);
    compare(
        "find, Zipf", [&] { plain->find(s_, skewed); }, [&] { sharded->find(s_, mine(skewed)); });
    compare(
        "insert_or_apply, Zipf", [&] { plain->insert_or_apply(s_, skewed, keys, bk::plus{}); },
        [&] { sharded->insert_or_apply(s_, mine(skewed), mine(keys), bk::plus{}); });
    const auto few = queries.slice(0, 1000);
    compare(
        "find, 1000 keys", [&] { plain->find(s_, few); }, [&] { sharded->find(s_, few); }, [] {},
        1000 * world_.size());
  }

  void groups() const {
    const bk::vector values = bk::testing::uniform<number>(s_, rows_, 2);
    for (std::size_t groups = 1000; groups <= rows_; groups *= groups < 100'000 ? 100 : 10) {
      const bk::vector keys = bk::testing::sampled<number>(s_, rows_, 1, groups);
      compare(
          "group_by sum, " + std::to_string(groups) + " keys",
          [&] { (void)bk::group_by(s_, keys, agg::sum(values)); },
          [&] { (void)mpi::group_by(s_, world_, mine(keys), agg::sum(mine(values))); });
    }
    const bk::vector keys = bk::testing::distinct<number>(s_, rows_, 1);
    compare(
        "unique, distinct keys", [&] { (void)bk::unique(s_, keys); },
        [&] { (void)mpi::unique(s_, world_, mine(keys)); });
    const bk::vector right = bk::testing::queries<number>(s_, rows_, 1, rows_, 1.0);
    compare(
        "inner_join", [&] { (void)bk::inner_join(s_, keys, right); },
        [&] { (void)mpi::inner_join(s_, world_, mine(keys), mine(right)); }, [] {}, 2 * rows_);
  }

  /// What a rank among `parts` does to send two columns, short of sending them: for a model.
  void routing(std::size_t parts) const {
    if (world_.rank() > 0) return;
    const std::size_t round =
        std::min<std::size_t>(rows_, s_.device().is_cpu() ? 1 << 16 : 1 << 23);
    const bk::vector keys = bk::testing::distinct<number>(s_, rows_, 1);
    const bk::vector values = bk::testing::uniform<number>(s_, rows_, 2);
    bk::vector<std::uint32_t> order{s_, round};
    bk::vector<number> starts{s_, parts + 1};
    bk::vector<number> outbox{s_, round};
    const step work = [&] {
      for (std::size_t first = 0; first + round <= rows_; first += round) {
        bk::partition_by_key(s_, keys.slice(first, round), order, starts);
        for (const auto* each : {&keys, &values}) {
          bk::gather(s_, each->slice(first, round), order, bk::into(outbox));
          s_.wait();
        }
      }
    };
    work();
    std::printf("routing to %zu ranks: %.4f ns a row\n", parts,
                1e9 * seconds_of(work) / static_cast<double>(rows_ - rows_ % round));
  }

 private:
  bk::span<const number> mine(const bk::vector<number>& all) const {
    const std::size_t first = rows_ * world_.rank() / world_.size();
    return all.slice(first, rows_ * (world_.rank() + 1) / world_.size() - first);
  }

  double seconds_of(const step& work) const {
    s_.wait();
    const double start = MPI_Wtime();
    work();
    s_.wait();
    return MPI_Wtime() - start;
  }

  /// Rank 0 runs `plain` alone, in turn with all running `sharded`. Prints the medians of five
  /// runs, after one to warm up.
  void compare(
      const std::string& name, const step& plain, const step& sharded, const step& prepare = [] {},
      std::size_t keys = 0) const {
    constexpr int runs = 5;
    std::vector<double> alone;
    std::vector<double> together;
    std::uint64_t bytes = 0;
    for (int run = 0; run <= runs; ++run) {
      prepare();
      alone.push_back(world_.rank() == 0 ? seconds_of(plain) : 0);
      wait_asleep();
      MPI_Barrier(MPI_COMM_WORLD);
      const std::uint64_t before = world_.bytes_sent();
      together.push_back(seconds_of(sharded));
      bytes = world_.bytes_sent() - before;
    }
    MPI_Allreduce(MPI_IN_PLACE, together.data(), runs + 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (world_.rank() > 0) return;
    const auto median = [](std::vector<double>& times) {
      std::sort(times.begin() + 1, times.end());
      return times[1 + runs / 2];
    };
    std::printf("%-30s %10.3f %10.3f %9.2f %12.3f\n", name.c_str(), 1e3 * median(alone),
                1e3 * median(together), median(alone) / median(together),
                static_cast<double>(bytes) / static_cast<double>(keys > 0 ? keys : rows_));
    std::fflush(stdout);
  }

  const mpi::team& world_;
  bk::stream s_;
  std::size_t rows_;
};

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const auto number_at = [&](int index, double otherwise) {
    return static_cast<std::size_t>(index < argc ? std::stod(argv[index]) : otherwise);
  };
  const mpi::communicator world{MPI_COMM_WORLD, {.round_bytes = number_at(4, 0)}};
  const bk::device where = argc > 1 ? bk::device::parse(argv[1]) : world.best_device();
  const std::size_t rows = std::max<std::size_t>(number_at(2, where.is_cpu() ? 3e7 : 1e8), 1000);
  bk::set_cpu_threads(number_at(3, 1));
  if (world.rank() == 0) {
    std::printf("%zu rows of 64-bit keys and values on %s; ranks: %d, threads on each: %zu%s\n",
                rows, where.name().c_str(), world.size(), bk::cpu_threads(),
                world.is_staged(where) ? "; staged" : "");
    std::printf("%-30s %10s %10s %9s %12s\n", "", "plain ms", "ranks ms", "speed-up",
                "bytes a key");
  }
  const bench all{world, where, rows};
  all.tables();
  all.groups();
  for (const std::size_t parts : {2, 8, 64}) all.routing(parts);
  MPI_Finalize();
}
