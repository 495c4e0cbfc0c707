// How ranks stay in step, and agree on errors.
//
// Every communication starts with a *checkpoint*: an all-gather of one fixed shape. Nothing throws
// between a checkpoint and the end of its communication, and every call ends with a checkpoint. So
// a rank that throws anywhere knows what the others will do next. It joins that checkpoint as
// failed, and all throw its error. The code of a call needs no error handling of its own.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <sstream>
#include <vector>

#include <bykey/mpi/team.hpp>
#include <bykey/runtime/error.hpp>

namespace bykey::mpi::detail {

using bykey::detail::fail;

/// What a rank brings to a checkpoint.
struct rank_status {
  std::uint64_t number;
  /// A hash of the description of the call.
  std::uint64_t signature;
  /// How many collective calls the rank is inside of.
  std::uint32_t depth;
  std::uint32_t failed;
};

struct team_state {
  std::unique_ptr<transport> channel;
  team_options options;
  int rank = channel->rank();
  int size = channel->size();
  int rank_on_host = 0;
  std::uint64_t tables_made = 0;
  std::uint64_t bytes_sent = 0;
  /// Kept between calls, since pinning memory is slow.
  std::shared_ptr<std::byte> staging_buffer = {};
  std::size_t staging_bytes = 0;
  bool staging_is_pinned = false;

  std::vector<rank_status> statuses = std::vector<rank_status>(size);
  std::uint32_t depth = 0;
  /// An error that all ranks know. Until this rank has left the call at `failure_depth`, as the one
  /// that failed has, it throws that in place of any communication.
  std::exception_ptr failure = {};
  std::uint32_t failure_depth = 0;

  bool is_staged(device where) const {
    if (options.staging != staging::automatic) return options.staging == staging::always;
    return where.is_cuda() && !channel->is_cuda_aware();
  }
};

/// One number from each rank.
struct shared_numbers {
  std::uint64_t total = 0;
  std::uint64_t greatest = 0;
  /// The sum over the ranks below this one.
  std::uint64_t before = 0;
};

/// One collective call on one rank.
class collective {
 public:
  /// Returns `body(call)`, or throws the same error on all ranks.
  template <class Body>
  static auto run(const char* name, const team& ranks, const Body& body) {
    collective call{name, ranks};
    if constexpr (std::is_void_v<decltype(body(call))>) {
      call.guard([&] { body(call); });
    } else {
      std::optional<decltype(body(call))> result;
      call.guard([&] { result.emplace(body(call)); });
      return std::move(*result);
    }
  }

  /// Adds to the arguments that must be the same on all ranks.
  template <class... Parts>
  void describe(const Parts&... parts) {
    if (state.size == 1) return;
    std::ostringstream text;
    (text << ... << parts);
    description_ += text.str();
  }
  bool is_described() const { return !description_.empty(); }

  /// Throws if a rank has failed or is in another call. Otherwise all ranks have come this far.
  shared_numbers checkpoint(std::uint64_t number = 0);

  const char* const name;
  team_state& state;

 private:
  collective(const char* call, const team& ranks);

  void guard(function_ref<void()> body);
  void meet(std::uint64_t number, const std::exception_ptr& mine);
  std::exception_ptr shared_error(int rank, const std::exception_ptr& mine) const;
  std::exception_ptr mismatch_with(int rank) const;

  std::string description_;
};

}  // namespace bykey::mpi::detail
