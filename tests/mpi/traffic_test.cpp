// What is sent, what memory it takes, and how the library gets on with its caller's MPI.
#include <sched.h>

#include "support.hpp"

TEST_CASE("a hot key is sent once by each rank") {
  const scene at{BYKEY_STREAM()};
  const bk::stream& s = at.s;
  // Six rows in ten have one key, and the others differ.
  bk::vector keys = distinct<std::int64_t>(s, rows_in_all, at.world.rank());
  bk::fill(s, keys.slice(0, keys.size() * 6 / 10), 42);
  mpi::sharded_map<std::int64_t, std::int64_t> map{s, at.world};
  const auto rows_sent = [&](std::size_t row_bytes, const auto& work) {
    const std::uint64_t before = at.world.bytes_sent();
    work();
    return (at.world.bytes_sent() - before) / row_bytes;
  };
  const std::size_t others = keys.size() * 4 / 10;
  CHECK(rows_sent(16, [&] { map.insert_or_assign(s, keys, keys); }) <= others);
  CHECK(rows_sent(8 + 9, [&] { map.find(s, keys); }) <= others);
  CHECK(rows_sent(16, [&] { (void)mpi::group_by(s, at.world, keys, agg::sum(keys)); }) <= others);
  CHECK(rows_sent(8, [&] { map.erase(s, keys); }) <= others);
}

TEST_CASE("a lookup holds one round at a time, and an insert its share of the rows") {
  limited_memory memory;
  constexpr std::size_t round_bytes = 64 << 10;
  const scene at{BYKEY_STREAM().with_memory(memory), deal::even, {.round_bytes = round_bytes}};
  if (at.world.size() == 1) return;
  const bk::stream& s = at.s;
  const std::size_t size = 200'000;
  const bk::vector keys = distinct<std::int64_t>(s, size, 1, size * at.world.rank());
  mpi::sharded_set<std::int64_t> set{
      s, at.world, size * at.world.size(), {.plan = bk::plan::direct}};
  bk::vector<bk::flag> found{s, size};
  const auto scratch_of = [&](const auto& work) {
    memory.reset_peak();
    work();
    return memory.stats().peak_bytes - memory.stats().bytes_in_use;
  };
  CHECK(scratch_of([&] { set.insert(s, keys); }) < 2 * size * sizeof(std::int64_t));
  CHECK(scratch_of([&] { set.contains(s, keys, bk::into(found)); }) < 8 * round_bytes);
  CHECK_THAT(found, equals(s, std::vector<bk::flag>(size, 1)));
}

TEST_CASE("the caller's own messages are left alone") {
  const scene at{BYKEY_STREAM()};
  int received = 0;
  MPI_Request any{};
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &any);
  const bk::vector keys = sequence<int>(at.s, 100);
  CHECK(mpi::sharded_set<int>{at.s, at.world}.insert(at.s, keys).get().inserted == 100);
  const int sent = 7;
  MPI_Send(&sent, 1, MPI_INT, at.world.rank(), 0, MPI_COMM_WORLD);
  MPI_Wait(&any, MPI_STATUS_IGNORE);
  CHECK(received == 7);
}

TEST_CASE("teams of some ranks work side by side, and outlive the caller's communicator") {
  const scene at{BYKEY_STREAM()};
  MPI_Comm half{};
  MPI_Comm_split(MPI_COMM_WORLD, at.world.rank() % 2, 0, &half);
  const mpi::communicator team{half};
  MPI_Comm_free(&half);
  mpi::sharded_set<int> set{at.s, team};
  set.insert(at.s, bk::vector<int>{at.s, {at.world.rank()}});
  CHECK(std::cmp_equal(set.size(at.s).get(), (at.world.size() + 1 - at.world.rank() % 2) / 2));
  CHECK_THROWS_WITH(mpi::communicator{MPI_COMM_NULL}, ContainsSubstring("MPI_COMM_NULL"));
}

TEST_CASE("ranks may be on different devices") {
  const bk::stream gpu = BYKEY_STREAM();
  const mpi::communicator world{MPI_COMM_WORLD};
  const scene at{world.rank() == 0 ? bk::stream{bk::device::cpu()} : gpu};
  const bk::vector keys = keys_of<std::int64_t>(at.s, spread::seldom_repeated, 1);
  const bk::vector whole = bk::unique(at.s, keys).keys;
  CHECK_THAT(mpi::unique(at.s, world, at.mine(keys)).keys, equals(at.s, at.owned(whole, whole)));
}

TEST_CASE("the ranks of a host share its cores") {
  bk::set_cpu_threads(0);
  const std::size_t all = bk::cpu_threads();
  const mpi::communicator keeping{MPI_COMM_WORLD, {.share_cores = false}};
  CHECK(bk::cpu_threads() == all);
  const mpi::communicator world{MPI_COMM_WORLD};
  cpu_set_t mine{};
  sched_getaffinity(0, sizeof mine, &mine);
  MPI_Allreduce(MPI_IN_PLACE, &mine, sizeof mine, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
  const std::int64_t threads =
      over_all_ranks(static_cast<std::int64_t>(bk::cpu_threads()), MPI_SUM);
  CHECK(threads <= std::max(CPU_COUNT(&mine), world.size()));
}
