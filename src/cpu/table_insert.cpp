// Inserts on the CPU. Threads share a batch by regions of the table, each of which one of them
// fills in the order of the rows. A few threads pick their rows from the batch. For more threads,
// or for regions that fit a cache, it is first sorted by region, tile by tile.
#include <cstring>
#include <span>

#include <bykey/cpu/parallel.hpp>
#include <bykey/cpu/table_engine.hpp>

#include "core/scratch.hpp"

namespace bykey::detail::cpu {
namespace {

/// A region of this size stays in the L2 cache while it is filled.
constexpr std::size_t region_bytes = 512 << 10;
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

struct alignas(64) block_buffer {
  std::byte bytes[16 * block_items];
};

insert_counts& operator+=(insert_counts& total, const insert_counts& more) {
  total.inserted += more.inserted;
  total.present += more.present;
  total.rejected += more.rejected;
  return total;
}

/// Inserts a block on the calling thread, with the whole table to itself.
insert_counts insert_alone(const insert_loops& loops, const table_ref& table,
                           const insert_batch& batch, std::byte* items, std::size_t count) {
  const insert_counts counts =
      loops.insert(table, batch, items, count, table.size_limit - table.state->size);
  table.state->size += counts.inserted;
  return counts;
}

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

/// Whether a batch meets much of each region.
bool is_dense(const table_ref& table, std::size_t count) {
  return count >= table.bucket_bytes() / 128;
}

/// Brings into the cache what costs less in order than at random.
void fetch_segments(const table_ref& table, std::size_t first_segment, std::size_t segments) {
  const std::size_t first = first_segment * (table.segment_mask + 1);
  const std::size_t count = segments * (table.segment_mask + 1);
  const std::size_t bytes = count * table.shape.bytes();
  if (bytes > 4 * region_bytes) return;
  // Writing whole lines need not read them.
  if (table.state->size == 0) std::memset(table.buckets + first * table.shape.bytes(), 0xff, bytes);
  for (const std::uint8_t* each : {table.marks, table.tags}) {
    if (each != nullptr) prefetch_bytes(reinterpret_cast<const std::byte*>(each + first), count);
  }
}

/// Segments that one thread fills while others fill the rest. It may not leave a key's segment, nor
/// use more than their share of the room.
class region_filler {
 public:
  region_filler(const table_ref& table, std::size_t rows, std::size_t first_segment,
                std::size_t segments)
      : fenced_{table} {
    if (is_dense(table, rows)) fetch_segments(table, first_segment, segments);
    fenced_.probe_limit = table.segment_mask + 1;
    const std::size_t room = table.size_limit - table.state->size;
    share_ = room >= rows ? room : room / table.segment_count() * segments;
  }

  /// Returns how many items it put off, which are then at the front of `block`.
  std::size_t insert(const insert_loops& loops, const insert_batch& batch, std::byte* block,
                     std::size_t count) {
    const insert_counts more = loops.insert(fenced_, batch, block, count, share_ - counts.inserted);
    counts += more;
    return more.rejected;
  }

  insert_counts counts;

 private:
  table_ref fenced_;
  std::size_t share_;
};

/// Adds to the table's size what a region has placed, and returns that.
insert_counts commit(const table_ref& table, const insert_counts& region) {
  table.state->size += region.inserted;
  return {region.inserted, region.present, 0};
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

struct sorted_tiles {
  sorted_tiles(std::byte* memory, std::size_t rows, std::size_t bytes_each, region_map map)
      : item_bytes{bytes_each},
        regions{map},
        runs{tile_items, divide_up(rows, tile_items), map.count} {
    scratch_layout layout{memory};
    items = layout.take<std::byte>(rows * item_bytes);
    runs.starts = layout.take<std::uint16_t>(runs.start_count());
    bytes = layout.bytes();
  }

  std::byte* item(std::size_t index) const { return items + index * item_bytes; }

  std::size_t item_bytes, bytes;
  region_map regions;
  tile_runs runs;
  std::byte* items;
};

/// Reads or writes one region's items, a block at a time.
class region_cursor {
 public:
  region_cursor() = default;
  region_cursor(const sorted_tiles& tiles, std::size_t region)
      : tiles_{&tiles}, cursor_{tiles.runs, region} {}

  std::size_t read(block_buffer& block, std::size_t most) {
    return walk(most, [&](std::byte* run, std::size_t at, std::size_t bytes) {
      std::memcpy(block.bytes + at, run, bytes);
    });
  }
  void write(const block_buffer& block, std::size_t count) {
    walk(count, [&](std::byte* run, std::size_t at, std::size_t bytes) {
      std::memcpy(run, block.bytes + at, bytes);
    });
  }

 private:
  template <class Transfer>
  std::size_t walk(std::size_t most, const Transfer& transfer) {
    const std::size_t each = tiles_->item_bytes;
    std::size_t at = 0;
    return cursor_.walk<6>(
        most,
        [&](tile_runs::run run) {
          transfer(tiles_->item(run.first), at, run.count * each);
          at += run.count * each;
        },
        [&](tile_runs::run run) __attribute__((always_inline)) {
          prefetch_bytes(tiles_->item(run.first), std::min<std::size_t>(run.count * each, 1024));
        });
  }

  const sorted_tiles* tiles_ = nullptr;
  partition_cursor cursor_;
};

/// Inserts what the regions put off, `left[region].rejected` items each. They take turns in a fair
/// order, so that a table that fills up does so evenly.
insert_counts insert_leftovers(const insert_loops& loops, const table_ref& table,
                               const insert_batch& batch, const sorted_tiles& tiles,
                               insert_counts* left) {
  constexpr std::size_t items_a_turn = 16;
  region_cursor readers[most_partitions];
  std::size_t waiting = 0;
  for (std::size_t region = 0; region < tiles.regions.count; ++region) {
    readers[region] = {tiles, region};
    waiting += left[region].rejected;
  }
  insert_counts total;
  block_buffer block;
  for (std::size_t turn = draw_seed() >> 32; waiting > 0; ++turn) {
    const std::size_t region = turn % tiles.regions.count;
    if (left[region].rejected == 0) continue;
    const std::size_t most = table.state->size < table.size_limit ? items_a_turn : block_items;
    const std::size_t count = readers[region].read(block, std::min(left[region].rejected, most));
    total += insert_alone(loops, table, batch, block.bytes, count);
    left[region].rejected -= count;
    waiting -= count;
  }
  return total;
}

insert_counts insert_by_region(const insert_loops& loops, const table_ref& table,
                               const insert_batch& batch, const sorted_tiles& tiles) {
  parallel_ranges(batch.count, tile_items, [&](std::size_t begin, std::size_t end) {
    loops.sort(table, batch, begin, end - begin, tiles.regions, tiles.item(begin),
               tiles.runs.starts_of(begin / tile_items));
  });

  // What a thread puts off it writes back over its runs, for one thread to finish.
  insert_counts by_region[most_partitions];
  parallel_tasks(tiles.regions.count, [&](std::size_t region) {
    const std::size_t segments = std::min(std::size_t{1} << tiles.regions.shift,
                                          table.segment_count() - (region << tiles.regions.shift));
    region_cursor reader{tiles, region};
    region_cursor writer{tiles, region};
    region_filler filler{table, batch.count, region << tiles.regions.shift, segments};
    block_buffer block;
    while (const std::size_t count = reader.read(block, block_items))
      writer.write(block, filler.insert(loops, batch, block.bytes, count));
    by_region[region] = filler.counts;
  });

  insert_counts total;
  for (const insert_counts& each : std::span{by_region, tiles.regions.count})
    total += commit(table, each);
  return total += insert_leftovers(loops, table, batch, tiles, by_region);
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

region_map regions_for(const table_ref& table, std::size_t count) {
  const std::size_t for_cache = is_dense(table, count) ? table.bucket_bytes() / region_bytes : 0;
  const std::size_t wanted = std::min(std::max(for_cache, 16 * cpu_threads()), most_partitions);
  std::uint32_t shift = 0;
  while (((table.segment_count() - 1) >> shift) + 1 > wanted) ++shift;
  return {shift, ((table.segment_count() - 1) >> shift) + 1};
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
