// The operations on one key, for both back ends. table_layout.hpp has the invariants.
#pragma once

#include <cstdint>
#include <type_traits>

#include <bykey/core/table_layout.hpp>

namespace bykey::detail {

/// One bit for each slot of a bucket.
struct bucket_scan {
  std::uint32_t matches;
  std::uint32_t empties;
};

template <class Word, unsigned Slots>
BYKEY_INLINE bucket_scan scan_words(const Word (&seen)[Slots], Word wanted, Word ignored_bits = 0) {
  bucket_scan scan{0, 0};
  BYKEY_UNROLL
  for (unsigned slot = 0; slot < Slots; ++slot) {
    scan.matches |= (seen[slot] & ~ignored_bits) == wanted ? 1U << slot : 0U;
    scan.empties |= seen[slot] == ~Word{0} ? 1U << slot : 0U;
  }
  return scan;
}

/// A reader says how buckets are read, and whether other threads may be writing to them.
template <bool Racing>
struct word_reader {
  static constexpr bool racing = Racing;

  template <unsigned Slots, class Word>
  BYKEY_INLINE static bucket_scan scan(const Word* keys, Word wanted, Word ignored_bits) {
    Word seen[Slots];
    load_words<Racing>(seen, keys);
    return scan_words(seen, wanted, ignored_bits);
  }
};

using quiet_reader = word_reader<false>;
using racing_reader = word_reader<true>;

/// The bit of a bucket's mark that stands for keys of this hash.
BYKEY_INLINE std::uint8_t mark_bit(std::uint32_t hash) {
  return static_cast<std::uint8_t>(1U << (hash * 0x27D4EB2FU >> 29));
}

/// The bit of a bucket's tag that stands for keys of this hash.
BYKEY_INLINE std::uint8_t tag_bit(std::uint32_t hash) {
  return static_cast<std::uint8_t>(1U << (hash * 0x165667B1U >> 29));
}

/// With its two low bits clear, a fingerprint is never an empty slot, even while `unfinished`.
BYKEY_INLINE std::uint32_t fingerprint(std::uint64_t hash) {
  return static_cast<std::uint32_t>(hash) & ~3U;
}

/// Odd, so that it reaches every bucket of a segment.
template <class Probing>
BYKEY_INLINE std::uint32_t probe_stride(std::uint32_t hash) {
  return std::is_same_v<Probing, linear_probing> ? 1 : (hash * 0xC2B2AE35U >> 18) | 1;
}

// A position is `bucket * slots + slot`, or one of these.
/// The probe gave up at `probe_limit`.
inline constexpr std::uint64_t exhausted = ~std::uint64_t{0} - 1;
inline constexpr std::uint64_t absent = ~std::uint64_t{0};
BYKEY_INLINE bool is_position(std::uint64_t position) { return position < exhausted; }

struct no_action {
  BYKEY_INLINE void operator()(std::uint64_t) const {}
};

struct placement {
  insert_outcome outcome;
  std::uint64_t position;
};

/// A key, ready for probing.
template <class Word>
struct table_query {
  /// What the key's slot holds.
  Word bits;
  std::uint32_t hash;
  std::uint32_t home;
  /// Used by row layouts alone.
  cell key;
};

template <class Layout, class Reader>
class table_core {
 public:
  using word = typename Layout::word;
  static constexpr unsigned slots = Layout::slots;
  static constexpr word empty = ~word{0};

  using query = table_query<word>;

  BYKEY_INLINE explicit table_core(const table_ref& table)
      : table_{table},
        has_holes_{(Reader::racing ? atomic_load(&table.state->has_holes)
                                   : table.state->has_holes) != 0} {}

  BYKEY_INLINE const table_ref& ref() const { return table_; }
  BYKEY_INLINE bool has_holes() const { return has_holes_; }
  /// For a caller that is making holes right now, or whose fellow threads are.
  BYKEY_INLINE table_core with_holes() const {
    table_core copy = *this;
    copy.has_holes_ = true;
    return copy;
  }

  /// For a canonical key of a word layout, and its hash.
  BYKEY_INLINE query query_for(word key, std::uint32_t hash) const {
    const bool aside = key == empty;
    return {
        aside ? 0 : key, hash, aside ? table_.bucket_count : scale(hash, table_.bucket_count), {}};
  }
  BYKEY_INLINE query query_for(word key) const {
    return query_for(key, hash_word(key, table_.seed));
  }
  BYKEY_INLINE query query_for(cell key) const {
    if constexpr (Layout::has_rows) {
      const std::uint64_t bits = Layout::keys::hash(key, table_);
      const auto hash = static_cast<std::uint32_t>(bits >> 32);
      return {fingerprint(bits), hash, scale(hash, table_.bucket_count), key};
    } else {
      return query_for(canonical_bits(static_cast<word>(key.word(0)), table_.key_element));
    }
  }

  BYKEY_INLINE word* keys_of(std::uint32_t bucket) const {
    return reinterpret_cast<word*>(table_.buckets) + std::size_t{bucket} * bucket_words;
  }
  BYKEY_INLINE word* key_word(std::uint64_t position) const {
    return reinterpret_cast<word*>(table_.buckets) + position / slots * bucket_words +
           position % slots;
  }
  BYKEY_INLINE word* value_word(std::uint64_t position) const { return key_word(position) + slots; }
  BYKEY_INLINE static std::uint64_t position_of(std::uint32_t bucket, unsigned slot) {
    return std::uint64_t{bucket} * slots + slot;
  }

  BYKEY_INLINE mutable_cell value_at(std::uint64_t position) const {
    if (Layout::has_rows) return table_.row_value(position);
    return {reinterpret_cast<std::byte*>(value_word(position)), table_.value_bytes,
            alignment_in(table_.value_bytes)};
  }
  /// In a word layout this is one store, so racing writers cannot tear a value.
  BYKEY_INLINE void set_value(std::uint64_t position, cell value) const {
    if constexpr (Layout::has_rows) {
      table_.row_value(position).assign(value);
    } else if constexpr (Layout::has_value_words) {
      *value_word(position) = static_cast<word>(value.word(0));
    }
  }
  BYKEY_INLINE void set_row_key(std::uint64_t position, cell key) const {
    table_.store_key(table_.row_key(position), key);
  }

  BYKEY_INLINE bucket_scan scan(std::uint32_t bucket, const query& key) const {
    constexpr word ignored = Layout::has_rows && Reader::racing ? unfinished : 0;
    return Reader::template scan<slots>(keys_of(bucket), key.bits, ignored);
  }
  /// Whether a key that a bucket with these empty slots lacks may lie further on.
  BYKEY_INLINE bool may_have_passed(std::uint32_t bucket, std::uint32_t empties,
                                    const query& key) const {
    if (empties != 0 && !has_holes_) return false;
    const std::uint8_t* mark = table_.marks + bucket;
    return ((Reader::racing ? atomic_load(mark) : *mark) & mark_bit(key.hash)) != 0;
  }
  /// The bucket after `bucket`, for a probe that has seen `visited` of them.
  BYKEY_INLINE std::uint32_t next(std::uint32_t bucket, std::uint32_t visited,
                                  std::uint32_t hash) const {
    const std::uint32_t mask = table_.segment_mask;
    std::uint32_t segment = bucket & ~mask;
    if ((visited & mask) == 0) {
      segment += mask + 1;
      if (segment == table_.bucket_count) segment = 0;
    }
    return segment | ((bucket + probe_stride<typename Layout::probing>(hash)) & mask);
  }

  BYKEY_INLINE std::uint64_t find(const query& key) const { return find(key, scan(key.home, key)); }

  /// Goes on from a scan of the home bucket.
  BYKEY_INLINE std::uint64_t find(const query& key, bucket_scan seen) const {
    std::uint32_t bucket = key.home;
    for (std::uint32_t visited = 1;; ++visited) {
      const std::uint64_t position = confirm(bucket, seen.matches, key);
      if (position != absent || !may_have_passed(bucket, seen.empties, key)) return position;
      if (visited == table_.probe_limit) return exhausted;
      bucket = next(bucket, visited, key.hash);
      seen = scan(bucket, key);
    }
  }

  /// Finds the key or gives it a slot. The caller knows that there is room, writes the value and
  /// keeps the size. In a row layout `claimed(position)` comes right after writing a new key.
  template <class Claimed = no_action>
  BYKEY_INLINE placement insert(const query& key, const Claimed& claimed = {}) const {
    if (has_holes_) {
      const std::uint64_t position = find(key);
      if (is_position(position)) return {insert_outcome::present, position};
      if (position == exhausted && table_.probe_limit != table_.bucket_count) {
        return {insert_outcome::rejected, exhausted};
      }
    }
    // Racing inserts of one key try the same slots in the same order, and slots only fill, so
    // they meet in the first that is free. An old view of a bucket only costs a failed claim.
    std::uint32_t bucket = key.home;
    for (std::uint32_t visited = 1;; ++visited) {
      const bucket_scan seen = scan(bucket, key);
      const std::uint64_t found = confirm(bucket, seen.matches, key);
      if (found != absent) return {insert_outcome::present, found};
      // Not on the way here, or every copy of a hot key would queue for one atomic.
      if (seen.empties != 0) mark_path(key, bucket);
      for (std::uint32_t empties = seen.empties; empties != 0; empties &= empties - 1) {
        const placement result = claim(bucket, lowest_bit(empties), key, claimed);
        if (result.outcome != insert_outcome::rejected) return result;
      }
      if (visited == table_.probe_limit) return {insert_outcome::rejected, exhausted};
      bucket = next(bucket, visited, key.hash);
    }
  }

  /// As `insert`, but keeps the size itself, and rejects a key only if the table is truly full.
  template <class Claimed = no_action>
  BYKEY_INLINE placement insert_within_limit(const query& key, const Claimed& claimed = {}) const {
    table_state& state = *table_.state;
    for (bool full = false;;) {
      const std::uint64_t position = find(key);
      if (is_position(position)) return {insert_outcome::present, position};
      if (full) return {insert_outcome::rejected, absent};
      if (atomic_load(&state.reserved) < table_.size_limit) {
        if (atomic_add(&state.reserved, 1) < table_.size_limit) break;
        atomic_subtract(&state.reserved, 1);
      }
      // Those who hold the last room may yet give it back, or may be inserting this very key.
      full = atomic_load_acquire(&state.size) >= table_.size_limit;
    }
    const placement result = insert(key, claimed);
    if (result.outcome == insert_outcome::inserted) {
      atomic_add_release(&state.size, 1);
    } else {
      atomic_subtract(&state.reserved, 1);
    }
    return result;
  }

  /// Whether this call removed the key. The caller reports that to `table_ref::note_erased`.
  BYKEY_INLINE bool erase(const query& key) const {
    const std::uint64_t position = with_holes().find(key);
    return is_position(position) && vacate(position, key.bits);
  }

  /// Empties a slot that was seen to hold `bits`. Returns whether it still did.
  BYKEY_INLINE bool vacate(std::uint64_t position, word bits) const {
    word* slot = key_word(position);
    if constexpr (Reader::racing) {
      return atomic_compare_exchange(slot, bits, empty) == bits;
    } else {
      const bool held = *slot == bits;
      *slot = empty;
      return held;
    }
  }

  /// The query for the key in an occupied slot of `holder`, which may be another table.
  BYKEY_INLINE query query_at(const table_core& holder, std::uint64_t position) const {
    if constexpr (Layout::has_rows) {
      return query_for(holder.table_.row_key(position));
    } else {
      const bool aside = position / slots == holder.table_.bucket_count;
      return query_for(aside ? empty : *holder.key_word(position));
    }
  }

  /// Marks the buckets that the key at `position`, if there is one, has passed.
  BYKEY_INLINE void mark_path_to(std::uint64_t position) const {
    if (*key_word(position) == empty) return;
    mark_path(query_at(*this, position), static_cast<std::uint32_t>(position / slots));
  }

  /// Where copying from `other` must start. This table's size counts what it has been given so far,
  /// which never includes the key of the side bucket, whose slot comes last.
  BYKEY_INLINE std::uint64_t first_to_adopt(const table_core& other) const {
    const std::uint64_t side = other.table_.slot_count();
    const bool has_side_key = *other.key_word(side) != empty;
    return table_.state->size + (has_side_key ? 1 : 0) == other.table_.state->size ? side : 0;
  }

  /// Inserts the item at `position` of another table, if there is one. `copy(to, from)` copies a
  /// value that lies in a row.
  template <class Copy>
  BYKEY_INLINE void adopt(const table_core& other, std::uint64_t position, const Copy& copy) const {
    if (*other.key_word(position) == empty) return;
    const word value = Layout::has_value_words ? *other.value_word(position) : 0;
    const std::uint64_t target = insert(query_at(other, position)).position;
    if constexpr (Layout::has_rows) {
      copy(value_at(target), other.value_at(position));
    } else if constexpr (Layout::has_value_words) {
      *value_word(target) = value;
    }
  }

 private:
  static constexpr unsigned bucket_words = Layout::has_value_words ? 2 * slots : slots;
  /// Set in a fingerprint while its row's key is being written.
  static constexpr word unfinished = 1;

  /// The position among `matches` that holds the key itself, or `absent`.
  BYKEY_INLINE std::uint64_t confirm(std::uint32_t bucket, std::uint32_t matches,
                                     const query& key) const {
    for (; matches != 0; matches &= matches - 1) {
      const std::uint64_t position = position_of(bucket, lowest_bit(matches));
      if constexpr (Layout::has_rows) {
        if constexpr (Reader::racing) {
          while (atomic_load_acquire(key_word(position)) == (key.bits | unfinished)) {
          }
        }
        if (!Layout::keys::equal(key.key, table_.row_key(position), table_)) continue;
      }
      return position;
    }
    return absent;
  }

  /// Takes a slot that was seen empty. `rejected` means that another key took it first.
  template <class Claimed>
  BYKEY_INLINE placement claim(std::uint32_t bucket, unsigned slot, const query& key,
                               const Claimed& claimed) const {
    constexpr word pending = Layout::has_rows ? unfinished : 0;
    word* target = keys_of(bucket) + slot;
    const std::uint64_t position = position_of(bucket, slot);
    if constexpr (Reader::racing) {
      const word seen = atomic_compare_exchange(target, empty, key.bits | pending);
      if (seen != empty) {
        const bool same =
            (seen & ~pending) == key.bits && confirm(bucket, 1U << slot, key) != absent;
        return {same ? insert_outcome::present : insert_outcome::rejected, position};
      }
    } else {
      *target = key.bits;
    }
    if constexpr (Layout::has_rows) {
      set_row_key(position, key.key);
      claimed(position);
      if constexpr (Reader::racing) atomic_store_release(target, key.bits);
    }
    return {insert_outcome::inserted, position};
  }

  BYKEY_INLINE static void set_bit(std::uint8_t* byte, std::uint8_t bit) {
    if constexpr (Reader::racing) {
      atomic_set_bits(byte, bit);
    } else {
      *byte |= bit;
    }
  }

  /// Tags a key's home, and marks the buckets that it passes on its way to `end`.
  BYKEY_INLINE void mark_path(const query& key, std::uint32_t end) const {
    if (!in_gpu_code && table_.tags != nullptr) set_bit(table_.tags + key.home, tag_bit(key.hash));
    std::uint32_t bucket = key.home;
    for (std::uint32_t visited = 1; bucket != end; ++visited) {
      set_bit(table_.marks + bucket, mark_bit(key.hash));
      bucket = next(bucket, visited, key.hash);
    }
  }

  table_ref table_;
  bool has_holes_;
};

}  // namespace bykey::detail
