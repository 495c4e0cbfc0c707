// What Bloom filters take from each back end.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <bykey/core/bloom_blocks.hpp>
#include <bykey/runtime/dispatcher.hpp>
#include <bykey/table_policy.hpp>

#include "core/scratch.hpp"

namespace bykey::detail {

/// Keys to add to a filter, or to look for in it.
struct bloom_batch {
  bloom_ref filter;
  field keys;
  std::size_t count;
  /// May be null.
  const flag* mask;
  /// Null for an add.
  flag* found;

  BYKEY_INLINE bool wants(std::size_t row) const { return mask == nullptr || mask[row] != 0; }
  /// Whether each key is one aligned `Word`, which is hashed as it is.
  template <class Word>
  BYKEY_INLINE bool has_plain() const {
    return keys.holds<Word>() && is_hashed_as_stored(filter.key);
  }
  /// Whether `answer` can differ from `hit`.
  BYKEY_INLINE bool revises_hits() const { return mask != nullptr || is_one_float(filter.key); }
  /// The result for a row, given whether the filter has the bits of its hash.
  BYKEY_INLINE bool answer(std::size_t row, bool hit) const {
    return wants(row) && (hit || filter.may_hold_other_form(keys[row]));
  }

  /// Up to `rows` rows from `first` on.
  bloom_batch slice(std::size_t first, std::size_t rows) const {
    return {filter, keys.from(first), std::min(rows, count - first),
            mask != nullptr ? mask + first : nullptr, found != nullptr ? found + first : nullptr};
  }
};

/// What a back end asks of the partitioned plan.
struct partition_terms {
  /// Whether it beats the direct plan for this batch.
  bool pays;
  /// The lengths of a slice that are worth its launches, and that its indices reach.
  std::size_t fewest_rows, most_rows;
};

/// Runs `partitioned(slice, scratch)` on slices of the batch, with `bytes_for(rows)` bytes of
/// scratch. Returns false, with nothing done, if the plan or a lack of memory says to go direct.
template <class BytesFor, class Partitioned>
bool run_in_slices(call& what, const bloom_batch& batch, plan how, partition_terms terms,
                   const BytesFor& bytes_for, const Partitioned& partitioned) {
  if (how == plan::direct || (how == plan::automatic && !terms.pays)) return false;
  const std::size_t slices =
      std::max<std::size_t>(how == plan::sliced ? 3 : 1, divide_up(batch.count, terms.most_rows));
  const slice_scratch scratch =
      scratch_for_slices(what.on, divide_up(batch.count, slices), terms.fewest_rows, bytes_for);
  if (scratch.items == 0) return false;
  what.plan = scratch.items < batch.count ? "sliced" : "partitioned";
  for (std::size_t first = 0; first < batch.count; first += scratch.items) {
    partitioned(batch.slice(first, scratch.items), scratch.memory.data());
  }
  return true;
}

/// Unites or intersects two filters, half a block at a time.
struct combine_blocks {
  BYKEY_INLINE void operator()(std::size_t half_block) const {
    const auto a = load_as<sixteen_bytes>(words + 4 * half_block);
    const auto b = load_as<sixteen_bytes>(others + 4 * half_block);
    store_as(words + 4 * half_block, intersects ? sixteen_bytes{a.low & b.low, a.high & b.high}
                                                : sixteen_bytes{a.low | b.low, a.high | b.high});
  }

  std::uint32_t* words;
  const std::uint32_t* others;
  bool intersects;
};

// Batches are not empty.
namespace cpu {
void bloom_add(call& what, const bloom_batch& batch, plan how);
void bloom_contains(const bloom_batch& batch);
void bloom_combine(const bloom_ref& filter, const std::uint32_t* others, bool intersects);
}  // namespace cpu

namespace gpu {
void bloom_add(call& what, const bloom_batch& batch, plan how);
void bloom_contains(call& what, const bloom_batch& batch, plan how);
void bloom_combine(const stream& s, const bloom_ref& filter, const std::uint32_t* others,
                   bool intersects);
}  // namespace gpu

}  // namespace bykey::detail
