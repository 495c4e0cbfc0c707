// One pass of the radix sort: a stable partition of all rows by one byte of their keys, which
// reads and writes each row once.
//
// A block ranks its tile by the digit and lays the keys out in that order in shared memory. It
// learns how many rows with each digit the earlier tiles have by a decoupled look-back, as in
// Onesweep (Adinets and Merrill), and writes the keys in runs of one digit. The values then take
// the same way through the same memory.
#pragma once

#include "core/sort_job.hpp"
#include "cuda/digits.cuh"

namespace bykey::detail::gpu {

/// What the kernels of one sort share. It starts as zeros.
struct sort_state {
  /// For each pass and digit, first its number of rows, and then where they start.
  std::uint64_t digits[sizeof(std::uint64_t)][radix];
  /// A bit for each pass that is to run.
  std::uint32_t passes;
};

/// The passes go back and forth between the job's outputs and these, and end in the outputs.
struct sort_scratch {
  void* keys;
  void* values;
  sort_state* state;
  /// The words of `digit_progress`. They start as zeros.
  std::uint64_t* progress;
};

/// How many tiles ahead of its own a block prefetches keys.
inline constexpr unsigned pass_lead = 48;

template <class Key, class Value, int Threads, int Items>
struct pass_memory {
  static constexpr unsigned rows = Threads * Items;

  /// For each digit, what turns a place in the tile into a place in the output.
  std::uint64_t shift[radix];
  /// For each warp and digit, first its number of rows, and then the next free place in the tile.
  unsigned next[Threads / warp_size][radix];
  union {
    Key keys[rows];
    Value values[rows];
  };
  /// The digit of each place, for the values.
  std::uint8_t digits[bytes_of_value<Value> > 0 ? rows : 1];
};

/// Turns the warps' counts of this thread's digit into their first places, from `place` on.
template <unsigned Warps>
__device__ void deal_places(unsigned (&next)[Warps][radix], unsigned place) {
#pragma unroll
  for (auto& of_warp : next) {
    const unsigned taken = of_warp[threadIdx.x];
    of_warp[threadIdx.x] = place;
    place += taken;
  }
}

/// Gives each lane the next free place for its digit, lower lanes first.
__device__ inline unsigned take_place(unsigned* next, unsigned digit) {
  const unsigned through_my_lane = all_lanes >> (warp_size - 1 - threadIdx.x % warp_size);
  const unsigned same = lanes_with(digit);
  const unsigned after = next[digit] + __popc(same & through_my_lane);
  __syncwarp();
  if ((same & ~through_my_lane) == 0) next[digit] = after;
  __syncwarp();
  return after - 1;
}

template <class Order, class Value, int Threads, int Items, int Window>
__global__ void __launch_bounds__(Threads, 2)
    radix_pass(const sort_job job, const sort_scratch scratch, const Order order,
               const unsigned pass) {
  using key = typename Order::word;
  using memory = pass_memory<key, Value, Threads, Items>;
  constexpr bool has_values = bytes_of_value<Value> > 0;
  extern __shared__ sixteen_bytes pass_storage[];
  auto& tile = *reinterpret_cast<memory*>(pass_storage);

  const unsigned passes = scratch.state->passes;
  if ((passes >> pass & 1) == 0) return;
  const bool to_output = __popc(passes >> pass) % 2 == 1;
  const auto source = [&](const void* input, const void* output, const void* spare) {
    return lowest_bit(passes) == pass ? input : to_output ? spare : output;
  };

  const unsigned lane = threadIdx.x % warp_size;
  const std::size_t begin = std::size_t{blockIdx.x} * memory::rows;
  const unsigned rows = job.rows - begin < memory::rows ? job.rows - begin : memory::rows;
  const unsigned my_first = (threadIdx.x - lane) * Items + lane;
  // Calls `step(i, offset)` for each of this thread's rows. A whole tile needs no bounds checks.
  const auto for_my_rows = [&](const auto& step) {
    if (rows == memory::rows) {
#pragma unroll
      for (int i = 0; i < Items; ++i) step(i, i * warp_size);
    } else {
#pragma unroll
      for (int i = 0; i < Items; ++i) {
        if (my_first + i * warp_size < rows) step(i, i * warp_size);
      }
    }
  };

  // Padding has the highest digit, so it ends up behind the last row.
  key keys[Items];
#pragma unroll
  for (key& each : keys) each = static_cast<key>(-1);
  const auto* keys_in = static_cast<const key*>(source(job.keys, job.sorted_keys, scratch.keys));
  for_my_rows(
      [&, mine = keys_in + begin + my_first](int i, unsigned offset) { keys[i] = mine[offset]; });
  prefetch_tile(keys_in, job.rows * sizeof(key), (begin + pass_lead * memory::rows) * sizeof(key),
                sizeof tile.keys);

  unsigned* next = tile.next[threadIdx.x / warp_size];
#pragma unroll
  for (unsigned digit = 0; digit < radix; digit += warp_size) next[digit + lane] = 0;
  __syncwarp();
#pragma unroll
  for (const key each : keys) atomicAdd(next + digit_of(order, each, pass), 1);
  __syncthreads();

  const bool has_digit = threadIdx.x < radix;
  const digit_progress<Window> progress{scratch.progress, pass};
  unsigned count = 0;
  if (has_digit) {
#pragma unroll
    for (const auto& of_warp : tile.next) count += of_warp[threadIdx.x];
    progress.publish_count(count);
  }
  const unsigned start_in_tile = sum_of_lower_digits(count);
  if (has_digit) deal_places(tile.next, start_in_tile);
  __syncthreads();

  // If the compiler knew that this is 0, it would keep each key's digit from the counting above,
  // and run out of registers.
  const unsigned zero = lowest_bit(passes >> pass);
  unsigned places[Items];
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    places[i] =
        take_place(next, digit_of(order, keys[i] ^ (Order::floating ? zero : 0), pass + zero));
    tile.keys[places[i]] = keys[i];
  }
  if (has_digit) {
    const std::uint64_t* start = scratch.state->digits[pass] + threadIdx.x;
    tile.shift[threadIdx.x] = progress.place(count, start) - start_in_tile;
  }
  __syncthreads();

  auto* keys_out = static_cast<key*>(to_output ? job.sorted_keys : scratch.keys);
#pragma unroll 4
  for (unsigned place = threadIdx.x; place < rows; place += Threads) {
    const key each = tile.keys[place];
    const unsigned digit = digit_of(order, each, pass);
    keys_out[tile.shift[digit] + place] = each;
    if constexpr (has_values) tile.digits[place] = digit;
  }

  if constexpr (has_values) {
    __syncthreads();
    const auto* values_in =
        static_cast<const Value*>(source(job.values, job.sorted_values, scratch.values));
    const std::size_t my_row = begin + my_first;
    if (values_in == nullptr) {
      for_my_rows([&](int i, unsigned offset) { tile.values[places[i]] = my_row + offset; });
    } else {
      for_my_rows([&, mine = values_in + my_row](int i, unsigned offset) {
        __pipeline_memcpy_async(tile.values + places[i], mine + offset, sizeof(Value));
      });
    }
    finish_async_copies();
    auto* values_out = static_cast<Value*>(to_output ? job.sorted_values : scratch.values);
#pragma unroll 4
    for (unsigned place = threadIdx.x; place < rows; place += Threads) {
      values_out[tile.shift[tile.digits[place]] + place] = tile.values[place];
    }
  }
}

}  // namespace bykey::detail::gpu
