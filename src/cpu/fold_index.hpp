// Gives each key a number, in the order in which the keys come. The keys lie in the caller's array
// by that number, and the slots hold only numbers. An empty slot holds 0, so the first key, which
// has that number, is in no slot.
//
// Keys are taken a block at a time. While most are known, one loop without branches finds those in
// their first slot, so that its loads overlap, and a second settles the rest one by one. While most
// are new, the block's keys take each probe step together.
#pragma once

#include <algorithm>
#include <bit>

#include <bykey/core/hash.hpp>
#include <bykey/runtime/vector.hpp>

#include "cpu/load_then_store.hpp"

namespace bykey::detail::cpu {

inline std::uint64_t reversed(std::uint64_t bits) {
  const auto swap = [&](unsigned width, std::uint64_t lower) {
    bits = (bits & lower) << width | (bits >> width & lower);
  };
  swap(1, 0x5555555555555555);
  swap(2, 0x3333333333333333);
  swap(4, 0x0f0f0f0f0f0f0f0f);
  return __builtin_bswap64(bits);
}

template <class Body>
[[gnu::always_inline]] inline void for_each_bit(std::uint64_t bits, const Body& body) {
  for (; bits != 0; bits &= bits - 1) body(static_cast<unsigned>(std::countr_zero(bits)));
}

/// Keys from `low` on that index an array, with no hash.
template <class Key>
struct key_window {
  Key low = 0;
  Key size = 0;
};

template <class Key>
class fold_index {
 public:
  static constexpr std::size_t block = 64;

  fold_index(const stream& s, std::size_t most_rows, key_window<Key> window)
      : stream_{s},
        most_slots_{std::bit_ceil(2 * most_rows + block)},
        window_{window},
        window_numbers_{s, window.size > 0 ? window.size + std::size_t{1} : 0, no_number} {
    resize(window.size > 0 ? 4 * block : most_slots_ <= 8192 ? most_slots_ : 4096, nullptr);
  }

  std::size_t size() const { return size_; }
  /// Whether the keys so far promise far more.
  bool seldom_repeat() const { return size_ > rows_ - rows_ / 64; }

  /// Only for an index without a window.
  void clear() {
    size_ = hashed_ = rows_ = 0;
    mostly_new_ = false;
    std::fill_n(slots_.data(), slots_.size(), 0);
  }

  /// Numbers the first block of `left` keys, and appends the new ones to `known`, which has room
  /// for a block. Returns a bit for each row that may be the first with its key.
  std::uint64_t add(const Key* keys, std::size_t left, Key* known,
                    std::uint32_t* __restrict numbers) {
    const std::size_t count = std::min(left, block);
    const std::size_t before = size_;
    std::uint64_t missed = ~std::uint64_t{0} >> (block - count);
    if (hashed_ > most_hashed_) grow(known);
    if (mostly_new_) {
      if (slots_.size() > cached_slots && left >= 2 * block) fetch_slots(keys + block);
      missed = number_together(keys, count, known, numbers);
    } else {
      if (size_ > 0) {
        missed = window_.size > 0 ? look_in_window(keys, count, numbers)
                                  : look_in_first_slots(keys, count, known, numbers);
        if (missed != 0) missed = reversed(missed) >> (block - count);
      }
      if (missed != 0) number_in_turn(keys, missed, known, numbers);
    }
    rows_ += count;
    mostly_new_ = window_.size == 0 && size_ - before > block / 2;
    return missed;
  }

 private:
  static constexpr std::uint32_t no_number = ~std::uint32_t{0};
  /// So many fit the L2 cache beside the groups.
  static constexpr std::size_t cached_slots = 1 << 17;

  bool in_window(Key key) const { return static_cast<Key>(key - window_.low) < window_.size; }

  /// One multiplication: with a small table, the hash is much of the work.
  std::size_t home_of(Key key) const {
    const uint128 product = uint128{key ^ seed_} * 0x9E3779B97F4A7C15ULL;
    return static_cast<std::uint64_t>(product ^ product >> 64) >> shift_;
  }

  [[gnu::noinline]] void fetch_slots(const Key* keys) {
    std::uint32_t* slots = slots_.data();
#pragma GCC unroll 4
    for (std::size_t i = 0; i < block; ++i) __builtin_prefetch(slots + home_of(keys[i]), 1);
    asm volatile("");  // GCC drops a call that only prefetches.
  }

  /// Both return a bit for each key whose number they did not find, the lowest for the last.
  [[gnu::noinline]] std::uint64_t look_in_first_slots(const Key* keys, std::size_t count,
                                                      const Key* known,
                                                      std::uint32_t* __restrict numbers) const {
    const std::uint32_t* slots = slots_.data();
    std::uint64_t missed = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) {
      numbers[i] = slots[home_of(keys[i])];
      missed = 2 * missed + (known[numbers[i]] != keys[i]);
    }
    return missed;
  }

  std::uint64_t look_in_window(const Key* keys, std::size_t count,
                               std::uint32_t* __restrict numbers) const {
    const std::uint32_t* known = window_numbers_.data();
    std::uint64_t missed = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) {
      numbers[i] = known[std::min<Key>(keys[i] - window_.low, window_.size)];
      missed = 2 * missed + (numbers[i] == no_number);
    }
    return missed;
  }

  /// Numbers the keys that have a bit in `missed`.
  [[gnu::noinline]] void number_in_turn(const Key* keys, std::uint64_t missed,
                                        Key* __restrict known, std::uint32_t* __restrict numbers) {
    std::uint32_t* __restrict slots = slots_.data();
    const std::size_t mask = slots_.size() - 1;
    auto size = static_cast<std::uint32_t>(size_);
    if (size == 0) {
      known[size++] = keys[0];
      if (in_window(keys[0])) window_numbers_.data()[keys[0] - window_.low] = 0;
    }
    const Key first_key = known[0];
    std::uint32_t hashed = 0;
    for (; missed != 0; missed &= missed - 1) {
      const int i = std::countr_zero(missed);
      const Key key = keys[i];
      std::uint32_t number = 0;
      if (in_window(key)) {
        std::uint32_t& slot = window_numbers_.data()[key - window_.low];
        number = slot = std::min(slot, size);
      } else if (key != first_key) {
        std::size_t at = home_of(key);
        // With the key where an empty slot points, one test ends the search either way.
        known[0] = key;
        while (known[slots[at]] != key) at = (at + 1) & mask;
        const std::uint32_t is_new = slots[at] == 0;
        number = slots[at] |= size & -is_new;
        hashed += is_new;
      }
      known[size] = key;
      size += number == size;
      numbers[i] = number;
    }
    known[0] = first_key;
    size_ = size;
    hashed_ += hashed;
  }

  /// Each row has the number that it would get if all were new, until the probing is over. Equal
  /// keys take the same steps, so the first of them takes the slot. Returns the new rows.
  [[gnu::noinline]] std::uint64_t number_together(const Key* keys, std::size_t count, Key* known,
                                                  std::uint32_t* __restrict numbers) {
    std::uint32_t* __restrict slots = slots_.data();
    const auto mask = static_cast<std::uint32_t>(slots_.size() - 1);
    const auto base = static_cast<std::uint32_t>(size_);
    const Key first_key = known[0];
    std::uint32_t places[block];
    std::uint32_t offers[block];
    for (std::uint32_t i = 0; i < count; ++i) {
      known[base + i] = keys[i];
      places[i] = static_cast<std::uint32_t>(home_of(keys[i]));
      offers[i] = keys[i] != first_key ? base + i : 0;
    }
    const auto goes_on = [&](unsigned i, std::uint32_t at) {
      const std::uint32_t seen = slots[at];
      const std::uint32_t number = seen | (offers[i] & -std::uint32_t{seen == 0});
      numbers[i] = slots[at] = number;
      return std::uint64_t{known[number] != keys[i]};
    };
    std::uint64_t left = 0;
    load_then_store(
        count, [&](std::size_t i) { return places[i]; },
        [&](std::size_t i, std::uint32_t at) { left = 2 * left + goes_on(i, at); });
    for (left = reversed(left) >> (block - count); left != 0;) {
      for_each_bit(std::exchange(left, 0), [&](unsigned i) {
        left |= goes_on(i, places[i] = (places[i] + 1) & mask) << i;
      });
    }

    std::uint32_t moved = 0;
    for (std::uint32_t i = 0; i < count; ++i) moved |= numbers[i] ^ (base + i);
    const std::uint64_t all = ~std::uint64_t{0} >> (block - count);
    std::uint64_t fresh = all;
    std::uint32_t size = base + count;
    if (moved != 0) {
      fresh = 0;
      for (std::uint32_t i = count; i-- > 0;) fresh = 2 * fresh + (numbers[i] == base + i);
      size = base;
      for_each_bit(fresh, [&](unsigned i) {
        known[size] = keys[i];
        numbers[i] = slots[places[i]] = size++;
      });
      for_each_bit(all & ~fresh, [&](unsigned i) {
        numbers[i] = numbers[numbers[i] >= base ? numbers[i] - base : i];
      });
    }
    hashed_ += size - base;
    size_ = size;
    return fresh;
  }

  void grow(const Key* known) {
    const std::size_t slots = slots_.size();
    resize(slots * (slots < 1 << 15 ? 8 : slots >= 1 << 19 ? 2 : seldom_repeat() ? 16 : 4), known);
  }

  void resize(std::size_t count, const Key* known) {
    count = std::min(count, most_slots_);
    if (count > no_number) fail<out_of_memory>("fold", "one table cannot hold ", size_, " groups");
    slots_ = {};
    slots_ = {stream_, count, uninitialized};
    // Other threads would leave their parts in their own caches.
    std::uint32_t* slots = slots_.data();
    std::fill_n(slots, count, 0);
    shift_ = 64 - std::countr_zero(count);
    // A key that is not in its first slot costs a mispredicted branch. That matters most in a small
    // table, where empty slots are also cheapest, and only while many rows are still to come.
    const std::size_t sparseness = count <= 1 << 15 ? 16 : count <= 1 << 20 ? 8 : 3;
    most_hashed_ = count == most_slots_ ? count : count / sparseness;
    for (std::uint32_t number = 1; number < size_; ++number) {
      if (in_window(known[number])) continue;
      std::size_t at = home_of(known[number]);
      while (slots[at] != 0) at = (at + 1) & (count - 1);
      slots[at] = number;
    }
  }

  const stream& stream_;
  const std::size_t most_slots_;
  const std::uint64_t seed_ = draw_seed();
  const key_window<Key> window_;
  vector<std::uint32_t> window_numbers_;
  vector<std::uint32_t> slots_;
  unsigned shift_ = 0;
  std::size_t hashed_ = 0;
  std::size_t most_hashed_ = 0;
  std::size_t size_ = 0;
  std::size_t rows_ = 0;
  bool mostly_new_ = false;
};

}  // namespace bykey::detail::cpu
