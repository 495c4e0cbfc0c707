// Adding to a Bloom filter on the GPU. A large batch is first partitioned by the highest bits of
// its hashes, and each part of the filter is then built in shared memory. Adding a key twice does
// no harm, so the direct kernel simply redoes any partition that overflowed.
#include <cmath>

#include "cuda/bloom_keys.cuh"
#include "cuda/partition.cuh"
#include "cuda/recent_hashes.cuh"

namespace bykey::detail::gpu {
namespace {

constexpr unsigned keys_per_thread = 4;
constexpr unsigned tile_keys = tile_threads * keys_per_thread;
constexpr unsigned build_threads = 1024;
/// Each piece of a partition reads all its hashes. With more pieces, atomics in L2 are faster.
constexpr unsigned most_pieces = 6;

/// Equal ranges of hashes. A thread of a tile looks after each.
struct hash_partitions : partitions {
  std::uint32_t count;

  __device__ std::uint32_t of(std::uint64_t hash) const {
    return scale(static_cast<std::uint32_t>(hash >> 32), count);
  }
  __device__ std::uint64_t lowest_hash(std::uint32_t partition) const {
    return divide_up(std::uint64_t{partition} << 32, count) << 32;
  }
  __device__ const cuda_word<std::uint64_t>* hashes(std::uint32_t partition) const {
    return static_cast<const cuda_word<std::uint64_t>*>(entries) + start(partition);
  }
  __device__ std::uint32_t size(std::uint32_t partition) const {
    return overflowed(partition) ? 0 : sizes[partition];
  }
};

/// Adds the hash of each lane that wants it. The whole warp calls it. Four lanes take a quarter of
/// a block each, which makes one request to memory where a lane alone would make four.
class quad_adder {
 public:
  __device__ void operator()(const bloom_ref& filter, std::uint64_t hash, bool wanted) const {
    const std::uint32_t my_block = wanted ? filter.block_of(hash) : no_block;
#pragma unroll
    for (unsigned owner = 0; owner < lanes; ++owner) {
      const std::uint32_t block = __shfl_sync(all_lanes, my_block, owner, lanes);
      const auto low = __shfl_sync(all_lanes, static_cast<std::uint32_t>(hash), owner, lanes);
      if (block == no_block) continue;
      atomic_or(filter.pairs(block) + pair_,
                std::uint64_t{bloom_bit(low, high_salt_)} << 32 | bloom_bit(low, low_salt_));
    }
  }

 private:
  static constexpr unsigned lanes = bloom_block_words / 2;
  static constexpr std::uint32_t no_block = ~0U;

  unsigned pair_ = threadIdx.x % lanes;
  std::uint32_t low_salt_ = bloom_salt(2 * pair_);
  std::uint32_t high_salt_ = bloom_salt(2 * pair_ + 1);
};

/// With `parts`, it adds only the keys whose partition overflowed.
__global__ void __launch_bounds__(tile_threads)
    add_kernel(const __grid_constant__ bloom_batch batch, hash_partitions parts) {
  __shared__ recent_hashes<1024> recent;
  __shared__ bool is_left[tile_threads];
  recent.reset();
  is_left[threadIdx.x] =
      parts.count == 0 || (threadIdx.x < parts.count && parts.overflowed(threadIdx.x));
  if (__syncthreads_or(is_left[threadIdx.x]) == 0) return;
  quad_adder add;
  for (std::size_t first = std::size_t{blockIdx.x} * tile_keys; first < batch.count;
       first += std::size_t{gridDim.x} * tile_keys) {
    std::uint64_t hashes[keys_per_thread];
    hash_tile<tile_threads>(hashes, batch, first);
    const std::uint32_t wanted = wanted_in_tile<tile_threads, keys_per_thread>(batch, first);
#pragma unroll
    for (unsigned j = 0; j < keys_per_thread; ++j) {
      add(batch.filter, hashes[j],
          (wanted >> j & 1) != 0 && is_left[parts.of(hashes[j])] && recent.is_new(hashes[j]));
    }
  }
}

constexpr unsigned split_per_thread = entries_per_thread<std::uint64_t, false>;
constexpr unsigned split_keys = tile_entries<std::uint64_t, false>;

/// With three blocks to a multiprocessor, the hashes would not fit in registers.
__global__ void __launch_bounds__(tile_threads, 2)
    split_kernel(const __grid_constant__ bloom_batch batch, hash_partitions parts) {
  __shared__ recent_hashes<1024> recent;
  const std::size_t first = std::size_t{blockIdx.x} * split_keys;
  std::uint64_t hashes[split_per_thread];
  hash_tile<tile_threads>(hashes, batch, first);
  std::uint32_t wanted = wanted_in_tile<tile_threads, split_per_thread>(batch, first);
  recent.reset();
  __syncthreads();
  // The copies of a frequent key would overflow its partition. The first rows show if there is one.
  const auto drops = [&](unsigned j) {
    if ((wanted >> j & 1) == 0 || recent.is_new(hashes[j])) return false;
    wanted &= ~(1U << j);
    return true;
  };
  if (__syncthreads_or(drops(0)) != 0) {
#pragma unroll
    for (unsigned j = 1; j < split_per_thread; ++j) drops(j);
  }
  const std::uint32_t no_tags[split_per_thread]{};
  scatter_tile<false>(
      hashes, no_tags, wanted, [&](std::uint64_t hash) { return parts.of(hash); }, parts, 0);
}

/// Builds `piece_blocks` blocks of a partition's range. The pieces of one partition are neighbours
/// in the grid, so all but one of them find its hashes in the L2 cache.
__global__ void __launch_bounds__(build_threads)
    build_kernel(bloom_ref filter, hash_partitions parts, std::uint32_t pieces,
                 std::uint32_t piece_blocks) {
  extern __shared__ uint4 dynamic_shared[];
  const std::uint32_t partition = blockIdx.x / pieces;
  const std::uint32_t first_block =
      filter.block_of(parts.lowest_hash(partition)) + blockIdx.x % pieces * piece_blocks;
  const auto* hashes = parts.hashes(partition);
  const std::uint32_t size = parts.size(partition);
  if (size == 0) return;

  // Rows past the end repeat the last.
  std::uint64_t next[keys_per_thread];
  const auto fetch = [&](std::uint32_t first) {
#pragma unroll
    for (unsigned j = 0; j < keys_per_thread; ++j) {
      next[j] = __ldcg(hashes + min(first + j * build_threads, size - 1));
    }
  };
  fetch(threadIdx.x);
  for (unsigned i = threadIdx.x; i < 2 * piece_blocks; i += build_threads) dynamic_shared[i] = {};
  // Neighbouring lanes take the words of their blocks in different orders, and so different banks.
  const unsigned turn = threadIdx.x % bloom_block_words;
  std::uint32_t salts[bloom_block_words];
#pragma unroll
  for (unsigned i = 0; i < bloom_block_words; ++i) salts[i] = bloom_salt(i ^ turn);
  __syncthreads();

  auto* words = reinterpret_cast<std::uint32_t*>(dynamic_shared);
  for (std::uint32_t first = threadIdx.x; first < size; first += keys_per_thread * build_threads) {
    std::uint64_t mine[keys_per_thread];
#pragma unroll
    for (unsigned j = 0; j < keys_per_thread; ++j) mine[j] = next[j];
    fetch(first + keys_per_thread * build_threads);
#pragma unroll
    for (const std::uint64_t hash : mine) {
      const std::uint32_t block = filter.block_of(hash) - first_block;
      if (block >= piece_blocks) continue;
#pragma unroll
      for (unsigned i = 0; i < bloom_block_words; ++i) {
        atomicOr(words + block * bloom_block_words + (i ^ turn), bloom_bit(hash, salts[i]));
      }
    }
  }
  __syncthreads();

  // Two partitions may share a block. No bit is set past the filter's end.
  const auto* pairs = reinterpret_cast<const std::uint64_t*>(dynamic_shared);
  for (unsigned i = threadIdx.x; i < 4 * piece_blocks; i += build_threads) {
    if (pairs[i] != 0) atomic_or(filter.pairs(first_block) + i, pairs[i]);
  }
}

/// Blocks start in order, so the part of the filter in use stays in the L2 cache.
__global__ void __launch_bounds__(tile_threads)
    add_partitions_kernel(bloom_ref filter, hash_partitions parts, std::uint32_t tiles_each) {
  const std::uint32_t partition = blockIdx.x / tiles_each;
  const std::uint32_t first = blockIdx.x % tiles_each * tile_keys;
  const std::uint32_t size = parts.size(partition);
  if (first >= size) return;
  const auto place = [&](unsigned j) { return first + j * tile_threads + threadIdx.x; };
  std::uint64_t mine[keys_per_thread];
#pragma unroll
  for (unsigned j = 0; j < keys_per_thread; ++j) {
    mine[j] = __ldcs(parts.hashes(partition) + min(place(j), size - 1));
  }
  const quad_adder add;
#pragma unroll
  for (unsigned j = 0; j < keys_per_thread; ++j) add(filter, mine[j], place(j) < size);
}

void add_directly(const stream& s, const bloom_batch& batch, hash_partitions parts = {}) {
  const std::size_t blocks =
      std::min(divide_up(batch.count, tile_keys), resident_blocks(s, add_kernel, tile_threads));
  launch(s, {blocks, tile_threads}, add_kernel, batch, parts);
}

/// How the filter is cut up to be built in shared memory.
struct build_shape {
  std::uint32_t partitions, pieces, piece_blocks;
};

/// Fewer partitions make longer runs to write. The pieces fill whole waves of the multiprocessors.
build_shape shape_for(device where, std::size_t blocks) {
  const std::size_t room =
      attribute(where, cudaDevAttrMaxSharedMemoryPerBlockOptin) / bloom_block_bytes;
  const std::size_t wave = attribute(where, cudaDevAttrMultiProcessorCount);
  // A partition's range may start in the middle of a block, and so reach into one more.
  const std::size_t waves = divide_up(divide_up(blocks, room - 2), wave);
  const std::size_t partitions =
      wave > tile_threads ? tile_threads : wave * std::min(waves, tile_threads / wave);
  const std::size_t range = divide_up(blocks, partitions) + 1;
  const std::size_t pieces = divide_up(range, room);
  return {static_cast<std::uint32_t>(partitions), static_cast<std::uint32_t>(pieces),
          static_cast<std::uint32_t>(divide_up(range, pieces))};
}

/// Returns the bytes that the partitions take.
std::size_t lay_out(hash_partitions& parts, std::byte* memory, std::size_t rows) {
  // An eighth to spare holds keys with many copies, and ten standard deviations a small batch.
  const double mean = static_cast<double>(rows) / parts.count;
  parts.capacity = static_cast<std::uint32_t>(1.125 * mean + 10 * std::sqrt(mean) + 32) / 16 * 16;
  scratch_layout layout{memory};
  parts.sizes = layout.take<std::uint32_t>(parts.count);
  parts.entries = layout.take<std::uint64_t>(std::size_t{parts.count} * parts.capacity);
  return layout.bytes();
}

void add_by_partition(const stream& s, const bloom_batch& batch, const hash_partitions& parts,
                      build_shape shape) {
  fill_bytes(s, parts.sizes, 0, parts.count * sizeof(std::uint32_t));
  launch(s, {divide_up(batch.count, split_keys), tile_threads, tile_bytes<std::uint64_t, false>},
         split_kernel, batch, parts);
  if (shape.pieces <= most_pieces) {
    launch(s,
           {std::size_t{parts.count} * shape.pieces, build_threads,
            shape.piece_blocks * bloom_block_bytes},
           build_kernel, batch.filter, parts, shape.pieces, shape.piece_blocks);
  } else {
    const std::size_t tiles_each = divide_up(parts.capacity, tile_keys);
    launch(s, {parts.count * tiles_each, tile_threads}, add_partitions_kernel, batch.filter, parts,
           tiles_each);
  }
  add_directly(s, batch, parts);
}

struct complete_zeros {
  __device__ void operator()(std::size_t) const { filter.complete_zeros(); }
  bloom_ref filter;
};

}  // namespace

void bloom_add(call& what, const bloom_batch& batch, plan how) {
  const stream& s = what.on;
  // Atomics on a filter that stays in the L2 cache take a longer batch to beat.
  const std::size_t blocks = batch.filter.blocks;
  const std::size_t fewest_rows =
      2 * blocks > cached_blocks(s.device()) ? std::max<std::size_t>(blocks / 2, 1 << 21) : 1 << 23;
  const build_shape shape = shape_for(s.device(), blocks);
  hash_partitions parts{};
  parts.count = shape.partitions;
  const bool done = run_in_slices(
      what, batch, how, {batch.count >= fewest_rows, fewest_rows, std::size_t{1} << 31},
      [&](std::size_t rows) { return lay_out(parts, nullptr, rows); },
      [&](const bloom_batch& slice, std::byte* scratch) {
        lay_out(parts, scratch, slice.count);
        add_by_partition(s, slice, parts, shape);
      });
  if (!done) add_directly(s, batch);
}

void bloom_combine(const stream& s, const bloom_ref& filter, const std::uint32_t* others,
                   bool intersects) {
  if (intersects && is_one_float(filter.key)) for_each_index(s, 1, complete_zeros{filter});
  for_each_index(s, 2 * std::size_t{filter.blocks},
                 combine_blocks{filter.words, others, intersects});
}

}  // namespace bykey::detail::gpu
