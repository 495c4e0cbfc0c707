// Merging the equal keys of a tile before it is partitioned, so that no key, however frequent,
// overflows its partition.
#pragma once

#include "cuda/partition.cuh"
#include "cuda/word_operations.cuh"

namespace bykey::detail::gpu {

/// About one for each entry of a tile.
inline constexpr unsigned merge_slots = 4096;

/// Each slot goes to the key that writes it last, which is likely to be its most frequent one.
template <class Word>
struct merge_table {
  /// Keys, and then the values that are being combined.
  Word words[merge_slots];
  std::uint32_t claims[merge_slots];
};

/// Applies the values of the lanes that are `active` to their slots. The whole warp calls it.
template <class Word>
__device__ __noinline__ void apply_in_warp(word_operation which, Word* slots, std::uint32_t slot,
                                           Word value, bool active) {
  // Most of these atomics are loops, which many lanes on one word would make long.
  constexpr int crowd = 4;
  const std::uint32_t actives = __ballot_sync(all_lanes, active);
  if (actives == 0) return;
  const unsigned leader = lowest_bit(actives);
  const bool follows = __shfl_sync(all_lanes, slot, static_cast<int>(leader)) == slot && active;
  const unsigned followers = __ballot_sync(all_lanes, follows);
  if (__popc(followers) >= crowd) {
    value = reduce_peers(value, follows ? followers : 0,
                         [&](Word a, Word b) { return combine_words(which, a, b); });
    if (follows) active = threadIdx.x % warp_size == leader;
  }
  if (active) apply_to_word(which, slots + slot, value);
}

/// Merges most of the block's equal entries into the one with the lowest `claim_of(j)`, which gets
/// their values too if there is an `operation`. Bit j of `valid` says whether a thread's j-th entry
/// counts; the result has the bits of those that no longer do. It uses the dynamic shared memory.
/// `seed` must differ from tile to tile, or two hot keys would always meet in one slot.
template <class Word, bool HasValue, unsigned Count, class ClaimOf>
__device__ std::uint32_t merge_equal_keys(entry<Word, HasValue> (&mine)[Count], std::uint32_t valid,
                                          std::uint64_t seed, word_operation operation,
                                          const ClaimOf& claim_of) {
  static_assert(sizeof(merge_table<Word>) <= tile_bytes<entry<Word, HasValue>, false> &&
                sizeof(merge_table<Word>) <= tile_bytes<entry<Word, HasValue>, true>);
  extern __shared__ uint4 dynamic_shared[];
  auto& table = *reinterpret_cast<merge_table<Word>*>(dynamic_shared);
  const auto step = [&](const auto& visit) {
#pragma unroll
    for (unsigned j = 0; j < Count; ++j)
      visit(j, 1U << j, scale(hash_word(mine[j].words[0], seed), merge_slots));
    __syncthreads();
  };

  __syncthreads();
  for (unsigned i = threadIdx.x; i < merge_slots; i += tile_threads) table.claims[i] = ~0U;
  step([&](unsigned j, std::uint32_t bit, std::uint32_t slot) {
    auto* word = reinterpret_cast<cuda_word<Word>*>(table.words + slot);
    if ((valid & bit) != 0) atomicExch(word, mine[j].words[0]);
  });
  std::uint32_t matched = 0;
  step([&](unsigned j, std::uint32_t bit, std::uint32_t slot) {
    if ((valid & bit) == 0 || table.words[slot] != mine[j].words[0]) return;
    matched |= bit;
    atomicMin(table.claims + slot, claim_of(j));
  });
  std::uint32_t kept = 0;
  step([&](unsigned j, std::uint32_t bit, std::uint32_t slot) {
    if ((matched & bit) == 0 || table.claims[slot] != claim_of(j)) return;
    kept |= bit;
    if constexpr (HasValue) table.words[slot] = mine[j].words[1];
  });
  const std::uint32_t merged = matched & ~kept;
  if constexpr (HasValue) {
    if (operation == word_operation::none) return merged;
    step([&](unsigned j, std::uint32_t bit, std::uint32_t slot) {
      apply_in_warp(operation, table.words, slot, mine[j].words[1], (merged & bit) != 0);
    });
    step([&](unsigned j, std::uint32_t bit, std::uint32_t slot) {
      if ((kept & bit) != 0) mine[j].words[1] = table.words[slot];
    });
  }
  return merged;
}

}  // namespace bykey::detail::gpu
