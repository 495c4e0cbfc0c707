// The inner loops of tables on the CPU. Each takes one block of keys: it hashes them all, which
// the compiler vectorizes, and then probes while it prefetches the buckets of keys further on.
// The library compiles them for each instruction set, and a user's file for its own policy.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <bykey/core/table_core.hpp>
#include <bykey/core/table_engine.hpp>
#include <bykey/cpu/partition.hpp>

#define BYKEY_LOOP __attribute__((always_inline)) inline

namespace bykey::detail::cpu {

/// Long enough to hide the start of the prefetch pipeline, short enough for the L1 cache.
inline constexpr std::size_t block_items = 1024;
/// A table up to this size stays in the L2 cache, where prefetching only costs.
inline constexpr std::size_t near_table_bytes = 512 << 10;
/// About the number of misses that a core's L2 cache keeps in flight.
inline constexpr std::size_t prefetch_distance = 64;

/// Reads the cells of `from` as words. Returns them where they lie if that needs no copy.
template <class Word>
BYKEY_LOOP const Word* words_of(field from, std::size_t count, element_type element,
                                Word* __restrict copy) {
  const auto each = [&]<class Stored>(Stored) __attribute__((always_inline)) {
    for (std::size_t i = 0; i < count; ++i)
      copy[i] = load_as<Stored>(from.data + i * sizeof(Stored));
  };
  if (from.stride != from.bytes || from.alignment != from.bytes) {
    for (std::size_t i = 0; i < count; ++i) copy[i] = static_cast<Word>(from[i].word(0));
  } else if (from.bytes == sizeof(Word)) {
    if (!is_floating(element)) return reinterpret_cast<const Word*>(from.data);
    each(Word{});
  } else if (from.bytes == 4) {
    each(std::uint32_t{});
  } else if (from.bytes == 2) {
    each(std::uint16_t{});
  } else {
    each(std::uint8_t{});
  }
  if (is_floating(element)) {
    for (std::size_t i = 0; i < count; ++i) copy[i] = canonical_bits(copy[i], element);
  }
  return copy;
}

/// Calls `visit(i)` for each i below `count`, having prefetched bucket `homes[i]` well before.
template <class Core, class Visit>
BYKEY_LOOP void with_prefetch(const Core& core, std::uint32_t* homes, std::size_t count,
                              const Visit& visit) {
  if (core.ref().bucket_bytes() <= near_table_bytes) {
    for (std::size_t i = 0; i < count; ++i) visit(i);
    return;
  }
  std::fill_n(homes + count, prefetch_distance, 0);
  for (std::size_t i = 0; i < prefetch_distance; ++i) __builtin_prefetch(core.keys_of(homes[i]));
  for (std::size_t i = 0; i < count; ++i) {
    __builtin_prefetch(core.keys_of(homes[i + prefetch_distance]), 0, 2);
    visit(i);
  }
}

/// Calls `visit(i, query)` for the key `key_of(i)` of each i, with buckets and rows prefetched.
template <class Layout, bool Inserts = false, class Core, class KeyOf, class Visit>
BYKEY_LOOP void for_each_query(const Core& core, std::size_t count, const KeyOf& key_of,
                               const Visit& visit) {
  typename Core::query queries[prefetch_distance];
  for (std::size_t first = 0; first < count; first += prefetch_distance) {
    const std::size_t size = std::min(prefetch_distance, count - first);
    for (std::size_t i = 0; i < size; ++i) {
      queries[i] = core.query_for(key_of(first + i));
      __builtin_prefetch(core.keys_of(queries[i].home));
    }
    if constexpr (Layout::has_rows) {
      for (std::size_t i = 0; i < size; ++i) {
        const bucket_scan seen = core.scan(queries[i].home, queries[i]);
        const std::uint32_t likely = seen.matches != 0 ? seen.matches : seen.empties;
        const unsigned slot = lowest_bit(likely | 1U << (Layout::slots - 1));
        // A lookup that will miss needs no row.
        if (!Inserts && seen.matches == 0) continue;
        prefetch_bytes(core.ref().row_key(Core::position_of(queries[i].home, slot)).data,
                       std::min(core.ref().row_bytes, 256U));
      }
    }
    for (std::size_t i = 0; i < size; ++i) visit(first + i, queries[i]);
  }
}

/// Writes the indices of the flags that are 1, and returns their number. It zeroes the 64 flags
/// after the last.
BYKEY_LOOP std::size_t list_set_flags(flag* flags, std::size_t count, std::uint16_t* indices) {
  std::fill_n(flags + count, 64, 0);
  std::size_t listed = 0;
  for (std::size_t first = 0; first < count; first += 64) {
    std::uint64_t bits = 0;
    for (std::size_t at = 0; at < 64; at += 8) {
      std::uint64_t eight = 0;
      std::memcpy(&eight, flags + first + at, 8);
      // The product gathers the low bit of each byte in its top byte.
      bits |= (eight * 0x0102040810204080ULL >> 56) << at;
    }
    for (; bits != 0; bits &= bits - 1) {
      indices[listed++] = static_cast<std::uint16_t>(first + __builtin_ctzll(bits));
    }
  }
  return listed;
}

template <class Word>
BYKEY_LOOP void find_homes(const table_ref& table, const Word* keys, std::size_t count,
                           std::uint32_t* __restrict homes) {
  for (std::size_t i = 0; i < count; ++i) {
    homes[i] = scale(hash_word(keys[i], table.seed), table.bucket_count);
  }
}

/// Calls `visit(i)`, once or twice, for each key that a scan of its home bucket cannot settle: an
/// `unsure` one whose mark is set, or that of the side bucket, which looks like an empty slot. It
/// overwrites `unsure`.
template <class Core, class Word, class Visit>
BYKEY_LOOP void for_each_away_from_home(const Core& core, const Word* keys,
                                        const std::uint32_t* homes, flag* unsure, std::size_t count,
                                        const Visit& visit) {
  const table_ref& table = core.ref();
  std::uint16_t further[block_items];
  const std::size_t unsure_count = list_set_flags(unsure, count, further);
  for (std::size_t n = 0; n < unsure_count; ++n) {
    const std::size_t i = further[n];
    unsure[n] = (table.marks[homes[i]] & mark_bit(hash_word(keys[i], table.seed))) != 0;
  }
  std::uint16_t marked[block_items];
  const std::size_t marked_count = list_set_flags(unsure, unsure_count, marked);
  for (std::size_t n = 0; n < marked_count; ++n) {
    const std::size_t i = further[marked[n]];
    prefetch(core.keys_of(core.next(homes[i], 1, hash_word(keys[i], table.seed))));
  }
  for (std::size_t n = 0; n < marked_count; ++n) visit(further[marked[n]]);

  Word largest = 0;
  for (std::size_t i = 0; i < count; ++i) largest = std::max(largest, keys[i]);
  for (std::size_t i = 0; largest == Core::empty && i < count; ++i) {
    if (keys[i] == Core::empty) visit(i);
  }
}

/// Answers a block of a word layout into `found` and, if `WithValues`, `values`.
template <bool WithValues, class Core, class Word>
BYKEY_LOOP void find_words(const Core& core, const Word* keys, std::size_t count, Word fallback,
                           flag* __restrict found, Word* __restrict values) {
  const table_ref& table = core.ref();
  std::uint32_t homes[block_items + prefetch_distance];
  find_homes(table, keys, count, homes);

  // The home bucket settles most keys. The loop has no branch to mispredict, and no store whose
  // address depends on a bucket: that would hold up all later loads.
  flag unsure[block_items + 64];
  std::uint16_t matches[block_items];
  const auto read_value = [&](std::size_t i, std::uint32_t matched) __attribute__((always_inline)) {
    values[i] = core.keys_of(homes[i])[Core::slots + lowest_bit(matched | 1U << (Core::slots - 1))];
  };
  // A far table's values are read while their lines are at hand. A near one's can wait for a hit.
  const bool is_near = table.bucket_bytes() <= near_table_bytes;
  with_prefetch(core, homes, count, [&](std::size_t i) __attribute__((always_inline)) {
    matches[i] = core.scan(homes[i], {keys[i], 0, 0, {}}).matches;
    unsure[i] = core.keys_of(homes[i])[Core::slots - 1] != Core::empty;
    if (WithValues && !is_near) read_value(i, matches[i]);
  });
  const flag has_holes = core.has_holes();
  flag any_found = 0;
  for (std::size_t i = 0; i < count; ++i) {
    any_found |= found[i] = matches[i] != 0;
    unsure[i] = (unsure[i] | has_holes) & (found[i] ^ 1);
  }
  if constexpr (WithValues) {
    for (std::size_t i = 0; is_near && any_found != 0 && i < count; ++i) read_value(i, matches[i]);
    for (std::size_t i = 0; i < count; ++i) values[i] = found[i] != 0 ? values[i] : fallback;
  }

  const auto settle = [&](std::size_t i) __attribute__((always_inline)) {
    const std::uint64_t position = core.find(core.query_for(keys[i]));
    found[i] = is_position(position);
    if constexpr (WithValues) values[i] = found[i] ? *core.value_word(position) : fallback;
  };
  for_each_away_from_home(core, keys, homes, unsure, count, settle);
}

/// Answers a batch of at most `block_items` keys. Returns how many it found.
template <class Layout, class Reader>
BYKEY_LOOP std::size_t lookup_block(const table_ref& table, const lookup_batch& shared_batch) {
  using word = typename Layout::word;
  const lookup_batch batch = shared_batch;
  const table_core<Layout, Reader> core{table};
  std::size_t hits = 0;
  if constexpr (Layout::has_rows) {
    for_each_query<Layout>(
        core, batch.count, [&](std::size_t i) { return batch.keys[i]; },
        [&](std::size_t i, const auto& key) __attribute__((always_inline)) {
          const bool wanted = batch.mask == nullptr || batch.mask[i] != 0;
          const std::uint64_t position = wanted ? core.find(key) : absent;
          hits += is_position(position);
          batch.answer(i, core, is_position(position), position);
        });
  } else {
    word key_copy[block_items];
    word value_copy[block_items];
    flag found_copy[block_items];
    const word* keys = words_of(batch.keys, batch.count, table.key_element, key_copy);
    const auto fallback = static_cast<word>(batch.fallback_word);
    const bool in_place = batch.values.holds<word>();
    word* values = in_place ? reinterpret_cast<word*>(batch.values.data) : value_copy;
    flag* found = batch.found != nullptr ? batch.found : found_copy;
    const bool with_values = Layout::has_value_words && batch.values.data != nullptr;
    if (with_values) {
      find_words<Layout::has_value_words>(core, keys, batch.count, fallback, found, values);
    } else {
      find_words<false>(core, keys, batch.count, fallback, found, values);
    }
    for (std::size_t i = 0; batch.mask != nullptr && i < batch.count; ++i) {
      found[i] = batch.mask[i] != 0 ? found[i] : 0;
      if (with_values) values[i] = batch.mask[i] != 0 ? values[i] : fallback;
    }
    if (with_values && !in_place) {
      if (batch.values.holds<std::uint32_t>()) {
        std::copy_n(values, batch.count, reinterpret_cast<std::uint32_t*>(batch.values.data));
      } else {
        for (std::size_t i = 0; i < batch.count; ++i) batch.values[i].set_word(0, values[i]);
      }
    }
    if (batch.hits != nullptr) {
      for (std::size_t i = 0; i < batch.count; ++i) hits += found[i];
    }
  }
  return hits;
}

}  // namespace bykey::detail::cpu
