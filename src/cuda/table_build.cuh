// The partitioned insert: one or two radix passes sort the batch by segment, and one block then
// builds each segment in shared memory.
//
// A block writes its segment back only if all went well, so anything unusual can be left to a later
// step. The passes lose the rows' order; a segment in which that matters is built again from a
// second, "tagged" run that carries row numbers. A segment that overflows, in its partition, its
// slots or the table's capacity, is left to the direct insert.
//
// Two passes tell only so many segments apart. A larger table is taken in spans, and the first pass
// reads the batch once for each.
//
// A large batch is first surveyed. If the sample has repeats that need the tagged run, the plain
// one is skipped; if it has hot keys, each pass merges the equal keys of its tiles.
#pragma once

#include "cuda/partition.cuh"
#include "cuda/table_hot_keys.cuh"

namespace bykey::detail::gpu {

/// Zero at the start of a slice.
struct build_flags {
  std::uint32_t table_was_empty;
  std::uint32_t has_room_for_all;
  std::uint32_t any_duplicates;
  std::uint32_t any_left;
  std::uint32_t has_hot_keys;
  /// Set once dealing rows to their home buckets has left too many over.
  std::uint32_t crowded;
};

struct build_job {
  table_ref table;
  insert_batch batch;
  /// The batch by groups of `1 << shift` segments, and by segment. With one pass they are the same.
  partitions coarse, fine;
  std::uint32_t shift;
  /// The segments of this launch: for the first pass, those of a span.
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

/// Which tiles a survey reads, and where it keeps the keys whose hash is below `sampled_hashes`.
struct survey_job {
  std::uint32_t tile_step;
  std::uint32_t sampled_hashes;
  /// Zero at the start.
  std::uint64_t* seen;
  std::uint32_t seen_count;
};

template <class Layout>
using entry_of = entry<typename Layout::word, Layout::has_value_words>;

template <class Entry>
__device__ std::uint32_t segment_of(const Entry& item, std::uint64_t seed, std::uint32_t segments) {
  return scale(hash_word(item.words[0], seed), segments);
}

/// The entries that one thread holds of a tile.
template <class Layout, bool Tagged>
struct held_entries {
  using item = entry_of<Layout>;
  using word = typename Layout::word;
  static constexpr unsigned each = entries_per_thread<item, Tagged>;

  /// Reads the batch from row `first` on. The key of the side bucket is left to the direct insert.
  __device__ void read_batch(const build_job& job, std::uint32_t first) {
    number = first;
    const insert_batch& batch = job.batch;
    const auto count = static_cast<std::uint32_t>(batch.count);
    const auto row_of = [&](unsigned j) {
      return min(first + j * tile_threads + threadIdx.x, count - 1);
    };
    word keys[each];
    word values[each];
    if constexpr (Layout::has_value_words) load_column(values, batch.values, row_of);
    load_keys(keys, batch.keys, job.table.key_element, row_of);

    bool aside = false;
#pragma unroll
    for (unsigned j = 0; j < each; ++j) {
      tags[j] = first + j * tile_threads + threadIdx.x;
      items[j].words[0] = keys[j];
      if constexpr (Layout::has_value_words) items[j].words[1] = values[j];
      aside |= keys[j] == ~word{0};
      valid |= tags[j] < count && keys[j] != ~word{0} ? 1U << j : 0;
    }
    if (aside) job.flags->any_left = 1;
    if (batch.mask != nullptr) {
#pragma unroll
      for (unsigned j = 0; j < each; ++j) valid &= batch.mask[row_of(j)] != 0 ? ~0U : ~(1U << j);
    }
  }

  /// Leaves out the entries that are not for the job's segments.
  __device__ void keep_span(const build_job& job) {
    const std::uint32_t segments = job.table.segment_count();
    const std::uint32_t span = job.end_segment - job.first_segment;
    if (span == segments) return;
#pragma unroll
    for (unsigned j = 0; j < each; ++j) {
      if (segment_of(items[j], job.table.seed, segments) - job.first_segment >= span)
        valid &= ~(1U << j);
    }
  }

  /// Reads a partition that has `size` entries, from number `first` on.
  __device__ void read_partition(const partitions& from, std::uint32_t partition,
                                 std::uint32_t first, std::uint32_t size) {
    number = first;
    const std::size_t start = from.start(partition);
#pragma unroll
    for (unsigned j = 0; j < each; ++j) {
      const std::uint32_t place = first + j * tile_threads + threadIdx.x;
      valid |= place < size ? 1U << j : 0;
      items[j] = static_cast<const item*>(from.entries)[start + min(place, size - 1)];
      if constexpr (Tagged) tags[j] = from.tags[start + min(place, size - 1)];
    }
  }

  /// Returns how many of this thread's entries were merged into others.
  __device__ std::uint32_t merge(const build_job& job, word_operation operation) {
    const bool first_wins = job.batch.action == on_present::keep;
    const std::uint32_t merged =
        merge_equal_keys(items, valid, mix(job.table.seed + number), operation, [&](unsigned j) {
          return !Tagged ? j * tile_threads + threadIdx.x : first_wins ? tags[j] : ~tags[j];
        });
    valid &= ~merged;
    return __popc(merged);
  }

  /// Sends each entry to partition `segment >> shift` of `out`, which is `first` or soon after.
  __device__ void scatter(const build_job& job, const partitions& out, std::uint32_t shift,
                          std::uint32_t first) {
    if (job.flags->has_hot_keys != 0) {
      add_block_sum(&job.table.state->work.merged,
                    merge(job, Tagged ? word_operation::none : job.batch.combine.native));
    }
    const std::uint32_t segments = job.table.segment_count();
    const auto digit_of = [&](const item& one) {
      return (segment_of(one, job.table.seed, segments) >> shift) - first;
    };
    scatter_tile<Tagged>(items, tags, valid, digit_of, out, first);
  }

  item items[each];
  std::uint32_t tags[each];
  /// Tells the tiles of a partition apart.
  std::uint32_t number = 0;
  /// Bit j says whether the j-th entry counts.
  std::uint32_t valid = 0;
};

template <class Layout>
__global__ void __launch_bounds__(tile_threads, 2)
    survey_kernel(const __grid_constant__ build_job job, survey_job survey) {
  // Keys with a few copies each give a tile fewer repeats, and overflow no partition.
  constexpr int threads_with_repeats = 12;
  wait_for_earlier_kernel();
  held_entries<Layout, false> mine;
  mine.read_batch(job, blockIdx.x * survey.tile_step * tile_entries<entry_of<Layout>, false>);
  bool repeats = mine.merge(job, word_operation::none) > 0;
  const bool is_hot = __syncthreads_count(repeats) >= threads_with_repeats;
  if (is_hot && (job.has_tagged_run || !job.order_matters)) job.flags->has_hot_keys = 1;
  if (!job.has_tagged_run) return;
#pragma unroll
  for (unsigned j = 0; j < mine.each; ++j) {
    const std::uint32_t hash = hash_word(mine.items[j].words[0], job.table.seed);
    if ((mine.valid >> j & 1) == 0 || hash >= survey.sampled_hashes) continue;
    const cuda_word<std::uint64_t> key = ~mine.items[j].words[0];
    auto* seen = reinterpret_cast<cuda_word<std::uint64_t>*>(survey.seen);
    repeats |= atomicExch(seen + hash % survey.seen_count, key) == key;
  }
  if (__syncthreads_or(repeats) != 0 && threadIdx.x == 0) job.flags->any_duplicates = 1;
}

template <class Layout, bool Tagged>
__global__ void __launch_bounds__(tile_threads, 2)
    split_batch_kernel(const __grid_constant__ build_job job) {
  constexpr unsigned tile = tile_entries<entry_of<Layout>, Tagged>;
  wait_for_earlier_kernel();
  if (job.first_run && job.first_segment == 0 && thread_in_grid() == 0) {
    const std::uint64_t size = job.table.state->size;
    job.flags->table_was_empty = size == 0;
    job.flags->has_room_for_all = size + job.batch.count <= job.table.size_limit;
  }
  if (Tagged ? !job.is_needed() : job.flags->any_duplicates != 0) return;
  for (std::uint32_t first = blockIdx.x * tile; first < job.batch.count;
       first += gridDim.x * tile) {
    held_entries<Layout, Tagged> mine;
    mine.read_batch(job, first);
    mine.keep_span(job);
    mine.scatter(job, job.coarse, job.shift, job.coarse.first);
    if constexpr (!Tagged) break;
  }
}

template <class Layout, bool Tagged>
__global__ void __launch_bounds__(tile_threads, 2)
    split_groups_kernel(const __grid_constant__ build_job job) {
  constexpr unsigned tile = tile_entries<entry_of<Layout>, Tagged>;
  wait_for_earlier_kernel();
  if (Tagged && !job.is_needed()) return;

  const std::uint32_t tiles_each = (job.coarse.capacity + tile - 1) / tile;
  const std::uint32_t groups = ((job.end_segment - job.first_segment - 1) >> job.shift) + 1;
  for (std::uint32_t task = blockIdx.x; task < groups * tiles_each; task += gridDim.x) {
    const std::uint32_t group = (job.first_segment >> job.shift) + task / tiles_each;
    const std::uint32_t first = task % tiles_each * tile;
    const std::uint32_t size = job.coarse.sizes[group];
    if (first < size && size <= job.coarse.capacity) {
      held_entries<Layout, Tagged> mine;
      mine.read_partition(job.coarse, group, first, size);
      mine.scatter(job, job.fine, 0, group << job.shift);
    }
    if constexpr (!Tagged) break;
  }
}

}  // namespace bykey::detail::gpu
