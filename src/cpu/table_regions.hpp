// Filling a table on the CPU by regions. One thread fills each, in the order of the rows.
#pragma once

#include <cstring>

#include <bykey/cpu/table_engine.hpp>

#include "core/scratch.hpp"

namespace bykey::detail::cpu {

/// A region of this size stays in the L2 cache while it is filled.
inline constexpr std::size_t region_bytes = 512 << 10;

struct alignas(64) block_buffer {
  std::byte bytes[16 * block_items];
};

inline insert_counts& operator+=(insert_counts& total, const insert_counts& more) {
  total.inserted += more.inserted;
  total.present += more.present;
  total.rejected += more.rejected;
  return total;
}

/// Inserts a block on the calling thread, with the whole table to itself.
inline insert_counts insert_alone(const insert_loops& loops, const table_ref& table,
                                  const insert_batch& batch, std::byte* items, std::size_t count) {
  const insert_counts counts =
      loops.insert(table, batch, items, count, table.size_limit - table.state->size);
  table.state->size += counts.inserted;
  return counts;
}

/// Whether a batch meets much of each region.
inline bool is_dense(const table_ref& table, std::size_t count) {
  return count >= table.bucket_bytes() / 128;
}

/// Brings into the cache what costs less in order than at random.
inline void fetch_segments(const table_ref& table, std::size_t first_segment,
                           std::size_t segments) {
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
inline insert_counts commit(const table_ref& table, const insert_counts& region) {
  table.state->size += region.inserted;
  return {region.inserted, region.present, 0};
}

/// The scratch of a batch that is sorted by region.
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

region_map regions_for(const table_ref& table, std::size_t count);
insert_counts insert_by_region(const insert_loops& loops, const table_ref& table,
                               const insert_batch& batch, const sorted_tiles& tiles);

}  // namespace bykey::detail::cpu
