// What is done for each row to move keys and to look them up in a dense range.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/field.hpp>

#include "core/each_row.hpp"

namespace bykey::detail {

/// Copies cell `reads[i]` to cell i, and makes floating-point elements canonical. `Word` is void,
/// or the type of both cells.
template <class Word>
struct copy_cell {
  field from;
  mutable_field to;
  element_type element;
  row_map reads;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const cell source = from[reads[i]];
    if constexpr (std::is_void_v<Word>) {
      for (std::uint32_t word = 0; word < source.words(); ++word) {
        to[i].set_word(word, canonical_bits(source.word(word), element));
      }
    } else {
      const std::common_type_t<Word, std::uint32_t> bits = load_as<Word>(source.data);
      store_as(to[i].data, static_cast<Word>(canonical_bits(bits, element)));
    }
  }
};

template <class Narrow>
struct widen_key {
  const Narrow* from;
  std::int32_t* to;

  BYKEY_INLINE void operator()(std::size_t i) const {
    to[i] = from[i];
  }  // NOLINT(bugprone-signed-char-misuse)
};

template <class Narrow>
struct look_up_narrow_key {
  const Narrow* keys;
  const flag* present;
  flag* flags;

  BYKEY_INLINE void operator()(std::size_t i) const { flags[i] = present[keys[i]]; }
};

/// Copies row numbers or counts to integers of another width.
struct copy_index {
  index_array from;
  mutable_index_array to;
  row_map reads = {};

  BYKEY_INLINE void operator()(std::size_t i) const { to.set(i, from[reads[i]]); }
};

/// Whether a lookup wrote -1, which in unsigned 32-bit numbers reads as the highest.
template <class Void>
BYKEY_INLINE bool is_no_row(const basic_index_array<Void>& rows, std::size_t i) {
  return rows[i] == (rows.element == element_type::uint32 ? std::int64_t{UINT32_MAX} : -1);
}

/// Flags the rows of a lookup that were found, or those that were not.
struct flag_found {
  index_array matches;
  bool wanted;
  flag* flags;

  BYKEY_INLINE void operator()(std::size_t i) const { flags[i] = is_no_row(matches, i) != wanted; }
};

/// A row number, or -1, for each key from `low` on. One more slot holds -1 for all other keys.
struct dense_slots {
  std::int32_t* slots = nullptr;
  std::uint64_t low = 0;
  std::uint64_t range = 0;

  BYKEY_INLINE std::int32_t* slot_of(std::int64_t key) const {
    const std::uint64_t offset = static_cast<std::uint64_t>(key) - low;
    return slots + (offset < range ? offset : range);
  }
};

/// Of equal keys, any one's row stays.
struct dense_insert {
  dense_slots dense;
  index_array keys;
  /// Stores to one address queue up, so where keys repeat it pays to look first.
  bool looks_first;

  BYKEY_INLINE void operator()(std::size_t i) const {
    std::int32_t* slot = dense.slot_of(keys[i]);
    if (i > 0 && keys[i - 1] == keys[i]) return;
    // A stale -1 from the GPU's L1 cache only costs a store.
    if (looks_first && (in_gpu_code ? *slot : atomic_load(slot)) >= 0) return;
    atomic_store(slot, static_cast<std::int32_t>(i));
  }
};

struct dense_find_repeat {
  dense_slots dense;
  index_array keys;
  std::uint64_t* repeats;

  BYKEY_INLINE void operator()(std::size_t i) const {
    if (*dense.slot_of(keys[i]) == static_cast<std::int32_t>(i)) return;
    // A stale 0 from the GPU's L1 cache costs a store; always going past it would cost far more.
    if ((in_gpu_code ? *repeats : atomic_load(repeats)) == 0) atomic_store(repeats, 1);
  }
};

template <class Key, class Result>
struct dense_find {
  dense_slots dense;
  const Key* keys;
  Result* results;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::int32_t row = *dense.slot_of(keys[i]);
    results[i] = std::is_same_v<Result, flag> ? Result{row >= 0} : static_cast<Result>(row);
  }
};

}  // namespace bykey::detail
