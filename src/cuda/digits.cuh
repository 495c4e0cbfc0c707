// Counting and placing rows by one byte of their keys: within a warp, a block and a grid.
#pragma once

#include <bykey/core/operators.hpp>
#include <bykey/cuda/tile.cuh>

namespace bykey::detail::gpu {

inline constexpr unsigned radix = 256;

/// The digit as it is before `key_order::flip`, which only decides where a digit's rows start.
template <class Order>
__device__ unsigned digit_of(const Order& order, typename Order::word key, unsigned pass) {
  const auto bits = order.before_flip(key);
  if constexpr (sizeof bits == sizeof(std::uint64_t)) {
    return __byte_perm(bits, bits >> 32, pass) % radix;
  } else {
    constexpr unsigned upper_bytes_zero = 0x4440;
    return __byte_perm(bits, 0, upper_bytes_zero | pass);
  }
}

/// An exclusive sum over the first `radix` threads. The whole block calls it.
template <class Count>
__device__ Count sum_of_lower_digits(Count count) {
  __shared__ Count of_warp[radix / warp_size];
  const unsigned warp = threadIdx.x / warp_size;
  Count sum = 0;
  if (threadIdx.x < radix) {
    sum = warp_scan(count, plus{});
    if (threadIdx.x % warp_size == warp_size - 1) of_warp[warp] = sum;
  }
  __syncthreads();
#pragma unroll
  for (unsigned other = 0; other + 1 < radix / warp_size; ++other) {
    if (other < warp) sum += of_warp[other];
  }
  return sum - count;
}

/// The lanes that have the same digit. A vote for each bit is faster than `__match_any_sync`, whose
/// time grows with the number of different digits.
__device__ inline unsigned lanes_with(unsigned digit) {
  unsigned same = all_lanes;
#pragma unroll
  for (unsigned bit = 1; bit < radix; bit *= 2) {
    asm volatile(
        "{ .reg .pred set; .reg .b32 votes;"
        "  setp.ne.u32 set, %1, 0;"
        "  vote.sync.ballot.b32 votes, set, 0xffffffff;"
        "  @!set not.b32 votes, votes;"
        "  and.b32 %0, %0, votes; }"
        : "+r"(same)
        : "r"(digit & bit));
  }
  return same;
}

/// One digit's row counts, from tile to tile. A word has a count below a stage, and stages rise
/// from pass to pass, so one clearing serves the whole sort. Thread d looks after digit d.
template <int Window>
class digit_progress {
 public:
  __device__ digit_progress(std::uint64_t* words, unsigned pass)
      : words_{words + threadIdx.x},
        counted_{std::uint64_t{2 * pass + 1} << stage_shift},
        placed_{std::uint64_t{2 * pass + 2} << stage_shift} {}

  /// Tells later tiles how many rows this one has.
  __device__ void publish_count(unsigned count) const {
    if (blockIdx.x > 0) atomic_store(word(blockIdx.x), counted_ | count);
  }

  /// Where this tile's rows go, if the first tile's go to `*start`.
  __device__ std::uint64_t place(unsigned count, const std::uint64_t* start) const {
    const std::uint64_t position = blockIdx.x > 0 ? look_back() : *start;
    atomic_store(word(blockIdx.x), placed_ | (position + count));
    return position;
  }

 private:
  static constexpr unsigned stage_shift = 56;

  __device__ std::uint64_t* word(int tile) const {
    return words_ + std::size_t(max(tile, 0)) * radix;
  }

  /// Reads a window of tiles at once: tiles start faster than one read returns.
  __device__ std::uint64_t look_back() const {
    std::uint64_t sum = 0;
    for (int nearest = blockIdx.x - 1;; nearest -= Window) {
      std::uint64_t seen[Window];
#pragma unroll
      for (int i = 0; i < Window; ++i) seen[i] = atomic_load(word(nearest - i));
#pragma unroll
      for (int i = 0; i < Window; ++i) {
        while (seen[i] < counted_) seen[i] = atomic_load(word(nearest - i));
        sum += seen[i];
        if (seen[i] >= placed_) return sum % (std::uint64_t{1} << stage_shift);
      }
    }
  }

  std::uint64_t* words_;
  std::uint64_t counted_;
  std::uint64_t placed_;
};

}  // namespace bykey::detail::gpu
