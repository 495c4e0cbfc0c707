// The partitioned insert: one or two radix passes sort the batch by segment, and one block then
// builds each segment in shared memory.
//
// A block writes its segment back only if all went well, so anything unusual can be left to a later
// step. The passes lose the rows' order; a segment in which that matters is built again from a
// second, "tagged" run that carries row numbers. A segment that overflows, in its partition, its
// slots or the table's capacity, is left to the direct insert.
#pragma once

#include "cuda/partition.cuh"

namespace bykey::detail::gpu {

/// Zero at the start of a slice.
struct build_flags {
  std::uint32_t table_was_empty;
  std::uint32_t has_room_for_all;
  std::uint32_t any_duplicates;
  std::uint32_t any_left;
  /// Set once dealing rows to their home buckets has left too many over.
  std::uint32_t crowded;
};

struct build_job {
  table_ref table;
  insert_batch batch;
  /// The batch by groups of `1 << shift` segments, and by segment. With one pass they are the same.
  partitions coarse, fine;
  std::uint32_t shift;
  /// The segments of this launch.
  std::uint32_t first_segment, end_segment;
  build_flags* flags;
  segment_status* statuses;
  /// Whether the order of equal keys decides a value.
  bool order_matters;
  /// Whether this is the batch's first run, and not a tagged one that follows a plain one.
  bool first_run;
  /// Without one, the direct insert takes the segments that have duplicates.
  bool has_tagged_run;

  __device__ bool is_needed() const { return first_run || flags->any_duplicates != 0; }
};

template <class Layout>
using entry_of = entry<typename Layout::word, Layout::has_value_words>;

template <class Entry>
__device__ std::uint32_t segment_of(const Entry& item, std::uint64_t seed, std::uint32_t segments) {
  return scale(hash_word(item.words[0], seed), segments);
}

template <class Layout, bool Tagged>
__global__ void __launch_bounds__(tile_threads, 2)
    split_batch_kernel(const __grid_constant__ build_job job) {
  using item = entry_of<Layout>;
  using word = typename Layout::word;
  constexpr unsigned each = entries_per_thread<item, Tagged>;
  const insert_batch& batch = job.batch;
  wait_for_earlier_kernel();
  if (Tagged && !job.is_needed()) return;
  if (job.first_run && thread_in_grid() == 0) {
    const std::uint64_t size = job.table.state->size;
    job.flags->table_was_empty = size == 0;
    job.flags->has_room_for_all = size + batch.count <= job.table.size_limit;
  }

  const auto count = static_cast<std::uint32_t>(batch.count);
  const std::uint32_t segments = job.table.segment_count();
  for (std::uint32_t first = blockIdx.x * tile_entries<item, Tagged>; first < count;
       first += gridDim.x * tile_entries<item, Tagged>) {
    const auto row_of = [&](unsigned j) {
      return min(first + j * tile_threads + threadIdx.x, count - 1);
    };
    word keys[each];
    word values[each];
    if constexpr (Layout::has_value_words) load_column(values, batch.values, row_of);
    load_keys(keys, batch.keys, job.table.key_element, row_of);

    item mine[each];
    std::uint32_t tags[each];
    std::uint32_t valid = 0;
    bool aside = false;
#pragma unroll
    for (unsigned j = 0; j < each; ++j) {
      tags[j] = first + j * tile_threads + threadIdx.x;
      mine[j].words[0] = keys[j];
      if constexpr (Layout::has_value_words) mine[j].words[1] = values[j];
      aside |= keys[j] == ~word{0};
      valid |= tags[j] < count && keys[j] != ~word{0} ? 1U << j : 0;
    }
    if (aside) job.flags->any_left = 1;
    if (batch.mask != nullptr) {
#pragma unroll
      for (unsigned j = 0; j < each; ++j) valid &= batch.mask[row_of(j)] != 0 ? ~0U : ~(1U << j);
    }
    scatter_tile<Tagged>(
        mine, tags, valid,
        [&](const item& one) { return segment_of(one, job.table.seed, segments) >> job.shift; },
        job.coarse, 0);
    if constexpr (!Tagged) break;
  }
}

template <class Layout, bool Tagged>
__global__ void __launch_bounds__(tile_threads, 2)
    split_groups_kernel(const __grid_constant__ build_job job) {
  using item = entry_of<Layout>;
  constexpr unsigned each = entries_per_thread<item, Tagged>;
  constexpr unsigned tile = tile_entries<item, Tagged>;
  wait_for_earlier_kernel();
  if (Tagged && !job.is_needed()) return;

  const std::uint32_t segments = job.table.segment_count();
  const std::uint32_t tiles_each = (job.coarse.capacity + tile - 1) / tile;
  const std::uint32_t groups = ((job.end_segment - job.first_segment - 1) >> job.shift) + 1;
  for (std::uint32_t task = blockIdx.x; task < groups * tiles_each; task += gridDim.x) {
    const std::uint32_t group = (job.first_segment >> job.shift) + task / tiles_each;
    const std::uint32_t first = task % tiles_each * tile;
    const std::uint32_t size = job.coarse.sizes[group];
    if (first < size && size <= job.coarse.capacity) {
      const std::size_t start = job.coarse.start(group);
      item mine[each];
      std::uint32_t tags[each];
      std::uint32_t valid = 0;
#pragma unroll
      for (unsigned j = 0; j < each; ++j) {
        const std::uint32_t place = first + j * tile_threads + threadIdx.x;
        valid |= place < size ? 1U << j : 0;
        mine[j] = static_cast<const item*>(job.coarse.entries)[start + min(place, size - 1)];
        if constexpr (Tagged) tags[j] = job.coarse.tags[start + min(place, size - 1)];
      }
      const std::uint32_t base = group << job.shift;
      scatter_tile<Tagged>(
          mine, tags, valid,
          [&](const item& one) { return segment_of(one, job.table.seed, segments) - base; },
          job.fine, base);
    }
    if constexpr (!Tagged) break;
  }
}

}  // namespace bykey::detail::gpu
