// The inner loops of lookups and of erasing on the CPU.
#pragma once

#include <bykey/cpu/table_rows.hpp>

namespace bykey::detail::cpu {

/// One bit for each slot of a bucket.
template <class Layout>
using slot_mask = std::conditional_t<(Layout::slots > 8), std::uint16_t, std::uint8_t>;

/// Whether the tags rule out most of a block's first keys.
template <class Layout>
BYKEY_LOOP bool mostly_absent(const table_ref& table, const key_block<Layout>& keys) {
  constexpr std::size_t sample = 16;
  if (table.tags == nullptr || keys.count < 4 * sample) return false;
  std::size_t tagged = 0;
  for (std::size_t i = 0; i < sample; ++i)
    tagged += (table.tags[keys.buckets[i]] & tag_bit(keys.hashes[i])) != 0;
  return tagged < sample * 3 / 4;
}

template <class Core, class Layout>
BYKEY_LOOP bool probe_block(const Core& core, key_block<Layout>& __restrict keys, bool has_holes,
                            slot_mask<Layout>* __restrict matches) {
  const table_ref& table = core.ref();
  const std::size_t count = keys.count;
  const auto* words = keys.words;
  const auto scan = [&](std::size_t i) __attribute__((always_inline)) {
    const bucket_scan seen = core.scan(keys.buckets[i], {words[i], 0, 0, {}});
    matches[i] = seen.matches;
    return seen.empties;
  };
  const auto fetch = [&](std::size_t i) __attribute__((always_inline)) {
    prefetch_to_l2(core.keys_of(keys.buckets[i]));
  };
  flag unsure[block_items + 8];
  row_list left;

  const auto keep_marked = [&]() __attribute__((always_inline)) {
    for (std::size_t i = 0; i < count; ++i)
      unsure[i] = (matches[i] == 0) & ((unsure[i] & mark_bit(keys.hashes[i])) != 0);
  };
  if (table.bucket_bytes() <= near_table_bytes) {
    for (std::size_t i = 0; i < count; ++i) {
      scan(i);
      unsure[i] = table.marks[keys.buckets[i]];
    }
    keep_marked();
  } else {
    if (mostly_absent(table, keys)) {
      for (std::size_t i = 0; i < count; ++i) unsure[i] = table.tags[keys.buckets[i]];
      for (std::size_t i = 0; i < count; ++i)
        unsure[i] = (unsure[i] & tag_bit(keys.hashes[i])) != 0;
      left.assign(unsure, count);
      std::fill_n(matches, count, 0);
      with_prefetch(
          true, left.size, [&](std::size_t n) __attribute__((always_inline)) { fetch(left[n]); },
          [&](std::size_t n) __attribute__((always_inline)) {
            unsure[left[n]] = (scan(left[n]) == 0) | has_holes;
          });
    } else {
      with_prefetch(true, count, fetch, [&](std::size_t i) __attribute__((always_inline)) {
        unsure[i] = (scan(i) == 0) | has_holes;
      });
    }
    std::uint16_t unsure_count = 0;
    for (std::size_t i = 0; i < count; ++i) unsure_count += unsure[i] &= matches[i] == 0;
    if (unsure_count > count / 2) {
      for (std::size_t i = 0; i < count; ++i) unsure[i] = table.marks[keys.buckets[i]];
      keep_marked();
    }
  }

  // The few keys that are left take each further step together.
  left.assign(unsure, count);
  for (std::uint32_t visited = 1; left.size > 0 && visited < table.probe_limit; ++visited) {
    left.keep_if([&](std::size_t i) {
      return (matches[i] == 0) & ((table.marks[keys.buckets[i]] & mark_bit(keys.hashes[i])) != 0);
    });
    for (std::size_t n = 0; n < left.size; ++n) {
      std::uint32_t& bucket = keys.buckets[left[n]];
      bucket = core.next(bucket, visited, keys.hashes[left[n]]);
      prefetch(core.keys_of(bucket));
    }
    for (std::size_t n = 0; n < left.size; ++n) scan(left[n]);
  }
  return left.size == 0;
}

/// Moves each key on to the first bucket that has its word, and writes which slots do: none if the
/// key is absent. In a row layout a match is only likely. Returns false if a probe may have given
/// up.
template <class Layout, class Reader>
BYKEY_LOOP bool locate(const table_core<Layout, Reader>& core, key_block<Layout>& keys,
                       bool has_holes, slot_mask<Layout>* matches) {
  bool is_sure = false;
  Reader::run([&, has_holes, matches]() __attribute__((always_inline)) {
    const table_core<Layout, Reader> mine = core;  // No store can change a local copy.
    is_sure = probe_block(mine, keys, has_holes, matches);
  });
  return is_sure;
}

/// For a row layout, after `locate`: makes the matches sure, and pairs their rows with `keys`.
template <class Core, class Layout>
BYKEY_LOOP void confirm_rows(const Core& core, key_block<Layout>& block, field keys,
                             slot_mask<Layout>* matches, row_pairs& pairs) {
  row_list likely;
  const auto pair_matches = [&]() __attribute__((always_inline)) {
    likely.assign_if(block.count, [&](std::size_t i) { return matches[i] != 0; });
    const auto place_of = [&](std::size_t n) {
      return Core::position_of(block.buckets[likely[n]], lowest_bit(matches[likely[n]]));
    };
    pairs.assign(likely.size, place_of, [&](std::size_t n) { return likely[n]; });
  };
  pair_matches();
  row_list unequal;
  pairs.list_unequal<typename Layout::keys>(keys, unequal);
  if (unequal.size == 0) return;
  for (std::size_t n = 0; n < unequal.size; ++n) {
    const std::size_t i = likely[unequal[n]];
    const std::uint64_t position = core.with_holes().find(core.query_for(keys[i]));
    block.buckets[i] = position / Layout::slots;
    matches[i] = is_position(position) ? 1U << position % Layout::slots : 0;
  }
  pair_matches();
}

/// Answers a batch of at most `block_items` keys. Returns how many it found.
template <class Layout, class Reader>
BYKEY_LOOP std::size_t lookup_block(const table_ref& table, const lookup_batch& shared_batch) {
  using word = typename Layout::word;
  const lookup_batch batch = shared_batch;
  const table_core<Layout, Reader> core{table};
  const std::size_t count = batch.count;
  key_block<Layout> keys;
  keys.template read<Reader>(core.ref(), batch.keys, count);
  slot_mask<Layout> matches[block_items];
  locate(core, keys, core.has_holes(), matches);
  if (keys.count < count) {
    std::fill_n(matches + 1, count - 1, slot_mask<Layout>{matches[0]});
    std::fill_n(keys.buckets + 1, count - 1, std::uint32_t{keys.buckets[0]});
  }
  if (batch.mask != nullptr) {
    for (std::size_t i = 0; i < count; ++i) matches[i] = batch.mask[i] != 0 ? matches[i] : 0;
  }

  row_pairs pairs{table};
  if constexpr (Layout::has_rows) confirm_rows(core, keys, batch.keys, matches, pairs);

  flag found_copy[block_items + 8];
  flag* __restrict found = batch.found != nullptr ? batch.found : found_copy;
  std::uint32_t hits = 0;
  for (std::size_t i = 0; i < count; ++i) hits += found[i] = matches[i] != 0;
  if (batch.values.data == nullptr) return hits;

  if constexpr (Layout::has_rows) {
    pairs.read_values(batch.values);
    for (std::size_t i = 0; i < count; ++i) found_copy[i] = matches[i] == 0;
    for_each_set(found_copy, count, [&](std::size_t i) { batch.answer(i, core, false, absent); });
  } else if constexpr (Layout::has_value_words) {
    const bool in_place = batch.values.holds<word>();
    word* __restrict values = in_place ? reinterpret_cast<word*>(batch.values.data) : keys.copy;
    const auto fallback = static_cast<word>(batch.fallback_word);
    const auto read = [&](std::size_t i) __attribute__((always_inline)) {
      values[i] = core.keys_of(keys.buckets[i])[Layout::slots + lowest_bit(matches[i])];
    };
    if (hits == count && keys.count == 1) {
      read(0);
      std::fill_n(values + 1, count - 1, word{values[0]});
    } else if (hits == count) {
      for (std::size_t i = 0; i < count; ++i) read(i);
    } else {
      std::fill_n(values, count, fallback);
      if (hits > 0) {
        if (found != found_copy) std::copy_n(found, count, found_copy);
        for_each_set(found_copy, count, read);
      }
    }
    if (!in_place) write_words(batch.values, values, count);
  }
  return hits;
}

/// Erases at most `block_items` keys. Returns how many it removed.
template <class Layout, class Reader>
BYKEY_LOOP std::size_t erase_block(const table_ref& table, field from, std::size_t count) {
  const table_core<Layout, Reader> core{table};
  key_block<Layout> keys;
  keys.template read<Reader>(core.ref(), from, count);
  slot_mask<Layout> matches[block_items];
  locate(core, keys, true, matches);
  if constexpr (Layout::has_rows) {
    row_pairs pairs{table};
    confirm_rows(core, keys, from, matches, pairs);
  }
  flag found[block_items + 8];
  for (std::size_t i = 0; i < keys.count; ++i) found[i] = matches[i] != 0;
  std::size_t erased = 0;
  for_each_set(found, keys.count, [&](std::size_t i) __attribute__((always_inline)) {
    erased += core.vacate(core.position_of(keys.buckets[i], lowest_bit(matches[i])), keys.words[i]);
  });
  return erased;
}

}  // namespace bykey::detail::cpu
