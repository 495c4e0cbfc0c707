#include "core/narrow_keys.hpp"

#include <bykey/cuda/tile.cuh>

#include "core/scratch.hpp"
#include "cuda/distinct_count_block.cuh"

namespace bykey::detail::gpu {
namespace {

constexpr unsigned marking_threads = 1024;

template <class Word>
__global__ void __launch_bounds__(marking_threads)
    mark_present_kernel(masked_keys batch, flag* present) {
  constexpr unsigned values = 1U << 8 * sizeof(Word);
  constexpr unsigned each = vector_bytes / sizeof(Word);
  __shared__ std::uint32_t seen[values / 32];
  for (unsigned i = threadIdx.x; i < values / 32; i += marking_threads) seen[i] = 0;
  __syncthreads();
  const auto mark = [&](unsigned key) { atomicOr(seen + key / 32, 1U << key % 32); };

  const auto* keys = reinterpret_cast<const Word*>(batch.keys.data);
  const std::size_t vectors =
      batch.mask == nullptr && misalignment(keys) == 0 ? batch.count / each : 0;
  for (std::size_t i = thread_in_grid(); i < vectors; i += threads_in_grid()) {
    struct alignas(vector_bytes) pack {
      Word at[each];
    };
    const auto some = load_as<pack>(keys + i * each);
    // Atomics of a warp on one word run one after another, where reads do not.
    std::uint32_t all_seen = 1;
#pragma unroll
    for (const unsigned key : some.at) all_seen &= peek(seen[key / 32]) >> key % 32;
    if (all_seen != 0) continue;
#pragma unroll
    for (const unsigned key : some.at) mark(key);
  }
  for (std::size_t row = vectors * each + thread_in_grid(); row < batch.count;
       row += threads_in_grid()) {
    const unsigned key = keys[row];
    if (batch.mask != nullptr && batch.mask[row] == 0) continue;
    if ((peek(seen[key / 32]) >> key % 32 & 1) == 0) mark(key);
  }
  __syncthreads();
  // Four flags are one word.
  for (unsigned i = threadIdx.x; i < values / 4; i += marking_threads) {
    const std::uint32_t flags = (seen[i / 8] >> i % 8 * 4 & 15) * 0x00204081 & 0x01010101;
    if (flags != 0) atomicOr(reinterpret_cast<std::uint32_t*>(present) + i, flags);
  }
}

}  // namespace

void mark_present(const stream& s, const masked_keys& batch, flag* present) {
  const auto kernel = batch.keys.bytes == 1 ? mark_present_kernel<std::uint8_t>
                                            : mark_present_kernel<std::uint16_t>;
  const std::size_t blocks = std::min(divide_up(batch.count, 32 * marking_threads),
                                      attribute(s.device(), cudaDevAttrMultiProcessorCount));
  launch(s, {blocks, marking_threads}, kernel, batch, present);
}

}  // namespace bykey::detail::gpu
