// Two forms of a block's own sketch in shared memory. Keys of 32 bits are bound by arithmetic, so
// `note` has no branch and needs only the high half of a hash. It returns false for the few ranks
// that are too high for the form, and notes a lower one in their place.
#pragma once

#include <bykey/core/registers.hpp>

namespace bykey::detail::gpu {

/// The bits of a hash that the last step of `mix` leaves as they are.
inline constexpr unsigned high_bits = 31;

__device__ inline std::uint32_t high_bits_of(std::uint64_t hash) {
  return static_cast<std::uint32_t>(hash >> (64 - high_bits));
}

/// A word for each register, with the least of the bits that followed its index. The least has the
/// most leading zeros, so they need only be counted at the end.
struct least_rests {
  static constexpr std::uint32_t empty = ~0U;

  __host__ __device__ std::uint32_t word_count() const { return 1U << precision; }

  __device__ bool note(std::uint32_t* words, std::uint64_t hash) const {
    const std::uint32_t high = high_bits_of(hash);
    const std::uint32_t rest = high << (32 - high_bits + precision);
    atomicMin(words + (high >> (high_bits - precision)), rest);
    return rest != 0;
  }

  __device__ std::uint32_t rank(const std::uint32_t* words, std::uint32_t index) const {
    const std::uint32_t rest = words[index];
    return rest == empty ? 0 : rest == 0 ? 1 : __clz(rest) + 1;
  }

  unsigned precision;
};

/// `ranks` bits for each register, one for each low rank, with the highest for rank 1. An OR can
/// change a few bits of a word where a minimum cannot, and so 2^18 registers fit.
struct rank_bits {
  static constexpr std::uint32_t empty = 0;
  static constexpr unsigned most_ranks = 8;

  __host__ __device__ std::uint32_t word_count() const { return (ranks << precision) / 32; }

  __device__ bool note(std::uint32_t* words, std::uint64_t hash) const {
    const std::uint32_t high = high_bits_of(hash);
    const std::uint32_t rest = high >> (high_bits - precision - ranks) & mask();
    unsigned top = 0;
    asm("bfind.u32 %0, %1;" : "=r"(top) : "r"(rest | 1));
    const std::uint32_t bit = (high >> (high_bits - precision)) * ranks + top;
    atomicOr(words + bit / 32, 1U << bit % 32);
    return rest != 0;
  }

  __device__ std::uint32_t rank(const std::uint32_t* words, std::uint32_t index) const {
    const std::uint32_t bit = index * ranks;
    const std::uint32_t seen = words[bit / 32] >> bit % 32 & mask();
    return seen == 0 ? 0 : ranks - lowest_bit(seen);
  }

  __device__ std::uint32_t mask() const { return (1U << ranks) - 1; }

  unsigned precision, ranks;
};

}  // namespace bykey::detail::gpu
