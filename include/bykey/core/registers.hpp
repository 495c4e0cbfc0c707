// The registers of a HyperLogLog sketch.
//
// The highest `precision` bits of a key's hash pick a register. The key's rank is one more than the
// number of zeros that follow them, and a register holds the highest rank that it has seen, or 0.
#pragma once

#include <array>
#include <cstdint>

#include <bykey/core/hash.hpp>
#include <bykey/runtime/atomic.hpp>

namespace bykey::detail {

/// The register that a hash falls in, and the least that it raises it to.
struct sketch_update {
  std::uint32_t index;
  std::uint32_t rank;
};

BYKEY_INLINE sketch_update update_for(std::uint64_t hash, unsigned precision) {
  const std::uint64_t rest = hash << precision | std::uint64_t{1} << (precision - 1);
  return {static_cast<std::uint32_t>(hash >> (64 - precision)), leading_zeros(rest) + 1};
}

/// A sketch as loops and kernels see it.
struct sketch_ref {
  std::uint32_t* registers;
  unsigned precision;
  element_type element;
  std::uint64_t seed;

  BYKEY_INLINE std::uint32_t size() const { return std::uint32_t{1} << precision; }
  BYKEY_INLINE std::uint64_t hash(cell key) const { return hash_cell(key, element, seed); }

  /// May race with itself.
  BYKEY_INLINE void add(cell key) const {
    const auto [index, rank] = update_for(hash(key), precision);
    if (rank > atomic_load(registers + index)) atomic_raise(registers + index, rank);
  }
};

/// How many registers hold each rank.
using rank_counts = std::array<std::uint32_t, 64>;

/// The number of distinct keys that explains these counts.
double estimate_from(const rank_counts& with_rank);

}  // namespace bykey::detail
