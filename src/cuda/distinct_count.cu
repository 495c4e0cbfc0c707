// Each block keeps a sketch in shared memory, and raises the registers once, at its end.
#include "core/distinct_count.hpp"

#include <bykey/cuda/launch.cuh>

#include "core/scratch.hpp"
#include "cuda/distinct_count_block.cuh"
#include "cuda/recent_hashes.cuh"

namespace bykey::detail::gpu {
namespace {

constexpr unsigned sketch_threads = 1024;
/// What a thread reads at once. With less in flight, memory stands idle.
constexpr unsigned thread_bytes = 64;

__device__ void raise_now(const sketch_ref& sketch, recent_hashes& recent, std::uint64_t hash) {
  const auto [index, rank] = update_for(hash, sketch.precision);
  if (recent.is_new(hash)) atomic_raise(sketch.registers + index, rank);
}

/// Adds the whole tiles of an array of words, and returns how many rows those are.
template <class Word, class Form>
__device__ std::size_t add_tiles(const sketch_batch& batch, Form form, std::uint32_t* words,
                                 recent_hashes& recent) {
  constexpr unsigned each = thread_bytes / sizeof(Word);
  constexpr std::size_t tile = sketch_threads * each;
  const std::size_t end = batch.count / tile * tile;
  const Word* keys = reinterpret_cast<const Word*>(batch.keys.data) + threadIdx.x;
  Word next[each]{};
  const auto fetch = [&](std::size_t first) {
    if (first >= end) return;
#pragma unroll
    for (unsigned j = 0; j < each; ++j) next[j] = __ldcs(keys + first + j * sketch_threads);
  };
  fetch(blockIdx.x * tile);
  for (std::size_t first = blockIdx.x * tile; first < end; first += gridDim.x * tile) {
    Word mine[each];
#pragma unroll
    for (unsigned j = 0; j < each; ++j) mine[j] = next[j];
    fetch(first + gridDim.x * tile);
    if (is_floating(batch.sketch.element)) {
#pragma unroll
      for (Word& key : mine) key = canonical_bits(key, batch.sketch.element);
    }
    // A warp takes a turn for each high rank of its unluckiest lane, not for each key.
    std::uint32_t too_high = 0;
#pragma unroll
    for (unsigned j = 0; j < each; ++j) {
      if (!form.note(words, mix(batch.sketch.seed ^ mine[j]))) too_high |= 1U << j;
    }
    for (; too_high != 0; too_high &= too_high - 1) {
      // Indexing `mine` at run time would move it out of registers.
      const std::uint32_t lowest = too_high & (0 - too_high);
      Word key = 0;
#pragma unroll
      for (unsigned j = 0; j < each; ++j) key = (lowest >> j & 1) != 0 ? mine[j] : key;
      raise_now(batch.sketch, recent, mix(batch.sketch.seed ^ key));
    }
  }
  return end;
}

template <class Form>
__global__ void __launch_bounds__(sketch_threads, 1)
    sketch_kernel(const __grid_constant__ sketch_batch batch, Form form) {
  extern __shared__ std::uint32_t words[];
  __shared__ recent_hashes recent;
  recent.reset();
  for (unsigned i = threadIdx.x; i < form.word_count(); i += sketch_threads) words[i] = Form::empty;
  __syncthreads();
  std::size_t done = 0;
  if (batch.is_array_of<std::uint64_t>())
    done = add_tiles<std::uint64_t>(batch, form, words, recent);
  if (batch.is_array_of<std::uint32_t>())
    done = add_tiles<std::uint32_t>(batch, form, words, recent);
  for (std::size_t row = done + thread_in_grid(); row < batch.count; row += threads_in_grid()) {
    const std::uint64_t hash = batch.sketch.hash(batch.keys[row]);
    if (batch.wants(row) && !form.note(words, hash)) raise_now(batch.sketch, recent, hash);
  }
  __syncthreads();
  for (std::uint32_t index = threadIdx.x; index < batch.sketch.size(); index += sketch_threads) {
    const std::uint32_t rank = form.rank(words, index);
    if (rank != 0) atomic_raise(batch.sketch.registers + index, rank);
  }
}

/// Returns false, with nothing done, if the form does not fit in shared memory.
template <class Form>
bool add_through(Form form, const stream& s, const sketch_batch& batch) {
  const std::size_t bytes = form.word_count() * sizeof(std::uint32_t);
  const std::size_t room = attribute(s.device(), cudaDevAttrMaxSharedMemoryPerBlockOptin);
  if (bytes + sizeof(recent_hashes) > room) return false;
  const std::size_t blocks =
      std::min(divide_up(batch.count, 8 * sketch_threads),
               resident_blocks(s, sketch_kernel<Form>, sketch_threads, bytes));
  launch(s, {blocks, sketch_threads, bytes}, sketch_kernel<Form>, batch, form);
  return true;
}

__global__ void __launch_bounds__(sketch_threads)
    count_ranks_kernel(sketch_ref sketch, rank_counts* with_rank) {
  __shared__ rank_counts counts;
  if (threadIdx.x < counts.size()) counts[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll 8
  for (std::uint32_t i = threadIdx.x; i < sketch.size(); i += sketch_threads) {
    atomicAdd(&counts[__ldg(sketch.registers + i)], 1);
  }
  __syncthreads();
  if (threadIdx.x < counts.size()) (*with_rank)[threadIdx.x] = counts[threadIdx.x];
}

struct add_row {
  __device__ void operator()(std::size_t row) const {
    if (batch.wants(row)) batch.sketch.add(batch.keys[row]);
  }
  sketch_batch batch;
};

struct merge_register {
  __device__ void operator()(std::size_t i) const { registers[i] = max(registers[i], others[i]); }
  std::uint32_t* registers;
  const std::uint32_t* others;
};

}  // namespace

void add_to_sketch(const stream& s, const sketch_batch& batch) {
  const unsigned precision = batch.sketch.precision;
  // With fewer keys for each register, a block has nothing to combine.
  if (batch.count >= std::size_t{8} << precision) {
    if (add_through(least_rests{precision}, s, batch)) return;
    for (unsigned ranks = rank_bits::most_ranks; ranks > 1; ranks /= 2) {
      if (add_through(rank_bits{precision, ranks}, s, batch)) return;
    }
  }
  for_each_index(s, batch.count, add_row{batch});
}

void merge_sketch(const stream& s, const sketch_ref& sketch, const std::uint32_t* others) {
  for_each_index(s, sketch.size(), merge_register{sketch.registers, others});
}

void count_ranks(const stream& s, const sketch_ref& sketch, rank_counts* with_rank) {
  launch(s, {1, sketch_threads}, count_ranks_kernel, sketch, with_rank);
}

}  // namespace bykey::detail::gpu
