#pragma once

#include <bykey/core/hash.hpp>
#include <bykey/cuda/launch.cuh>

namespace bykey::detail::gpu {

/// Totals in shared memory, of up to 8 bytes each, for the first stored values that a block meets.
/// Hot keys come early, so they reach the table only once for each block.
class early_totals {
 public:
  /// The block must synchronize between this and `route`.
  __device__ void reset() {
    for (unsigned i = threadIdx.x; i < slots; i += blockDim.x) addresses_[i] = 0;
  }

  /// What to combine `value` with once the block has synchronized: a total, or `stored` itself.
  /// Null if `value` has become the start of a total.
  template <class T>
  __device__ T* route(T* stored, T value) {
    const auto address = reinterpret_cast<std::uint64_t>(stored);
    const std::uint32_t home = scale(hash_word(address, 0), slots);
    for (const std::uint32_t slot : {home, home ^ 1}) {
      std::uint64_t owner = atomic_load(addresses_ + slot);
      if (owner == 0) owner = atomic_compare_exchange(addresses_ + slot, 0, address);
      if (owner == address) return reinterpret_cast<T*>(totals_ + slot);
      if (owner != 0) continue;
      *reinterpret_cast<T*>(totals_ + slot) = value;
      return nullptr;
    }
    return stored;
  }

  /// Calls `visit(stored, total)` for each total.
  template <class T, class Visit>
  __device__ void for_each(const Visit& visit) const {
    for (unsigned i = threadIdx.x; i < slots; i += blockDim.x) {
      auto* stored = reinterpret_cast<T*>(addresses_[i]);  // NOLINT(performance-no-int-to-ptr)
      if (stored != nullptr) visit(stored, *reinterpret_cast<const T*>(totals_ + i));
    }
  }

 private:
  static constexpr unsigned slots = 2048;

  std::uint64_t addresses_[slots];
  std::uint64_t totals_[slots];
};

}  // namespace bykey::detail::gpu
