// Combining values into the slots of a table, with any associative and commutative operator.
#pragma once

#include <bykey/core/combiner.hpp>
#include <bykey/cuda/collectives.cuh>
#include <bykey/cuda/early_totals.cuh>

namespace bykey::detail::gpu {

template <class T>
inline constexpr bool fits_one_atomic = sizeof(T) <= 8 && (sizeof(T) & (sizeof(T) - 1)) == 0;

template <class T, class Operator>
__device__ void combine_atomically(T* stored, T value, const Operator& function,
                                   std::uint32_t* locks) {
  constexpr bool is_sum = std::is_same_v<Operator, plus>;
  const auto address = reinterpret_cast<std::uintptr_t>(stored);
  if constexpr (is_sum && std::is_floating_point_v<T>) {
    // The atomic for floats flushes subnormals to zero, which shows only beside a tiny operand.
    if (sizeof(T) == 8 || fabs(value) >= 0x1p-100F)
      return static_cast<void>(atomicAdd(stored, value));
  }
  if constexpr (is_sum && std::is_integral_v<T> && (sizeof(T) == 4 || sizeof(T) == 8)) {
    atomicAdd(reinterpret_cast<cuda_word<T>*>(stored), static_cast<cuda_word<T>>(value));
  } else if constexpr (fits_one_atomic<T>) {
    using word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
    constexpr word ones = ~word{0} >> (8 * (sizeof(word) - sizeof(T)));
    const unsigned offset = address % sizeof(word);
    auto* around = reinterpret_cast<word*>(reinterpret_cast<std::byte*>(stored) - offset);
    for (word seen = atomic_load(around);;) {
      word bits = seen >> (8 * offset) & ones;
      T result = value;
      memcpy(static_cast<void*>(&result), &bits, sizeof result);
      result = static_cast<T>(function(result, value));
      memcpy(&bits, &result, sizeof result);
      const word wanted = (seen & ~(ones << (8 * offset))) | bits << (8 * offset);
      if (wanted == seen) return;
      const word before = atomic_compare_exchange(around, seen, wanted);
      if (before == seen) return;
      seen = before;
    }
  } else {
    std::uint32_t* lock = locks + scale(hash_word(address, 0), combine_batch::lock_count);
    while (atomic_compare_exchange(lock, 0, 1) != 0) __nanosleep(100);
    __threadfence();
    *stored = static_cast<T>(function(*stored, value));
    atomic_store_release(lock, 0);
  }
}

inline constexpr unsigned combine_threads = 1024;
/// From this many elements on, the lanes of a warp share the elements of one value.
inline constexpr std::uint32_t wide_value_elements = 8;

template <class T>
__device__ T element_of(cell values, std::uint32_t element) {
  return object_from<T>({values.data + element * sizeof(T), sizeof(T),
                         min(values.alignment, alignment_in(sizeof(T)))});
}

template <class T>
__device__ T* stored_at(std::uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// Combines the rows of a warp, from `first_row` on, one group of `peers` at a time.
template <class T, class Operator>
__device__ void combine_wide_values(const combine_batch& batch, std::size_t first_row,
                                    std::uint64_t address, unsigned peers, std::uint32_t width,
                                    const Operator& function) {
  for (unsigned left = __ballot_sync(all_lanes, address != 0); left != 0;) {
    const unsigned leader = lowest_bit(left);
    const unsigned group = shuffle(peers, leader);
    T* target = stored_at<T>(shuffle(address, leader));
    for (std::uint32_t element = threadIdx.x % warp_size; element < width; element += warp_size) {
      T total = element_of<T>(batch.values[first_row + leader], element);
      for (unsigned rest = group & (group - 1); rest != 0; rest &= rest - 1) {
        const T other = element_of<T>(batch.values[first_row + lowest_bit(rest)], element);
        total = static_cast<T>(function(total, other));
      }
      combine_atomically(target + element, total, function, batch.locks);
    }
    left &= ~group;
  }
}

template <class T, class Operator>
__global__ void __launch_bounds__(combine_threads)
    combine_kernel(combine_batch batch, std::uint32_t width, Operator function) {
  __shared__ early_totals early;
  if (batch.only_if != nullptr && *batch.only_if == 0) return;
  early.reset();
  __syncthreads();
  const unsigned lane = threadIdx.x % warp_size;
  for (std::size_t row = thread_in_grid(); row - threadIdx.x < batch.count;
       row += threads_in_grid()) {
    const std::uint64_t target = row < batch.count ? batch.targets[row] : 0;
    // Where rows of one key crowd a warp they are combined within it, which spares most atomics.
    const bool is_twin = __shfl_xor_sync(all_lanes, target, 1) == target && target != 0;
    const bool crowded =
        __popc(__ballot_sync(all_lanes, is_twin)) > 2 || width > 1 || !fits_one_atomic<T>;
    const unsigned equals = crowded ? __match_any_sync(all_lanes, target) : 0;
    const unsigned peers = crowded && target != 0 ? equals : 1U << lane;
    if (width >= wide_value_elements) {
      combine_wide_values<T>(batch, row - lane, target, peers, width, function);
      continue;
    }
    const cell values = batch.values[min(row, batch.count - 1)];
    for (std::uint32_t element = 0; element < width; ++element) {
      const T total = reduce_peers(element_of<T>(values, element), peers, function);
      T* to = target != 0 && lowest_bit(peers) == lane ? stored_at<T>(target) + element : nullptr;
      if constexpr (fits_one_atomic<T>) {
        if (to != nullptr) to = early.route(to, total);
        __syncthreads();
      }
      if (to != nullptr) combine_atomically(to, total, function, batch.locks);
    }
  }
  if constexpr (fits_one_atomic<T>) {
    __syncthreads();
    early.for_each<T>([&](T* to, T total) { combine_atomically(to, total, function, nullptr); });
  }
}

/// Fills in the GPU's part of an operator on elements of type `T`.
template <class T, class Operator>
void complete_combiner(combiner& erased) {
  erased.needs_locks = !fits_one_atomic<T>;
  erased.on_gpu = [](const combiner& self, const stream& s, const combine_batch& batch) {
    // Every block ends with an atomic for each hot key, and most operators retry those in a loop.
    const auto kernel = combine_kernel<T, Operator>;
    launch(s, {blocks_for(s, kernel, combine_threads, batch.count), combine_threads}, kernel, batch,
           self.width, operator_of<Operator>(self));
  };
}

}  // namespace bykey::detail::gpu
