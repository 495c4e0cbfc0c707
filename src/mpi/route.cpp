#include "route.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <bykey/cpu/parallel.hpp>
#include <bykey/partition.hpp>

#include "kernels.hpp"

namespace bykey::mpi::detail {
namespace {

// A CPU thread's part of a round stays in its L2 cache, unless that makes messages too short. A
// GPU's round is long enough to hide the launches and waits around it.
constexpr std::size_t thread_round_bytes = std::size_t{512} << 10;
constexpr std::size_t short_message_bytes = std::size_t{64} << 10;
constexpr std::size_t gpu_round_bytes = std::size_t{64} << 20;

mutable_column bytes_of(const message& parcel, device where = device::cpu()) {
  return {parcel.data, parcel.bytes, row_type_of<std::uint8_t>, where};
}

/// The rows from `bounds[0]` up to `bounds[1]`.
message parcel_of(std::size_t peer, const mutable_column& rows, const std::uint64_t* bounds) {
  const mutable_column part = slice(rows, bounds[0], bounds[1] - bounds[0]);
  return {static_cast<int>(peer), part.data, part.bytes()};
}

}  // namespace

std::byte* staging_buffer(team_state& state, device where, std::size_t bytes) {
  if (bytes > state.staging_bytes || (where.is_cuda() && !state.staging_is_pinned)) {
    state.staging_bytes = 0;
    state.staging_buffer.reset();
    // Some room to spare, since the next call's rounds will differ a little.
    state.staging_buffer = host_memory_for(where, bytes + bytes / 8);
    state.staging_bytes = bytes + bytes / 8;
    state.staging_is_pinned = where.is_cuda();
  }
  return state.staging_buffer.get();
}

std::size_t round_rows(const team_state& state, device where, std::size_t widest) {
  std::size_t bytes = state.options.round_bytes;
  if (bytes == 0) {
    const std::size_t on_cpu =
        std::max(cpu_threads() * thread_round_bytes, state.size * short_message_bytes);
    bytes = where.is_cpu() ? std::min(on_cpu, gpu_round_bytes) : gpu_round_bytes;
  }
  return std::max<std::size_t>(bytes / std::max<std::size_t>(widest, 1), 1);
}

route::route(collective& call, const stream& s, const key_columns& keys, std::size_t widest)
    : call_{call},
      stream_{s},
      ranks_(call.state.size),
      round_rows_{round_rows(call.state, s.device(), widest)},
      order_{s, keys.rows(), uninitialized},
      owners_(ranks_),
      senders_(ranks_) {
  rounds_ = call.checkpoint((keys.rows() + round_rows_ - 1) / round_rows_).greatest;
  vector<std::uint64_t> starts{s, rounds_ * (ranks_ + 1), uninitialized};
  for (std::size_t round = 0; round < rounds_; ++round) {
    partition_by_key(s, slice(keys, round * round_rows_, round_rows_),
                     slice(mutable_column{order_}, round * round_rows_, round_rows_),
                     starts.slice(round * (ranks_ + 1), ranks_ + 1), call.state.options.seed);
  }
  departures_ = starts.to_host(s);
  sends_.reserve(ranks_);
  receives_.reserve(ranks_);
  trade_counts();

  outbox_ = {s, std::min(round_rows_, keys.rows()) * widest, row_type_of<std::uint8_t>};
  if (call.state.is_staged(s.device())) {
    staging_ = staging_buffer(call.state, s.device(), most_in_flight() * widest);
  }
}

void route::trade_counts() {
  std::vector<std::uint64_t> counts(ranks_ * rounds_);
  arrivals_.resize(counts.size() + 1);
  for (std::size_t peer = 0; peer < ranks_ && rounds_ > 0; ++peer) {
    const bool is_me = std::cmp_equal(peer, call_.state.rank);
    std::uint64_t* mine = (is_me ? arrivals_ : counts).data() + peer * rounds_;
    for (std::size_t round = 0; round < rounds_; ++round) {
      const std::uint64_t* start = &departures_[round * (ranks_ + 1) + peer];
      mine[round] = start[1] - start[0];
    }
    if (is_me) continue;
    const std::size_t bytes = rounds_ * sizeof *mine;
    sends_.push_back({static_cast<int>(peer), mine, bytes});
    receives_.push_back({static_cast<int>(peer), &arrivals_[peer * rounds_], bytes});
  }
  call_.checkpoint();
  call_.state.channel->exchange(sends_, receives_);
  std::exclusive_scan(arrivals_.begin(), arrivals_.end(), arrivals_.begin(), std::uint64_t{0});
}

/// The most rows that leave this rank and reach it in any one round.
std::size_t route::most_in_flight() const {
  std::size_t most = 0;
  for (std::size_t round = 0; round < rounds_; ++round) {
    std::size_t rows = 0;
    for (std::size_t peer = 0; peer < ranks_; ++peer) {
      if (std::cmp_equal(peer, call_.state.rank)) continue;
      const std::uint64_t* out = &departures_[round * (ranks_ + 1) + peer];
      const std::uint64_t* in = &arrivals_[peer * rounds_ + round];
      rows += out[1] - out[0] + in[1] - in[0];
    }
    most = std::max(most, rows);
  }
  return most;
}

std::vector<any_vector> route::send(std::span<const column> columns,
                                    std::optional<std::int64_t> first_row) {
  std::vector<any_vector> arrived;
  for (const column& each : columns) arrived.emplace_back(stream_, arrivals_.back(), each.type);
  if (first_row) arrived.emplace_back(stream_, arrivals_.back(), row_number_type);
  in_rounds(arrived.size(), [&](std::size_t round, std::size_t i) {
    const std::size_t first = round * round_rows_;
    const mutable_column outbox = outbox_for(round, arrived[i].type());
    for_each_stretch(round, outbox, arrived[i].view(), [&](const column& rows, const auto& place) {
      const input_column values = i < columns.size()
                                      ? input_column{slice(columns[i], first, outbox.size)}
                                      : counting<std::int64_t>(*first_row + first, outbox.size);
      gather(stream_, values, rows, place);
    });
    move(by_owner(round, outbox), by_sender(round, arrived[i].view()));
  });
  return arrived;
}

void route::reply(std::span<const mutable_column> answers,
                  std::span<const mutable_column> outputs) {
  in_rounds(answers.size(), [&](std::size_t round, std::size_t i) {
    const mutable_column outbox = outbox_for(round, answers[i].type);
    move(by_sender(round, answers[i]), by_owner(round, outbox));
    for_each_stretch(round, outbox, answers[i], [&](const column& rows, const auto& place) {
      scatter(stream_, input_column{place}, rows,
              slice(outputs[i], round * round_rows_, outbox.size), duplicates::any);
    });
  });
}

void route::in_rounds(std::size_t columns, function_ref<void(std::size_t, std::size_t)> step) {
  call_.checkpoint();
  for (std::size_t round = 0; round < rounds_; ++round) {
    for (std::size_t i = 0; i < columns; ++i) step(round, i);
  }
  if (put_off_) std::rethrow_exception(put_off_);
}

void route::attempt(function_ref<void()> step) noexcept {
  try {
    if (!put_off_) step();
  } catch (...) {
    put_off_ = std::current_exception();
  }
}

mutable_column route::outbox_for(std::size_t round, row_type type) {
  return {outbox_.data(), departures_[round * (ranks_ + 1) + ranks_], type, stream_.device()};
}

/// Pairs stretches of a round's list of rows with the places of their values: the outbox, but for
/// the rows that this rank owns itself, which skip it.
void route::for_each_stretch(std::size_t round, const mutable_column& outbox,
                             const mutable_column& arrivals, stretch_step step) {
  const std::size_t me = call_.state.rank;
  const std::uint64_t* own = &departures_[round * (ranks_ + 1) + me];
  const auto stretch = [&](std::size_t first, const mutable_column& place) {
    if (place.size == 0) return;
    attempt([&] { step(slice(column{order_}, round * round_rows_ + first, place.size), place); });
  };
  stretch(0, slice(outbox, 0, own[0]));
  stretch(own[0], slice(arrivals, arrivals_[me * rounds_ + round], own[1] - own[0]));
  stretch(own[1], slice(outbox, own[1], outbox.size));
}

route::parcels& route::by_owner(std::size_t round, const mutable_column& outbox) {
  for (std::size_t peer = 0; peer < ranks_; ++peer) {
    owners_[peer] = parcel_of(peer, outbox, &departures_[round * (ranks_ + 1) + peer]);
  }
  return owners_;
}

route::parcels& route::by_sender(std::size_t round, const mutable_column& arrivals) {
  for (std::size_t peer = 0; peer < ranks_; ++peer) {
    senders_[peer] = parcel_of(peer, arrivals, &arrivals_[peer * rounds_ + round]);
  }
  return senders_;
}

/// Sends `from[peer]` to each other rank, and receives `to[peer]` from it.
void route::move(const parcels& from, const parcels& to) {
  const std::size_t me = call_.state.rank;
  const device where = stream_.device();
  const auto copy_parcel = [&](const mutable_column& source, const mutable_column& target) {
    attempt([&] { copy(stream_, input_column{source}, target); });
  };
  std::byte* next = staging_;
  const auto list = [&](const parcels& all, parcels& messages) {
    messages.clear();
    // Each rank starts with the next, so that they do not all turn to rank 0 at once.
    for (std::size_t step = 1; step < ranks_; ++step) {
      message parcel = all[(me + step) % ranks_];
      if (parcel.bytes == 0) continue;
      if (staging_ != nullptr) parcel.data = std::exchange(next, next + parcel.bytes);
      messages.push_back(parcel);
    }
  };
  list(from, sends_);
  list(to, receives_);

  for (const message& each : sends_) {
    if (staging_ != nullptr) copy_parcel(bytes_of(from[each.peer], where), bytes_of(each));
    call_.state.bytes_sent += each.bytes;
  }
  // MPI knows no streams: what it reads must be written, and what it writes no longer in use.
  attempt([&] { stream_.wait(); });
  // A CUDA-aware MPI works on the current GPU.
  with_current_device(where, [&] { call_.state.channel->exchange(sends_, receives_); });
  for (const message& each : receives_) {
    if (staging_ != nullptr) copy_parcel(bytes_of(each), bytes_of(to[each.peer], where));
  }
}

}  // namespace bykey::mpi::detail
