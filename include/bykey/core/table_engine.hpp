// What a back end does for a table, on batches that have been validated.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/table_layout.hpp>
#include <bykey/core/word_operations.hpp>
#include <bykey/runtime/dispatcher.hpp>

namespace bykey::detail {

/// Values to be combined into a table on the GPU.
struct combine_batch {
  std::size_t count;
  /// The address of the stored value for each row, or 0 to skip the row.
  const std::uint64_t* targets;
  field values;
  /// If not null, nothing is done unless this word on the device is set.
  const std::uint32_t* only_if;
  /// `lock_count` zeroed words, where the operator's `needs_locks`.
  std::uint32_t* locks;

  static constexpr std::size_t lock_count = 1 << 12;
};

/// An operator with its type erased. It is applied to each of a value's `width` elements.
struct combiner {
  const void* function = nullptr;
  std::uint32_t width = 1;
  void (*on_cpu)(const combiner&, std::byte* stored, const std::byte* value) = nullptr;
  /// Null where nvcc did not compile the operator.
  void (*on_gpu)(const combiner&, const stream&, const combine_batch&) = nullptr;
  bool needs_locks = false;
  word_operation native = word_operation::none;
};

/// What an insert does with the value of a key that is present.
enum class on_present : std::uint8_t { keep, assign, apply };

struct insert_batch {
  std::size_t count = 0;
  field keys = {}, values = {};
  const flag* mask = nullptr;
  on_present action = on_present::keep;
  bool ordered = true;
  combiner combine = {};
  bykey::plan plan = plan::automatic;
  /// If not null: for each row, whether it is the one that brought its key in.
  flag* inserted = nullptr;
  insert_counts* counts = nullptr;
  /// `counts` holds the counts of the slices before this one.
  bool continues = false;
  /// For the CPU alone. If not null: each row's value in the table afterwards, or zeros.
  mutable_field stored = {};
  /// For the CPU alone, with `stored` and no mask: a new key's value is the table's size before it.
  bool numbers_keys = false;

  insert_batch slice(std::size_t offset, std::size_t most) const {
    insert_batch part = *this;
    part.count = count - offset < most ? count - offset : most;
    part.keys.skip(offset);
    part.values.skip(offset);
    if (mask != nullptr) part.mask += offset;
    if (inserted != nullptr) part.inserted += offset;
    part.stored.skip(offset);
    part.continues = continues || offset > 0;
    return part;
  }
};

/// Each output may be null.
struct lookup_batch {
  std::size_t count = 0;
  field keys = {};
  const flag* mask = nullptr;
  bykey::plan plan = plan::automatic;
  mutable_field values = {};
  flag* found = nullptr;
  /// The number of keys found is added to it.
  std::uint64_t* hits = nullptr;
  /// What a miss gives: this word where values have up to 8 bytes, else the cell on the device, or
  /// zeros if that is null.
  std::uint64_t fallback_word = 0;
  cell fallback = {};

  lookup_batch slice(std::size_t offset, std::size_t most) const {
    lookup_batch part = *this;
    part.count = count - offset < most ? count - offset : most;
    part.keys.skip(offset);
    part.values.skip(offset);
    if (mask != nullptr) part.mask += offset;
    if (found != nullptr) part.found += offset;
    return part;
  }

  /// Writes the answer for one row. `core` is a `table_core`.
  template <class Core>
  BYKEY_INLINE void answer(std::size_t row, const Core& core, bool hit,
                           std::uint64_t position) const {
    if (found != nullptr) found[row] = hit ? 1 : 0;
    if (values.data == nullptr) return;
    const mutable_cell to = values[row];
    if (hit) return to.assign(core.value_at(position));
    if (fallback.data != nullptr) return to.assign(fallback);
    for (std::uint32_t index = 0; index < to.words(); ++index) to.set_word(index, fallback_word);
  }
};

/// The batch operations of one layout on one back end. They throw only before they change anything.
class table_engine {
 public:
  virtual bucket_shape shape() const = 0;
  virtual void insert(call& what, const table_ref& table, const insert_batch& batch) const = 0;
  virtual void lookup(call& what, const table_ref& table, const lookup_batch& batch) const = 0;
  /// Removes the batch's keys, and counts them in `*batch.hits`, which is 0 before.
  virtual void erase(call& what, const table_ref& table, const lookup_batch& batch) const = 0;
  /// Makes `to`, which has not been cleared, hold the items of `from`.
  virtual void copy_items(const stream& s, const table_ref& from, const table_ref& to) const = 0;

 protected:
  ~table_engine() = default;
};

}  // namespace bykey::detail
