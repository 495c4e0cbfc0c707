// XXH64 with seed 0, the hash that the Parquet format prescribes for Bloom filters.
#pragma once

#include <cstdint>

#include <bykey/runtime/portable.hpp>

namespace bykey::detail {
namespace xxh {

inline constexpr std::uint64_t prime1 = 0x9E3779B185EBCA87;
inline constexpr std::uint64_t prime2 = 0xC2B2AE3D27D4EB4F;
inline constexpr std::uint64_t prime3 = 0x165667B19E3779F9;
inline constexpr std::uint64_t prime4 = 0x85EBCA77C2B2AE63;
inline constexpr std::uint64_t prime5 = 0x27D4EB2F165667C5;

BYKEY_INLINE std::uint64_t rotate(std::uint64_t bits, unsigned left) {
  return bits << left | bits >> (64 - left);
}

BYKEY_INLINE std::uint64_t round(std::uint64_t lane, std::uint64_t word) {
  return rotate(lane + word * prime2, 31) * prime1;
}

/// The state after `count` stripes of four words.
template <class WordAt>
BYKEY_INLINE std::uint64_t stripes(std::uint32_t count, const WordAt& word_at) {
  std::uint64_t lanes[4]{prime1 + prime2, prime2, 0, 0 - prime1};
  for (std::uint32_t stripe = 0; stripe < count; ++stripe) {
    for (unsigned i = 0; i < 4; ++i) lanes[i] = round(lanes[i], word_at(4 * stripe + i));
  }
  std::uint64_t state =
      rotate(lanes[0], 1) + rotate(lanes[1], 7) + rotate(lanes[2], 12) + rotate(lanes[3], 18);
  for (const std::uint64_t lane : lanes) state = (state ^ round(0, lane)) * prime1 + prime4;
  return state;
}

}  // namespace xxh

/// The hash of `bytes` bytes. `word_at(i)` gives the eight from 8i on, or as many as are left.
template <class WordAt>
BYKEY_INLINE std::uint64_t xxh64(std::uint32_t bytes, const WordAt& word_at) {
  using namespace xxh;
  std::uint64_t state = (bytes >= 32 ? stripes(bytes / 32, word_at) : prime5) + bytes;
  for (std::uint32_t i = bytes / 32 * 4; i < bytes / 8; ++i) {
    state = rotate(state ^ xxh::round(0, word_at(i)), 27) * prime1 + prime4;
  }
  std::uint64_t rest = bytes % 8 != 0 ? word_at(bytes / 8) : 0;
  if (bytes % 8 >= 4) {
    state = rotate(state ^ (rest & 0xffffffff) * prime1, 23) * prime2 + prime3;
    rest >>= 32;
  }
  for (std::uint32_t i = 0; i < bytes % 4; ++i, rest >>= 8) {
    state = rotate(state ^ (rest & 0xff) * prime5, 11) * prime1;
  }
  state = (state ^ state >> 33) * prime2;
  state = (state ^ state >> 29) * prime3;
  return state ^ state >> 32;
}

/// The hash of the low `bytes` bytes of `word`.
BYKEY_INLINE std::uint64_t xxh64_of_word(std::uint64_t word, std::uint32_t bytes) {
  return xxh64(bytes, [word](std::uint32_t) { return word; });
}

}  // namespace bykey::detail
