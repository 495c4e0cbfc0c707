// The only file that calls MPI.
#include <bykey/mpi/communicator.hpp>

#include <vector>

#include <bykey/runtime/error.hpp>

// An extension of Open MPI and MPICH. It is null in a library that lacks it.
extern "C" [[gnu::weak]] int MPIX_Query_cuda_support();

namespace bykey::mpi {
namespace {

using bykey::detail::fail;

bool is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

class mpi_transport final : public transport {
 public:
  explicit mpi_transport(MPI_Comm ranks) {
    if (!is_running()) fail("communicator", "MPI is not running: call MPI_Init first");
    if (ranks == MPI_COMM_NULL) fail("communicator", "ranks is MPI_COMM_NULL");
    int joins_two_groups = 0;
    MPI_Comm_test_inter(ranks, &joins_two_groups);
    if (joins_two_groups != 0) fail("communicator", "ranks is an intercommunicator");
    MPI_Comm_rank(ranks, &rank_);
    MPI_Comm_size(ranks, &size_);
    requests_.resize(2 * static_cast<std::size_t>(size_));
    if (MPI_Comm_dup(ranks, &ranks_) != MPI_SUCCESS) {
      fail<error>("communicator", "MPI_Comm_dup failed");
    }
    // Ranks cannot agree on an error over a channel that has failed.
    MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_ARE_FATAL);
  }
  ~mpi_transport() override {
    if (is_running()) MPI_Comm_free(&ranks_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  bool is_open() const override { return is_running(); }
  bool is_cuda_aware() const override {
    return MPIX_Query_cuda_support != nullptr && MPIX_Query_cuda_support() == 1;
  }

  void all_gather(const void* mine, void* all, std::size_t bytes) override {
    const auto count = static_cast<int>(bytes);
    MPI_Allgather(mine, count, MPI_BYTE, all, count, MPI_BYTE, ranks_);
  }

  void broadcast(void* data, std::size_t bytes, int root) override {
    MPI_Bcast(data, static_cast<int>(bytes), MPI_BYTE, root, ranks_);
  }

  // Not MPI_Alltoallv, whose displacements are `int`s, too short to reach a row's final place.
  void exchange(std::span<const message> sends, std::span<const message> receives) override {
    constexpr int tag = 0;
    int count = 0;
    for (const auto& [peer, data, bytes] : receives) {
      MPI_Irecv(data, static_cast<int>(bytes), MPI_BYTE, peer, tag, ranks_, &requests_[count++]);
    }
    for (const auto& [peer, data, bytes] : sends) {
      MPI_Isend(data, static_cast<int>(bytes), MPI_BYTE, peer, tag, ranks_, &requests_[count++]);
    }
    MPI_Waitall(count, requests_.data(), MPI_STATUSES_IGNORE);
  }

 private:
  MPI_Comm ranks_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  std::vector<MPI_Request> requests_;
};

}  // namespace

communicator::communicator(MPI_Comm ranks, const team_options& options)
    : team{std::make_unique<mpi_transport>(ranks), options} {}

}  // namespace bykey::mpi
