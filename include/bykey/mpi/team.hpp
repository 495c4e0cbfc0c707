#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <bykey/mpi/transport.hpp>
#include <bykey/runtime/device.hpp>
#include <bykey/runtime/function_ref.hpp>

namespace bykey::mpi {

/// How rows reach MPI.
enum class staging : std::uint8_t {
  /// From where they lie, unless that is a GPU and MPI does not report that it is CUDA-aware.
  automatic,
  /// From where they lie: for a CUDA-aware MPI that cannot report it.
  never,
  /// Through a buffer on the host, which is pinned for a GPU.
  always,
};

struct team_options {
  /// Decides which rank owns each key, and must be the same on all. Draw it at random where keys
  /// come from someone who might aim them at one rank.
  std::uint64_t seed = 0;
  /// The most that a rank sends of one column in one round, up to 2^30. 0 suits the device.
  std::size_t round_bytes = 0;
  mpi::staging staging = staging::automatic;
  /// Lowers `cpu_threads()` to this rank's share of the cores that other ranks may run on too.
  bool share_cores = true;
};

namespace detail {
class collective;
struct team_state;
}  // namespace detail

/// The ranks that make calls together. Make one as a `communicator`; copies name the same team.
///
/// A *collective* call is made by every rank, in the same order, and by one thread of each at a
/// time. If it fails on any rank, or if the ranks' calls, types or options differ, it throws the
/// same error on all, containers hold what they held, and the next call works.
class team {
 public:
  /// Collective.
  explicit team(std::unique_ptr<transport> channel, const team_options& options = {});

  int rank() const;
  int size() const;
  /// One of this host's GPUs, which its ranks take in turn, or else the CPU.
  device best_device() const;
  /// Whether rows on `where` reach MPI through a buffer on the host.
  bool is_staged(device where) const;
  /// The bytes of keys, values and answers that this rank has sent to others.
  std::uint64_t bytes_sent() const;

  /// Runs `work`, which may make collective calls. If it throws on any rank, this throws the same
  /// `error` on all, so that none is left waiting. Collective.
  void together(function_ref<void()> work) const;
  /// Throws unless every rank gives the same text. Collective.
  void require_same(const char* call, const std::string& text) const;

 private:
  friend class detail::collective;

  std::shared_ptr<detail::team_state> state_;
};

}  // namespace bykey::mpi
