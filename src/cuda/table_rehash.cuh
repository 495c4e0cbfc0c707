// Growing a table. Under one seed a range of hashes is a range of either table, so a block builds
// each new segment in shared memory from the few old ones that hold its keys.
#pragma once

#include "cuda/table_shared_segment.cuh"

namespace bykey::detail::gpu {

template <class Layout>
struct rehash_storage {
  shared_segment<Layout> segment;
  /// How many keys have asked for a slot of each bucket.
  std::uint32_t asked[shared_segment<Layout>::most_buckets];

  /// Returns whether the segment had room for a key that it lacks.
  __device__ bool add(const table_ref& table, std::uint32_t hash, typename Layout::word key,
                      typename Layout::word value) {
    std::uint32_t bucket = scale(hash, table.bucket_count);
    for (std::uint32_t visited = 0; visited <= table.segment_mask; ++visited) {
      bucket &= table.segment_mask;
      const std::uint32_t slot = atomicAdd(asked + bucket, 1);
      if (slot < Layout::slots) {
        segment.key(bucket, slot) = key;
        if constexpr (Layout::has_value_words) segment.value(bucket, slot) = value;
        return true;
      }
      segment.marks.set_bits(bucket, mark_bit(hash));
      bucket += probe_stride<typename Layout::probing>(hash);
    }
    return false;
  }
};

/// Adds the keys that it places to the size of `to`. It misses those that lie, or will have to lie,
/// outside their home segment.
template <class Layout>
__global__ void __launch_bounds__(tile_threads, 3)
    rehash_segments_kernel(const __grid_constant__ table_ref from,
                           const __grid_constant__ table_ref to) {
  using word = typename Layout::word;
  constexpr unsigned slots = Layout::slots;
  extern __shared__ uint4 dynamic_shared[];
  auto& shared = *reinterpret_cast<rehash_storage<Layout>*>(dynamic_shared);
  shared.segment.load(to, blockIdx.x, true);
  for (std::uint32_t i = threadIdx.x; i <= to.segment_mask; i += tile_threads) shared.asked[i] = 0;
  __syncthreads();

  const hash_range hashes = to.hashes_of(blockIdx.x, blockIdx.x + 1);
  const std::size_t begin = from.first_bucket_for(hashes);
  const std::size_t last = from.last_bucket_for(hashes);
  std::uint32_t placed = 0;
  for (std::size_t bucket = begin + threadIdx.x; bucket <= last; bucket += tile_threads) {
    word seen[shape_of<Layout>.bytes() / sizeof(word)];
    load_words<false>(seen, reinterpret_cast<const word*>(from.buckets + bucket * sizeof seen));
#pragma unroll
    for (unsigned slot = 0; slot < slots; ++slot) {
      const std::uint32_t hash = hash_word(seen[slot], to.seed);
      if (seen[slot] == ~word{0} || !hashes.has(hash)) continue;
      placed += shared.add(to, hash, seen[slot], seen[Layout::has_value_words ? slots + slot : 0]);
    }
  }
  __syncthreads();
  shared.segment.store(to, blockIdx.x);
  add_block_sum(&to.state->size, placed);
}

}  // namespace bykey::detail::gpu
