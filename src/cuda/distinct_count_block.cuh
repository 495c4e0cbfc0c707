// Two forms of a block's own sketch in shared memory. Keys of 32 bits are bound by arithmetic, so
// a form needs only the high half of a hash, and has no branch.
#pragma once

#include <bykey/core/registers.hpp>

namespace bykey::detail::gpu {

/// The bits of a hash that the last step of `mix` leaves as they are.
inline constexpr unsigned high_bits = 31;

/// A hash's register, and the bits that follow, from the top of a word.
struct split_hash {
  __device__ split_hash(std::uint64_t hash, unsigned precision) {
    // One multiplication does both shifts, on a unit that has time to spare.
    std::uint64_t both = 0;
    asm("mul.wide.u32 %0, %1, %2;"
        : "=l"(both)
        : "r"(static_cast<std::uint32_t>(hash >> (64 - high_bits))),
          "r"(1U << (32 - high_bits + precision)));
    index = static_cast<std::uint32_t>(both >> 32);
    rest = static_cast<std::uint32_t>(both);
  }

  std::uint32_t index, rest;
};

/// What a hash does to a form. For the few ranks that do not fit, it notes a lower one.
struct note {
  std::uint32_t word, value;
  bool fits;
};

/// A word for each register, with the least of the bits that followed its index. The least has the
/// most leading zeros, so they need only be counted at the end.
struct least_rests {
  static constexpr std::uint32_t empty = ~0U;

  __host__ __device__ std::uint32_t word_count() const { return 1U << precision; }

  __device__ note note_for(std::uint64_t hash) const {
    const auto [index, rest] = split_hash{hash, precision};
    return {index, rest, rest != 0};
  }
  __device__ static bool changes(std::uint32_t word, std::uint32_t rest) { return rest < word; }
  __device__ static void apply(std::uint32_t& word, std::uint32_t rest) { atomicMin(&word, rest); }

  /// Passes on a block's finished word.
  __device__ void flush(std::uint32_t index, std::uint32_t rest) const {
    if (rest != empty) atomic_raise(registers + index, rest == 0 ? 1 : __clz(rest) + 1);
  }

  unsigned precision;
  std::uint32_t* registers;
};

/// `ranks` bits for each register, one for each low rank, with the highest for rank 1. An OR can
/// change a few bits of a word where a minimum cannot, and so 2^18 registers fit. The blocks unite
/// their words in `united`, which takes far fewer atomics than raising each register.
struct rank_bits {
  static constexpr std::uint32_t empty = 0;
  /// More would take room from the L1 cache, which the keys in flight need.
  static constexpr unsigned most_ranks = 12;
  static_assert(most_ranks + 18 <= high_bits, "the ranks lie in the high bits at any precision");

  /// The first register starts at bit `32 - ranks`, which saves a subtraction for each key.
  __host__ __device__ std::uint32_t word_count() const { return (ranks << precision) / 32 + 1; }

  __device__ note note_for(std::uint64_t hash) const {
    const auto [index, rest] = split_hash{hash, precision};
    const std::uint32_t least = 1U << (32 - ranks);
    unsigned top = 0;
    asm("bfind.u32 %0, %1;" : "=r"(top) : "r"(rest | least));
    const std::uint32_t bit = index * ranks + top;
    return {bit / 32, 1U << bit % 32, rest >= least};
  }
  __device__ static bool changes(std::uint32_t word, std::uint32_t bit) {
    return (word & bit) == 0;
  }
  __device__ static void apply(std::uint32_t& word, std::uint32_t bit) { atomicOr(&word, bit); }

  __device__ void flush(std::uint32_t index, std::uint32_t bits) const {
    if (bits != empty) atomic_or(united + index, bits);
  }

  /// Of a register in `united`.
  __device__ std::uint32_t rank(std::uint32_t index) const {
    const std::uint32_t first = index * ranks + 32 - ranks;
    const std::uint32_t seen =
        __funnelshift_r(united[first / 32], united[(first + ranks - 1) / 32], first) &
        ((1U << ranks) - 1);
    return seen == 0 ? 0 : ranks - lowest_bit(seen);
  }

  unsigned precision, ranks;
  std::uint32_t* united;
};

}  // namespace bykey::detail::gpu
