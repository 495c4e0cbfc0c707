// Every rank runs every test, in one order. The first failure ends the job, since the other ranks
// might wait for the one that left a test.
#include <catch2/catch_session.hpp>

#include <iostream>

#include "support.hpp"

namespace {

/// A table that outlives MPI refuses calls, and can be destroyed.
bool survives_finalize() {
  const bk::stream s{bk::device::cpu()};
  const mpi::sharded_set<int> set{s, mpi::communicator{MPI_COMM_WORLD}};
  MPI_Finalize();
  return message_of([&] { set.size(s); }) == "size: MPI has been finalized";
}

}  // namespace

int main(int argc, char** argv) {
  const std::string too_early = message_of([] { mpi::communicator{MPI_COMM_WORLD}; });
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);

  Catch::Session session;
  session.configData().runOrder = Catch::TestRunOrder::Declared;
  session.configData().abortAfter = 1;
  const int status = session.run(argc, argv);
  constexpr int all_skipped = 4;
  if (status != 0 && status != all_skipped) MPI_Abort(MPI_COMM_WORLD, 1);
  if (too_early.find("MPI_Init") != std::string::npos && survives_finalize()) return status;
  std::cerr << "A call outside MPI's lifetime was not refused.\n";
  return 1;
}
