#include <bykey/mpi/team.hpp>

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include <bykey/cpu/parallel.hpp>

#include "collective.hpp"

namespace bykey::mpi {

using namespace detail;

namespace {

/// Keeps each message within the `int` that MPI counts in.
constexpr std::size_t most_round_bytes = std::size_t{1} << 30;

/// Where a rank runs.
struct seat {
  char host[128];
  cpu_set_t cores;
};

void meet_neighbours(collective& call) {
  team_state& state = call.state;
  seat mine{};
  gethostname(mine.host, sizeof mine.host - 1);
  sched_getaffinity(0, sizeof mine.cores, &mine.cores);
  std::vector<seat> seats(state.size);
  call.checkpoint();
  state.channel->all_gather(&mine, seats.data(), sizeof mine);

  std::size_t on_my_cores = 0;
  for (int rank = 0; rank < state.size; ++rank) {
    seat& other = seats[rank];
    if (std::strcmp(other.host, mine.host) != 0) continue;
    if (rank < state.rank) ++state.rank_on_host;
    CPU_AND(&other.cores, &other.cores, &mine.cores);
    if (CPU_COUNT(&other.cores) > 0) ++on_my_cores;
  }
  if (state.options.share_cores && on_my_cores > 1) {
    set_cpu_threads(
        std::clamp<std::size_t>(CPU_COUNT(&mine.cores) / on_my_cores, 1, cpu_threads()));
  }
}

}  // namespace

team::team(std::unique_ptr<transport> channel, const team_options& options)
    : state_{new team_state{std::move(channel), options}} {
  collective::run("communicator", *this, [&](collective& call) {
    if (options.round_bytes > most_round_bytes) {
      fail(call.name, "round_bytes is ", options.round_bytes, ", above ", most_round_bytes);
    }
    call.describe("seed ", options.seed);
    meet_neighbours(call);
  });
}

int team::rank() const { return state_->rank; }
int team::size() const { return state_->size; }
bool team::is_staged(device where) const { return state_->is_staged(where); }
std::uint64_t team::bytes_sent() const { return state_->bytes_sent; }

device team::best_device() const {
  const std::vector<device> all = device::all();
  return all.size() == 1 ? all[0] : all[1 + state_->rank_on_host % (all.size() - 1)];
}

void team::together(function_ref<void()> work) const {
  collective::run("together", *this, [&](collective&) { work(); });
}

void team::require_same(const char* name, const std::string& text) const {
  collective::run(name, *this, [&](collective& call) { call.describe(text); });
}

}  // namespace bykey::mpi
