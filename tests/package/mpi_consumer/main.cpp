#include <bykey/mpi.hpp>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const bykey::mpi::communicator world{MPI_COMM_WORLD};
  const bykey::stream s{world.best_device()};
  bykey::mpi::sharded_set<int> seen{s, world};
  const auto counts = seen.insert(s, bykey::vector<int>{s, {3, 5, 3}}).get();
  MPI_Finalize();
  return counts.inserted == 2 ? 0 : 1;
}
