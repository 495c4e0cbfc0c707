#pragma once

#include <bykey/cuda/launch.cuh>

#include "core/bloom_batch.hpp"

namespace bykey::detail::gpu {

/// How many blocks the L2 cache holds.
inline std::size_t cached_blocks(device where) {
  return attribute(where, cudaDevAttrL2CacheSize) / bloom_block_bytes;
}

/// One copy serves all the unrolled loops.
__device__ __noinline__ inline std::uint64_t hash_any_key(cell key, row_type type) {
  return bloom_hash(key, type);
}

/// Hashes a thread's keys of the tile that starts at row `first`: every `Threads`-th one. Rows past
/// the end repeat the last. The choice of type stands outside the loops, so that all the loads are
/// in flight together.
template <unsigned Threads, unsigned Count>
__device__ void hash_tile(std::uint64_t (&hashes)[Count], const bloom_batch& batch,
                          std::size_t first) {
  const auto last =
      static_cast<unsigned>(min(batch.count - first, std::size_t{Threads * Count})) - 1;
  const field keys = batch.keys.from(first);
  const auto place = [&](unsigned j) { return min(j * Threads + threadIdx.x, last); };
  const auto hash_words = [&]<class Word>(Word) {
#pragma unroll
    for (unsigned j = 0; j < Count; ++j) {
      hashes[j] = __ldcs(reinterpret_cast<const Word*>(keys.data) + place(j));
    }
#pragma unroll
    for (std::uint64_t& hash : hashes) hash = xxh64_of_word(hash, sizeof(Word));
  };
  if (batch.has_plain<std::uint64_t>()) return hash_words(std::uint64_t{});
  if (batch.has_plain<std::uint32_t>()) return hash_words(std::uint32_t{});
#pragma unroll
  for (unsigned j = 0; j < Count; ++j) hashes[j] = hash_any_key(keys[place(j)], batch.filter.key);
}

/// Bit j is set if the j-th of those rows exists and its mask is set.
template <unsigned Threads, unsigned Count>
__device__ std::uint32_t wanted_in_tile(const bloom_batch& batch, std::size_t first) {
  if (batch.mask == nullptr && first + Threads * Count <= batch.count) return ~0U;
  std::uint32_t wanted = 0;
#pragma unroll
  for (unsigned j = 0; j < Count; ++j) {
    const std::size_t row = first + j * Threads + threadIdx.x;
    if (row < batch.count && batch.wants(row)) wanted |= 1U << j;
  }
  return wanted;
}

}  // namespace bykey::detail::gpu
