// Sharing Bloom filter work among threads. No add uses atomics: each task fills a copy of a small
// filter, or owns a region of a large one.
#include <array>
#include <bit>
#include <memory>
#include <mutex>
#include <numeric>
#include <span>

#include <bykey/cpu/parallel.hpp>

#include "cpu/bloom_loops.hpp"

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

/// The hashes of `task_rows` keys, by region.
struct sorted_tile {
  std::array<std::uint64_t, task_rows> hashes;
  /// Region r has those from `starts[r]` to `starts[r + 1]`.
  std::array<std::uint32_t, most_regions + 1> starts;
};

void sort_tile(const bloom_batch& batch, unsigned region_bits, sorted_tile& tile) {
  const auto hashes = std::make_unique_for_overwrite<std::uint64_t[]>(batch.count);
  const std::size_t count = best_bloom_loops().hash(batch, hashes.get());
  const auto region_of = [region_bits, filter = batch.filter](std::uint64_t hash) {
    return filter.block_of(hash) >> region_bits;
  };
  tile.starts = {};
  for (std::size_t i = 0; i < count; ++i) ++tile.starts[region_of(hashes[i])];
  std::inclusive_scan(tile.starts.begin(), tile.starts.end(), tile.starts.begin());
  for (std::size_t i = 0; i < count; ++i)
    tile.hashes[--tile.starts[region_of(hashes[i])]] = hashes[i];
}

void add_by_region(const bloom_batch& batch, std::byte* scratch) {
  const std::size_t blocks = batch.filter.blocks;
  const std::size_t wanted = std::min(16 * cpu_threads(), most_regions);
  const unsigned region_bits = std::bit_width((blocks - 1) / wanted);
  const std::span tiles{reinterpret_cast<sorted_tile*>(scratch), divide_up(batch.count, task_rows)};
  parallel_tasks(tiles.size(), [&](std::size_t i) {
    sort_tile(batch.slice(i * task_rows, task_rows), region_bits, tiles[i]);
  });
  parallel_tasks(((blocks - 1) >> region_bits) + 1, [&](std::size_t region) {
    for (const sorted_tile& tile : tiles) {
      best_bloom_loops().add_hashes(batch.filter, tile.hashes.data() + tile.starts[region],
                                    tile.starts[region + 1] - tile.starts[region]);
    }
  });
}

}  // namespace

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
  const bool done = run_in_slices(
      what, batch, how, {pays, 4 * task_rows, std::max<std::size_t>(4 * threads, 128) * task_rows},
      [](std::size_t rows) { return divide_up(rows, task_rows) * sizeof(sorted_tile); },
      add_by_region);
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
