// The inner loops of tables on the CPU take one block of keys through several short passes. Those
// that only compute are vectorized by the compiler, and those that probe have no branch that
// depends on a key. The library compiles them for each instruction set, and a user's file for its
// own policy. This file reads a block and hashes it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <bykey/core/table_core.hpp>
#include <bykey/core/table_engine.hpp>
#include <bykey/cpu/partition.hpp>

#define BYKEY_LOOP __attribute__((always_inline)) inline

namespace bykey::detail::cpu {

/// Long enough to hide the start of the prefetch pipeline, short enough for the L1 cache.
inline constexpr std::size_t block_items = 1024;

/// A reader with what else differs between instruction sets. This one serves any.
template <bool Racing>
struct plain_reader : word_reader<Racing> {
  /// Runs a loop in a function of its own, where it has all registers, and which its callers share.
  template <class Loop>
  [[gnu::noinline, gnu::flatten]] static void run(const Loop loop) {
    loop();
  }

  /// Writes the word whose bit is set in `slot`, if there is one.
  template <unsigned Slots, class Word>
  BYKEY_LOOP static void put(Word* words, std::uint32_t slot, Word value) {
    Word& target = words[lowest_bit(slot | 1U << (Slots - 1))];
    const Word kept = Word{slot != 0} - 1;
    target = (target & kept) | (value & ~kept);
  }

  /// Copies the words whose flag is 1 to the front of `to`, which has room for all and may be
  /// `from`. Returns how many.
  template <class Word>
  BYKEY_LOOP static std::size_t compact(const Word* from, const flag* wanted, std::size_t count,
                                        Word* to) {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < count; kept += wanted[i++]) to[kept] = from[i];
    return kept;
  }

  /// Copies the keys of `count` buckets and their values, and returns how many. The outputs have
  /// room for all slots.
  template <unsigned Slots, bool HasValues, class Word>
  BYKEY_LOOP static std::size_t gather(const Word* words, std::size_t count, Word* __restrict keys,
                                       Word* __restrict values) {
    std::size_t size = 0;
    for (; count > 0; --count, words += HasValues ? 2 * Slots : Slots) {
      for (unsigned slot = 0; slot < Slots; size += words[slot++] != ~Word{0}) {
        keys[size] = words[slot];
        if constexpr (HasValues) values[size] = words[Slots + slot];
      }
    }
    return size;
  }
};

template <class Word>
BYKEY_LOOP void copy_words(field from, std::size_t count, element_type element,
                           Word* __restrict copy) {
  const auto each = [&]<class Stored>(Stored) __attribute__((always_inline)) {
    for (std::size_t i = 0; i < count; ++i)
      copy[i] = load_as<Stored>(from.data + i * sizeof(Stored));
  };
  if (from.stride != from.bytes || from.alignment != from.bytes) {
    if (from.bytes == sizeof(Word)) {
      for (std::size_t i = 0; i < count; ++i) copy[i] = load_as<Word>(from[i].data);
    } else if (from.bytes == 4) {
      for (std::size_t i = 0; i < count; ++i) copy[i] = load_as<std::uint32_t>(from[i].data);
    } else {
      for (std::size_t i = 0; i < count; ++i) copy[i] = static_cast<Word>(from[i].word(0));
    }
  } else if (from.bytes == sizeof(Word)) {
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
}

/// Reads the cells of `from` as words. Returns them where they lie if that needs no copy.
template <class Reader, class Word>
BYKEY_LOOP const Word* words_of(field from, std::size_t count, element_type element, Word* copy) {
  if (from.holds<Word>() && from.stride == from.bytes && !is_floating(element))
    return reinterpret_cast<const Word*>(from.data);
  Reader::run([=]() __attribute__((always_inline)) { copy_words(from, count, element, copy); });
  return copy;
}

/// The reverse of `words_of`, for an output.
template <class Word>
BYKEY_LOOP void write_words(mutable_field to, const Word* words, std::size_t count) {
  const auto each = [&]<class Stored>(Stored) __attribute__((always_inline)) {
    for (std::size_t i = 0; i < count; ++i)
      store_as(to.data + i * sizeof(Stored), static_cast<Stored>(words[i]));
  };
  if (to.bytes == sizeof(Word)) return each(Word{});
  if (to.bytes == 4) return each(std::uint32_t{});
  for (std::size_t i = 0; i < count; ++i) to[i].set_word(0, words[i]);
}

/// About the number of misses that a core's L2 cache keeps in flight.
inline constexpr std::size_t prefetch_distance = 64;

/// Calls `visit(i)` for each i below `count`, and if `is_far`, `fetch(i)` well before.
template <std::size_t Distance = prefetch_distance, class Fetch, class Visit>
BYKEY_LOOP void with_prefetch(bool is_far, std::size_t count, const Fetch& fetch,
                              const Visit& visit) {
  std::size_t i = 0;
  if (is_far) {
    for (std::size_t early = 0; early < std::min(Distance, count); ++early) fetch(early);
    for (; i + Distance < count; ++i) {
      fetch(i + Distance);
      visit(i);
    }
  }
  for (; i < count; ++i) visit(i);
}

BYKEY_LOOP void prefetch_to_l2(const void* address) { __builtin_prefetch(address, 0, 2); }

/// Calls `visit(i)` for each flag that is 1. It zeroes the 8 flags after the last.
template <class Visit>
BYKEY_LOOP void for_each_set(flag* flags, std::size_t count, const Visit& visit) {
  std::fill_n(flags + count, 8, 0);
  // The product gathers the low bit of each byte in its top byte.
  const auto eight = [&](std::size_t at) {
    return load_as<std::uint64_t>(flags + at) * 0x0102040810204080ULL >> 56;
  };
  for (std::size_t first = 0; first < count; first += 64) {
    std::uint64_t bits = 0;
    if (first + 64 <= count) {
      for (std::size_t at = 0; at < 64; at += 8) bits |= eight(first + at) << at;
    } else {
      for (std::size_t at = 0; first + at < count; at += 8) bits |= eight(first + at) << at;
    }
    for (; bits != 0; bits &= bits - 1) visit(first + __builtin_ctzll(bits));
  }
}

/// Some of a block's rows, in order.
struct row_list {
  /// Lists the flags that are 1, as `for_each_set` does.
  BYKEY_LOOP void assign(flag* flags, std::size_t count) {
    flag all = 1;
    for (std::size_t i = 0; i < count; ++i) all &= flags[i];
    if (all != 0) {
      for (std::size_t i = 0; i < count; ++i) rows[i] = i;
      size = count;
      return;
    }
    std::size_t listed = 0;
    for_each_set(flags, count, [&](std::size_t i) { rows[listed++] = i; });
    size = listed;
  }
  template <class Wanted>
  BYKEY_LOOP void assign_if(std::size_t count, const Wanted& wanted) {
    flag flags[block_items + 8];
    for (std::size_t i = 0; i < count; ++i) flags[i] = wanted(i);
    assign(flags, count);
  }
  template <class Wanted>
  BYKEY_LOOP void keep_if(const Wanted& wanted) {
    flag flags[block_items + 8];
    for (std::size_t n = 0; n < size; ++n) flags[n] = wanted(rows[n]);
    std::size_t kept = 0;
    for_each_set(flags, size, [&](std::size_t n) { rows[kept++] = rows[n]; });
    size = kept;
  }
  BYKEY_LOOP std::size_t operator[](std::size_t n) const { return rows[n]; }

  std::size_t size = 0;
  std::uint16_t rows[block_items];
};

/// Writes what each key's slot holds, and its hash, as `table_core::query_for` gives them.
template <class Layout, class Reader>
BYKEY_LOOP void hash_rows(const table_ref& table, field keys, std::size_t count,
                          std::uint32_t* __restrict words, std::uint32_t* __restrict hashes) {
  std::uint64_t bits[block_items];
  if constexpr (std::is_same_v<typename Layout::keys, bitwise_keys>) {
    // `hash_cell`, a word of all keys at a time. So many keys stay in the L1 cache meanwhile.
    constexpr std::size_t group = 64;
    std::fill_n(bits, count, table.seed);
    for (std::size_t first = 0; first < count; first += group) {
      const std::size_t size = std::min(group, count - first);
      for (std::uint32_t at = 0; at < keys.bytes; at += 8) {
        std::uint64_t copy[group];
        const field part{keys[first].data + at, keys.stride, std::min(keys.bytes - at, 8U)};
        const std::uint64_t* next = words_of<Reader>(part, size, table.key_element, copy);
        for (std::size_t i = 0; i < size; ++i) bits[first + i] = mix(bits[first + i] ^ next[i]);
      }
    }
  } else {
    for (std::size_t i = 0; i < count; ++i) bits[i] = Layout::keys::hash(keys[i], table);
  }
  for (std::size_t i = 0; i < count; ++i) {
    words[i] = fingerprint(bits[i]);
    hashes[i] = static_cast<std::uint32_t>(bits[i] >> 32);
  }
}

/// The keys of a block, ready for probing.
template <class Layout>
struct key_block {
  using word = typename Layout::word;

  template <class Reader>
  BYKEY_LOOP void read(const table_ref& table, field keys, std::size_t rows) {
    if constexpr (Layout::has_rows) {
      hash_rows<Layout, Reader>(table, keys, rows, copy, hashes);
      take_hashed(table, rows);
    } else {
      take<Reader>(table, words_of<Reader>(keys, rows, table.key_element, copy), rows);
    }
  }

  /// For a word layout. `keys` may be `copy`, and are at least one.
  template <class Reader>
  BYKEY_LOOP void take(const table_ref& table, const word* keys, std::size_t rows) {
    const std::uint64_t seed = table.seed;
    const std::uint32_t side = table.bucket_count;
    Reader::run([=, this]() __attribute__((always_inline)) {
      if (rows == 0) __builtin_unreachable();
      const word first = keys[0];
      word changes = first ^ keys[rows - 1];
      if (changes == 0) {
        for (std::size_t i = 0; i < rows; ++i) changes |= keys[i] ^ first;
      }
      const std::size_t size = changes == 0 ? 1 : rows;
      for (std::size_t i = 0; i < size; ++i) hashes[i] = hash_word(keys[i], seed);
      find_homes(side, size, keys);
    });
  }

  /// `copy` and `hashes` have been filled.
  BYKEY_LOOP void take_hashed(const table_ref& table, std::size_t rows) {
    find_homes(table.bucket_count, rows, copy);
  }

  /// A row layout's caller adds the key's cell.
  BYKEY_LOOP auto query(const table_ref& table, std::size_t i) const {
    const bool aside = buckets[i] == table.bucket_count;
    return table_query<word>{
        words[i], hashes[i], aside ? buckets[i] : scale(hashes[i], table.bucket_count), {}};
  }

  /// 1 if one key stands for a whole block of its copies.
  std::size_t count;
  /// What the keys' slots hold.
  const word* words;
  alignas(64) word copy[block_items];
  alignas(64) std::uint32_t hashes[block_items];
  /// The home buckets, until a probe moves on.
  alignas(64) std::uint32_t buckets[block_items];

 private:
  BYKEY_LOOP void find_homes(std::uint32_t side, std::size_t rows, const word* keys) {
    for (std::size_t i = 0; i < rows; ++i) buckets[i] = scale(hashes[i], side);
    count = rows;
    words = keys;
    if constexpr (!Layout::has_rows) {
      constexpr word empty = ~word{0};
      word any_aside = 0;
      for (std::size_t i = 0; i < rows; ++i) any_aside |= keys[i] == empty ? empty : 0;
      if (any_aside == 0) return;
      for (std::size_t i = 0; i < rows; ++i) {
        buckets[i] = keys[i] == empty ? side : buckets[i];
        copy[i] = keys[i] == empty ? 0 : keys[i];
      }
      words = copy;
    }
  }
};

}  // namespace bykey::detail::cpu
