// The scratch table in which equal keys elect their first or last row.
#pragma once

#include <cuda/atomic>

#include <bykey/core/hash.hpp>
#include <bykey/cuda/collectives.cuh>

namespace bykey::detail::gpu {

/// A ballot is a position above a row number of this many bits.
inline constexpr unsigned row_bits = 24;

/// Keeps the lowest row number entered for each position.
class ballot_box {
 public:
  __device__ ballot_box(std::uint64_t* ballots, std::uint32_t size)
      : ballots_{ballots}, size_{size} {}

  __device__ void clear() const {
    for (std::size_t i = thread_in_grid(); i < size_; i += threads_in_grid()) ballots_[i] = blank;
  }

  /// Enters `row`, unless `only_if_contested` and no row has entered for the position. Returns the
  /// lowest row that it saw for the position.
  __device__ std::uint32_t enter(std::uint64_t position, std::uint32_t row,
                                 bool only_if_contested) const {
    const std::uint64_t mine = position << row_bits | row;
    for (std::uint32_t i = scale(hash_word(position, 0), size_);; i = i + 1 == size_ ? 0 : i + 1) {
      // The L1 cache may answer: ballots only fall, so an old one just costs an atomic.
      std::uint64_t seen =
          ::cuda::atomic_ref<std::uint64_t, ::cuda::thread_scope_block>{ballots_[i]}.load(
              ::cuda::memory_order_relaxed);
      if (seen == blank && !only_if_contested) {
        seen = atomic_compare_exchange(ballots_ + i, blank, mine);
      }
      if (seen == blank) return row;
      if (seen >> row_bits != position) continue;
      if (mine < seen) atomicMin(reinterpret_cast<unsigned long long*>(ballots_ + i), mine);
      return min(row, static_cast<std::uint32_t>(seen & last_row));
    }
  }

  /// Calls `visit(position, row)` for each winner, as `for_each_in_step` would.
  template <class Visit, class Together>
  __device__ void for_each_winner(const Visit& visit, const Together& together) const {
    const auto read = [&](std::uint32_t i) {
      const std::uint64_t ballot = atomic_load(ballots_ + i);
      if (ballot != blank) visit(ballot >> row_bits, static_cast<std::uint32_t>(ballot & last_row));
    };
    for_each_in_step(size_, read, together);
  }

 private:
  static constexpr std::uint64_t blank = ~std::uint64_t{0};
  static constexpr std::uint64_t last_row = (1U << row_bits) - 1;

  std::uint64_t* ballots_;
  std::uint32_t size_;
};

}  // namespace bykey::detail::gpu
