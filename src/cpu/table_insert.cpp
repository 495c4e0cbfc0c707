// Planning an insert on the CPU, and the ways that read the batch where it lies: by one thread, or
// by a few that each pick the rows of one region.
#include <span>

#include <bykey/cpu/parallel.hpp>

#include "cpu/table_regions.hpp"

namespace bykey::detail::cpu {
namespace {

/// With fewer bytes of buckets, a few threads gain nothing from regions so small.
constexpr std::size_t shared_cache_bytes = 40 << 20;
/// Tables up to this size are mostly in the cache as they are.
constexpr std::size_t cached_table_bytes = 64 << 20;
/// Below this, sorting the batch costs more than it gains.
constexpr std::size_t fewest_sorted_items = 4 * tile_items;
/// Each of them hashes every key, so with more the sort is less work.
constexpr std::size_t most_pickers = 4;
/// After so many rows they share out the room afresh.
constexpr std::size_t picked_items = 4 * tile_items;
/// A `row_item` has 32 bits for its row.
constexpr std::size_t most_slice_items = std::size_t{1} << 31;

/// Fetches the block of rows from `first` on, so that they do not push a large table out of the
/// shared cache. A block of wide rows would not stay in the L1 cache until it is read.
BYKEY_LOOP void stream_in(const table_ref& table, const insert_batch& batch, std::size_t first) {
  if (table.shape.has_rows || table.bucket_bytes() < shared_cache_bytes / 2 || first >= batch.count)
    return;
  const std::size_t rows = std::min(block_items, batch.count - first);
  for (const field& each : {batch.keys, batch.values}) {
    const std::byte* bytes = each.from(first).data;
    for (std::size_t at = 0; at < rows * each.bytes; at += 64) __builtin_prefetch(bytes + at, 0, 0);
  }
}

/// Inserts the keys that have these `hashes`, on the calling thread.
insert_counts insert_directly(const insert_loops& loops, const table_ref& table,
                              const insert_batch& batch, hash_range hashes = {}) {
  insert_counts total;
  block_buffer block;
  for (std::size_t first = 0; first < batch.count; first += block_items) {
    const insert_batch part = batch.slice(first, block_items);
    stream_in(table, batch, first + block_items);
    total += part.mask == nullptr && hashes.is_whole()
                 ? insert_alone(loops, table, part, nullptr, part.count)
                 : insert_alone(loops, table, part, block.bytes,
                                loops.pack(table, part, 0, part.count, hashes, block.bytes));
  }
  return total;
}

/// Each of a few threads reads all rows, and inserts those of its own region. The calling thread
/// then inserts what they put off, and goes on for one that stopped with too many of those.
insert_counts insert_by_picking(const insert_loops& loops, const table_ref& table,
                                const insert_batch& batch) {
  const std::size_t count =
      std::min<std::size_t>({cpu_threads(), most_pickers, table.segment_count()});
  struct alignas(64) picker {
    /// Those put off, and then the block in hand.
    std::byte items[2 * sizeof(block_buffer)];
    hash_range hashes;
    insert_counts counts;
    std::size_t rows_read;
  } pickers[most_pickers];
  parallel_tasks(count, [&](std::size_t index) {
    const std::size_t begin = table.segment_count() * index / count;
    const std::size_t end = table.segment_count() * (index + 1) / count;
    picker& mine = pickers[index];
    mine.hashes = table.hashes_of(begin, end);
    region_filler region{table, batch.count, begin, end - begin};
    for (mine.rows_read = 0;
         mine.rows_read < batch.count && region.counts.rejected <= block_items;) {
      const std::size_t rows = std::min(block_items, batch.count - mine.rows_read);
      std::byte* block = mine.items + region.counts.rejected * loops.item_bytes;
      const std::size_t size = loops.pack(table, batch, mine.rows_read, rows, mine.hashes, block);
      stream_in(table, batch, mine.rows_read + rows);
      region.insert(loops, batch, block, size);
      mine.rows_read += rows;
    }
    mine.counts = region.counts;
  });

  insert_counts total;
  for (const picker& each : std::span{pickers, count}) total += commit(table, each.counts);
  for (picker& each : std::span{pickers, count}) {
    for (std::size_t done = 0; done < each.counts.rejected; done += block_items) {
      total += insert_alone(loops, table, batch, each.items + done * loops.item_bytes,
                            std::min(block_items, each.counts.rejected - done));
    }
    total += insert_directly(loops, table, batch.slice(each.rows_read, batch.count), each.hashes);
  }
  return total;
}

enum class method { direct, picking, sorting };

method method_for(const table_ref& table, const insert_batch& batch) {
  if (batch.numbers_keys || batch.count == 0 || batch.plan == plan::direct) return method::direct;
  if (batch.plan != plan::automatic) return method::sorting;
  if (batch.count < tile_items) return method::direct;
  const std::size_t threads = cpu_threads();
  const std::size_t bytes = table.bucket_bytes() + table.slot_count() * table.row_bytes;
  if (batch.count >= fewest_sorted_items) {
    if (threads > (table.bucket_bytes() > shared_cache_bytes ? 1 : most_pickers) &&
        table.segment_count() >= 8)
      return method::sorting;
    // One thread gains only if most cache lines get several keys.
    if (table.bucket_bytes() > cached_table_bytes && batch.count >= table.bucket_bytes() / 64)
      return method::sorting;
  }
  // What a batch reports on each row would come from the caches of all pickers.
  const bool picks = threads > 1 && table.segment_count() > 1 && bytes > near_table_bytes &&
                     batch.inserted == nullptr && batch.stored.data == nullptr;
  return picks ? method::picking : method::direct;
}

}  // namespace

void engine::insert(call& what, const table_ref& table, const insert_batch& whole) const {
  insert_batch batch = whole;
  const method chosen = method_for(table, batch);
  // Rows that become items lose their numbers, unless they are of the slower kind.
  const bool makes_items = chosen != method::direct || batch.mask != nullptr;
  const insert_loops& loops =
      makes_items && batch.inserted != nullptr ? loops_.insert_rows : loops_.fast.insert;
  if (makes_items) batch.stored = {};
  slice_scratch scratch;
  region_map regions{};
  if (chosen == method::sorting) {
    regions = regions_for(table, batch.count);
    // A slice with more rows than the table has slots would gain no more locality.
    const std::size_t useful = std::max(table.slot_count(), 8 * tile_items * cpu_threads());
    const std::size_t items = batch.plan == plan::sliced
                                  ? divide_up(batch.count, 3)
                                  : std::min({batch.count, useful, most_slice_items});
    scratch = scratch_for_slices(what.on, items, fewest_sorted_items, [&](std::size_t rows) {
      return sorted_tiles{nullptr, rows, loops.item_bytes, regions}.bytes;
    });
  }

  if (table.marks_are_stale()) {
    fill_bytes(what.on, table.marks, 0, table.bucket_count);
    if (table.tags != nullptr) fill_bytes(what.on, table.tags, 0, table.bucket_count);
    parallel_ranges(table.slot_count(), tile_items, [&](std::size_t begin, std::size_t end) {
      loops_.mark_paths(table, begin, end);
    });
    table.state->erased = 0;
    if (table.state->size == 0) table.state->has_holes = 0;
  }
  if (makes_items && batch.inserted != nullptr) fill_bytes(what.on, batch.inserted, 0, batch.count);

  insert_counts total;
  if (chosen == method::picking) {
    what.plan = "partitioned";
    for (std::size_t first = 0; first < batch.count; first += picked_items)
      total += insert_by_picking(loops, table, batch.slice(first, picked_items));
  } else if (scratch.items == 0) {
    total = insert_directly(loops, table, batch);
  } else {
    what.plan = scratch.items < batch.count ? "sliced" : "partitioned";
    for (std::size_t first = 0; first < batch.count; first += scratch.items) {
      const insert_batch part = batch.slice(first, scratch.items);
      total += insert_by_region(loops, table, part,
                                {scratch.memory.data(), part.count, loops.item_bytes, regions});
    }
  }
  table.state->reserved = table.state->size;
  *batch.counts = batch.continues ? total += *batch.counts : total;
  if (batch.stored.data != whole.stored.data) {
    lookup(what, table,
           {.count = batch.count, .keys = batch.keys, .mask = batch.mask, .values = whole.stored});
  }
}

}  // namespace bykey::detail::cpu
