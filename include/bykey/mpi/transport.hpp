// All that bykey asks of MPI. `communicator` supplies it from C, and Python from mpi4py, which is
// why the Python package is tied to no MPI library.
#pragma once

#include <cstddef>
#include <span>

namespace bykey::mpi {

/// Bytes to or from another rank: at least one, and fewer than 2^31.
struct message {
  int peer;
  void* data;
  std::size_t bytes;
};

/// A private channel among some processes. Its calls block, and a failure in one ends the job.
class transport {
 public:
  transport() = default;
  transport(const transport&) = delete;
  transport& operator=(const transport&) = delete;
  virtual ~transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// False once MPI has been finalized.
  virtual bool is_open() const = 0;
  /// Whether messages may lie in a GPU's memory.
  virtual bool is_cuda_aware() const = 0;

  /// Lays `bytes` bytes of every rank side by side in `all`.
  virtual void all_gather(const void* mine, void* all, std::size_t bytes) = 0;
  virtual void broadcast(void* data, std::size_t bytes, int root) = 0;
  /// Each list has at most one message for each peer.
  virtual void exchange(std::span<const message> sends, std::span<const message> receives) = 0;
};

}  // namespace bykey::mpi
