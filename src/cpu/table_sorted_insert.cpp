// The insert that first sorts its batch by region, tile by tile. The thread that fills a region
// then takes that region's run of every tile in order.
#include <span>

#include <bykey/cpu/parallel.hpp>

#include "cpu/table_regions.hpp"

namespace bykey::detail::cpu {
namespace {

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

}  // namespace

region_map regions_for(const table_ref& table, std::size_t count) {
  const std::size_t for_cache = is_dense(table, count) ? table.bucket_bytes() / region_bytes : 0;
  const std::size_t wanted = std::min(std::max(for_cache, 16 * cpu_threads()), most_partitions);
  std::uint32_t shift = 0;
  while (((table.segment_count() - 1) >> shift) + 1 > wanted) ++shift;
  return {shift, ((table.segment_count() - 1) >> shift) + 1};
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

}  // namespace bykey::detail::cpu
