// The partitioned lookup, in three steps: sort each tile of queries by table region; answer region
// after region; undo the tiles' sorts.
#pragma once

#include "cuda/regions.cuh"

namespace bykey::detail::gpu {

/// Atomics on one word would keep the many short-lived blocks of an erase waiting.
inline constexpr unsigned erase_counters = 256;

struct region_job : region_runs {
  table_ref table;
  lookup_batch batch;
  /// Each tile's keys by region, which their values then replace.
  void* sorted;
  flag* sorted_found;
  /// Where each query went in its tile.
  std::uint16_t* ranks;
  /// An erase has these in place of flags and ranks.
  std::uint64_t* erased;
};

__device__ inline std::uint32_t size_of_tile(const region_job& job, std::size_t first) {
  return static_cast<std::uint32_t>(min(job.batch.count - first, std::size_t{tile_queries}));
}

/// A thread's ranks are only ever read by the same thread, so they lie together.
struct alignas(16) rank_bundle {
  std::uint32_t pairs[queries_per_thread / 2];
};

template <class Word>
__global__ void __launch_bounds__(tile_threads, 2)
    sort_queries_kernel(const __grid_constant__ region_job job) {
  const std::size_t first = std::size_t{blockIdx.x} * tile_queries;
  const std::uint32_t size = size_of_tile(job, first);
  // A short tile is filled up with copies of its last query.
  Word mine[queries_per_thread];
  load_keys(mine, job.batch.keys.from(first), job.table.key_element,
            [&](unsigned j) { return min(place_in_tile(j), size - 1); });
  rank_bundle ranks{};
  sort_by_region(
      job, static_cast<Word*>(job.sorted),
      [&](unsigned j) { return scale(hash_word(mine[j], job.table.seed), job.regions); },
      [&](unsigned j, std::uint32_t rank) {
        ranks.pairs[j / 2] |= rank << (j % 2 * 16);
        return mine[j];
      });
  if (job.ranks != nullptr) reinterpret_cast<rank_bundle*>(job.ranks + first)[threadIdx.x] = ranks;
  if (job.erased != nullptr && thread_in_grid() < erase_counters) job.erased[threadIdx.x] = 0;
}

template <class Layout, bool WithValues>
__global__ void __launch_bounds__(answer_threads)
    answer_queries_kernel(const __grid_constant__ region_job job) {
  using word = typename Layout::word;
  auto* queries = static_cast<word*>(job.sorted);
  const table_core<Layout, quiet_reader> core{job.table};
  answer_run(job, queries, [&](std::uint32_t, word key, std::uint32_t place, bool counts) {
    const auto answer = find_word<WithValues>(core, key);
    __syncwarp();
    if (!counts) return;
    __stcs(job.sorted_found + place, flag{answer.hit});
    if (WithValues && answer.hit) __stcs(queries + place, answer.value);
  });
}

template <class Layout>
__global__ void __launch_bounds__(answer_threads)
    erase_queries_kernel(const __grid_constant__ region_job job) {
  using word = typename Layout::word;
  const table_core<Layout, racing_reader> core{job.table};
  std::uint32_t mine = 0;
  answer_run(job, static_cast<const word*>(job.sorted),
             [&](std::uint32_t, word key, std::uint32_t, bool counts) {
               if (counts) mine += core.erase(core.query_for(key));
             });
  add_block_sum(job.erased + blockIdx.x % erase_counters, mine);
}

template <class Word>
inline constexpr std::size_t unsort_bytes = tile_queries * (sizeof(Word) + sizeof(flag));

template <class Word>
__global__ void __launch_bounds__(tile_threads, 3)
    unsort_answers_kernel(const __grid_constant__ region_job job) {
  extern __shared__ uint4 dynamic_shared[];
  const lookup_batch& batch = job.batch;
  uint4* value_chunks = dynamic_shared + tile_threads;
  const auto* found = reinterpret_cast<const flag*>(dynamic_shared);
  const auto* values = reinterpret_cast<const Word*>(value_chunks);
  const std::size_t first = std::size_t{blockIdx.x} * tile_queries;
  const std::uint32_t size = size_of_tile(job, first);

  static_assert(tile_queries == tile_threads * sizeof(uint4), "one load a thread moves the flags");
  const uint4 flags =
      __ldcs(reinterpret_cast<const uint4*>(job.sorted_found + first) + threadIdx.x);
  const rank_bundle ranks = reinterpret_cast<const rank_bundle*>(job.ranks + first)[threadIdx.x];
  dynamic_shared[threadIdx.x] = flags;
  const bool any_value = batch.values.data != nullptr &&
                         __syncthreads_or((flags.x | flags.y | flags.z | flags.w) != 0) != 0;
  if (any_value) {
    const auto* in = reinterpret_cast<const uint4*>(static_cast<Word*>(job.sorted) + first);
#pragma unroll
    for (unsigned j = 0; j < queries_per_thread * sizeof(Word) / 16; ++j) {
      value_chunks[place_in_tile(j)] = __ldcs(in + place_in_tile(j));
    }
  }
  __syncthreads();

  std::uint32_t hits = 0;
#pragma unroll
  for (unsigned j = 0; j < queries_per_thread; ++j) {
    if (place_in_tile(j) >= size) break;
    const std::size_t row = first + place_in_tile(j);
    const std::uint32_t rank = ranks.pairs[j / 2] >> (j % 2 * 16) & 0xffff;
    const bool hit = found[rank] != 0 && (batch.mask == nullptr || batch.mask[row] != 0);
    hits += hit;
    store_answer(batch, row, hit, any_value ? values[rank] : 0);
  }
  if (batch.hits != nullptr) add_block_sum(batch.hits, hits);
}

}  // namespace bykey::detail::gpu
