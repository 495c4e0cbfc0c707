// The CPU's loops that read a table bucket by bucket: listing its items, and growing it. Under one
// seed a range of hashes is a range of either table, so a thread fills its own segments of the new
// one, with no atomics.
#pragma once

#include <bykey/cpu/table_loops.hpp>

namespace bykey::detail::cpu {

/// Copies the key and value words of `count` buckets, and returns their number. They have at most
/// `block_items` slots, and the outputs have room for all.
template <class Layout, class Reader, class Word>
BYKEY_LOOP std::size_t gather_words(const table_ref& table, std::size_t first, std::size_t count,
                                    Word* __restrict keys, Word* __restrict values) {
  const Word* buckets = table_core<Layout, Reader>{table}.keys_of(first);
  return Reader::template gather<Layout::slots, Layout::has_value_words>(buckets, count, keys,
                                                                         values);
}

/// The most buckets that `rehash_segments` fills at once.
inline constexpr std::size_t rehash_buckets = 16 << 10;

/// Fills the segments of `to` from `begin` to `end`, and returns how many keys it placed. It misses
/// those that lie, or will have to lie, outside their home segment.
template <class Layout, class Reader>
BYKEY_LOOP std::size_t rehash_segments(const table_ref& from, const table_ref& to,
                                       std::uint32_t begin, std::uint32_t end) {
  std::size_t placed = 0;
  if constexpr (!Layout::has_rows) {
    using word = typename Layout::word;
    constexpr unsigned slots = Layout::slots;
    table_ref fenced = to;
    fenced.probe_limit = to.segment_mask + 1;
    const table_core<Layout, Reader> target{fenced};
    const std::uint32_t first_home = begin * fenced.probe_limit;
    const std::uint32_t home_count = (end - begin) * fenced.probe_limit;
    // The keys differ, so a count of each bucket's tells where the next goes. Keys that belong to
    // other threads meet one more bucket, which is always full.
    std::uint8_t used[rehash_buckets + 1];
    std::fill_n(used, home_count, 0);
    used[home_count] = slots;

    const hash_range hashes = to.hashes_of(begin, end);
    const std::size_t old_end = std::size_t{from.last_bucket_for(hashes)} + 1;
    for (std::size_t old = from.first_bucket_for(hashes); old < old_end;
         old += block_items / slots) {
      word keys[block_items];
      word values[block_items];
      const std::size_t count = gather_words<Layout, Reader>(
          from, old, std::min(block_items / slots, old_end - old), keys, values);
      std::uint32_t homes[block_items];
      std::uint8_t tags[block_items];
      for (std::size_t i = 0; i < count; ++i) {
        const std::uint32_t hash = hash_word(keys[i], fenced.seed);
        homes[i] = std::min(scale(hash, fenced.bucket_count) - first_home, home_count);
        tags[i] = tag_bit(hash);
      }
      for (std::size_t i = 0; i < count; ++i) {
        word* slot = nullptr;
        if (const unsigned taken = used[homes[i]]; taken < slots) [[likely]] {
          used[homes[i]] = taken + 1;
          slot = target.keys_of(first_home + homes[i]) + taken;
          *slot = keys[i];
          if (fenced.tags != nullptr) fenced.tags[first_home + homes[i]] |= tags[i];
        } else {
          if (homes[i] == home_count) continue;
          const std::uint64_t position = target.insert(target.query_for(keys[i])).position;
          if (!is_position(position)) continue;
          ++used[position / slots - first_home];
          slot = target.key_word(position);
        }
        if constexpr (Layout::has_value_words) slot[slots] = values[i];
        ++placed;
      }
    }
  }
  return placed;
}

}  // namespace bykey::detail::cpu
