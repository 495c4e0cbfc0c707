// Where most keys differ, listing the groups in first-seen order costs more than finding them. So
// this plan leaves the rows where they are, and asks of the partitions only which rows repeat an
// earlier one. The others are the groups, in order.
#pragma once

#include <algorithm>
#include <optional>

#include "core/fold_job.hpp"

namespace bykey::detail::gpu {

/// Rows of a fold that lie in partitions, each of which one block takes.
struct moved_keys {
  const void* keys;
  /// The row that each came from.
  const std::uint32_t* rows;
  /// Partition p starts at `starts[p * stride]`.
  const std::uint32_t* starts;
  std::uint32_t stride;
  std::uint32_t partitions;
  /// The most rows of one: `repeat_items` for each thread of a block.
  std::uint32_t capacity;
};

inline constexpr unsigned repeat_items = 16;

/// The shared memory for a partition: the keys, and a slot and a third for each.
constexpr std::size_t repeat_bytes(std::size_t capacity, std::size_t key_bytes) {
  return capacity * key_bytes + capacity * 4 / 3 * sizeof(std::uint32_t);
}

/// Whether any lane reads a row that repeats.
inline bool folds_repeats(const fold_rows& rows) {
  return !std::ranges::all_of(std::span{rows.lanes, rows.lane_count}, &lane::first_wins);
}

/// Which rows repeat which.
struct repeated_rows {
  std::size_t rows;
  bool has_firsts;
  /// Of `row_marks`, with a last word that is not 0 if a partition had too many rows.
  vector<std::uint64_t> marks = {};
  /// For each marked row, the first with its key. Only numbering and `folds_repeats` need them.
  vector<std::uint32_t> firsts = {};
};

/// Queues adding those among `moved` to `found`, which takes its memory at the first call.
void find_repeats(const stream& s, const moved_keys& moved, std::size_t key_bytes,
                  repeated_rows& found);
/// Gives nothing if a partition had too many rows. Waits.
std::optional<fold_result> fold_repeats(const stream& s, const fold_rows& rows,
                                        repeated_rows repeats, const fold_wishes& wishes);

}  // namespace bykey::detail::gpu
