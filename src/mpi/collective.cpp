#include "collective.hpp"

#include <algorithm>
#include <new>
#include <string_view>

namespace bykey::mpi::detail {
namespace {

enum class error_kind : std::uint8_t { other, invalid_argument, out_of_memory, device };

/// Text as it travels. It takes no memory from the heap, which may be what ran out.
struct notice {
  error_kind kind = error_kind::other;
  char text[1023] = {};

  notice() = default;
  notice(error_kind of, std::string_view words) : kind{of} { words.copy(text, sizeof text - 1); }
};

notice notice_of(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const invalid_argument& e) {
    return {error_kind::invalid_argument, e.what()};
  } catch (const out_of_memory& e) {
    return {error_kind::out_of_memory, e.what()};
  } catch (const std::bad_alloc&) {
    return {error_kind::out_of_memory, "the host is out of memory"};
  } catch (const device_error& e) {
    return {error_kind::device, e.what()};
  } catch (const std::exception& e) {
    return {error_kind::other, e.what()};
  } catch (...) {
    return {error_kind::other, "an unknown exception was thrown"};
  }
}

std::exception_ptr error_of(error_kind kind, const std::string& text) {
  switch (kind) {
    case error_kind::invalid_argument: return std::make_exception_ptr(invalid_argument{text});
    case error_kind::out_of_memory: return std::make_exception_ptr(out_of_memory{text});
    case error_kind::device: return std::make_exception_ptr(device_error{text});
    default: return std::make_exception_ptr(error{text});
  }
}

/// FNV-1a, which is the same in every build, as `std::hash` need not be.
std::uint64_t hash_of(std::string_view text, std::uint64_t hash = 0xCBF29CE484222325) {
  for (const unsigned char letter : text) hash = (hash ^ letter) * 0x100000001B3;
  return hash;
}

team_state& open_state(const char* call, const std::shared_ptr<team_state>& state) {
  if (!state) fail(call, "the team or table has been moved from");
  if (!state->channel->is_open()) fail(call, "MPI has been finalized");
  return *state;
}

}  // namespace

collective::collective(const char* call, const team& ranks)
    : name{call}, state{open_state(call, ranks.state_)} {}

void collective::guard(function_ref<void()> body) {
  if (state.size == 1) return body();
  struct level {
    team_state& state;
    ~level() {
      if (--state.depth < state.failure_depth) state.failure = nullptr;
    }
  };
  ++state.depth;
  const level inside{state};
  try {
    body();
    checkpoint();
  } catch (...) {
    if (!state.failure) meet(0, std::current_exception());
    std::rethrow_exception(state.failure);
  }
}

shared_numbers collective::checkpoint(std::uint64_t number) {
  if (state.size == 1) return {number, number, 0};
  if (!state.failure) meet(number, nullptr);
  if (state.failure) std::rethrow_exception(state.failure);
  shared_numbers numbers;
  for (int rank = 0; rank < state.size; ++rank) {
    if (rank == state.rank) numbers.before = numbers.total;
    numbers.total += state.statuses[rank].number;
    numbers.greatest = std::max(numbers.greatest, state.statuses[rank].number);
  }
  return numbers;
}

/// Sets `state.failure` if any rank failed or differs.
void collective::meet(std::uint64_t number, const std::exception_ptr& mine) {
  const rank_status status{number, hash_of(description_, hash_of(name)), state.depth, bool{mine}};
  std::vector<rank_status>& all = state.statuses;
  state.channel->all_gather(&status, all.data(), sizeof status);

  const auto failed = std::ranges::find(all, 1U, &rank_status::failed);
  const auto differs = std::ranges::find_if(
      all, [&](const rank_status& each) { return each.signature != all[0].signature; });
  if (failed == all.end() && differs == all.end()) return;
  state.failure_depth = std::ranges::min(all, {}, &rank_status::depth).depth;
  try {
    state.failure = failed != all.end() ? shared_error(failed - all.begin(), mine)
                                        : mismatch_with(differs - all.begin());
  } catch (const std::bad_alloc&) {
    state.failure = std::current_exception();
  }
}

std::exception_ptr collective::shared_error(int rank, const std::exception_ptr& mine) const {
  notice theirs = rank == state.rank ? notice_of(mine) : notice{};
  state.channel->broadcast(&theirs, sizeof theirs, rank);
  const bool everywhere = std::ranges::all_of(state.statuses, &rank_status::failed);
  const std::string where = everywhere ? "" : " (on rank " + std::to_string(rank) + ")";
  return error_of(theirs.kind, theirs.text + where);
}

std::exception_ptr collective::mismatch_with(int rank) const {
  struct {
    notice name;
    notice arguments;
  } first{{{}, name}, {{}, description_}}, other = first;
  state.channel->broadcast(&first, sizeof first, 0);
  state.channel->broadcast(&other, sizeof other, rank);
  std::ostringstream text;
  text << first.name.text << ": the ranks differ: rank 0 calls " << first.name.text << '('
       << first.arguments.text << "), but rank " << rank << " calls " << other.name.text << '('
       << other.arguments.text << ')';
  return error_of(error_kind::invalid_argument, text.str());
}

}  // namespace bykey::mpi::detail
