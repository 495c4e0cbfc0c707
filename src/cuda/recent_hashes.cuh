#pragma once

#include <cstdint>

#include <bykey/runtime/atomic.hpp>

namespace bykey::detail::gpu {

/// The hashes that a block has seen lately, in shared memory. Atomics on one address run one after
/// another, so a frequent key must not send one for each of its copies.
template <unsigned Slots>
class recent_hashes {
 public:
  /// The block must synchronize between this and `is_new`.
  __device__ void reset() {
    // No hash that belongs in a slot has these low bits.
    for (unsigned i = threadIdx.x; i < Slots; i += blockDim.x) seen_[i] = ~i;
  }
  /// False only if this has been true for the same hash.
  __device__ bool is_new(std::uint64_t hash) {
    return atomicExch(seen_ + hash % Slots, hash) != hash;
  }

 private:
  cuda_word<std::uint64_t> seen_[Slots];
};

}  // namespace bykey::detail::gpu
