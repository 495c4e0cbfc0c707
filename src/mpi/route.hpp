// The one exchange: rows go to the ranks that own their keys, and answers come back.
//
// A rank cuts its rows into *rounds* of a bounded size, and lists each round's rows by owner. The
// ranks trade the counts of all rounds before any row moves. An owner thus knows the final place of
// every message, and receives it there:
//
//     arrivals   | rank 0: round 0, round 1, ... | rank 1: round 0, round 1, ... | ...
//
// That is the order of the batches laid end to end, so a plain call on the arrivals gives what one
// process would. All memory is taken before the first round, and rounds need no checkpoint.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "columns.hpp"

namespace bykey::mpi::detail {

class route {
 public:
  /// For columns with rows of up to `widest` bytes. Collective, as are the calls below.
  route(collective& call, const stream& s, const key_columns& keys, std::size_t widest);

  /// Takes columns with a row for each key, and gives columns with a row for each arrival. With
  /// `first_row`, one more column numbers the rows from that on.
  std::vector<any_vector> send(std::span<const column> columns,
                               std::optional<std::int64_t> first_row = {});
  /// The reverse.
  void reply(std::span<const mutable_column> answers, std::span<const mutable_column> outputs);

 private:
  /// The rows of one round of one column, as they lie on one side.
  using parcels = std::vector<message>;
  using stretch_step = function_ref<void(const column& rows, const mutable_column& place)>;

  void trade_counts();
  std::size_t most_in_flight() const;
  void in_rounds(std::size_t columns, function_ref<void(std::size_t round, std::size_t i)> step);
  mutable_column outbox_for(std::size_t round, row_type type);
  void for_each_stretch(std::size_t round, const mutable_column& outbox,
                        const mutable_column& arrivals, stretch_step step);
  parcels& by_owner(std::size_t round, const mutable_column& outbox);
  parcels& by_sender(std::size_t round, const mutable_column& arrivals);
  void move(const parcels& from, const parcels& to);
  void attempt(function_ref<void()> step) noexcept;

  collective& call_;
  const stream& stream_;
  std::size_t ranks_;
  std::size_t round_rows_;
  std::size_t rounds_ = 0;
  /// Each round's rows by owner, numbered from the start of the round.
  vector<std::uint32_t> order_;
  /// Where the rows for each owner start in each round: `ranks_ + 1` numbers a round.
  std::vector<std::uint64_t> departures_;
  /// Where the rows of each round start for each sender, and at last the number of arrivals.
  std::vector<std::uint64_t> arrivals_;

  any_vector outbox_;
  std::byte* staging_ = nullptr;
  parcels owners_, senders_, sends_, receives_;
  /// A device's error within the rounds, which go on so that no other rank hangs.
  std::exception_ptr put_off_;
};

/// The team's buffer on the host, grown to at least `bytes`.
std::byte* staging_buffer(team_state& state, device where, std::size_t bytes);

/// How many rows of `widest` bytes make a round.
std::size_t round_rows(const team_state& state, device where, std::size_t widest);

}  // namespace bykey::mpi::detail
