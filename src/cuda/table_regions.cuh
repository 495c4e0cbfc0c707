// The partitioned lookup, in three steps: sort each tile of queries by table region; answer region
// after region, so that the part of the table in use stays in the L2 cache; undo the tiles' sorts.
#pragma once

#include "cuda/partition.cuh"

namespace bykey::detail::gpu {

inline constexpr unsigned queries_per_thread = 16;
inline constexpr unsigned tile_queries = tile_threads * queries_per_thread;
inline constexpr unsigned answer_threads = 256;
inline constexpr unsigned answer_warps = answer_threads / warp_size;

struct region_job {
  table_ref table;
  lookup_batch batch;
  std::uint32_t regions, tiles;
  /// Each tile's keys by region, which their values then replace.
  void* sorted;
  flag* sorted_found;
  /// Where each query went in its tile.
  std::uint16_t* ranks;
  /// Where each region's run starts in each tile, by region, with one more region for the ends.
  std::uint16_t* run_starts;
};

__device__ inline std::uint32_t place_in_tile(unsigned j) { return j * tile_threads + threadIdx.x; }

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
  extern __shared__ uint4 dynamic_shared[];
  __shared__ tile_ranker ranker;
  auto* tile = reinterpret_cast<Word*>(dynamic_shared);
  const std::size_t first = std::size_t{blockIdx.x} * tile_queries;
  const std::uint32_t size = size_of_tile(job, first);

  Word mine[queries_per_thread];
  load_keys(mine, job.batch.keys.from(first), job.table.key_element,
            [&](unsigned j) { return min(place_in_tile(j), size - 1); });
  ranker.reset();
  __syncthreads();
  // A short tile is filled up with copies of its last query.
  std::uint32_t tickets[queries_per_thread];
#pragma unroll
  for (unsigned j = 0; j < queries_per_thread; ++j) {
    tickets[j] = ranker.count(scale(hash_word(mine[j], job.table.seed), job.regions));
  }
  __syncthreads();
  std::uint32_t total = 0;
  const std::uint32_t start = ranker.finish(total);
  if (threadIdx.x <= job.regions) {
    job.run_starts[std::size_t{threadIdx.x} * job.tiles + blockIdx.x] = start;
  }
  __syncthreads();

  rank_bundle ranks{};
#pragma unroll
  for (unsigned j = 0; j < queries_per_thread; ++j) {
    const std::uint32_t rank = ranker.rank(tickets[j]);
    tile[rank] = mine[j];
    ranks.pairs[j / 2] |= rank << (j % 2 * 16);
  }
  reinterpret_cast<rank_bundle*>(job.ranks + first)[threadIdx.x] = ranks;
  __syncthreads();
  auto* out = reinterpret_cast<uint4*>(static_cast<Word*>(job.sorted) + first);
#pragma unroll
  for (unsigned j = 0; j < queries_per_thread * sizeof(Word) / 16; ++j) {
    out[place_in_tile(j)] = dynamic_shared[place_in_tile(j)];
  }
}

/// A warp answers the queries of one tile for one region. Blocks start in order, which keeps all
/// warps in the same region; long-lived warps drift apart, and the cache then holds none of theirs.
template <class Layout, bool WithValues>
__global__ void __launch_bounds__(answer_threads)
    answer_queries_kernel(const __grid_constant__ region_job job) {
  using word = typename Layout::word;
  const std::uint32_t run = blockIdx.x * answer_warps + threadIdx.x / warp_size;
  if (run >= job.tiles * job.regions) return;
  const std::uint32_t tile_start = run % job.tiles * tile_queries;
  const std::uint32_t end = tile_start + job.run_starts[run + job.tiles];
  std::uint32_t first = tile_start + job.run_starts[run];
  auto* queries = static_cast<word*>(job.sorted);
  const table_core<Layout, quiet_reader> core{job.table};

  // Lanes past the end repeat the last query, which needs no request of its own.
  const unsigned lane = threadIdx.x % warp_size;
  const auto query_from = [&](std::uint32_t place) {
    return place < end ? __ldcs(queries + min(place + lane, end - 1)) : 0;
  };
  for (word key = query_from(first); first < end; first += warp_size) {
    const word next = query_from(first + warp_size);
    const auto answer = find_word<WithValues>(core, key);
    __syncwarp();
    if (first + lane < end) {
      __stcs(job.sorted_found + first + lane, flag{answer.hit});
      if (WithValues && answer.hit) __stcs(queries + first + lane, answer.value);
    }
    key = next;
  }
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
