// A least-significant-digit radix sort. It skips the bytes in which all keys agree, and decides
// that on the device, so it never waits. CUB's device-wide sort is not used because it orders NaNs
// by their bits, and needs an instance for each key type and direction.
#include <algorithm>
#include <utility>

#include <bykey/runtime/buffer.hpp>

#include "cuda/ordered_kernels.hpp"
#include "cuda/radix_pass.cuh"
#include "cuda/small_sort.cuh"

namespace bykey::detail::gpu {
namespace {

/// `Window` is how many tiles the look-back reads at once.
template <unsigned Threads, unsigned Items, unsigned Window>
struct pass_shape {
  static constexpr unsigned threads = Threads, items = Items, window = Window;
};

// Each run of one digit that a tile writes costs two partial sectors, so the best tile is the
// largest of which a multiprocessor holds two. These stay within the 99 KiB of sm_86.
using narrow_rows = pass_shape<512, 32, 2>;
using wide_rows = pass_shape<384, 24, 2>;
// Where all tiles run at once, a pass takes as long as one tile, and all look back together.
using few_rows = pass_shape<512, 12, 4>;
constexpr std::size_t most_few_rows = 1'500'000;

constexpr unsigned count_threads = 512;
constexpr unsigned count_items = 8;
constexpr unsigned count_blocks_a_multiprocessor = 4;

template <class Order>
__global__ void __launch_bounds__(count_threads)
    count_digits(const typename Order::word* keys, std::size_t rows, Order order,
                 sort_state* state) {
  constexpr unsigned passes = sizeof *keys;
  __shared__ unsigned counts[passes * radix];
  for (unsigned i = threadIdx.x; i < passes * radix; i += count_threads) counts[i] = 0;
  __syncthreads();
  constexpr std::size_t tile_rows = count_threads * count_items;
  for (std::size_t first = blockIdx.x * tile_rows + threadIdx.x; first < rows;
       first += gridDim.x * tile_rows) {
    typename Order::word mine[count_items];
#pragma unroll
    for (unsigned i = 0; i < count_items; ++i) {
      if (first + i * count_threads < rows) mine[i] = keys[first + i * count_threads];
    }
#pragma unroll
    for (unsigned i = 0; i < count_items; ++i) {
      if (first + i * count_threads >= rows) break;
#pragma unroll
      for (unsigned pass = 0; pass < passes; ++pass) {
        atomicAdd(counts + pass * radix + digit_of(order, mine[i], pass), 1);
      }
    }
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < passes * radix; i += count_threads) {
    if (counts[i] > 0) atomic_add(&state->digits[i / radix][i % radix], counts[i]);
  }
}

/// Turns the counts into starts and chooses the passes. A pass over a byte that never varies is a
/// plain copy; one such runs if the rows would otherwise not end in the outputs.
__global__ void plan_passes(sort_job job, bool in_place, sort_state* state) {
  unsigned passes = 0;
  for (unsigned pass = 0; pass < job.format.bytes; ++pass) {
    std::uint64_t& slot =
        state->digits[pass][(threadIdx.x ^ job.format.flip >> (8 * pass)) % radix];
    const std::uint64_t count = slot;
    slot = sum_of_lower_digits(count);
    if (__syncthreads_or(count == job.rows) == 0) passes |= 1U << pass;
  }
  passes &= ~0U << job.skipped_bytes;
  const auto add_copy = [&] { passes |= passes + 1; };
  if (passes == 0) add_copy();
  if (in_place && __popc(passes) % 2 == 1) add_copy();
  if (threadIdx.x == 0) state->passes = passes;
}

template <class Order, class Value, class Shape>
void radix_sort(const stream& s, sort_job job, Order order) {
  using key = typename Order::word;
  using memory = pass_memory<key, Value, Shape::threads, Shape::items>;
  const std::size_t tiles = (job.rows + memory::rows - 1) / memory::rows;
  const buffer keys{s, job.rows * sizeof(key)};
  const buffer values{s, job.rows * job.value_bytes};
  const buffer state{s, sizeof(sort_state) + tiles * radix * sizeof(std::uint64_t)};
  const sort_scratch scratch{keys.data(), values.data(), state.data<sort_state>(),
                             reinterpret_cast<std::uint64_t*>(state.data<sort_state>() + 1)};
  fill_bytes(s, state.data(), 0, state.size());

  bool in_place = job.keys == job.sorted_keys;
  if (in_place && sizeof(key) == 1) {
    // There is no second pass to bring the rows back.
    copy_bytes(s, keys.data(), std::exchange(job.keys, keys.data()), keys.size());
    if (job.values != nullptr) {
      copy_bytes(s, values.data(), std::exchange(job.values, values.data()), values.size());
    }
    in_place = false;
  }

  const std::size_t count_tiles = (job.rows - 1) / (count_threads * count_items) + 1;
  const std::size_t resident =
      count_blocks_a_multiprocessor * attribute(s.device(), cudaDevAttrMultiProcessorCount);
  launch(s, {std::min(count_tiles, resident), count_threads}, count_digits<Order>,
         static_cast<const key*>(job.keys), job.rows, order, scratch.state);
  launch(s, {1, radix}, plan_passes, job, in_place, scratch.state);
  for (unsigned pass = 0; pass < sizeof(key); ++pass) {
    launch(s, {tiles, Shape::threads, sizeof(memory)},
           radix_pass<Order, Value, Shape::threads, Shape::items, Shape::window>, job, scratch,
           order, pass);
  }
}

}  // namespace

void sort(const stream& s, const sort_job& job) {
  if (job.rows <= small_sort_rows) {
    return job.format.bytes == 8 ? sort_small<std::uint64_t>(s, job)
                                 : sort_small<std::uint32_t>(s, job);
  }
  visit_types(job, [&]<class Order, class Value>(Order order, Value) {
    constexpr bool wide = sizeof(typename Order::word) == 8 || bytes_of_value<Value> == 8;
    if (job.rows <= most_few_rows) return radix_sort<Order, Value, few_rows>(s, job, order);
    radix_sort<Order, Value, std::conditional_t<wide, wide_rows, narrow_rows>>(s, job, order);
  });
}

}  // namespace bykey::detail::gpu
