// Two forms of a block's own sketch in shared memory. Keys of 32 bits are bound by arithmetic, so
// a form needs only the high half of a hash, and has no branch.
#pragma once

#include <cuda/atomic>

#include <bykey/core/registers.hpp>

namespace bykey::detail::gpu {

/// Reads a word of shared memory that other threads may be changing.
__device__ inline std::uint32_t peek(std::uint32_t& word) {
  return cuda::atomic_ref<std::uint32_t, cuda::thread_scope_block>{word}.load(
      cuda::memory_order_relaxed);
}

/// The bits of a hash that the last step of `mix` leaves as they are.
inline constexpr unsigned high_bits = 31;

/// A word whose highest `high_bits` are those of `mix(seed ^ key)`, in as few instructions as that
/// takes. The first step is linear, so the seed's share of it is done once for all keys.
template <class Word>
__host__ __device__ constexpr std::uint32_t high_half(std::uint64_t seed, Word key) {
  const auto low = [](std::uint64_t bits) { return static_cast<std::uint32_t>(bits); };
  constexpr std::uint64_t first = 0xBF58476D1CE4E5B9, second = 0x94D049BB133111EB;
  const std::uint64_t a = (seed ^ seed >> 30) ^ (key ^ key >> 30);
  const std::uint64_t b =
      std::uint64_t{low(a)} * low(first) + (std::uint64_t{low(a >> 32) * low(first)} << 32);
  const std::uint32_t b_high = low(b >> 32) + low(a) * low(first >> 32);
  const std::uint32_t c_low = low(b) ^ (low(b) >> 27 | b_high << 5), c_high = b_high ^ b_high >> 27;
  return low(std::uint64_t{c_low} * low(second) >> 32) + c_low * low(second >> 32) +
         c_high * low(second);
}

static_assert(high_half(~0ULL / 7, 0xfedcba98U) >> (32 - high_bits) ==
              mix(~0ULL / 7 ^ 0xfedcba98U) >> (64 - high_bits));

/// The register of the high half of a hash, and the bits that follow, from the top of a word.
struct split_hash {
  __device__ split_hash(std::uint32_t high, unsigned precision) {
    // One multiplication does both shifts, on a unit that has time to spare.
    std::uint64_t both = 0;
    asm("mul.wide.u32 %0, %1, %2;" : "=l"(both) : "r"(high), "r"(1U << precision));
    index = static_cast<std::uint32_t>(both >> 32);
    rest = static_cast<std::uint32_t>(both);
  }

  std::uint32_t index, rest;
};

/// What a hash does to a form. For the few ranks that do not fit, it notes a lower one.
struct note {
  std::uint32_t word, value;
  /// Negative if the rank does not fit.
  std::int32_t margin;
};

/// A word for each register, with the least of the bits that followed its index. The least has the
/// most leading zeros, so they need only be counted at the end.
struct least_rests {
  static constexpr std::uint32_t empty = ~0U;

  __host__ __device__ std::uint32_t word_count() const { return 1U << precision; }

  __device__ note note_for(std::uint32_t high) const {
    const auto [index, rest] = split_hash{high, precision};
    return {index, rest, margin(rest)};
  }
  __device__ static bool changes(std::uint32_t word, std::uint32_t rest) { return rest < word; }
  __device__ static void apply(std::uint32_t& word, std::uint32_t rest) { atomicMin(&word, rest); }

  /// Passes on a block's finished word.
  __device__ void flush(std::uint32_t index, std::uint32_t rest) const {
    if (rest != empty) atomic_raise(registers + index, margin(rest) < 0 ? 1 : __clz(rest) + 1);
  }

  /// Negative if no bit of `rest` that came from the high bits is set.
  __device__ std::int32_t margin(std::uint32_t rest) const {
    return static_cast<std::int32_t>((rest >> (32 - high_bits)) - (1U << precision));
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

  __host__ __device__ std::uint32_t word_count() const { return (ranks << precision) / 32; }

  __device__ note note_for(std::uint32_t high) const {
    const auto [index, rest] = split_hash{high, precision};
    int top = 0;
    asm("bfind.u32 %0, %1;" : "=r"(top) : "r"(rest));
    const int margin = top - static_cast<int>(32 - ranks);
    const std::uint32_t bit = index * ranks + max(margin, 0);
    return {bit / 32, 1U << bit % 32, margin};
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
    const std::uint32_t first = index * ranks;
    const std::uint32_t seen =
        __funnelshift_r(united[first / 32], united[(first + ranks - 1) / 32], first) &
        ((1U << ranks) - 1);
    return seen == 0 ? 0 : ranks - lowest_bit(seen);
  }

  unsigned precision, ranks;
  std::uint32_t* united;
};

}  // namespace bykey::detail::gpu
