// Partitioning the rows of a fold. One pass over the keys estimates the number of groups and counts
// the rows of each partition, so partitions lie end to end and no key is too frequent for one.
#pragma once

#include "core/distinct_count.hpp"
#include "core/fold_job.hpp"
#include "core/scratch.hpp"
#include "cuda/partition.cuh"

namespace bykey::detail::gpu {

/// The finest partitions, whose counters fit in shared memory.
inline constexpr unsigned most_partition_bits = 14;
inline constexpr unsigned most_partitions = 1U << most_partition_bits;
inline constexpr unsigned survey_precision = 11;
inline constexpr unsigned survey_threads = 1024;
/// The counters of the partitions, and then the registers of a HyperLogLog sketch.
inline constexpr unsigned survey_words = most_partitions + (1U << survey_precision);

template <class Key>
__global__ void __launch_bounds__(survey_threads, 2)
    survey_kernel(const Key* keys, std::size_t count, std::uint64_t seed, std::uint32_t* totals) {
  extern __shared__ uint4 dynamic_shared[];
  auto* mine = reinterpret_cast<std::uint32_t*>(dynamic_shared);
  for (unsigned i = threadIdx.x; i < survey_words; i += survey_threads) mine[i] = 0;
  __syncthreads();
  const auto add = [&](Key key) {
    const std::uint32_t hash = hash_word(key, seed);
    atomicAdd(mine + (hash >> (32 - most_partition_bits)), 1);
    const auto [index, rank] = update_for(std::uint64_t{hash} << 32, survey_precision);
    // Most ranks are too low to matter.
    std::uint32_t* best = mine + most_partitions + index;
    if (rank > atomic_load(best)) atomicMax(best, rank);
  };
  constexpr unsigned each = 32 / sizeof(Key);
  constexpr std::size_t tile = survey_threads * each;
  for (std::size_t first = blockIdx.x * tile; first + tile <= count; first += gridDim.x * tile) {
    Key loaded[each];
#pragma unroll
    for (unsigned j = 0; j < each; ++j) loaded[j] = keys[first + threadIdx.x + j * survey_threads];
#pragma unroll
    for (const Key key : loaded) add(key);
  }
  for (std::size_t row = count / tile * tile + thread_in_grid(); row < count;
       row += threads_in_grid()) {
    add(keys[row]);
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < survey_words; i += survey_threads) {
    if (mine[i] == 0) continue;
    i < most_partitions ? atomicAdd(totals + i, mine[i]) : atomicMax(totals + i, mine[i]);
  }
}

/// Rows that lie in `1 << bits` partitions by the upper bits of their hash, and how blocks share
/// them. Each partition has a block for its start; the other blocks start at multiples of `piece`.
struct row_pieces {
  /// For the finest partitions, and then the end. Not read if `bits` is 0.
  const std::uint32_t* starts;
  std::size_t count;
  std::uint64_t seed;
  std::uint32_t bits;
  std::uint32_t piece;
  /// The first block of a partition takes at least this many rows, if there are as many.
  std::uint32_t lead = 0;

  struct share {
    std::size_t first;
    std::uint32_t count;
    std::uint32_t partition;
    bool is_whole;
  };

  std::size_t blocks() const { return divide_up(count, piece) + (std::size_t{1} << bits); }

  __device__ std::size_t start_of(std::uint32_t partition, std::uint32_t of_bits) const {
    return of_bits == 0 ? partition * count : starts[partition << (most_partition_bits - of_bits)];
  }

  template <class Key>
  __device__ share share_of(std::uint32_t block, const Key* keys) const {
    const bool leads = block >> bits == 0;
    std::size_t first = std::size_t{block - (1U << bits)} * piece;
    std::uint32_t partition = leads ? block : 0;
    if (!leads && bits > 0) partition = hash_word(keys[first], seed) >> (32 - bits);
    const std::size_t begin = start_of(partition, bits);
    const std::size_t end = start_of(partition + 1, bits);
    const std::size_t led = (begin + lead + piece - 1) / piece * piece;
    if (!leads && first < led) return {};
    const std::size_t limit = leads ? led : first + piece;
    if (leads) first = begin;
    return {first, static_cast<std::uint32_t>((limit < end ? limit : end) - first), partition,
            leads && end <= led};
  }
};

inline constexpr unsigned split_items = 12;
inline constexpr unsigned split_rows = tile_threads * split_items;

/// One pass, from the partitions of `in` to `1 << bits` of them.
struct split_job {
  row_pieces in;
  std::uint32_t bits;
  /// Zeros, one for each new partition.
  std::uint32_t* filled;
  std::uint32_t array_count;
  fold_arrays::array arrays[fold_arrays::most];
};

/// Ranks a tile once, by its keys, and then takes each array through shared memory in that order.
template <class Key>
__global__ void __launch_bounds__(tile_threads, 2)
    split_kernel(const __grid_constant__ split_job job) {
  extern __shared__ uint4 dynamic_shared[];
  __shared__ tile_ranker ranker;
  __shared__ std::uint32_t rank_to_place[tile_threads];
  const row_pieces::share tile =
      job.in.share_of(blockIdx.x, static_cast<const Key*>(job.arrays[0].from));
  if (tile.count == 0) return;
  const auto first_row = static_cast<std::uint32_t>(tile.first) + threadIdx.x;
  // A thread's items are `tile_threads` apart, both before and after they are sorted.
  const auto for_my_items = [&,
                             left = static_cast<int>(tile.count - threadIdx.x)](const auto& body) {
#pragma unroll
    for (int j = 0; j < static_cast<int>(split_items); ++j) {
      const int offset = j * static_cast<int>(tile_threads);
      body(j, offset, offset < left);
    }
  };
  const std::uint32_t first_child = tile.partition << (job.bits - job.in.bits);
  const auto digit_of = [&](Key key) {
    return (hash_word(key, job.in.seed) >> (32 - job.bits)) - first_child;
  };

  Key keys[split_items];
  const Key* my_keys = static_cast<const Key*>(job.arrays[0].from) + first_row;
  for_my_items([&](int j, int offset, bool valid) { keys[j] = valid ? my_keys[offset] : 0; });
  ranker.reset();
  __syncthreads();
  // First tickets. Then the rank of the row that the thread loads, and above it the digit of the
  // row that it stores, which together take one register.
  std::uint32_t routes[split_items];
  for_my_items([&](int j, int, bool valid) {
    routes[j] = valid ? ranker.count(digit_of(keys[j]) % tile_threads) : 0;
  });
  __syncthreads();

  std::uint32_t place = 0;
  if (const std::uint32_t length = ranker.run_length(); length > 0) {
    const std::uint32_t child = first_child + threadIdx.x;
    place = job.in.start_of(child, job.bits) + atomicAdd(job.filled + child, length);
  }
  std::uint32_t total = 0;
  const std::uint32_t start = ranker.finish(total);
  __syncthreads();
  Key* sorted_keys = reinterpret_cast<Key*>(dynamic_shared);
  for_my_items([&](int j, int offset, bool valid) {
    routes[j] = valid ? ranker.rank(routes[j]) : threadIdx.x + offset;
    sorted_keys[routes[j]] = keys[j];
  });
  rank_to_place[threadIdx.x] = place - start;
  __syncthreads();
  for_my_items([&](int j, int offset, bool valid) {
    const Key key = sorted_keys[threadIdx.x + offset];
    const std::uint32_t digit = digit_of(key) % tile_threads;
    const std::uint32_t to = rank_to_place[digit] + threadIdx.x + offset;
    if (valid) static_cast<Key*>(job.arrays[0].to)[to] = key;
    routes[j] |= digit << 16;
  });

#pragma unroll 1
  for (unsigned index = 1; index < job.array_count; ++index) {
    // Keeps the compiler from working out, and then spilling, every address ahead of the loop.
    for_my_items([&](int j, int, bool) { asm volatile("" : "+r"(routes[j])); });
    const auto move = [&]<class Word>(Word, const auto& read) {
      Word* sorted = reinterpret_cast<Word*>(dynamic_shared);
      __syncthreads();
      for_my_items([&](int j, int offset, bool valid) {
        sorted[routes[j] & 0xffff] = valid ? read(offset) : 0;
      });
      __syncthreads();
      for_my_items([&](int j, int offset, bool valid) {
        const std::uint32_t to = rank_to_place[routes[j] >> 16] + threadIdx.x + offset;
        const Word word = sorted[threadIdx.x + offset];
        if (valid) static_cast<Word*>(job.arrays[index].to)[to] = word;
      });
    };
    const auto move_words = [&]<class Word>(Word) {
      const Word* mine = static_cast<const Word*>(job.arrays[index].from) + first_row;
      move(Word{}, [mine](int offset) { return __ldg(mine + offset); });
    };
    if (job.arrays[index].from == nullptr) {
      move(std::uint32_t{}, [&](int offset) { return first_row + offset; });
    } else {
      job.arrays[index].bytes == 4 ? move_words(std::uint32_t{}) : move_words(std::uint64_t{});
    }
  }
}

}  // namespace bykey::detail::gpu
