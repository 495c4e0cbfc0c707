#pragma once

#include <mpi.h>

#include <bykey/mpi/team.hpp>

namespace bykey::mpi {

/// The ranks of an MPI communicator. It works on a duplicate, so its messages never meet the
/// caller's, and it may be destroyed after `MPI_Finalize`.
class communicator : public team {
 public:
  /// Collective. Throws unless MPI is running and `ranks` is an intracommunicator.
  explicit communicator(MPI_Comm ranks, const team_options& options = {});
};

}  // namespace bykey::mpi
