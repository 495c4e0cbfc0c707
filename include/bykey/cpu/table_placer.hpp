// Giving the keys of a block their slots, on the CPU. A thread has the buckets that it probes to
// itself, and takes its rows in order, so there are no atomics and duplicates need no repair. All
// copies of a key take the same steps, so they keep their order.
#pragma once

#include <bykey/cpu/table_loops.hpp>

namespace bykey::detail::cpu {

template <class Layout, class Reader>
class key_placer {
 public:
  using word = typename Layout::word;
  using core_type = table_core<Layout, Reader>;

  /// Where values are words, a new key gets its own from `values`, and with `assigns` any key does.
  BYKEY_LOOP key_placer(const core_type& core, key_block<Layout>& keys, const word* values,
                        bool assigns)
      : core_{core}, keys_{keys}, values_{values}, assigns_{assigns} {}

  /// Adds at most `room` of `rows` keys. A row layout gets the i-th from `cells[row_of(i)]`.
  template <class RowOf>
  BYKEY_LOOP insert_counts place(std::size_t rows, std::size_t room, field cells,
                                 const RowOf& row_of) {
    const std::size_t count = keys_.count;
    if (Layout::has_value_words && assigns_) values_ += rows - count;
    std::fill_n(is_new, count, 0);
    if (!core_.has_holes() && room >= count && !mostly_present()) {
      claim_from_home(count, [](std::size_t n) { return n; });
    } else if (find_present() && room >= left_.size) {
      claim_from_home(left_.size, [left = &left_](std::size_t n) { return (*left)[n]; });
    }
    if constexpr (Layout::has_rows) settle_rows(cells, row_of);

    std::uint32_t inserted = 0;
    for (std::size_t i = 0; i < count; ++i) inserted += is_new[i];
    std::size_t rejected = 0;
    for (std::size_t n = 0; n < left_.size; ++n) {
      const std::size_t i = left_[n];
      auto query = keys_.query(core_.ref(), i);
      if constexpr (Layout::has_rows) query.key = cells[row_of(i)];
      rejected += !place_alone(i, query, inserted < room);
      inserted += is_new[i];
    }
    if (count < rows) {
      std::fill_n(keys_.buckets + 1, rows - 1, +keys_.buckets[0]);
      std::fill_n(slots_ + 1, rows - 1, +slots_[0]);
      std::fill_n(is_new + 1, rows - 1, 0);
      rejected *= rows;
    }
    return {inserted, rows - inserted - rejected, rejected};
  }

  BYKEY_LOOP bool is_rejected(std::size_t i) const { return slots_[i] == 0; }
  // For a key that is not rejected.
  BYKEY_LOOP std::uint64_t position(std::size_t i) const {
    return core_.position_of(keys_.buckets[i], lowest_bit(slots_[i]));
  }
  BYKEY_LOOP word& value(std::size_t i) const {
    return core_.keys_of(keys_.buckets[i])[Layout::slots + lowest_bit(slots_[i])];
  }

  /// Pairs the row of each of the `count` keys that is `wanted(i)` with `row_of(i)`.
  template <class Wanted, class RowOf>
  BYKEY_LOOP void pair_rows(row_pairs& pairs, std::size_t count, const Wanted& wanted,
                            const RowOf& row_of) {
    left_.assign_if(count, wanted);
    pairs.assign(
        left_.size, [&](std::size_t n) { return position(left_[n]); },
        [&](std::size_t n) { return row_of(left_[n]); });
  }

  flag is_new[block_items + 8];

 private:
  template <class Bits>
  BYKEY_LOOP static Bits first_of(Bits bits) {
    return bits & static_cast<Bits>(0 - bits);
  }

  BYKEY_LOOP bool mostly_present() const {
    constexpr std::size_t sample = 8;
    std::size_t present = 0;
    for (std::size_t i = 0; i < std::min(sample, keys_.count); ++i)
      present += core_.scan(keys_.buckets[i], {keys_.words[i], 0, 0, {}}).matches != 0;
    return present > sample * 3 / 4;
  }

  BYKEY_LOOP void list_unsettled() {
    left_.assign_if(keys_.count, [&](std::size_t i) { return slots_[i] == 0; });
  }

  /// Settles the keys that are present, and only reads their lines unless it assigns. Returns
  /// whether the others are sure to be absent.
  BYKEY_LOOP bool find_present() {
    const std::size_t size = keys_.count;
    const bool is_sure = locate(core_, keys_, core_.has_holes(), slots_);
    list_unsettled();
    if (Layout::has_value_words && assigns_ && left_.size < size) {
      for (std::size_t i = 0; i < size; ++i) {
        if (slots_[i] != 0) value(i) = values_[i];
      }
    }
    for (std::size_t n = 0; n < left_.size; ++n)
      keys_.buckets[left_[n]] = keys_.query(core_.ref(), left_[n]).home;
    return is_sure;
  }

  /// Gives each key `row_of(n)` the first slot on its path that has it or is empty. That is right
  /// if the table has no holes, or the keys were absent before this block.
  template <class RowOf>
  BYKEY_LOOP void claim_from_home(std::size_t count, const RowOf& row_of) {
    const std::size_t size = keys_.count;
    if (count == 0) return;
    const table_ref& table = core_.ref();
    slot_mask<Layout> empties[block_items];
    std::fill_n(empties, size, 0);
    // The loop gets copies, which no store can change.
    const key_block<Layout>* keys = &keys_;
    word* first = core_.keys_of(0);
    const word* words = keys_.words;
    const word* values = values_;
    slot_mask<Layout>* matches = slots_;
    std::uint8_t* tags = table.tags;
    const auto bucket_of = [=](std::size_t i) {
      return first + std::size_t{keys->buckets[i]} * (shape_of<Layout>.bytes() / sizeof(word));
    };
    const auto claim = [=, empties = +empties](std::size_t i,
                                               bool assigns) __attribute__((always_inline)) {
      constexpr unsigned slots = Layout::slots;
      word* bucket = bucket_of(i);
      const word key = words[i];
      const bucket_scan seen = Reader::template scan<slots>(bucket, key, word{0});
      const std::uint32_t open = seen.matches | seen.empties;
      const std::uint32_t written = (assigns ? open : seen.empties) & (0 - open);
      Reader::template put<slots>(bucket, written, key);
      if constexpr (Layout::has_value_words)
        Reader::template put<slots>(bucket + slots, written, values[i]);
      matches[i] = seen.matches;
      empties[i] = seen.empties;
    };
    std::uint8_t bits[block_items];
    if (tags != nullptr) {
      for (std::size_t n = 0; n < count; ++n) bits[n] = tag_bit(keys_.hashes[row_of(n)]);
    }
    const bool is_far = table.bucket_bytes() > near_table_bytes;
    // The misses on buckets would starve the hardware's own prefetching.
    if (Layout::has_value_words && is_far)
      prefetch_bytes(reinterpret_cast<const std::byte*>(values_), size * sizeof(word));
    const auto claim_all = [=, bits = +bits](bool assigns) __attribute__((always_inline)) {
      const auto fetch = [&](std::size_t n) __attribute__((always_inline)) {
        prefetch_to_l2(bucket_of(row_of(n)));
      };
      const auto claim_far = [&](std::size_t n) __attribute__((always_inline)) {
        const std::size_t i = row_of(n);
        if (tags != nullptr) tags[keys->buckets[i]] |= bits[n];
        claim(i, assigns);
      };
      if (is_far) return with_prefetch(true, count, fetch, claim_far);
      for (std::size_t n = 0; n < count; ++n) claim(row_of(n), assigns);
    };
    if (Layout::has_value_words && assigns_) {
      Reader::run([=]() __attribute__((always_inline)) { claim_all(true); });
    } else {
      Reader::run([=]() __attribute__((always_inline)) { claim_all(false); });
    }

    for (std::size_t i = 0; i < size; ++i) slots_[i] |= empties[i];
    list_unsettled();
    for (std::uint32_t visited = 1; left_.size > 0 && visited < table.probe_limit; ++visited) {
      for (std::size_t n = 0; n < left_.size; ++n) {
        std::uint32_t& bucket = keys_.buckets[left_[n]];
        const std::uint32_t hash = keys_.hashes[left_[n]];
        table.marks[bucket] |= mark_bit(hash);
        bucket = core_.next(bucket, visited, hash);
        prefetch(core_.keys_of(bucket));
      }
      for (std::size_t n = 0; n < left_.size; ++n) claim(left_[n], assigns_);
      left_.keep_if([&](std::size_t i) { return (slots_[i] |= empties[i]) == 0; });
    }
    for (std::size_t i = 0; i < size; ++i) is_new[i] = (first_of(slots_[i]) & empties[i]) != 0;
  }

  /// Writes the keys that are new, and leaves those whose fingerprint alone matched.
  template <class RowOf>
  BYKEY_LOOP void settle_rows(field cells, const RowOf& row_of) {
    row_pairs pairs{core_.ref()};
    // A key may have matched the fingerprint of a later one, so all writing comes first.
    pair_rows(pairs, keys_.count, [&](std::size_t i) { return is_new[i]; }, row_of);
    pairs.write_keys(cells);
    const auto matched = [&](std::size_t i) { return (slots_[i] != 0) & (is_new[i] == 0); };
    pair_rows(pairs, keys_.count, matched, row_of);
    row_list unequal;
    pairs.list_unequal<typename Layout::keys>(cells, unequal);
    for (std::size_t n = 0; n < unequal.size; ++n) slots_[left_[unequal[n]]] = 0;
    list_unsettled();
  }

  /// Returns whether the key has a slot.
  BYKEY_LOOP bool place_alone(std::size_t i, const table_query<word>& key, bool has_room) {
    const placement result =
        has_room ? core_.insert(key) : placement{insert_outcome::present, core_.find(key)};
    if (!is_position(result.position)) return false;
    is_new[i] = result.outcome == insert_outcome::inserted;
    keys_.buckets[i] = result.position / Layout::slots;
    slots_[i] = 1U << result.position % Layout::slots;
    if (Layout::has_value_words && (is_new[i] != 0 || assigns_)) value(i) = values_[i];
    return true;
  }

  const core_type& core_;
  key_block<Layout>& keys_;
  const word* values_;
  bool assigns_;
  /// The lowest bit of each is the key's slot in its bucket.
  slot_mask<Layout> slots_[block_items];
  /// The keys that have no slot yet.
  row_list left_;
};

}  // namespace bykey::detail::cpu
