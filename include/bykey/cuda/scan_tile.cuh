// The steps of the scan kernel that do not depend on the operator.
//
// A tile lies in shared memory as it does in global memory, and each thread owns `items`
// neighbouring rows. `items` is odd, so the threads of a warp never meet in a bank, and below 32
// where there are heads, so that a thread's are one word. As registers hold no rows, nearly all of
// a multiprocessor's shared memory can be on its way to or from DRAM while other tiles wait for
// their prefix.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/scan_job.hpp>
#include <bykey/cuda/tile.cuh>

namespace bykey::detail::gpu {

inline constexpr unsigned scan_threads = 256;
inline constexpr unsigned scan_warps = scan_threads / warp_size;

struct scan_tiling {
  unsigned items;
  unsigned tiles;
  /// Byte offsets in shared memory, where the values come first.
  unsigned marks_at;
  unsigned head_rows_at;
  /// One prefix tree for each part.
  std::uint64_t* trees;
  std::size_t tree_words;
  unsigned tree_levels;
  /// How many groups of 32 tiles before its own a tile reads leaf by leaf.
  unsigned near_groups;
  /// How many tiles ahead a block prefetches; 0 for not at all.
  unsigned lead;
};

/// One thread's view of its block's tile.
class scan_tile {
 public:
  __device__ scan_tile(const scan_job& job, const scan_tiling& tiling, std::byte* shared)
      : index{job.parts == 1 ? blockIdx.x : blockIdx.x / job.parts},
        part{blockIdx.x - index * job.parts},
        begin{std::size_t{index} * scan_threads * tiling.items},
        is_last{index + 1 == tiling.tiles},
        rows{is_last ? static_cast<unsigned>(job.rows - begin) : scan_threads * tiling.items},
        my_first{threadIdx.x * tiling.items},
        my_rows{min(tiling.items, rows - min(rows, my_first))},
        job_{job},
        tiling_{tiling},
        shared_{shared} {}

  const unsigned index;
  const unsigned part;
  const std::size_t begin;
  const bool is_last;
  const unsigned rows;
  const unsigned my_first;
  const unsigned my_rows;

  __device__ bool owns_last_row() const { return my_rows > 0 && my_first + my_rows == rows; }

  /// The values are there once `find_heads` returns. They have room for one more.
  template <class T>
  __device__ T* start_loading_values() const {
    if (job_.values.is_array_of(sizeof(T))) {
      return reinterpret_cast<T*>(start_loading(shared_, job_.values.data, sizeof(T)));
    }
    T* values = reinterpret_cast<T*>(shared_);
#pragma unroll 4
    for (unsigned i = threadIdx.x; i < rows; i += scan_threads) {
      values[i] = job_.values.at<T>(begin + i, part);
    }
    return values;
  }

  /// A bit for each of this thread's rows.
  __device__ std::uint32_t find_heads() const {
    const std::uint32_t row_zero = begin + my_first == 0 && rows > 0 ? 1 : 0;
    if (job_.heads == head_source::keys) return row_zero | heads_of_keys();
    if (job_.heads == head_source::flags) return heads_of_flags();
    if (job_.heads == head_source::offsets) return row_zero | heads_of_offsets();
    loader_.finish();
    return row_zero;
  }

  template <class T>
  __device__ void store_values(const T* values) const {
    auto* to = reinterpret_cast<std::byte*>(&job_.result<T>(begin, part));
    if (job_.parts == 1 && misalignment(to) == misalignment(values)) {
      const auto* from = reinterpret_cast<const std::byte*>(values);
      copy_tile(to, from, rows * sizeof(T), [&](unsigned first, unsigned end) {
        for_each_vector(first, end,
                        [&](unsigned at) { store_as(to + at, load_as<sixteen_bytes>(from + at)); });
      });
    } else {
#pragma unroll 4
      for (unsigned i = threadIdx.x; i < rows; i += scan_threads) {
        job_.result<T>(begin + i, part) = values[i];
      }
    }
  }

  /// Notes where this thread's heads are. The first is head number `rank` of the tile.
  __device__ void list_heads(std::uint32_t heads, unsigned rank) const {
    for (; heads != 0; heads &= heads - 1) head_rows()[rank++] = my_first + lowest_bit(heads);
  }

  /// Writes what `values` has at the tile's `count` heads, which are runs `first` and up. With a
  /// `lag` of 1, the value at a head belongs to the run before.
  template <class T>
  __device__ void store_at_heads(const T* values, std::size_t first, unsigned count,
                                 unsigned lag) const {
    const unsigned end = fitting(first, count, job_.capacity + lag);
#pragma unroll 2
    for (unsigned i = threadIdx.x + (first == 0 ? lag : 0); i < end; i += scan_threads) {
      job_.result<T>(first + i - lag, part) = values[head_rows()[i]];
    }
  }

  /// Writes the lengths of the runs that end at the tile's `count` heads, which are runs `first`
  /// and up, or with the input. The first of those has `open` rows in earlier tiles.
  template <class T>
  __device__ void store_lengths(T open, std::size_t first, unsigned count) const {
    const unsigned end = fitting(first, count + (is_last ? 1 : 0), job_.capacity + 1);
#pragma unroll 2
    for (unsigned i = threadIdx.x + (first == 0 ? 1 : 0); i < end; i += scan_threads) {
      const T stop = i < count ? head_rows()[i] : rows;
      job_.result<T>(first + i - 1, 0) = i > 0 ? stop - head_rows()[i - 1] : stop + open;
    }
  }

  __device__ void store_run_keys(std::size_t first, unsigned count) const {
    if (job_.run_keys.data == nullptr || part != 0) return;
    const unsigned end = fitting(first, count, job_.capacity);
    if (job_.heads != head_source::keys) {
      for (unsigned i = threadIdx.x; i < end; i += scan_threads) {
        job_.run_keys[first + i].assign(job_.keys[begin + head_rows()[i]]);
      }
      return;
    }
    visit_word(job_.mark_format.bytes, [&]<class Word>(Word) {
      Word* to = reinterpret_cast<Word*>(job_.run_keys.data) + first;
      const Word* keys = marks<Word>();
#pragma unroll 2
      for (unsigned i = threadIdx.x; i < end; i += scan_threads) to[i] = keys[head_rows()[i]];
    });
  }

  /// The first of the offsets that fall in this tile, and the one after the last.
  __device__ std::size_t* offset_range() const {
    return reinterpret_cast<std::size_t*>(shared_ + tiling_.head_rows_at);
  }

 private:
  __device__ static unsigned fitting(std::size_t first, unsigned count, std::size_t capacity) {
    return first + count <= capacity ? count : first < capacity ? capacity - first : 0;
  }

  __device__ std::uint16_t* head_rows() const {
    return reinterpret_cast<std::uint16_t*>(shared_ + tiling_.head_rows_at);
  }

  __device__ const std::byte* marks_in_memory() const {
    return job_.marks + begin * job_.mark_format.bytes;
  }

  template <class Word>
  __device__ const Word* marks() const {
    return reinterpret_cast<Word*>(shared_ + tiling_.marks_at + misalignment(marks_in_memory()));
  }

  __device__ std::byte* start_loading(std::byte* area, const std::byte* array,
                                      unsigned row_bytes) const {
    std::byte* tile = loader_.start(area, array + begin * row_bytes, rows * row_bytes);
    if (!is_last && tiling_.lead > 0) {
      const std::size_t later = begin + std::size_t{tiling_.lead} * rows;
      prefetch_tile(array, job_.rows * row_bytes, later * row_bytes, rows * row_bytes);
    }
    return tile;
  }

  /// A warp's search, which looks at 32 places in each step. See `scan_job::offsets`.
  __device__ std::size_t offsets_before(std::size_t row) const {
    std::size_t low = 0;
    for (std::size_t high = row > 0 ? job_.offset_count : 0; low < high;) {
      const std::size_t step = (high - low) / warp_size + 1;
      const std::size_t probe = low + (threadIdx.x % warp_size + 1) * step - 1;
      const bool is_before = probe < high && job_.offsets[probe] < static_cast<std::int64_t>(row);
      low += __popc(__ballot_sync(all_lanes, is_before)) * step;
      high = min(high, low + step - 1);
    }
    return low;
  }

  __device__ void start_loading_marks() const {
    start_loading(shared_ + tiling_.marks_at, job_.marks, job_.mark_format.bytes);
  }

  __device__ std::uint32_t heads_of_keys() const {
    start_loading_marks();
    const unsigned bytes = job_.mark_format.bytes;
    const std::uint64_t before_tile =
        threadIdx.x == 0 && begin > 0 ? load_word(marks_in_memory() - bytes, bytes, bytes) : 0;
    loader_.finish();
    return job_.mark_format.visit([&]<class Order>(Order order) {
      using word = typename Order::word;
      const word* keys = marks<word>() + my_first;
      word previous = order.before_flip(threadIdx.x > 0 ? keys[-1] : word(before_tile));
      std::uint32_t heads = 0;
#pragma unroll 4
      for (unsigned i = 0; i < my_rows; ++i) {
        const word key = order.before_flip(keys[i]);
        if (key != previous) heads |= 1U << i;
        previous = key;
      }
      return heads;
    });
  }

  __device__ std::uint32_t heads_of_flags() const {
    start_loading_marks();
    loader_.finish();
    const flag* flags = marks<flag>() + my_first;
    std::uint32_t heads = 0;
#pragma unroll 4
    for (unsigned i = 0; i < my_rows; ++i) {
      if (flags[i] != 0) heads |= 1U << i;
    }
    return heads;
  }

  __device__ std::uint32_t heads_of_offsets() const {
    auto* heads = reinterpret_cast<std::uint32_t*>(shared_ + tiling_.marks_at);
    std::size_t* range = offset_range();
    heads[threadIdx.x] = 0;
    if (const unsigned side = threadIdx.x / warp_size; side < 2) {
      const std::size_t found =
          side == 1 && is_last ? job_.offset_count : offsets_before(begin + side * rows);
      if (threadIdx.x % warp_size == 0) range[side] = found;
    }
    __syncthreads();
    for (std::size_t i = range[0] + threadIdx.x; i < range[1]; i += scan_threads) {
      const std::size_t offset = job_.offsets[i] - begin;
      const auto row = static_cast<unsigned>(offset);
      if (offset < rows) atomicOr(heads + row / tiling_.items, 1U << row % tiling_.items);
    }
    loader_.finish();
    return heads[threadIdx.x];
  }

  const scan_job& job_;
  const scan_tiling& tiling_;
  std::byte* shared_;
  tile_loader loader_;
};

}  // namespace bykey::detail::gpu
