// Sharing Bloom filter work among threads. No add uses atomics: each task fills a copy of a small
// filter, or owns a region of a large one.
#include <bit>
#include <memory>
#include <mutex>

#include <bykey/cpu/parallel.hpp>
#include <bykey/cpu/partition.hpp>

#include "cpu/bloom_loops.hpp"
#include "cpu/each_cell.hpp"

namespace bykey::detail::cpu {
namespace {

/// A shorter task costs more to hand out than it saves.
constexpr std::size_t task_rows = 1 << 15;
/// A copy of this size stays in a core's own cache.
constexpr std::size_t most_copied_blocks = (1 << 20) / bloom_block_bytes;
constexpr std::size_t most_regions = 256;

struct alignas(bloom_block_bytes) block {
  std::uint32_t words[bloom_block_words];
};

void combine_range(const combine_blocks combine, std::size_t begin, std::size_t end) {
  for (std::size_t half = 2 * begin; half < 2 * end; ++half) combine(half);
}

void add_through_copies(const bloom_batch& batch, std::size_t rows_each) {
  std::mutex mutex;
  parallel_ranges(batch.count, rows_each, [&](std::size_t begin, std::size_t end) {
    const auto copy = std::make_unique<block[]>(batch.filter.blocks);
    bloom_batch mine = batch.slice(begin, end - begin);
    mine.filter.words = copy[0].words;
    best_bloom_loops().add(mine);
    const std::scoped_lock lock{mutex};
    combine_range({batch.filter.words, mine.filter.words, false}, 0, batch.filter.blocks);
  });
}

/// A batch's hashes, with each tile sorted by region.
struct sorted_hashes {
  explicit sorted_hashes(std::size_t blocks)
      : region_bits(std::bit_width((blocks - 1) / std::min(16 * cpu_threads(), most_regions))),
        runs{.tile_rows = task_rows, .partitions = ((blocks - 1) >> region_bits) + 1} {}

  /// Returns the bytes that the arrays take.
  std::size_t lay_out(std::byte* memory, std::size_t rows) {
    scratch_layout layout{memory};
    runs.tiles = divide_up(rows, task_rows);
    runs.starts = layout.take<std::uint16_t>(runs.start_count());
    hashes = layout.take<std::uint64_t>(rows);
    return layout.bytes();
  }

  unsigned region_bits;
  tile_runs runs;
  std::uint64_t* hashes = nullptr;
};

void sort_tile(const bloom_batch& batch, const sorted_hashes& sorted, std::size_t tile) {
  const auto hashes = std::make_unique_for_overwrite<std::uint64_t[]>(task_rows);
  const std::size_t count =
      best_bloom_loops().hash(batch.slice(tile * task_rows, task_rows), hashes.get());
  std::uint64_t* out = sorted.hashes + tile * task_rows;
  tile_sorter<task_rows> sorter{sorted.runs.partitions};
  sorter.count(count, out, [&](std::size_t i) {
    return batch.filter.block_of(hashes[i]) >> sorted.region_bits;
  });
  sorter.finish(sorted.runs.starts_of(tile));
  sorter.place(count, [&](std::size_t i, std::size_t place) { out[place] = hashes[i]; });
}

void add_by_region(const bloom_batch& batch, const sorted_hashes& sorted) {
  parallel_tasks(sorted.runs.tiles, [&](std::size_t tile) { sort_tile(batch, sorted, tile); });
  parallel_tasks(sorted.runs.partitions, [&](std::size_t region) {
    for (std::size_t tile = 0; tile < sorted.runs.tiles; ++tile) {
      const auto [first, count] = sorted.runs.run_of(tile, region);
      best_bloom_loops().add_hashes(batch.filter, sorted.hashes + first, count);
    }
  });
}

}  // namespace

void hash_any_keys(const bloom_batch& batch, std::uint64_t* hashes) {
  each_cell(batch.keys, batch.count, [hashes, type = batch.filter.key](std::size_t i, cell key) {
    hashes[i] = bloom_hash(key, type);
  });
}

void bloom_add(call& what, const bloom_batch& batch, plan how) {
  const std::size_t threads = cpu_threads();
  const bool shares = threads > 1 && batch.count >= 4 * task_rows;
  const std::size_t blocks = batch.filter.blocks;
  if (how == plan::automatic && shares && blocks <= most_copied_blocks) {
    what.plan = "copies";
    // With eight keys for each block, merging a copy costs little.
    return add_through_copies(batch,
                              std::max({task_rows, 8 * blocks, batch.count / (4 * threads)}));
  }
  // Sorting by region about doubles the work, which two threads do not win back.
  const bool pays = shares && threads > 2;
  sorted_hashes sorted{blocks};
  const bool done = run_in_slices(
      what, batch, how, {pays, 4 * task_rows, std::max<std::size_t>(4 * threads, 128) * task_rows},
      [&](std::size_t rows) { return sorted.lay_out(nullptr, rows); },
      [&](const bloom_batch& slice, std::byte* scratch) {
        sorted.lay_out(scratch, slice.count);
        add_by_region(slice, sorted);
      });
  if (!done) best_bloom_loops().add(batch);
}

void bloom_contains(const bloom_batch& batch) {
  parallel_ranges(batch.count, task_rows, [&](std::size_t begin, std::size_t end) {
    best_bloom_loops().contains(batch.slice(begin, end - begin));
  });
}

void bloom_combine(const bloom_ref& filter, const std::uint32_t* others, bool intersects) {
  if (intersects && is_one_float(filter.key)) filter.complete_zeros();
  parallel_ranges(filter.blocks, task_rows, [&](std::size_t begin, std::size_t end) {
    combine_range({filter.words, others, intersects}, begin, end);
  });
}

}  // namespace bykey::detail::cpu
