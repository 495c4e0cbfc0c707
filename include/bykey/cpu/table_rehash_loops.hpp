// Growing a table on the CPU. Under one seed a range of hashes is a range of either table, so a
// thread fills its own segments of the new one, with no atomics.
#pragma once

#include <bykey/cpu/table_insert_loops.hpp>

namespace bykey::detail::cpu {

/// Fills the segments of `to` from `begin` to `end`, and returns how many keys it placed. It misses
/// those that lie, or will have to lie, outside their home segment.
template <class Layout, class Reader>
BYKEY_LOOP std::size_t rehash_segments(const table_ref& from, const table_ref& to,
                                       std::uint32_t begin, std::uint32_t end) {
  std::size_t placed = 0;
  if constexpr (!Layout::has_rows) {
    const table_core<Layout, Reader> source{from};
    table_ref fenced = to;
    fenced.probe_limit = to.segment_mask + 1;
    const hash_range hashes = to.hashes_of(begin, end);
    const std::size_t last = from.last_bucket_for(hashes);
    word_item<Layout> items[block_items];
    for (std::size_t bucket = from.first_bucket_for(hashes); bucket <= last;) {
      std::size_t count = 0;
      for (; bucket <= last && count + Layout::slots <= block_items; ++bucket) {
        const auto* words = source.keys_of(bucket);
        for (unsigned slot = 0; slot < Layout::slots; ++slot) {
          items[count].words[0] = words[slot];
          if constexpr (Layout::has_value_words)
            items[count].words[1] = words[Layout::slots + slot];
          count += (words[slot] != source.empty) & hashes.has(hash_word(words[slot], to.seed));
        }
      }
      placed += insert_block<Layout, Reader>(fenced, {}, items, count, count).inserted;
    }
  }
  return placed;
}

}  // namespace bykey::detail::cpu
