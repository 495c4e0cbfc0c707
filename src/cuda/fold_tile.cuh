// What kernels do with a tile of rows that lies in shared memory.
#pragma once

#include <bykey/cuda/collectives.cuh>

#include "cuda/fold_device_table.cuh"

namespace bykey::detail::gpu {

/// Finds the rows of a tile that have equal keys. Each slot holds a row with some key.
template <class Key>
struct tile_index {
  static constexpr std::uint32_t vacant = ~0U;

  const Key* keys;
  std::uint32_t* slots;
  /// More than there are rows.
  std::uint32_t slot_count;
  std::uint64_t seed;

  /// Called by the whole block, which must then synchronize.
  __device__ void clear() const {
    for (unsigned i = threadIdx.x; i < slot_count; i += blockDim.x) slots[i] = vacant;
  }

  /// Calls `found(row, slot, seen)` for rows `threadIdx.x`, `threadIdx.x + blockDim.x` and so on,
  /// where `seen` is `vacant` if the row took the slot. A thread goes on to its next row without
  /// waiting for the warp's longest probe. Called by the whole block.
  template <class Found>
  __device__ void add(std::uint32_t count, const Found& found) const {
    std::uint32_t row = threadIdx.x;
    Key key = row < count ? keys[row] : 0;
    std::uint32_t slot = scale(hash_word(key, seed), slot_count);
    while (__any_sync(all_lanes, row < count)) {
      if (row >= count) continue;
      std::uint32_t seen = atomic_load(slots + slot);
      if (seen == vacant) seen = atomicCAS(slots + slot, vacant, row);
      if (seen == vacant || keys[seen] == key) {
        found(row, slot, seen);
        row += blockDim.x;
        if (row < count) key = keys[row];
        slot = scale(hash_word(key, seed), slot_count);
      } else {
        slot = slot + 1 < slot_count ? slot + 1 : 0;
      }
    }
  }

  /// Writes the slot of each row. After a synchronization, that holds the first row with its key.
  __device__ void add_firsts(std::uint32_t count, std::uint16_t* slot_of_row) const {
    add(count, [&](std::uint32_t row, std::uint32_t slot, std::uint32_t seen) {
      if (seen != vacant && row < seen) atomicMin(slots + slot, row);
      slot_of_row[row] = slot;
    });
  }
};

/// The sum of `mine` over the earlier of 1,024 threads. They must synchronize between two calls.
template <class Word>
__device__ Word sum_before(std::type_identity_t<Word> mine, Word& total) {
  using scan = cub::BlockScan<Word, 1024, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename scan::TempStorage storage;
  scan{storage}.ExclusiveSum(mine, mine, total);
  return mine;
}

__device__ inline void fold_in_shared(fold_op op, std::uint64_t* target, std::uint64_t word) {
  if (op != fold_op::add) return fold_atomically(op, target, word);
  // Shared memory has no 64-bit addition.
  auto* halves = reinterpret_cast<std::uint32_t*>(target);
  const std::uint32_t before = atomicAdd(halves, static_cast<std::uint32_t>(word));
  const auto high = static_cast<std::uint32_t>((word + before) >> 32);
  if (high != 0) atomicAdd(halves + 1, high);
}

/// Folds `word` into `words[index]`, in shared memory. A whole warp calls. Its lanes first agree on
/// one word for each index, as all but an addition of integers is a loop that one of them wins.
__device__ inline void fold_as_warp(fold_op op, std::uint64_t* words, std::uint32_t index,
                                    std::uint64_t word, bool valid) {
  if (op != fold_op::add && __any_sync(all_lanes, valid)) {
    const unsigned lane = threadIdx.x % warp_size;
    const std::uint32_t peers = __match_any_sync(all_lanes, valid ? index : ~0U);
    word = reduce_peers(word, valid ? peers : 0,
                        [op](std::uint64_t a, std::uint64_t b) { return combine(op, a, b); });
    valid = valid && lowest_bit(peers) == lane;
  }
  if (valid) fold_in_shared(op, words + index, word);
}

}  // namespace bykey::detail::gpu
