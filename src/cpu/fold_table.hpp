// One thread's groups. An index gives each key a number, in the order in which the keys come, and
// the keys and each lane's words lie in arrays by that number.
//
// Rows are taken a block at a time. One loop without branches finds the keys that are in their
// first slot, so its loads overlap; a second settles the rest; then each lane has a loop of its
// own.
#pragma once

#include <algorithm>
#include <bit>

#include <bykey/core/hash.hpp>

#include "core/fold_job.hpp"

namespace bykey::detail::cpu {

/// Calls `store(i, load(i))` for each i below `count`. Where loads may not pass a store whose
/// address is unknown, loading several items first keeps each from waiting for the one before.
template <class Load, class Store>
[[gnu::always_inline]] inline void load_then_store(std::size_t count, const Load& load,
                                                   const Store& store) {
  std::size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const auto a = load(i), b = load(i + 1), c = load(i + 2), d = load(i + 3);
    asm volatile("" ::: "memory");
    store(i, a), store(i + 1, b), store(i + 2, c), store(i + 3, d);
  }
  for (; i < count; ++i) store(i, load(i));
}

/// Keys from `low` on that index an array, with no hash.
template <class Key>
struct key_window {
  Key low = 0;
  Key size = 0;
};

template <class Key>
class fold_table {
 public:
  fold_table(const stream& s, const fold_rows& rows, key_window<Key> window = {})
      : stream_{s},
        rows_{rows},
        window_{window},
        window_numbers_{s, window.size > 0 ? window.size + std::size_t{1} : 0, no_number},
        groups_{s, rows, 0} {
    resize_index(fewest_slots);
  }

  std::size_t size() const { return size_; }

  void add(std::size_t begin, std::size_t end) {
    for (; begin < end; begin += block) add_block(begin, std::min(block, end - begin));
  }

  /// Hands the groups over, and starts again with an index of the same size.
  fold_result take() {
    fold_result taken{stream_, rows_, size_};
    copy_groups(groups_, size_, taken, 0);
    size_ = hashed_ = ready_ = 0;
    std::fill_n(slots_.data(), slots_.size(), slot{});
    return taken;
  }

  static void copy_groups(const fold_result& from, std::size_t count, fold_result& to,
                          std::size_t first) {
    std::copy_n(from.keys.data<Key>(), count, to.keys.data<Key>() + first);
    for (std::size_t i = 0; i < from.lanes.size(); ++i) {
      std::copy_n(from.lanes[i].data<std::uint64_t>(), count,
                  to.lanes[i].data<std::uint64_t>() + first);
    }
  }

 private:
  static constexpr std::size_t block = 64;
  static constexpr std::size_t fewest_slots = 256;
  static constexpr std::uint32_t no_number = ~std::uint32_t{0};

  struct slot {
    Key key = 0;
    std::uint32_t number = no_number;
  };

  void add_block(std::size_t first, std::size_t count) {
    const Key* keys = static_cast<const Key*>(rows_.keys) + first;
    std::uint32_t numbers[block];
    const std::uint64_t missed = window_.size > 0 ? look_in_window(keys, count, numbers)
                                                  : look_in_first_slots(keys, count, numbers);
    const auto for_each_miss = [&](const auto& body) {
      for (std::uint64_t rest = missed; rest != 0; rest &= rest - 1) {
        body(count - 1 - std::countr_zero(rest));
      }
    };
    if (missed != 0) make_room();
    for_each_miss([&](std::size_t i) { numbers[i] = number_of(keys[i]); });

    for (std::uint32_t index = 0; index < rows_.lane_count; ++index) {
      const lane& current = rows_.lanes[index];
      auto* words = groups_.lanes[index].data<std::uint64_t>();
      current.visit([&](const auto read) {
        if (current.first_wins) {
          return for_each_miss([&](std::size_t i) {
            words[numbers[i]] = std::min(words[numbers[i]], read(first + i));
          });
        }
        visit_op(current.op, [&](auto op) {
          load_then_store(
              count, [&](std::size_t i) { return words + numbers[i]; },
              [&](std::size_t i, std::uint64_t* word) {
                *word = combine(op, *word, read(first + i));
              });
        });
      });
    }
  }

  /// Both return a bit for each key whose number they did not find, the lowest for the last.
  std::uint64_t look_in_first_slots(const Key* keys, std::size_t count,
                                    std::uint32_t* __restrict numbers) const {
    const slot* slots = slots_.data();
    std::uint64_t missed = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) {
      const slot& found = slots[home_of(keys[i])];
      numbers[i] = found.number;
      missed = 2 * missed + ((found.key != keys[i]) | (found.number == no_number));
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

  /// One multiplication: with a small table, the hash is much of the work.
  std::size_t home_of(Key key) const {
    const uint128 product = uint128{key ^ seed_} * 0x9E3779B97F4A7C15ULL;
    return static_cast<std::uint64_t>(product ^ product >> 64) >> shift_;
  }

  slot& slot_of(Key key) {
    slot* slots = slots_.data();
    std::size_t at = home_of(key);
    while (slots[at].number != no_number && slots[at].key != key)
      at = (at + 1) & (slots_.size() - 1);
    return slots[at];
  }

  std::uint32_t number_of(Key key) {
    std::uint32_t* number = nullptr;
    if (const Key offset = key - window_.low; offset < window_.size) {
      number = window_numbers_.data() + offset;
    } else {
      slot& place = slot_of(key);
      place.key = key;
      number = &place.number;
      hashed_ += *number == no_number;
    }
    if (*number == no_number) {
      groups_.keys.data<Key>()[size_] = key;
      *number = static_cast<std::uint32_t>(size_++);
    }
    return *number;
  }

  /// For a block of new keys.
  void make_room() {
    if (size_ + block > ready_) {
      constexpr std::size_t step = 4 * block;
      if (size_ + step > groups_.keys.size()) groups_.resize(stream_, 2 * size_ + step);
      for (std::uint32_t index = 0; index < rows_.lane_count; ++index) {
        std::fill_n(groups_.lanes[index].data<std::uint64_t>() + size_, step,
                    identity_of(rows_.lanes[index].op));
      }
      ready_ = size_ + step;
    }
    if (hashed_ + block <= most_hashed_) return;
    const vector<slot> old = std::move(slots_);
    resize_index(old.size() * (old.size() < 1 << 14 ? 4 : 2));
    for (const slot& each : std::span{old.data(), old.size()}) {
      if (each.number != no_number) slot_of(each.key) = each;
    }
  }

  void resize_index(std::size_t slots) {
    if (slots > no_number) fail<out_of_memory>("fold", "one table cannot hold ", size_, " groups");
    slots_ = new_output<slot>(stream_, slots);
    std::fill_n(slots_.data(), slots, slot{});
    shift_ = 64 - std::countr_zero(slots);
    // A key that is not in its first slot costs a mispredicted branch. That matters most in a small
    // table, where empty slots are also cheapest.
    most_hashed_ = block + slots / (slots <= 1 << 14 ? 16 : slots <= 1 << 18 ? 4 : 2);
  }

  const stream& stream_;
  const fold_rows rows_;
  const std::uint64_t seed_ = draw_seed();
  const key_window<Key> window_;
  vector<std::uint32_t> window_numbers_;
  vector<slot> slots_;
  unsigned shift_ = 0;
  std::size_t hashed_ = 0;
  std::size_t most_hashed_ = 0;
  fold_result groups_;
  std::size_t size_ = 0;
  /// The words of groups up to here hold their operator's identity.
  std::size_t ready_ = 0;
};

}  // namespace bykey::detail::cpu
