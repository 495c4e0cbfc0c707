// The inner loops of inserts on the CPU. A thread has the buckets that it probes to itself, and
// takes its rows in order, so there are no atomics and duplicates need no repair.
#pragma once

#include <bykey/cpu/partition.hpp>
#include <bykey/cpu/table_loops.hpp>

namespace bykey::detail::cpu {

/// The rows sorted as one piece. With their digits they fit the L2 cache.
inline constexpr std::size_t tile_items = 32 << 10;

/// A row of a batch that carries its own key and value.
template <class Layout>
struct word_item {
  using word = typename Layout::word;
  word words[Layout::has_value_words ? 2 : 1];
};

/// A row of a batch that stays where it is.
struct row_item {
  std::uint32_t hash;
  std::uint32_t row;
};

template <class Item>
BYKEY_LOOP std::uint32_t hash_of(const Item& item, std::uint64_t seed) {
  if constexpr (std::is_same_v<Item, row_item>) {
    return item.hash;
  } else {
    return hash_word(item.words[0], seed);
  }
}

/// Makes items of `count` rows, at most a block, leaving out what the mask does. Returns how many.
template <class Layout, class Item>
BYKEY_LOOP std::size_t pack_block(const table_ref& table, const insert_batch& batch,
                                  std::size_t first, std::size_t count, Item* __restrict items) {
  if constexpr (std::is_same_v<Item, row_item>) {
    const table_core<Layout, quiet_reader> core{table};
    for (std::size_t i = 0; i < count; ++i) {
      items[i] = {core.query_for(batch.keys[first + i]).hash,
                  static_cast<std::uint32_t>(first + i)};
    }
  } else {
    typename Layout::word key_copy[block_items];
    const auto* keys = words_of(batch.keys.from(first), count, table.key_element, key_copy);
    if constexpr (Layout::has_value_words) {
      typename Layout::word value_copy[block_items];
      const auto* values = words_of(batch.values.from(first), count, {}, value_copy);
      for (std::size_t i = 0; i < count; ++i) items[i] = {{keys[i], values[i]}};
    } else {
      for (std::size_t i = 0; i < count; ++i) items[i] = {{keys[i]}};
    }
  }
  if (batch.mask == nullptr) return count;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < count; ++i) {
    items[kept] = items[i];
    kept += batch.mask[first + i] != 0;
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
template <class Layout, class Item>
BYKEY_LOOP void sort_tile(const table_ref& table, const insert_batch& batch, std::size_t first,
                          std::size_t count, region_map regions, Item* __restrict sorted,
                          std::uint16_t* starts) {
  const std::uint32_t segments = table.segment_count();
  const std::uint64_t seed = table.seed;
  Item items[block_items];
  tile_sorter<tile_items> sorter{regions.count};
  for (std::size_t at = 0; at < count; at += block_items) {
    const std::size_t size =
        pack_block<Layout>(table, batch, first + at, std::min(block_items, count - at), items);
    sorter.count(size, sorted, [&](std::size_t i) __attribute__((always_inline)) {
      return scale(hash_of(items[i], seed), segments) >> regions.shift;
    });
  }
  sorter.finish(starts);
  for (std::size_t at = 0; at < count; at += block_items) {
    const std::size_t size =
        pack_block<Layout>(table, batch, first + at, std::min(block_items, count - at), items);
    sorter.place(size, [&](std::size_t i, std::size_t place) { sorted[place] = items[i]; });
  }
}

/// Inserts a block of items, adding at most `room` keys. The items that it rejects are moved to
/// the front of `items`, in order.
template <class Layout, class Reader, class Item>
BYKEY_LOOP insert_counts insert_block(const table_ref& table, const insert_batch& shared_batch,
                                      Item* items, std::size_t count, std::size_t room) {
  using core_type = table_core<Layout, Reader>;
  const insert_batch batch = shared_batch;
  const core_type core{table};
  std::size_t inserted = 0;
  std::size_t rejected = 0;
  const auto place = [&](std::size_t i,
                         const typename core_type::query& key) __attribute__((always_inline)) {
    placement result{};
    if (inserted < room) {
      result = core.insert(key);
    } else {
      result.position = core.find(key);
      result.outcome =
          is_position(result.position) ? insert_outcome::present : insert_outcome::rejected;
    }
    if (result.outcome == insert_outcome::inserted) ++inserted;
    if (result.outcome == insert_outcome::rejected) items[rejected++] = items[i];
    return result;
  };
  const auto combine = [&](std::uint64_t position, const void* value) {
    batch.combine.on_cpu(batch.combine, core.value_at(position).data,
                         static_cast<const std::byte*>(value));
  };

  if constexpr (std::is_same_v<Item, row_item>) {
    for_each_query<Layout, true>(
        core, count,
        [&](std::size_t i) {
          const std::size_t later = items[std::min(i + prefetch_distance, count - 1)].row;
          prefetch_bytes(batch.keys[later].data, batch.keys.bytes);
          if (table.value_bytes > 0)
            prefetch_bytes(batch.values[later].data, std::min(table.value_bytes, 256U));
          return batch.keys[items[i].row];
        },
        [&](std::size_t i, const auto& key) __attribute__((always_inline)) {
          const std::size_t row = items[i].row;
          const auto [outcome, position] = place(i, key);
          if (outcome == insert_outcome::inserted && batch.inserted != nullptr) {
            batch.inserted[row] = 1;
          }
          if (outcome == insert_outcome::rejected || table.value_bytes == 0) return;
          if (outcome == insert_outcome::inserted || batch.action == on_present::assign) {
            core.set_value(position, batch.values[row]);
          } else if (batch.action == on_present::apply) {
            combine(position, batch.values[row].data);
          }
        });
  } else {
    std::uint32_t hashes[block_items];
    std::uint32_t homes[block_items + prefetch_distance];
    for (std::size_t i = 0; i < count; ++i) {
      hashes[i] = hash_of(items[i], core.ref().seed);
      homes[i] = scale(hashes[i], core.ref().bucket_count);
    }
    const auto update = [&](typename Layout::word* stored, const Item& item,
                            bool is_new) __attribute__((always_inline)) {
      if constexpr (Layout::has_value_words) {
        if (is_new || batch.action == on_present::assign) {
          *stored = item.words[1];
        } else if (batch.combine.native != word_operation::none) {
          *stored = combine_words(batch.combine.native, *stored, item.words[1]);
        } else if (batch.action == on_present::apply) {
          batch.combine.on_cpu(batch.combine, reinterpret_cast<std::byte*>(stored),
                               reinterpret_cast<const std::byte*>(&item.words[1]));
        }
      }
    };
    // Later copies of a key that is put off are put off too, so they keep their order.
    std::uint16_t further[block_items];
    std::size_t further_count = 0;
    const auto put_off = [&](std::size_t i) __attribute__((always_inline)) {
      __builtin_prefetch(core.keys_of(core.next(homes[i], 1, hashes[i])));
      __builtin_prefetch(core.ref().marks + homes[i]);
      further[further_count++] = static_cast<std::uint16_t>(i);
    };
    const auto scan_home = [&](std::size_t i) __attribute__((always_inline)) {
      return core.scan(homes[i], {items[i].words[0], 0, 0, {}});
    };

    // A store to a bucket holds up the next read of it, so where most keys are present all the
    // reading comes first. So it does where a free slot at home is not enough to take a key.
    constexpr std::size_t sample = 8;
    std::size_t sample_present = 0;
    for (std::size_t i = 0; i < std::min(sample, count); ++i)
      sample_present += scan_home(i).matches != 0;
    if (sample_present > sample * 3 / 4 || core.has_holes() || room < count) {
      std::uint16_t matches[block_items];
      with_prefetch(core, homes, count, [&](std::size_t i) __attribute__((always_inline)) {
        matches[i] = scan_home(i).matches;
      });
      for (std::size_t i = 0; i < count; ++i) {
        if (matches[i] == 0 || items[i].words[0] == core_type::empty) {
          put_off(i);
        } else if (batch.action != on_present::keep) {
          update(core.keys_of(homes[i]) + Layout::slots + lowest_bit(matches[i]), items[i], false);
        }
      }
    } else {
      with_prefetch(core, homes, count, [&](std::size_t i) __attribute__((always_inline)) {
        const auto key = items[i].words[0];
        const bucket_scan seen = scan_home(i);
        const std::uint32_t slots = seen.matches | seen.empties;
        if (slots == 0 || key == core_type::empty) [[unlikely]]
          return put_off(i);
        // Without holes the keys of a bucket come before its empty slots.
        auto* slot = core.keys_of(homes[i]) + lowest_bit(slots);
        *slot = key;
        inserted += seen.matches == 0;
        update(slot + Layout::slots, items[i], seen.matches == 0);
      });
    }
    for (std::size_t n = 0; n < further_count; ++n) {
      const std::size_t i = further[n];
      const auto [outcome, position] = place(i, core.query_for(items[i].words[0], hashes[i]));
      if (outcome == insert_outcome::rejected) continue;
      update(core.value_word(position), items[i], outcome == insert_outcome::inserted);
    }
  }
  return {inserted, count - inserted - rejected, rejected};
}

}  // namespace bykey::detail::cpu
