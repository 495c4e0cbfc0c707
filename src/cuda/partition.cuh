// The GPU's partition pass. A block sorts its tile in shared memory, reserves room with one atomic
// for each partition, and writes a run to each. The order of rows is lost.
#pragma once

#include <cub/block/block_scan.cuh>

#include <bykey/cuda/table_lookup.cuh>

namespace bykey::detail::gpu {

/// Also the most partitions in one pass.
inline constexpr unsigned tile_threads = 512;
inline constexpr std::uint32_t no_digit = 0xffff;

/// Ranks the items of a tile by a digit below `Threads`. The order within a digit is not set.
template <unsigned Threads>
struct basic_tile_ranker {
  using scan = cub::BlockScan<std::uint32_t, Threads, cub::BLOCK_SCAN_WARP_SCANS>;

  /// The block must synchronize between this and `count`.
  __device__ void reset() { tally[threadIdx.x] = 0; }
  /// Returns a ticket for `rank`.
  __device__ std::uint32_t count(std::uint32_t digit) {
    std::uint32_t ticket = digit << 16 | (digit == no_digit ? 0 : atomicAdd(tally + digit, 1));
    // Otherwise nvcc keeps the two halves in a register each.
    asm volatile("" : "+r"(ticket));
    return ticket;
  }
  /// After a synchronization: the number of items whose digit is this thread's index.
  __device__ std::uint32_t run_length() const { return tally[threadIdx.x]; }
  /// Returns where that run starts. The block must synchronize between this and `rank`.
  __device__ std::uint32_t finish(std::uint32_t& total) {
    std::uint32_t start = 0;
    scan{storage}.ExclusiveSum(run_length(), start, total);
    return tally[threadIdx.x] = start;
  }
  __device__ static bool has_rank(std::uint32_t ticket) { return ticket >> 16 != no_digit; }
  __device__ std::uint32_t rank(std::uint32_t ticket) const {
    return tally[ticket >> 16] + (ticket & 0xffff);
  }

  std::uint32_t tally[Threads];
  typename scan::TempStorage storage;
};

using tile_ranker = basic_tile_ranker<tile_threads>;

/// A block's shared memory for sending tiles to at most `Threads` partitions. The tile itself goes
/// through `sorted`, where a thread's j-th item has rank `j * Threads + threadIdx.x`.
template <unsigned Threads>
class tile_scatter {
 public:
  /// Lays out the items for which `is_valid(j)` by their digit, and calls `ranked(j, rank)` for
  /// each. Thread d calls `reserve(length)` if digit d has any, for the place of their run. Returns
  /// the number of items.
  template <class Item, unsigned Count, class IsValid, class DigitOf, class Reserve, class Ranked>
  __device__ std::uint32_t sort(const Item (&mine)[Count], Item* sorted, const IsValid& is_valid,
                                const DigitOf& digit_of, const Reserve& reserve,
                                const Ranked& ranked) {
    ranker_.reset();
    __syncthreads();
    std::uint32_t tickets[Count];
#pragma unroll
    for (unsigned j = 0; j < Count; ++j) {
      tickets[j] = ranker_.count(is_valid(j) ? digit_of(mine[j]) : no_digit);
    }
    __syncthreads();

    const std::uint32_t length = ranker_.run_length();
    const std::uint32_t reserved = length > 0 ? reserve(length) : 0;
    std::uint32_t total = 0;
    const std::uint32_t start = ranker_.finish(total);
    __syncthreads();
#pragma unroll
    for (unsigned j = 0; j < Count; ++j) {
      if (!ranker_.has_rank(tickets[j])) continue;
      const std::uint32_t rank = ranker_.rank(tickets[j]);
      sorted[rank] = mine[j];
      ranked(j, rank);
    }
    rank_to_place_[threadIdx.x] = reserved - start;
    __syncthreads();
    return total;
  }

  /// Calls `send(j, rank)` for each of this thread's ranks among `total`.
  template <unsigned Count, class Send>
  __device__ static void for_my_ranks(std::uint32_t total, const Send& send) {
#pragma unroll
    for (unsigned j = 0; j < Count; ++j) {
      const std::uint32_t rank = j * Threads + threadIdx.x;
      if (rank < total) send(j, rank);
    }
  }

  __device__ std::uint32_t place_of(std::uint32_t digit, std::uint32_t rank) const {
    return rank_to_place_[digit] + rank;
  }

 private:
  basic_tile_ranker<Threads> ranker_;
  std::uint32_t rank_to_place_[Threads];
};

template <class Word, bool HasValue>
struct alignas(sizeof(Word) * (HasValue ? 2 : 1)) entry {
  Word words[HasValue ? 2 : 1];
};

/// `capacity` places for each partition, from number `first` on, so no histogram need come first.
/// Items that do not fit are dropped; their partition's size then passes its capacity.
struct partitions {
  void* entries;
  /// The row number of each entry, where they are kept.
  std::uint32_t* tags;
  /// For all partitions, from number 0 on.
  std::uint32_t* sizes;
  std::uint32_t capacity;
  std::uint32_t first;

  __device__ std::size_t start(std::uint32_t partition) const {
    return std::size_t{partition - first} * capacity;
  }
  __device__ bool overflowed(std::uint32_t partition) const { return sizes[partition] > capacity; }
};

/// As many as keep three blocks of a multiprocessor within its registers and shared memory.
template <class Entry, bool Tagged>
inline constexpr unsigned entries_per_thread = sizeof(Entry) == 16  ? 8
                                               : sizeof(Entry) == 8 ? (Tagged ? 8 : 12)
                                                                    : 16;

template <class Entry, bool Tagged>
inline constexpr unsigned tile_entries = tile_threads * entries_per_thread<Entry, Tagged>;

template <class Entry, bool Tagged>
inline constexpr std::size_t tile_bytes =
    tile_entries<Entry, Tagged> * (sizeof(Entry) + (Tagged ? 4 : 0));

/// Sends the entries that the block's threads hold to partitions `first_partition +
/// digit_of(entry)`. Bit j of `valid` says whether a thread's j-th entry counts.
template <bool Tagged, class Entry, unsigned Count, class DigitOf>
__device__ void scatter_tile(const Entry (&mine)[Count], const std::uint32_t (&tags)[Count],
                             std::uint32_t valid, const DigitOf& digit_of, const partitions& out,
                             std::uint32_t first_partition) {
  extern __shared__ uint4 dynamic_shared[];
  __shared__ tile_scatter<tile_threads> scatter;
  auto* sorted = reinterpret_cast<Entry*>(dynamic_shared);
  auto* sorted_tags = reinterpret_cast<std::uint32_t*>(sorted + Count * tile_threads);

  const std::uint32_t total = scatter.sort(
      mine, sorted, [&](unsigned j) { return (valid >> j & 1) != 0; }, digit_of,
      [&](std::uint32_t length) {
        return atomicAdd(out.sizes + first_partition + threadIdx.x, length);
      },
      [&]([[maybe_unused]] unsigned j, [[maybe_unused]] std::uint32_t rank) {
        if constexpr (Tagged) sorted_tags[rank] = tags[j];
      });
  scatter.for_my_ranks<Count>(total, [&](unsigned, std::uint32_t rank) {
    const Entry item = sorted[rank];
    const std::uint32_t digit = digit_of(item);
    const std::uint32_t place = scatter.place_of(digit, rank);
    if (place >= out.capacity) return;
    const std::size_t at = out.start(first_partition + digit) + place;
    static_cast<Entry*>(out.entries)[at] = item;
    if constexpr (Tagged) out.tags[at] = sorted_tags[rank];
  });
}

}  // namespace bykey::detail::gpu
