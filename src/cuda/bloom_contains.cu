// Querying a Bloom filter on the GPU. A large batch on a filter that is far larger than the L2
// cache takes three steps: sort each tile of queries by filter region; answer region after region;
// send the answers back to their rows.
#include <bit>

#include "cuda/bloom_keys.cuh"
#include "cuda/regions.cuh"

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
static_assert(tile_queries == 1U << place_bits);

struct sorted_batch : region_runs {
  bloom_batch batch;
  /// A region has `1 << region_bits` blocks.
  std::uint32_t region_bits;
  uint2* queries;
  std::uint16_t* answers;

  /// Returns the bytes that the arrays take.
  std::size_t lay_out(std::byte* memory, std::size_t rows) {
    scratch_layout layout{memory};
    const std::size_t places = lay_out_runs(layout, rows);
    queries = layout.take<uint2>(places);
    answers = layout.take<std::uint16_t>(places);
    return layout.bytes();
  }
};

__global__ void __launch_bounds__(tile_threads, 2)
    sort_kernel(const __grid_constant__ sorted_batch job) {
  std::uint64_t hashes[queries_per_thread];
  hash_tile<tile_threads>(hashes, job.batch, std::size_t{blockIdx.x} * tile_queries);
  const auto block_of = [&](unsigned j) { return job.batch.filter.block_of(hashes[j]); };
  sort_by_region(
      job, job.queries, [&](unsigned j) { return block_of(j) >> job.region_bits; },
      [&](unsigned j, std::uint32_t) {
        return uint2{static_cast<std::uint32_t>(hashes[j]),
                     block_of(j) % (1U << job.region_bits) << place_bits | place_in_tile(j)};
      });
}

__global__ void __launch_bounds__(answer_threads)
    answer_kernel(const __grid_constant__ sorted_batch job) {
  const auto answer = [&](std::uint32_t region, uint2 query, std::uint32_t place, bool counts) {
    const std::uint32_t block = (region << job.region_bits) + (query.y >> place_bits);
    const bool hit = block_has(job.batch.filter, block, query.x);
    const auto packed = static_cast<std::uint16_t>(query.y % tile_queries * 2 + hit);
    if (counts) __stcs(job.answers + place, packed);
  };
  answer_run(job, job.queries, answer);
}

__global__ void __launch_bounds__(tile_threads)
    unsort_kernel(const __grid_constant__ sorted_batch job) {
  __shared__ alignas(16) flag hits[tile_queries];
  const std::size_t first = std::size_t{blockIdx.x} * tile_queries;
  std::uint32_t pairs[queries_per_thread / 2];
  load_words<false>(pairs, reinterpret_cast<const std::uint32_t*>(job.answers + first) +
                               threadIdx.x * (queries_per_thread / 2));
#pragma unroll
  for (unsigned j = 0; j < queries_per_thread; ++j) {
    const std::uint32_t answer = pairs[j / 2] >> (j % 2 * 16) & 0xffff;
    hits[answer / 2] = answer % 2;
  }
  __syncthreads();
  const bloom_batch& batch = job.batch;
  static_assert(queries_per_thread == sizeof(uint4), "one store a thread moves the flags");
  if (!batch.revises_hits() && first + tile_queries <= batch.count &&
      reinterpret_cast<std::uintptr_t>(batch.found) % sizeof(uint4) == 0) {
    reinterpret_cast<uint4*>(batch.found + first)[threadIdx.x] =
        reinterpret_cast<const uint4*>(hits)[threadIdx.x];
    return;
  }
  for (unsigned i = threadIdx.x; i < tile_queries; i += tile_threads) {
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
  if (job.regions > most_regions) return false;
  const std::size_t fewest_rows = std::max<std::size_t>(blocks / 2, 1 << 24);
  const bool pays = batch.count >= fewest_rows && blocks > 2 * cached;
  return run_in_slices(
      what, batch, how, {pays, fewest_rows, std::size_t{1} << 31},
      [&](std::size_t rows) { return job.lay_out(nullptr, rows); },
      [&](const bloom_batch& slice, std::byte* scratch) {
        job.batch = slice;
        job.lay_out(scratch, slice.count);
        launch(s, job.sort_shape<uint2>(), sort_kernel, job);
        launch(s, job.answer_shape(), answer_kernel, job);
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
