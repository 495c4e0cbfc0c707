// The options of tables and of their calls.
#pragma once

#include <cstdint>
#include <optional>

namespace bykey {

/// Probes neighbouring buckets.
struct linear_probing {};
/// Probes by a stride drawn from the hash, which keeps probes short in a full table.
struct double_hashing {};

/// Asks for the number of slots a bucket that is fastest on the table's device.
inline constexpr unsigned best_slots = 0;
inline constexpr unsigned most_slots = 16;
/// Hashes a key's bytes.
struct default_hash {};
/// Compares a key's bytes, with -0.0 equal to +0.0 and all NaNs equal.
struct default_equal {};

/// How a table finds its keys. `Hash` and `Equal` are empty classes whose call operators are
/// `BYKEY_HOST_DEVICE`; the table mixes the hash with its own seed. Any policy but the default is
/// compiled in the file that makes the table, and reaches the GPU only if nvcc compiles that file.
template <class Probing = double_hashing, unsigned Slots = best_slots, class Hash = default_hash,
          class Equal = default_equal>
struct table_policy {
  static_assert(Slots <= most_slots, "a bucket has 1 to 16 slots");

  using probing = Probing;
  using hash = Hash;
  using equal = Equal;
  static constexpr unsigned slots = Slots;
};

/// How a batch is run. Every plan gives the same result.
enum class plan : std::uint8_t {
  /// Chosen from the sizes of the batch and the table.
  automatic,
  /// Each key goes straight to its bucket.
  direct,
  /// The batch is first sorted by table region, where the call and the table's types allow it.
  partitioned,
  /// Partitioned in several pieces, as happens when memory is short.
  sliced,
};

struct table_options {
  /// The share of slots in use when the table holds `capacity()` keys; 0.05 to 0.95.
  std::optional<double> load_factor = {};
  /// For tests and measurements.
  bykey::plan plan = plan::automatic;
};

/// Which of a batch's equal keys decides the value.
enum class duplicates : std::uint8_t {
  /// The first in `insert`, the last in `insert_or_assign`.
  ordered,
  /// Any one, which is faster on the GPU.
  any,
};

/// What became of the keys of an insert. Keys that a mask left out are not counted.
struct insert_counts {
  std::uint64_t inserted = 0;
  /// Already in the table, or earlier in the batch.
  std::uint64_t present = 0;
  /// New keys for which a static table had no room.
  std::uint64_t rejected = 0;

  friend bool operator==(const insert_counts&, const insert_counts&) = default;
};

/// What became of one key.
enum class insert_outcome : std::uint8_t { inserted, present, rejected };

}  // namespace bykey
