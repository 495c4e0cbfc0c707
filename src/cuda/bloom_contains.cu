// Querying a Bloom filter on the GPU. A large batch on a filter that is far larger than the L2
// cache takes three steps: sort each tile of queries by filter region; answer region after region,
// so that the part of the filter in use stays in the cache; send the answers back to their rows.
#include <bit>

#include "cuda/bloom_keys.cuh"
#include "cuda/partition.cuh"

namespace bykey::detail::gpu {
namespace {

constexpr unsigned query_threads = 256;
constexpr unsigned direct_per_thread = 2;

/// Whether a block has the bits of a hash's low half. The whole warp calls it. Two lanes read half
/// a block each, which makes one request to memory where a lane alone would make two.
__device__ bool block_has(const bloom_ref& filter, std::uint32_t block, std::uint32_t low) {
  constexpr unsigned half = bloom_block_words / 2;
  const bool odd = threadIdx.x % 2 != 0;
  bool has_half[2];
#pragma unroll
  for (unsigned owner = 0; owner < 2; ++owner) {
    std::uint32_t words[half];
    load_words<false>(words, filter.block(__shfl_sync(all_lanes, block, owner, 2)) + half * odd);
    const std::uint32_t owners_low = __shfl_sync(all_lanes, low, owner, 2);
    std::uint32_t missing = 0;
#pragma unroll
    for (unsigned i = 0; i < half; ++i) {
      missing |= bloom_bit(owners_low, odd ? bloom_salt(half + i) : bloom_salt(i)) & ~words[i];
    }
    has_half[owner] = missing == 0;
  }
  const bool has_other = __shfl_xor_sync(all_lanes, odd ? has_half[0] : has_half[1], 1) != 0;
  return has_other && (odd ? has_half[1] : has_half[0]);
}

__device__ __noinline__ bool revised(const bloom_batch& batch, std::size_t row, bool hit) {
  return batch.answer(row, hit);
}

__device__ void write_answer(const bloom_batch& batch, std::size_t row, bool hit) {
  if (row >= batch.count) return;
  __stcs(batch.found + row, flag{batch.revises_hits() ? revised(batch, row, hit) : hit});
}

__global__ void __launch_bounds__(query_threads)
    contains_kernel(const __grid_constant__ bloom_batch batch) {
  const std::size_t first = std::size_t{blockIdx.x} * query_threads * direct_per_thread;
  std::uint64_t hashes[direct_per_thread];
  hash_tile<query_threads>(hashes, batch, first);
  bool hits[direct_per_thread];
#pragma unroll
  for (unsigned j = 0; j < direct_per_thread; ++j) {
    hits[j] = block_has(batch.filter, batch.filter.block_of(hashes[j]),
                        static_cast<std::uint32_t>(hashes[j]));
  }
#pragma unroll
  for (unsigned j = 0; j < direct_per_thread; ++j) {
    write_answer(batch, first + j * query_threads + threadIdx.x, hits[j]);
  }
}

// A sorted query is one word: its place in its tile, its block in its region, and the low half of
// its hash. An answer is its place, times two, plus one for a hit.
constexpr unsigned place_bits = 13;
constexpr unsigned most_region_bits = 32 - place_bits;
constexpr unsigned tile_size = 1U << place_bits;
constexpr unsigned sorted_per_thread = tile_size / tile_threads;

struct sorted_batch {
  bloom_batch batch;
  /// A region has `1 << region_bits` blocks.
  std::uint32_t region_bits, regions, tiles;
  uint2* queries;
  std::uint16_t* answers;
  /// Where each region's run starts in each tile, by region, with one more region for the ends.
  std::uint16_t* run_starts;

  /// Returns the bytes that the arrays take.
  std::size_t lay_out(std::byte* memory, std::size_t rows) {
    tiles = divide_up(rows, tile_size);
    scratch_layout layout{memory};
    queries = layout.take<uint2>(std::size_t{tiles} * tile_size);
    answers = layout.take<std::uint16_t>(std::size_t{tiles} * tile_size);
    run_starts = layout.take<std::uint16_t>(std::size_t{tiles} * (regions + 1));
    return layout.bytes();
  }
};

__global__ void __launch_bounds__(tile_threads, 2)
    sort_kernel(const __grid_constant__ sorted_batch job) {
  extern __shared__ uint4 dynamic_shared[];
  __shared__ tile_ranker ranker;
  const std::size_t first = std::size_t{blockIdx.x} * tile_size;
  std::uint64_t hashes[sorted_per_thread];
  hash_tile<tile_threads>(hashes, job.batch, first);
  ranker.reset();
  __syncthreads();
  std::uint32_t tickets[sorted_per_thread];
#pragma unroll
  for (unsigned j = 0; j < sorted_per_thread; ++j) {
    tickets[j] = ranker.count(job.batch.filter.block_of(hashes[j]) >> job.region_bits);
  }
  __syncthreads();
  std::uint32_t total = 0;
  const std::uint32_t start = ranker.finish(total);
  if (threadIdx.x <= job.regions) job.run_starts[threadIdx.x * job.tiles + blockIdx.x] = start;
  __syncthreads();
#pragma unroll
  for (unsigned j = 0; j < sorted_per_thread; ++j) {
    const std::uint32_t block = job.batch.filter.block_of(hashes[j]) % (1U << job.region_bits);
    reinterpret_cast<uint2*>(dynamic_shared)[ranker.rank(tickets[j])] = {
        static_cast<std::uint32_t>(hashes[j]),
        block << place_bits | (j * tile_threads + threadIdx.x)};
  }
  __syncthreads();
#pragma unroll
  for (unsigned j = 0; j < sorted_per_thread / 2; ++j) {
    const unsigned i = j * tile_threads + threadIdx.x;
    reinterpret_cast<uint4*>(job.queries + first)[i] = dynamic_shared[i];
  }
}

/// A warp answers the queries of one tile for one region. Blocks start in order, which keeps all
/// warps in the same region.
__global__ void __launch_bounds__(query_threads)
    answer_kernel(const __grid_constant__ sorted_batch job) {
  const std::uint32_t run = blockIdx.x * (query_threads / warp_size) + threadIdx.x / warp_size;
  if (run >= job.tiles * job.regions) return;
  const std::uint32_t region_start = run / job.tiles << job.region_bits;
  const std::uint32_t tile_start = run % job.tiles * tile_size;
  const std::uint32_t end = tile_start + job.run_starts[run + job.tiles];
  std::uint32_t first = tile_start + job.run_starts[run];
  // Lanes past the end repeat the last query, which needs no request of its own.
  const unsigned lane = threadIdx.x % warp_size;
  const auto query_from = [&](std::uint32_t place) {
    return place < end ? __ldcs(job.queries + min(place + lane, end - 1)) : uint2{};
  };
  for (uint2 query = query_from(first); first < end; first += warp_size) {
    const uint2 next = query_from(first + warp_size);
    const bool hit = block_has(job.batch.filter, region_start + (query.y >> place_bits), query.x);
    const auto answer = static_cast<std::uint16_t>(query.y % tile_size * 2 + hit);
    if (first + lane < end) __stcs(job.answers + first + lane, answer);
    query = next;
  }
}

__global__ void __launch_bounds__(tile_threads)
    unsort_kernel(const __grid_constant__ sorted_batch job) {
  __shared__ alignas(16) flag hits[tile_size];
  const std::size_t first = std::size_t{blockIdx.x} * tile_size;
  std::uint32_t pairs[sorted_per_thread / 2];
  load_words<false>(pairs, reinterpret_cast<const std::uint32_t*>(job.answers + first) +
                               threadIdx.x * (sorted_per_thread / 2));
#pragma unroll
  for (unsigned j = 0; j < sorted_per_thread; ++j) {
    const std::uint32_t answer = pairs[j / 2] >> (j % 2 * 16) & 0xffff;
    hits[answer / 2] = answer % 2;
  }
  __syncthreads();
  const bloom_batch& batch = job.batch;
  static_assert(sorted_per_thread == sizeof(uint4), "one store a thread moves the flags");
  if (!batch.revises_hits() && first + tile_size <= batch.count &&
      reinterpret_cast<std::uintptr_t>(batch.found) % sizeof(uint4) == 0) {
    reinterpret_cast<uint4*>(batch.found + first)[threadIdx.x] =
        reinterpret_cast<const uint4*>(hits)[threadIdx.x];
    return;
  }
  for (unsigned i = threadIdx.x; i < tile_size; i += tile_threads) {
    write_answer(batch, first + i, hits[i] != 0);
  }
}

bool contains_by_region(call& what, const bloom_batch& batch, plan how) {
  const stream& s = what.on;
  const std::size_t blocks = batch.filter.blocks;
  const std::size_t cached = cached_blocks(s.device());
  // The cache has two halves that may each hold a copy. Only tests partition a small filter.
  const std::size_t region_blocks = std::max(std::min(cached, blocks) / 4, std::size_t{1});
  sorted_batch job{};
  job.region_bits = std::min<unsigned>(std::bit_width(region_blocks) - 1, most_region_bits);
  job.regions = divide_up(blocks, std::size_t{1} << job.region_bits);
  if (job.regions >= tile_threads) return false;
  const std::size_t fewest_rows = std::max<std::size_t>(blocks / 2, 1 << 24);
  const bool pays = batch.count >= fewest_rows && blocks > 2 * cached;
  return run_in_slices(
      what, batch, how, {pays, fewest_rows, std::size_t{1} << 31},
      [&](std::size_t rows) { return job.lay_out(nullptr, rows); },
      [&](const bloom_batch& slice, std::byte* scratch) {
        job.batch = slice;
        job.lay_out(scratch, slice.count);
        launch(s, {job.tiles, tile_threads, tile_size * sizeof(uint2)}, sort_kernel, job);
        const std::size_t runs = std::size_t{job.tiles} * job.regions;
        launch(s, {divide_up(runs * warp_size, query_threads), query_threads}, answer_kernel, job);
        launch(s, {job.tiles, tile_threads}, unsort_kernel, job);
      });
}

}  // namespace

void bloom_contains(call& what, const bloom_batch& batch, plan how) {
  if (contains_by_region(what, batch, how)) return;
  launch(what.on, {divide_up(batch.count, query_threads * direct_per_thread), query_threads},
         contains_kernel, batch);
}

}  // namespace bykey::detail::gpu
