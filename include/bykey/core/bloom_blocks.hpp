// The split-block Bloom filter of the Parquet format.
//
// A filter is an array of blocks, each of eight 32-bit words. The high half of a key's hash picks
// the block, and keeps order, so a range of hashes is a range of the filter. The low half, times
// one odd salt for each word, picks one bit in every word.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/hash.hpp>
#include <bykey/core/xxh64.hpp>
#include <bykey/runtime/atomic.hpp>

namespace bykey::detail {

inline constexpr unsigned bloom_block_words = 8;
inline constexpr std::size_t bloom_block_bytes = 32;

BYKEY_INLINE constexpr std::uint32_t bloom_salt(unsigned word) {
  constexpr std::uint32_t salts[bloom_block_words]{0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
                                                   0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};
  return salts[word];
}

/// The bit of a hash in the word that has this salt.
BYKEY_INLINE constexpr std::uint32_t bloom_bit(std::uint64_t hash, std::uint32_t salt) {
  return std::uint32_t{1} << (static_cast<std::uint32_t>(hash) * salt >> 27);
}

/// The bits of a hash in words `2 * pair` and `2 * pair + 1`.
BYKEY_INLINE constexpr std::uint64_t bloom_bits(std::uint64_t hash, unsigned pair) {
  return std::uint64_t{bloom_bit(hash, bloom_salt(2 * pair + 1))} << 32 |
         bloom_bit(hash, bloom_salt(2 * pair));
}

/// One floating-point number is hashed with the bits that it has, since Parquet's writers do so.
BYKEY_INLINE constexpr bool is_one_float(row_type type) {
  return is_floating(type.element) && type.width == 1;
}

/// Whether a key of 4 or 8 bytes is hashed as it lies in memory.
BYKEY_INLINE constexpr bool is_hashed_as_stored(row_type type) {
  return !is_floating(type.element) || type.width == 1;
}

/// The hash of a key's plain encoding.
BYKEY_INLINE std::uint64_t bloom_hash(cell key, row_type type) {
  using enum element_type;
  if (type.width == 1 && key.bytes < 4 && type.element != opaque && !is_floating(type.element)) {
    // Parquet stores narrow integers as INT32.
    const bool is_signed = type.element == int8 || type.element == int16;
    const std::uint64_t sign = is_signed ? std::uint64_t{1} << (8 * key.bytes - 1) : 0;
    return xxh64_of_word((key.word(0) ^ sign) - sign, 4);
  }
  const element_type element = is_hashed_as_stored(type) ? opaque : type.element;
  return xxh64(key.bytes, [&](std::uint32_t i) { return canonical_bits(key.word(i), element); });
}

/// A filter as loops and kernels see it.
struct bloom_ref {
  std::uint32_t* words;
  std::uint32_t blocks;
  row_type key;

  BYKEY_INLINE std::uint32_t block_of(std::uint64_t hash) const {
    return scale(static_cast<std::uint32_t>(hash >> 32), blocks);
  }
  BYKEY_INLINE std::uint32_t* block(std::uint32_t index) const {
    return words + std::size_t{index} * bloom_block_words;
  }
  /// The same block as four words of 64 bits, which take half as many atomics.
  BYKEY_INLINE std::uint64_t* pairs(std::uint32_t index) const {
    return reinterpret_cast<std::uint64_t*>(block(index));
  }

  /// May race with `add_hash`.
  BYKEY_INLINE bool contains_hash(std::uint64_t hash) const {
    std::uint64_t seen[bloom_block_words / 2];
    load_words<true>(seen, pairs(block_of(hash)));
    std::uint64_t missing = 0;
    BYKEY_UNROLL
    for (unsigned i = 0; i < bloom_block_words / 2; ++i) missing |= bloom_bits(hash, i) & ~seen[i];
    return missing == 0;
  }

  BYKEY_INLINE void add_hash(std::uint64_t hash) const {
    // One read costs less than four atomics, and keeps a frequent key from queueing them.
    if (contains_hash(hash)) return;
    BYKEY_UNROLL
    for (unsigned i = 0; i < bloom_block_words / 2; ++i) {
      atomic_or(pairs(block_of(hash)) + i, bloom_bits(hash, i));
    }
  }

  /// Whether a key that equals `value`, but has other bits, may have been added. A NaN has too many
  /// such forms to look for.
  BYKEY_INLINE bool may_hold_other_form(cell value) const {
    if (!is_one_float(key)) return false;
    const std::uint64_t bits = value.word(0);
    if ((bits & ~sign_bit()) == 0) return contains_hash(hash_of_float(bits ^ sign_bit()));
    // Only for a NaN does the sign make no difference.
    return canonical_bits(bits, key.element) == canonical_bits(bits ^ sign_bit(), key.element);
  }

  /// If either zero is present, adds both. An intersection then keeps whichever the other has.
  BYKEY_INLINE void complete_zeros() const {
    if (!contains_hash(hash_of_float(0)) && !contains_hash(hash_of_float(sign_bit()))) return;
    add_hash(hash_of_float(0));
    add_hash(hash_of_float(sign_bit()));
  }

 private:
  BYKEY_INLINE std::uint64_t sign_bit() const { return std::uint64_t{1} << (8 * key.bytes() - 1); }
  BYKEY_INLINE std::uint64_t hash_of_float(std::uint64_t bits) const {
    return xxh64_of_word(bits, static_cast<std::uint32_t>(key.bytes()));
  }
};

}  // namespace bykey::detail
