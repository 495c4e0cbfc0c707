// Estimating the number of distinct keys with a HyperLogLog sketch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <bykey/core/hash.hpp>
#include <bykey/runtime/stream.hpp>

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

/// Keys to be added to a sketch of `1 << precision` registers.
struct sketch_batch {
  field keys;
  element_type element;
  std::size_t count;
  /// If not null, only rows whose `mask` is set and whose `skip` is clear are added.
  const flag* mask;
  const flag* skip;
  std::uint64_t seed;
  unsigned precision;

  BYKEY_INLINE bool wants(std::size_t row) const {
    return (mask == nullptr || mask[row] != 0) && (skip == nullptr || skip[row] == 0);
  }
  BYKEY_INLINE sketch_update update(std::size_t row) const {
    return update_for(hash_cell(keys[row], element, seed), precision);
  }
};

namespace cpu {
void add_to_sketch(const sketch_batch& batch, std::uint32_t* registers);
}
namespace gpu {
void add_to_sketch(const stream& s, const sketch_batch& batch, std::uint32_t* registers);
}

/// The estimate of a sketch on the host. Its standard error is 1.04 over the root of its size.
double estimate_of(std::span<const std::uint32_t> registers);

/// The number of distinct keys among the batch's rows, to about 1%. Waits for the stream.
double estimate_distinct(const stream& s, field keys, element_type element, std::size_t count,
                         const flag* mask = nullptr, const flag* skip = nullptr);

}  // namespace bykey::detail
