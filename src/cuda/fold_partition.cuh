// Partitioning the rows of a fold, and sharing them among blocks.
#pragma once

#include <bykey/core/row_source.hpp>
#include <bykey/cuda/tile.cuh>

#include "core/fold_job.hpp"
#include "core/scratch.hpp"
#include "cuda/fold_survey.cuh"
#include "cuda/partition.cuh"

namespace bykey::detail::gpu {

/// Which of `partitions` has a hash. Each is a range of bins.
__device__ inline std::uint32_t partition_of(std::uint32_t hash, std::uint32_t partitions) {
  return (hash >> (32 - bin_bits)) * partitions >> bin_bits;
}

/// Rows that lie in partitions, and how blocks share them. Each partition has a block for its
/// start; the other blocks start at multiples of `piece`.
struct row_pieces {
  /// For the bins, and then the end. Not read if there is one partition.
  const std::uint32_t* starts;
  std::size_t count;
  std::uint64_t seed;
  std::uint32_t partitions = 1;
  std::uint32_t piece = 0;
  /// The first block of a partition takes at least this many rows, if there are as many.
  std::uint32_t lead = 0;

  struct share {
    std::size_t first;
    std::uint32_t count;
    std::uint32_t partition;
    bool is_whole;
  };

  std::size_t blocks() const { return divide_up(count, piece) + partitions; }

  BYKEY_INLINE static std::uint32_t first_bin(std::uint32_t partition, std::uint32_t among) {
    return (partition * bins + among - 1) / among;
  }
  __device__ std::size_t start_of(std::uint32_t partition, std::uint32_t among) const {
    return among == 1 ? partition * count : starts[first_bin(partition, among)];
  }

  template <class Key>
  __device__ share share_of(std::uint32_t block, const Key* keys) const {
    const bool leads = block < partitions;
    std::size_t first = std::size_t{block - partitions} * piece;
    std::uint32_t partition = leads ? block : 0;
    if (!leads && partitions > 1)
      partition = partition_of(hash_word(keys[first], seed), partitions);
    const std::size_t begin = start_of(partition, partitions);
    const std::size_t end = start_of(partition + 1, partitions);
    const std::size_t led = (begin + lead + piece - 1) / piece * piece;
    if (!leads && first < led) return {};
    const std::size_t limit = leads ? led : first + piece;
    if (leads) first = begin;
    return {first, static_cast<std::uint32_t>((limit < end ? limit : end) - first), partition,
            leads && end <= led};
  }
};

/// A thread's rows in a split. With many partitions a tile is as large as the registers allow, so
/// that its runs fill more of each sector.
inline constexpr unsigned split_items = 12;
inline constexpr unsigned wide_key_items = 16;
inline constexpr unsigned narrow_row_items = 20;

/// One pass, which splits each partition of `in` into `fan`.
struct split_job {
  row_pieces in;
  std::uint32_t fan;
  /// Zeros, one for each new partition.
  std::uint32_t* filled;
  /// If not null, where each row went.
  std::uint32_t* places;
  std::uint32_t array_count;
  fold_arrays::array arrays[fold_arrays::most];
};

/// Sends a tile's keys, and then takes each other array the same way. `Widest` is the widest word.
template <class Key, unsigned Threads, unsigned Items, class Widest>
__global__ void __launch_bounds__(Threads, 1024 / Threads)
    split_kernel(const __grid_constant__ split_job job) {
  extern __shared__ uint4 dynamic_shared[];
  __shared__ tile_scatter<Threads> scatter;
  const row_pieces::share tile =
      job.in.share_of(blockIdx.x, static_cast<const Key*>(job.arrays[0].from));
  if (tile.count == 0) return;
  const auto for_my_items = [&](const auto& body) {
    scatter.template for_my_ranks<Items>(tile.count, body);
  };
  const std::uint32_t children = job.in.partitions * job.fan;
  const std::uint32_t first_child = tile.partition * job.fan;
  const auto digit_of = [&](Key key) {
    return partition_of(hash_word(key, job.in.seed), children) - first_child;
  };

  Key keys[Items] = {};
  const Key* tile_keys = static_cast<const Key*>(job.arrays[0].from) + tile.first + threadIdx.x;
  for_my_items([&](unsigned j, std::uint32_t) { keys[j] = tile_keys[j * Threads]; });
  // Measured: this gains 5% with narrow keys, and loses 2% with wide ones or large tiles.
  constexpr bool prefetches = sizeof(Key) == 4 && Threads == tile_threads;
  for (unsigned index = 1; prefetches && threadIdx.x == 0 && index < job.array_count; ++index) {
    const auto& [from, to, bytes] = job.arrays[index];
    if (from != nullptr)
      prefetch_tile(from, job.in.count * bytes, tile.first * bytes, Items * Threads * bytes);
  }

  // The rank of the row that the thread loads, and above it the digit of the row that it stores,
  // which together take one register.
  std::uint32_t routes[Items] = {};
  Key* sorted_keys = reinterpret_cast<Key*>(dynamic_shared);
  scatter.sort(
      keys, sorted_keys, [&](unsigned j) { return j * Threads + threadIdx.x < tile.count; },
      digit_of,
      [&](std::uint32_t length) {
        const std::uint32_t child = first_child + threadIdx.x;
        return static_cast<std::uint32_t>(job.in.start_of(child, children)) +
               atomicAdd(job.filled + child, length);
      },
      [&](unsigned j, std::uint32_t rank) { routes[j] = rank; });
  if (job.places != nullptr) {
    for_my_items([&](unsigned j, std::uint32_t row) {
      job.places[tile.first + row] = scatter.place_of(digit_of(sorted_keys[routes[j]]), routes[j]);
    });
  }
  for_my_items([&](unsigned j, std::uint32_t rank) {
    const Key key = sorted_keys[rank];
    const std::uint32_t digit = digit_of(key);
    static_cast<Key*>(job.arrays[0].to)[scatter.place_of(digit, rank)] = key;
    routes[j] |= digit << 16;
  });

#pragma unroll 1
  for (unsigned index = 1; index < job.array_count; ++index) {
    // Keeps the compiler from working out, and then spilling, every address ahead of the loop.
#pragma unroll
    for (std::uint32_t& route : routes) asm volatile("" : "+r"(route));
    const auto move = [&]<class Word>(Word, const auto& read) {
      Word* sorted = reinterpret_cast<Word*>(dynamic_shared);
      Word words[Items] = {};
      for_my_items([&](unsigned j, std::uint32_t) { words[j] = read(j * Threads); });
      __syncthreads();
      for_my_items([&](unsigned j, std::uint32_t) { sorted[routes[j] & 0xffff] = words[j]; });
      __syncthreads();
      for_my_items([&](unsigned j, std::uint32_t rank) {
        static_cast<Word*>(job.arrays[index].to)[scatter.place_of(routes[j] >> 16, rank)] =
            sorted[rank];
      });
    };
    const auto first_row = static_cast<std::uint32_t>(tile.first) + threadIdx.x;
    const auto move_words = [&]<class Word>(Word) {
      const Word* mine = static_cast<const Word*>(job.arrays[index].from) + first_row;
      move(Word{}, [mine](unsigned offset) { return __ldg(mine + offset); });
    };
    if (job.arrays[index].from == nullptr) {
      move(std::uint32_t{}, [&](unsigned offset) { return first_row + offset; });
    } else {
      job.arrays[index].bytes == 4 ? move_words(std::uint32_t{}) : move_words(Widest{});
    }
  }
}

/// Calls `store(i, look_up(words[i]))` for a tile, with all of a thread's loads under way at once.
template <class LookUp, class Store>
__device__ void look_up_tile(std::uint32_t count, const std::uint32_t* words, const LookUp& look_up,
                             const Store& store) {
  wait_for_earlier_kernel();
  const std::uint32_t first = blockIdx.x * blockDim.x * split_items + threadIdx.x;
  if (first >= count) return;
  std::uint32_t mine[split_items];
#pragma unroll
  for (unsigned j = 0; j < split_items; ++j) {
    mine[j] = words[first + j * blockDim.x < count ? first + j * blockDim.x : first];
  }
#pragma unroll
  for (std::uint32_t& word : mine) word = look_up(word);
#pragma unroll
  for (unsigned j = 0; j < split_items; ++j) {
    if (first + j * blockDim.x < count) store(first + j * blockDim.x, mine[j]);
  }
}

/// Turns `moved_numbers::numbers` into groups. By place, it reads one partition's at a time.
__global__ void renumber_kernel(std::uint32_t count, const std::uint32_t* firsts,
                                const std::uint32_t* renumbered, std::uint32_t* numbers) {
  const auto group_of = [&](std::uint32_t number) {
    const std::uint32_t group = firsts[number >> 16] + (number & 0xffff);
    return renumbered != nullptr ? renumbered[group] : group;
  };
  look_up_tile(count, numbers, group_of,
               [&](std::uint32_t i, std::uint32_t group) { numbers[i] = group; });
}

/// A block takes about a tile of the split, whose places lie in runs that its cache keeps.
__global__ void __launch_bounds__(1024)
    move_back_kernel(std::uint32_t count, const std::uint32_t* places, const std::uint32_t* groups,
                     mutable_index_array to) {
  look_up_tile(
      count, places, [&](std::uint32_t place) { return groups[place]; },
      [&](std::uint32_t row, std::uint32_t group) { to.set(row, group); });
}

}  // namespace bykey::detail::gpu
