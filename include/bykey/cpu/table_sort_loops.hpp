// Sorting a tile of an insert's rows by table region, on the CPU.
#pragma once

#include <numeric>

#include <bykey/cpu/table_block.hpp>

namespace bykey::detail::cpu {

/// The rows sorted as one piece. With their digits they fit the L2 cache.
inline constexpr std::size_t tile_items = 32 << 10;

/// A row of a batch that carries its own key and value.
template <class Layout>
struct word_item {
  static constexpr bool has_row = false;
  typename Layout::word words[Layout::has_value_words ? 2 : 1];

  BYKEY_LOOP std::uint32_t hash_under(std::uint64_t seed) const {
    return hash_word(words[0], seed);
  }
};

/// A row of a batch that stays where it is. It carries its key if that is a word, or else the
/// key's fingerprint.
template <class Layout>
struct row_item {
  static constexpr bool has_row = true;
  typename Layout::word words[1];
  std::uint32_t hash;
  std::uint32_t row;

  BYKEY_LOOP std::uint32_t hash_under(std::uint64_t) const { return hash; }
};

/// Makes items of `count` rows, at most a block, leaving out what the mask does and the keys of
/// other `hashes`. Returns how many.
template <class Layout, class Reader, class Item>
BYKEY_LOOP std::size_t pack_block(const table_ref& table, const insert_batch& batch,
                                  std::size_t first, std::size_t count, hash_range hashes,
                                  Item* __restrict items) {
  using word = typename Layout::word;
  if (count == 0) return 0;
  word key_copy[block_items];
  const word* keys = key_copy;
  std::uint32_t hash[block_items];
  const bool leaves_out = batch.mask != nullptr || !hashes.is_whole();
  if constexpr (Layout::has_rows) {
    hash_rows<Layout, Reader>(table, batch.keys.from(first), count, key_copy, hash);
  } else {
    keys = words_of<Reader>(batch.keys.from(first), count, table.key_element, key_copy);
    if (Item::has_row || leaves_out) {
      for (std::size_t i = 0; i < count; ++i) hash[i] = hash_word(keys[i], table.seed);
    }
  }

  flag wanted[block_items];
  std::size_t kept = count;
  const auto keep = [&]<class Word>(const Word* from, Word* to) __attribute__((always_inline)) {
    if (!leaves_out) return from;
    kept = Reader::compact(from, wanted, count, to);
    return static_cast<const Word*>(to);
  };
  if (leaves_out) {
    for (std::size_t i = 0; i < count; ++i) wanted[i] = hashes.has(hash[i]);
  }
  if (batch.mask != nullptr) {
    for (std::size_t i = 0; i < count; ++i) wanted[i] &= batch.mask[first + i] != 0;
  }
  keys = keep(keys, key_copy);
  if constexpr (Item::has_row) {
    std::uint32_t rows[block_items];
    std::iota(rows, rows + count, static_cast<std::uint32_t>(first));
    keep(hash, hash);
    keep(rows, rows);
    for (std::size_t i = 0; i < kept; ++i) items[i] = {{keys[i]}, hash[i], rows[i]};
  } else if constexpr (Layout::has_value_words) {
    word copy[block_items];
    const word* values = keep(words_of<Reader>(batch.values.from(first), count, {}, copy), copy);
    for (std::size_t i = 0; i < kept; ++i) items[i] = {{keys[i], values[i]}};
  } else {
    for (std::size_t i = 0; i < kept; ++i) items[i] = {{keys[i]}};
  }
  return kept;
}

/// A region is `1 << shift` segments.
struct region_map {
  std::uint32_t shift;
  std::uint32_t count;
};

/// Writes the items of a tile of rows to `sorted`, stably ordered by region, and where each
/// region's run starts to `starts`, which has one more entry for the end.
template <class Layout, class Reader, class Item>
BYKEY_LOOP void sort_tile(const table_ref& table, const insert_batch& batch, std::size_t first,
                          std::size_t count, region_map regions, Item* __restrict sorted,
                          std::uint16_t* starts) {
  const std::uint32_t segments = table.segment_count();
  const std::uint64_t seed = table.seed;
  Item items[block_items];
  tile_sorter<tile_items> sorter{regions.count};
  for (const bool counting : {true, false}) {
    for (std::size_t at = 0; at < count; at += block_items) {
      const std::size_t size = pack_block<Layout, Reader>(
          table, batch, first + at, std::min(block_items, count - at), {}, items);
      if (counting) {
        sorter.count(size, sorted, [&](std::size_t i) __attribute__((always_inline)) {
          return scale(items[i].hash_under(seed), segments) >> regions.shift;
        });
      } else {
        sorter.place(size, [&](std::size_t i, std::size_t place) { sorted[place] = items[i]; });
      }
    }
    if (counting) sorter.finish(starts);
  }
}

}  // namespace bykey::detail::cpu
