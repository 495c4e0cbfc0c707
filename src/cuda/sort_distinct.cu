// Sorting the keys of a fold in one launch, where a radix sort takes one for each byte. The range
// of the keys is cut into about as many buckets as there are keys, and each key then counts the
// lesser ones in its bucket. That is quick unless a bucket is crowded, which the counting shows.
#include <cub/block/block_reduce.cuh>
#include <cuda/std/utility>

#include <bykey/cuda/collectives.cuh>

#include "core/scratch.hpp"
#include "cuda/fold_tile.cuh"
#include "runtime/mailbox.hpp"

namespace bykey::detail::gpu {
namespace {

constexpr unsigned threads = 1024;
constexpr std::uint32_t most_bucket_keys = 512;

struct key_range {
  std::uint64_t low;
  std::uint64_t high;
};

template <class Key>
struct distinct_sort {
  const Key* keys;
  std::uint32_t count;
  Key flip;
  /// The buckets that a thread adds up.
  std::uint32_t items;
  Key* sorted;
  std::int32_t* rows;

  // By block.
  key_range* ranges = nullptr;
  std::uint32_t* totals = nullptr;
  /// By bucket: its keys, and then those before it among its block's.
  std::uint32_t* starts = nullptr;
  /// By key: its place in its bucket.
  std::uint16_t* tickets = nullptr;
  // Bucket after bucket.
  Key* spread = nullptr;
  std::int32_t* spread_rows = nullptr;
  /// Set by the grid, and then passed to the host.
  std::uint32_t* crowded = nullptr;
  std::uint32_t* letter = nullptr;
};

/// The range of all threads' ranges, for all threads.
__device__ key_range widest(key_range mine) {
  using reduce = cub::BlockReduce<key_range, threads>;
  __shared__ reduce::TempStorage storage;
  __shared__ key_range all;
  mine = reduce{storage}.Reduce(mine, [](key_range a, key_range b) {
    return key_range{min(a.low, b.low), max(a.high, b.high)};
  });
  if (threadIdx.x == 0) all = mine;
  __syncthreads();
  return all;
}

template <class Key>
__global__ void __launch_bounds__(threads)
    sort_distinct_kernel(const __grid_constant__ distinct_sort<Key> job) {
  __shared__ std::uint32_t before_block[threads];
  const std::uint32_t me = thread_in_grid();
  const std::uint32_t step = threads_in_grid();
  const std::uint32_t buckets = job.items * step;
  const auto rank_at = [&](std::uint32_t i) -> Key { return job.keys[i] ^ job.flip; };

  key_range range{~std::uint64_t{0}, 0};
  const key_range none = range;
  for (std::uint32_t i = me; i < job.count; i += step) {
    range = {min(range.low, std::uint64_t{rank_at(i)}), max(range.high, std::uint64_t{rank_at(i)})};
  }
  for (std::uint32_t i = me; i < buckets; i += step) job.starts[i] = 0;
  range = widest(range);
  if (threadIdx.x == 0) job.ranges[blockIdx.x] = range;
  if (me == 0) *job.crowded = 0;
  meet();

  range = widest(threadIdx.x < gridDim.x ? job.ranges[threadIdx.x] : none);
  const unsigned shift = __clzll(range.high - range.low);
  const auto top_of = [&](std::uint64_t rank) { return (rank - range.low) << shift >> 32; };
  const std::uint64_t factor = (std::uint64_t{buckets} << 32) / (top_of(range.high) + 1);
  const auto bucket_of = [&](Key rank) -> std::uint32_t { return top_of(rank) * factor >> 32; };
  bool crowded = false;
  for (std::uint32_t i = me; __any_sync(all_lanes, i < job.count) && !crowded; i += step) {
    const std::uint32_t bucket = i < job.count ? bucket_of(rank_at(i)) : ~i;
    // One far key puts all others in one bucket, where their atomics would queue up.
    crowded = __all_sync(all_lanes, bucket == __shfl_sync(all_lanes, bucket, 0));
    std::uint32_t ticket = 0;
    if (i < job.count && !crowded) job.tickets[i] = ticket = atomicAdd(job.starts + bucket, 1);
    crowded |= __any_sync(all_lanes, ticket >= most_bucket_keys) != 0;
  }
  if (__syncthreads_or(crowded) != 0 && threadIdx.x == 0) atomic_store(job.crowded, 1);
  meet();
  if (me == 0) *job.letter = *job.crowded;
  if (*job.crowded != 0) return;

  std::uint32_t* mine = job.starts + me * job.items;
  std::uint32_t start = 0;
  for (unsigned j = 0; j < job.items; ++j) start += mine[j];
  std::uint32_t total = 0;
  start = sum_before(start, total);
  for (unsigned j = 0; j < job.items; ++j) start += cuda::std::exchange(mine[j], start);
  if (threadIdx.x == 0) job.totals[blockIdx.x] = total;
  meet();

  before_block[threadIdx.x] =
      sum_before(threadIdx.x < gridDim.x ? job.totals[threadIdx.x] : 0, total);
  __syncthreads();
  const auto start_of = [&](std::uint32_t bucket) {
    return bucket < buckets ? before_block[bucket / (job.items * threads)] + job.starts[bucket]
                            : job.count;
  };
  for (std::uint32_t i = me; i < job.count; i += step) {
    const Key rank = rank_at(i);
    const std::uint32_t place = start_of(bucket_of(rank)) + job.tickets[i];
    job.spread[place] = rank;
    if (job.rows != nullptr) job.spread_rows[place] = static_cast<std::int32_t>(i);
  }
  meet();

  for (std::uint32_t i = me; i < job.count; i += step) {
    const Key rank = job.spread[i];
    const std::uint32_t bucket = bucket_of(rank);
    std::uint32_t place = start_of(bucket);
    for (std::uint32_t other = place, end = start_of(bucket + 1); other < end; ++other) {
      place += job.spread[other] < rank ? 1 : 0;
    }
    job.sorted[place] = rank ^ job.flip;
    if (job.rows != nullptr) job.rows[place] = job.spread_rows[i];
  }
}

template <class Key>
bool sort_keys(const stream& s, const column& keys, void* sorted, std::int32_t* rows) {
  const std::size_t blocks =
      std::min({divide_up(keys.size, threads),
                resident_blocks(s, sort_distinct_kernel<Key>, threads), std::size_t{threads}});
  distinct_sort<Key> job{static_cast<const Key*>(keys.data),
                         static_cast<std::uint32_t>(keys.size),
                         static_cast<Key>(key_format{keys.type.element}.flip),
                         static_cast<std::uint32_t>(divide_up(keys.size, 2 * blocks * threads)),
                         static_cast<Key*>(sorted),
                         rows};
  const auto lay_out = [&](scratch_layout parts) {
    job.ranges = parts.take<key_range>(blocks);
    job.totals = parts.take<std::uint32_t>(blocks);
    job.starts = parts.take<std::uint32_t>(job.items * blocks * threads);
    job.tickets = parts.take<std::uint16_t>(keys.size);
    job.spread = parts.take<Key>(keys.size);
    job.spread_rows = parts.take<std::int32_t>(rows != nullptr ? keys.size : 0);
    job.crowded = parts.take<std::uint32_t>(1);
    return parts.bytes();
  };
  const slice_scratch scratch = scratch_for_slices(
      s, keys.size, keys.size, [&](std::size_t) { return lay_out(scratch_layout{nullptr}); });
  if (scratch.items == 0) return false;
  lay_out(scratch_layout{scratch.memory.data()});
  mailbox<std::uint32_t> crowded{s};
  job.letter = crowded.data();
  launch(s, {blocks, threads, 0, true}, sort_distinct_kernel<Key>, job);
  return crowded.get() == 0;
}

}  // namespace

bool sort_distinct(const stream& s, const column& keys, void* sorted, std::int32_t* rows) {
  // Measured: past these, the passes of a radix sort cost less than the random accesses.
  if (keys.size > (keys.type.bytes() == 4 ? 1U << 18 : 3U << 19)) return false;
  return keys.type.bytes() == 4 ? sort_keys<std::uint32_t>(s, keys, sorted, rows)
                                : sort_keys<std::uint64_t>(s, keys, sorted, rows);
}

}  // namespace bykey::detail::gpu
