#pragma once

#include <cstdint>

#include <bykey/core/field.hpp>

namespace bykey::detail {

/// A bijection in which every input bit reaches every output bit (the SplitMix64 finalizer).
BYKEY_INLINE constexpr std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL;
  return bits ^ bits >> 31;
}

/// The hash of a key of one word. Only its high bits are good, and only they choose a bucket.
BYKEY_INLINE constexpr std::uint32_t hash_word(std::uint32_t key, std::uint64_t seed) {
  std::uint32_t bits = key ^ static_cast<std::uint32_t>(seed);
  bits = (bits ^ bits >> 16) * 0x9E3779B1U;
  return (bits ^ bits >> 15) * 0x85EBCA6BU;
}

BYKEY_INLINE constexpr std::uint32_t hash_word(std::uint64_t key, std::uint64_t seed) {
  return hash_word(static_cast<std::uint32_t>((key ^ seed) * 0x9E3779B97F4A7C15ULL >> 32), 0);
}

/// The hash of a key of any width. All 64 bits are good.
BYKEY_INLINE std::uint64_t hash_cell(cell key, element_type element, std::uint64_t seed) {
  for (std::uint32_t index = 0; index < key.words(); ++index) {
    seed = mix(seed ^ canonical_bits(key.word(index), element));
  }
  return seed;
}

/// Maps a hash to [0, range). It keeps order, so a range of hashes is a range of results.
BYKEY_INLINE constexpr std::uint32_t scale(std::uint32_t hash, std::uint32_t range) {
  return static_cast<std::uint32_t>(std::uint64_t{hash} * range >> 32);
}

/// A new seed for each call, unpredictable from outside the process.
std::uint64_t draw_seed();

}  // namespace bykey::detail
