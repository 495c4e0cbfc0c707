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

using high_hashes = recent_hashes<256>;

__device__ void raise_now(const sketch_ref& sketch, high_hashes& recent, std::uint64_t hash) {
  const auto [index, rank] = update_for(hash, sketch.precision);
  if (recent.is_new(hash)) atomic_raise(sketch.registers + index, rank);
}

/// Bit j of the result is set if the rank of the j-th last key does not fit the form. Atomics of a
/// warp on one word run one after another, where reads do not. So for keys that repeat,
/// `ReadsFirst` leaves out the atomics that would change nothing.
template <bool ReadsFirst, class Form, class Word, unsigned Count>
__device__ std::uint32_t note_all(const Form& form, std::uint32_t* words, std::uint64_t seed,
                                  const Word (&keys)[Count]) {
  constexpr unsigned together = ReadsFirst ? 4 : 1;
  std::uint32_t too_high = 0;
#pragma unroll
  for (unsigned first = 0; first < Count; first += together) {
    note notes[together];
    bool any_change = !ReadsFirst;
#pragma unroll
    for (unsigned j = 0; j < together; ++j) {
      notes[j] = form.note_for(high_half(seed, keys[first + j]));
      too_high = __funnelshift_l(notes[j].margin, too_high, 1);
      if (ReadsFirst) any_change |= Form::changes(peek(words[notes[j].word]), notes[j].value);
    }
    if (!any_change) continue;
#pragma unroll
    for (const note& each : notes) Form::apply(words[each.word], each.value);
  }
  return too_high;
}

/// `keys[index]`, by halving. Indexing at run time would move them out of registers.
template <class Word, unsigned Count>
__device__ Word pick(const Word (&keys)[Count], unsigned index) {
  if constexpr (Count == 1) {
    return keys[0];
  } else {
    Word half[Count / 2];
#pragma unroll
    for (unsigned j = 0; j < Count / 2; ++j)
      half[j] = (index & Count / 2) != 0 ? keys[j + Count / 2] : keys[j];
    return pick(half, index);
  }
}

/// Adds the whole tiles of an array of words, and returns how many rows those are.
template <class Word, class Form>
__device__ std::size_t add_tiles(const sketch_batch& batch, Form form, std::uint32_t* words,
                                 high_hashes& recent) {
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
    const bool repeats = __any_sync(all_lanes, mine[0] == __shfl_xor_sync(all_lanes, mine[0], 1) ||
                                                   mine[0] == mine[1]) != 0;
    std::uint32_t too_high = repeats ? note_all<true>(form, words, batch.sketch.seed, mine)
                                     : note_all<false>(form, words, batch.sketch.seed, mine);
    // A warp takes a turn for each high rank of its unluckiest lane, not for each key.
    for (; too_high != 0; too_high &= too_high - 1) {
      raise_now(batch.sketch, recent,
                mix(batch.sketch.seed ^ pick(mine, each - 1 - lowest_bit(too_high))));
    }
  }
  return end;
}

template <class Form>
__global__ void __launch_bounds__(sketch_threads, 1)
    sketch_kernel(const __grid_constant__ sketch_batch batch, Form form) {
  extern __shared__ std::uint32_t words[];
  __shared__ high_hashes recent;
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
    if (!batch.wants(row)) continue;
    const auto [word, value, margin] = form.note_for(hash >> 32);
    if (Form::changes(peek(words[word]), value)) Form::apply(words[word], value);
    if (margin < 0) raise_now(batch.sketch, recent, hash);
  }
  __syncthreads();
  // Blocks end together. Each starts at another word, so that they do not queue for the same ones.
  const std::uint32_t count = form.word_count();
  const std::uint32_t start = count / warp_size * blockIdx.x / gridDim.x * warp_size;
  for (std::uint32_t i = start + threadIdx.x; i < start + count; i += sketch_threads) {
    const std::uint32_t index = i < count ? i : i - count;
    form.flush(index, words[index]);
  }
}

template <class Form>
void add_through(Form form, const stream& s, const sketch_batch& batch) {
  const std::size_t bytes = form.word_count() * sizeof(std::uint32_t);
  const std::size_t blocks =
      std::min(divide_up(batch.count, 8 * sketch_threads),
               resident_blocks(s, sketch_kernel<Form>, sketch_threads, bytes));
  launch(s, {blocks, sketch_threads, bytes}, sketch_kernel<Form>, batch, form);
}

struct raise_from_bits {
  __device__ void operator()(std::size_t i) const {
    registers[i] = max(registers[i], form.rank(i));
  }
  std::uint32_t* registers;
  rank_bits form;
};

/// Returns false, with nothing done, if shared memory or scratch is short.
bool add_through_blocks(const stream& s, const sketch_batch& batch) {
  const sketch_ref& sketch = batch.sketch;
  const std::size_t room =
      attribute(s.device(), cudaDevAttrMaxSharedMemoryPerBlockOptin) - sizeof(high_hashes);
  if (sketch.size() * sizeof(std::uint32_t) <= room) {
    add_through(least_rests{sketch.precision, sketch.registers}, s, batch);
    return true;
  }
  rank_bits form{sketch.precision, 0, nullptr};
  form.ranks = std::min<unsigned>(8 * room / sketch.size(), unsigned{rank_bits::most_ranks});
  const std::size_t bytes = form.word_count() * sizeof(std::uint32_t);
  const slice_scratch scratch = scratch_for_slices(s, 1, 1, [&](std::size_t) { return bytes; });
  if (form.ranks < 2 || scratch.items == 0) return false;
  form.united = scratch.memory.data<std::uint32_t>();
  fill_bytes(s, form.united, 0, bytes);
  add_through(form, s, batch);
  for_each_index(s, sketch.size(), raise_from_bits{sketch.registers, form});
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
  // With fewer keys for each register, a block has nothing to combine.
  if (batch.count >= std::size_t{8} * batch.sketch.size() && add_through_blocks(s, batch)) return;
  for_each_index(s, batch.count, add_row{batch});
}

void merge_sketch(const stream& s, const sketch_ref& sketch, const std::uint32_t* others) {
  for_each_index(s, sketch.size(), merge_register{sketch.registers, others});
}

void count_ranks(const stream& s, const sketch_ref& sketch, rank_counts* with_rank) {
  launch(s, {1, sketch_threads}, count_ranks_kernel, sketch, with_rank);
}

}  // namespace bykey::detail::gpu
