// How a table lies in memory.
//
//            segment 0 (64 KiB)          segment 1
//   buckets  [ k k k k v v v v ][ ... ]  [ ... ][ ... ]   [ side bucket ]
//   marks    [ 1 byte          ][ ... ]  [ ... ][ ... ]
//   tags     [ 1 byte          ][ ... ]  [ ... ][ ... ]   only in some tables on the CPU
//   rows     one for each slot, only where keys or values are wider than a word
//
// A key's home bucket is `scale(hash, bucket_count)`, so a range of hashes is a range of the
// table. That is what lets a large batch be partitioned, and each part be handled in a cache.
// Probing visits every bucket of the home segment before it moves to the next segment.
//
// A key word of all ones is an empty slot. The one key with those bits lives in the side bucket,
// as the word 0, so every key is legal.
//
// An insert that passes a full bucket sets one of the 8 bits of that bucket's mark, chosen by its
// hash. A lookup ends at the first bucket where its bit is clear. So erasing needs no tombstone:
// the slot is simply empty again. Until the first erase, a bucket with an empty slot has never
// been passed, and its mark need not be read. Erasing leaves marks that no key needs; once an
// eighth of the slots has been erased, the next batch insert works them out afresh. Keys never
// move.
//
// Each key also sets one bit of its home's tag. Tags stay in a CPU's cache where buckets do not,
// and end most misses there. They are worked out afresh with the marks.
//
// Keys and values of up to 8 bytes lie in the bucket as words (`word_layout`). Otherwise the
// bucket holds 30 bits of the hash, and the key and value lie in the slot's row (`row_layout`).
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/hash.hpp>
#include <bykey/table_policy.hpp>

namespace bykey::detail {

inline constexpr std::size_t segment_bytes = 64 << 10;
/// Buckets up to this size stay in a CPU's L2 cache, and need neither tags nor prefetching.
inline constexpr std::size_t near_table_bytes = 512 << 10;

/// A table's counters, in the memory of its device.
struct table_state {
  std::uint64_t size;
  /// `size`, plus the inserts that have been promised room and are still probing.
  std::uint64_t reserved;
  /// Keys erased since the marks were last worked out.
  std::uint64_t erased;
  /// Set by the first erase.
  std::uint32_t has_holes;

  /// The running totals of one call on the GPU. They are zero between calls.
  struct totals {
    std::uint64_t built_inserted, built_present, merged;
    std::uint64_t inserted[2], present[2], rejected, masked;
    std::uint32_t blocks_done;
  } work;
};

/// The shape of a bucket.
struct bucket_shape {
  std::uint8_t word_bytes;
  std::uint8_t slots;
  bool has_value_words;
  bool has_rows;

  BYKEY_HOST_DEVICE constexpr std::uint32_t bytes() const {
    return word_bytes * slots * (has_value_words ? 2U : 1U);
  }
};

/// Both ends included.
struct hash_range {
  std::uint32_t lowest = 0, highest = ~0U;

  BYKEY_INLINE bool is_whole() const { return highest - lowest == ~0U; }
  BYKEY_INLINE bool has(std::uint32_t hash) const { return hash - lowest <= highest - lowest; }
};

/// Everything that a loop or kernel needs to know of a table.
struct table_ref {
  std::byte* buckets;
  std::uint8_t* marks;
  /// May be null.
  std::uint8_t* tags;
  std::byte* rows;
  table_state* state;
  std::uint64_t seed;
  /// Inserts are rejected at this size.
  std::uint64_t size_limit;
  /// Without the side bucket, which follows them.
  std::uint32_t bucket_count;
  /// Buckets in a segment, less one.
  std::uint32_t segment_mask;
  /// A probe gives up after this many buckets: all of them, or one segment's.
  std::uint32_t probe_limit;
  std::uint32_t key_bytes, value_bytes, value_offset, row_bytes;
  /// Says how to make a key canonical.
  element_type key_element;
  bucket_shape shape;

  BYKEY_HOST_DEVICE std::uint32_t segment_count() const {
    return bucket_count >> lowest_bit(segment_mask + 1);
  }
  BYKEY_HOST_DEVICE std::uint64_t slot_count() const {
    return std::uint64_t{bucket_count} * shape.slots;
  }
  BYKEY_HOST_DEVICE std::size_t bucket_bytes() const {
    return std::size_t{bucket_count} * shape.bytes();
  }
  BYKEY_HOST_DEVICE bool marks_are_stale() const { return state->erased > slot_count() / 8; }

  /// The hashes whose home is in the segments from `begin` to `end`.
  BYKEY_HOST_DEVICE hash_range hashes_of(std::uint64_t begin, std::uint64_t end) const {
    const std::uint32_t count = segment_count();
    return {static_cast<std::uint32_t>(((begin << 32) + count - 1) / count),
            static_cast<std::uint32_t>(((end << 32) - 1) / count)};
  }
  // The ends of the home segments of some hashes.
  BYKEY_HOST_DEVICE std::uint32_t first_bucket_for(hash_range hashes) const {
    return scale(hashes.lowest, bucket_count) & ~segment_mask;
  }
  BYKEY_HOST_DEVICE std::uint32_t last_bucket_for(hash_range hashes) const {
    return scale(hashes.highest, bucket_count) | segment_mask;
  }

  BYKEY_INLINE void note_erased(std::uint64_t count) const {
    if (count == 0) return;
    atomic_subtract(&state->size, count);
    atomic_subtract(&state->reserved, count);
    atomic_add(&state->erased, count);
    atomic_store(&state->has_holes, 1);
  }

  BYKEY_INLINE mutable_cell row_key(std::uint64_t position) const {
    return {rows + position * row_bytes, key_bytes, alignment_in(row_bytes | key_bytes)};
  }
  BYKEY_INLINE void store_key(mutable_cell stored, cell key) const {
    for (std::uint32_t index = 0; index < key.words(); ++index) {
      stored.set_word(index, canonical_bits(key.word(index), key_element));
    }
  }
  BYKEY_INLINE mutable_cell row_value(std::uint64_t position) const {
    return {rows + position * row_bytes + value_offset, value_bytes, alignment_in(value_bytes)};
  }
};

/// Compares and hashes keys by their canonical bits.
struct bitwise_keys {
  static constexpr bool equal_means_identical = true;

  BYKEY_INLINE static std::uint64_t hash(cell key, const table_ref& table) {
    return hash_cell(key, table.key_element, table.seed);
  }
  BYKEY_INLINE static bool equal(cell key, cell stored, const table_ref& table) {
    for (std::uint32_t index = 0; index < key.words(); ++index) {
      if (canonical_bits(key.word(index), table.key_element) != stored.word(index)) return false;
    }
    return true;
  }
};

template <class Word, bool HasValues, unsigned Slots, class Probing = double_hashing>
struct word_layout {
  using word = Word;
  using probing = Probing;
  using keys = bitwise_keys;
  static constexpr unsigned slots = Slots;
  static constexpr bool has_rows = false;
  static constexpr bool has_value_words = HasValues;
};

template <unsigned Slots, class Probing = double_hashing, class Keys = bitwise_keys>
struct row_layout {
  using word = std::uint32_t;
  using probing = Probing;
  using keys = Keys;
  static constexpr unsigned slots = Slots;
  static constexpr bool has_rows = true;
  static constexpr bool has_value_words = false;
};

template <class Layout>
inline constexpr bucket_shape shape_of{sizeof(typename Layout::word), Layout::slots,
                                       Layout::has_value_words, Layout::has_rows};

/// Which layout serves keys and values of given widths.
enum class table_form : std::uint8_t { set32, set64, map32, map64, rows };

constexpr table_form form_for(std::size_t key_bytes, std::size_t value_bytes) {
  using enum table_form;
  const std::size_t widest = key_bytes > value_bytes ? key_bytes : value_bytes;
  if (widest > 8) return rows;
  if (value_bytes == 0) return widest > 4 ? set64 : set32;
  return widest > 4 ? map64 : map32;
}

/// The measured best. A CPU compares 32 bytes of keys at once. A GPU reads 32-byte sectors, and
/// gains more from finding a 32-bit key's value in the same one.
constexpr unsigned default_slots(table_form form, bool on_gpu) {
  using enum table_form;
  return form == set64 || form == map64 || (form == map32 && on_gpu) ? 4 : 8;
}

template <table_form Form, unsigned Slots, class Probing = double_hashing>
using layout_of = std::conditional_t<
    Form == table_form::rows, row_layout<Slots, Probing>,
    word_layout<std::conditional_t<Form == table_form::set32 || Form == table_form::map32,
                                   std::uint32_t, std::uint64_t>,
                Form == table_form::map32 || Form == table_form::map64, Slots, Probing>>;

template <table_form Form, bool OnGpu>
using default_layout = layout_of<Form, default_slots(Form, OnGpu)>;

}  // namespace bykey::detail
