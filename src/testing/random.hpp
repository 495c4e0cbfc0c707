// Random numbers that are a function of their index, so that any thread of any back end gets the
// same ones. All of it is integer arithmetic.
#pragma once

#include <bit>
#include <cstdint>

#include <bykey/runtime/portable.hpp>
#include <bykey/runtime/row_type.hpp>

namespace bykey::testing::detail {

/// The finalizer of SplitMix64: a bijection in which each input bit reaches every output bit.
BYKEY_INLINE std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// Output number `index` of SplitMix64. Neighbouring seeds give unrelated sequences.
BYKEY_INLINE std::uint64_t random_bits(std::uint64_t seed, std::uint64_t index) {
  return mix(mix(seed) + (index + 1) * 0x9e3779b97f4a7c15);
}

/// Scales 64 random bits to a number from 0 to `last`.
BYKEY_INLINE std::uint64_t scale_to(std::uint64_t bits, std::uint64_t last) {
  return static_cast<std::uint64_t>((uint128{bits} * last + bits) >> 64);
}

/// A random order of the numbers from 0 to `last`.
class permutation {
 public:
  permutation(std::uint64_t seed, std::uint64_t last)
      : last_{last},
        mask_{~std::uint64_t{0} >> std::countl_zero(last | 1)},
        shift_{(std::popcount(mask_) + 1) / 2} {
    for (int round = 0; round < rounds; ++round) keys_[round] = random_bits(seed, round);
  }

  /// Each step is a bijection on the bits under the mask. Repeating them until the result is in
  /// range ("cycle walking") keeps that, and takes under two passes on average.
  BYKEY_HOST_DEVICE std::uint64_t operator()(std::uint64_t index) const {
    do {
      for (const std::uint64_t key : keys_) {
        index = (index + key) * 0xd6e8feb86659fd93 & mask_;
        index ^= index >> shift_;
      }
    } while (index > last_);
    return index;
  }

 private:
  static constexpr int rounds = 3;

  std::uint64_t last_;
  std::uint64_t mask_;
  int shift_;
  std::uint64_t keys_[rounds]{};
};

}  // namespace bykey::testing::detail
