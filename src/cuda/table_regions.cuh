// The partitioned lookup, in three steps: sort each tile of queries by table region; answer region
// after region; undo the tiles' sorts.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/regions.cuh"

namespace bykey::detail::gpu {

/// Atomics on one word would keep the many short-lived blocks of an erase waiting.
inline constexpr unsigned erase_counters = 256;

inline constexpr unsigned tile_found_words = tile_queries / 32;

struct region_job : region_runs {
  table_ref table;
  lookup_batch batch;
  /// Each tile's keys by region, which their values then replace.
  void* sorted;
  /// A bit for each sorted query. Bytes would be written in parts of sectors, which costs a read.
  std::uint32_t* sorted_found;
  /// Where each query went in its tile.
  std::uint16_t* ranks;
  /// An erase has these in place of flags and ranks.
  std::uint64_t* erased;
};

__device__ inline std::uint32_t size_of_tile(const region_job& job, std::size_t first) {
  return static_cast<std::uint32_t>(min(job.batch.count - first, std::size_t{tile_queries}));
}

/// A thread's ranks are only ever read by the same thread, so they lie together, eight at a time.
struct alignas(16) rank_bundle {
  static constexpr unsigned size = 8;

  __device__ static rank_bundle* in(const region_job& job, std::size_t first, unsigned j) {
    return reinterpret_cast<rank_bundle*>(job.ranks + first) + place_in_tile(j / size);
  }
  __device__ std::uint32_t rank(unsigned j) const {
    return pairs[j % size / 2] >> (j % 2 * 16) & 0xffff;
  }

  std::uint32_t pairs[size / 2];
};

template <class Word>
__global__ void __launch_bounds__(tile_threads, 2)
    sort_queries_kernel(const __grid_constant__ region_job job) {
  extern __shared__ uint4 dynamic_shared[];
  const std::size_t first = std::size_t{blockIdx.x} * tile_queries;
  const std::uint32_t size = size_of_tile(job, first);
  const field keys = job.batch.keys.from(first);
  Word mine[queries_per_thread];
  const element_type element = job.table.key_element;
  if (size == tile_queries && keys.holds<Word>() && keys.stride == sizeof(Word) &&
      !is_floating(element)) {
#pragma unroll
    for (unsigned j = 0; j < queries_per_thread; ++j) {
      mine[j] = __ldcs(reinterpret_cast<const Word*>(keys.data) + place_in_tile(j));
    }
  } else {
    // Done for sixteen keys at once, this would not fit the registers. A short tile ends in copies
    // of its last query.
    auto* staged = reinterpret_cast<Word*>(dynamic_shared);
#pragma unroll 4
    for (unsigned j = 0; j < queries_per_thread; ++j) {
      const cell key = keys[min(place_in_tile(j), size - 1)];
      staged[place_in_tile(j)] = canonical_bits(static_cast<Word>(key.word(0)), element);
    }
#pragma unroll
    for (unsigned j = 0; j < queries_per_thread; ++j) mine[j] = staged[place_in_tile(j)];
  }

  rank_bundle ranks{};
  sort_by_region(
      job, static_cast<Word*>(job.sorted),
      [&](unsigned j) { return scale(hash_word(mine[j], job.table.seed), job.regions); },
      [&](unsigned j, std::uint32_t rank) {
        std::uint32_t& pair = ranks.pairs[j % ranks.size / 2];
        pair = j % 2 == 0 ? rank : pair | rank << 16;
        if ((j + 1) % ranks.size == 0 && job.ranks != nullptr)
          *rank_bundle::in(job, first, j) = ranks;
        return mine[j];
      });
  if (job.erased != nullptr) {
    if (thread_in_grid() < erase_counters) job.erased[threadIdx.x] = 0;
    return;
  }
  if (threadIdx.x < tile_found_words) job.sorted_found[first / 32 + threadIdx.x] = 0;
}

template <class Layout, bool WithValues>
__global__ void __launch_bounds__(answer_threads)
    answer_queries_kernel(const __grid_constant__ region_job job) {
  using word = typename Layout::word;
  auto* queries = static_cast<word*>(job.sorted);
  wait_for_earlier_kernel();
  const table_core<Layout, quiet_reader> core{job.table};
  const unsigned lane = threadIdx.x % warp_size;
  answer_run(job, queries, [&](std::uint32_t, word key, std::uint32_t place, bool counts) {
    const auto answer = find_word<WithValues>(core, key);
    const std::uint32_t hits = __ballot_sync(all_lanes, answer.hit && counts);
    // The warp's bits lie across two words, and its first two lanes take one each.
    const std::uint32_t start = place - lane;
    const std::uint32_t bits = lane == 0 ? hits << start % 32 : __funnelshift_l(hits, 0, start);
    if (lane < 2 && bits != 0) atomic_or(job.sorted_found + start / 32 + lane, bits);
    if (WithValues && answer.hit && counts) __stcs(queries + place, answer.value);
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
               __syncwarp();
             });
  add_block_sum(job.erased + blockIdx.x % erase_counters, mine);
}

template <class Word>
__global__ void __launch_bounds__(tile_threads, 3)
    unsort_answers_kernel(const __grid_constant__ region_job job) {
  extern __shared__ uint4 dynamic_shared[];
  __shared__ std::uint32_t found[tile_found_words];
  const lookup_batch& batch = job.batch;
  const std::size_t first = std::size_t{blockIdx.x} * tile_queries;
  const std::uint32_t size = size_of_tile(job, first);
  wait_for_earlier_kernel();

  const bool has_word = threadIdx.x < tile_found_words;
  const std::uint32_t word = has_word ? job.sorted_found[first / 32 + threadIdx.x] : 0;
  const rank_bundle ranks[]{*rank_bundle::in(job, first, 0),
                            *rank_bundle::in(job, first, rank_bundle::size)};
  if (has_word) found[threadIdx.x] = word;
  const bool any_found = __syncthreads_or(word != 0) != 0;
  if (any_found && batch.values.data != nullptr) {
    const auto* in = reinterpret_cast<const uint4*>(static_cast<Word*>(job.sorted) + first);
#pragma unroll
    for (unsigned j = 0; j < queries_per_thread * sizeof(Word) / sizeof(uint4); ++j) {
      __pipeline_memcpy_async(dynamic_shared + place_in_tile(j), in + place_in_tile(j),
                              sizeof(uint4));
    }
    __pipeline_commit();
  }

  // Each choice stands outside its loop over the thread's queries.
  const auto each_query = [&](const auto& visit) {
#pragma unroll
    for (unsigned j = 0; j < queries_per_thread; ++j) {
      const std::uint32_t rank = ranks[j / rank_bundle::size].rank(j);
      if (place_in_tile(j) < size) visit(j, first + place_in_tile(j), rank);
    }
  };
  std::uint32_t hits = 0;
  if (any_found) {
    each_query([&](unsigned j, std::size_t, std::uint32_t rank) {
      hits |= (found[rank / 32] >> rank % 32 & 1) << j;
    });
  }
  if (batch.mask != nullptr) {
    each_query([&](unsigned j, std::size_t row, std::uint32_t) {
      if (batch.mask[row] == 0) hits &= ~(1U << j);
    });
  }
  if (batch.found != nullptr) {
    each_query(
        [&](unsigned j, std::size_t row, std::uint32_t) { batch.found[row] = hits >> j & 1; });
  }
  if (batch.hits != nullptr) add_block_sum(batch.hits, __popc(hits));
  if (batch.values.data == nullptr) return;

  __pipeline_wait_prior(0);
  __syncthreads();
  const auto store_values = [&](const auto& store) {
    each_query([&](unsigned j, std::size_t row, std::uint32_t rank) {
      const auto* values = reinterpret_cast<const Word*>(dynamic_shared);
      store(row, (hits >> j & 1) != 0 ? values[rank] : static_cast<Word>(batch.fallback_word));
    });
  };
  if (batch.values.holds<Word>()) {
    auto* out = reinterpret_cast<Word*>(batch.values.data);
    store_values([&](std::size_t row, Word value) { __stcs(out + row, value); });
  } else {
    store_values([&](std::size_t row, Word value) { batch.values[row].set_word(0, value); });
  }
}

}  // namespace bykey::detail::gpu
