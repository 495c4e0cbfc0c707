// Work on so few keys that a GPU's block indexes them in its shared memory, in less time than a
// table takes to set up. Each of these is one launch. cuda/small_lookup.cuh has the index.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/join_tiles.hpp"

namespace bykey::detail {

/// As many as leave room for three blocks on a multiprocessor.
inline constexpr std::size_t most_small_keys = 1 << 12;

/// Lookups among at least one key of 4 or 8 bytes. One of the two outputs is set.
struct small_job {
  const void* keys;
  std::uint32_t key_count, key_bytes;
  std::uint64_t seed;
  const void* queries = nullptr;
  std::size_t query_count = 0;
  mutable_index_array rows = {};
  flag* found = nullptr;
  /// `find_small` widens queries that are integers of 8 or 16 bits.
  element_type query_element = element_type::opaque;
};

/// A join with at most one tile of left rows, whose matches have 32 bits.
struct small_join {
  small_job lookup;
  /// Its `count` has no runs. Its `totals` also tell whether keys repeat.
  tally_job tally;
  /// The tally's `out` is written only if the result has at most so many rows: at most a piece.
  std::size_t room = 0;
  /// Those of `key_runs`, written only if keys repeat.
  std::int32_t *run_rows = nullptr, *run_matches = nullptr, *bounds = nullptr;
};

/// Gives ids from `next` on to the keys that have none, in the order of their first rows.
struct small_numbering {
  /// `rows` are the ids. Unless `next` is 0, they come in with -1 for each key that has none.
  small_job keys;
  std::uint64_t next;
  void* new_keys;
  std::int64_t* new_ids;
  std::uint64_t* new_count;
};

namespace gpu {
/// Each block builds the index for itself. It also does the work of `tally`, if there is one, and
/// reports repeats there.
void find_small(const stream& s, const small_job& job, const tally_job* tally);
void join_small(const stream& s, const small_join& job);
void number_small(const stream& s, const small_numbering& job);
}  // namespace gpu

}  // namespace bykey::detail
