// One thread's groups. An index gives each key a number, in the order in which the keys come, and
// the keys and each lane's words lie in arrays by that number. The index holds only numbers. An
// empty slot holds 0, so the first key, which has that number, is in no slot.
//
// Rows are taken a block at a time. One loop without branches finds the keys that are in their
// first slot, so its loads overlap; a second settles the rest; then each lane has a loop of its
// own.
#pragma once

#include <algorithm>
#include <bit>

#include <bykey/core/hash.hpp>
#include <bykey/core/row_source.hpp>

#include "core/fold_job.hpp"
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

/// Keys from `low` on that index an array, with no hash.
template <class Key>
struct key_window {
  Key low = 0;
  Key size = 0;
};

template <class Key>
class fold_table {
 public:
  /// For at most `most_rows` of `rows`. Writes the number of each row's group to `numbers`, unless
  /// that is null.
  fold_table(const stream& s, const fold_rows& rows, std::size_t most_rows,
             key_window<Key> window = {}, mutable_index_array numbers = {})
      : stream_{s},
        rows_{rows},
        most_rows_{most_rows},
        window_{window},
        numbers_of_rows_{numbers},
        window_numbers_{s, window.size > 0 ? window.size + std::size_t{1} : 0, no_number},
        groups_{s, rows, std::min<std::size_t>(most_rows, 1024) + ready_step} {
    resize_index(window.size > 0 ? 4 * block : 4096);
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
    std::fill_n(slots_.data(), slots_.size(), 0);
    return taken;
  }

  fold_result release() && {
    groups_.resize(stream_, size_);
    return std::move(groups_);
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
  static constexpr std::size_t ready_step = 4 * block;
  static constexpr std::uint32_t no_number = ~std::uint32_t{0};

  void add_block(std::size_t first, std::size_t count) {
    const Key* keys = static_cast<const Key*>(rows_.keys) + first;
    if (count == block && keys[0] == keys[block - 1] && is_one_run(keys)) return add_run(first);
    std::uint32_t numbers[block];
    std::uint64_t missed = ~std::uint64_t{0} >> (block - count);
    if (size_ > 0) {
      missed = window_.size > 0 ? look_in_window(keys, count, numbers)
                                : look_in_first_slots(keys, count, numbers);
      if (missed != 0) missed = reversed(missed) >> (block - count);
    }
    const auto for_each_miss = [&](const auto& body) {
      for (std::uint64_t rest = missed; rest != 0; rest &= rest - 1) body(std::countr_zero(rest));
    };
    if (missed != 0) number_keys(keys, missed, numbers);
    note_numbers(first, count, numbers);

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

  static bool is_one_run(const Key* keys) {
    Key differences = 0;
    for (std::size_t i = 0; i < block; ++i) differences |= keys[i] ^ keys[0];
    return differences == 0;
  }

  /// A block of equal keys is folded in a register, where no store waits for the one before.
  void add_run(std::size_t first) {
    std::uint32_t numbers[block];
    number_keys(static_cast<const Key*>(rows_.keys) + first, 1, numbers);
    std::fill_n(numbers, block, numbers[0]);
    note_numbers(first, block, numbers);
    for (std::uint32_t index = 0; index < rows_.lane_count; ++index) {
      const lane& current = rows_.lanes[index];
      std::uint64_t& total = groups_.lanes[index].data<std::uint64_t>()[numbers[0]];
      current.visit([&](const auto read) {
        visit_op(current.op, [&](auto op) {
          std::uint64_t word = read(first);
          for (std::size_t i = 1; i < block && !current.first_wins; ++i) {
            word = combine(op, word, read(first + i));
          }
          total = combine(op, total, word);
        });
      });
    }
  }

  void note_numbers(std::size_t first, std::size_t count, const std::uint32_t* numbers) const {
    if (numbers_of_rows_.data == nullptr) return;
    const auto copy_to = [&]<class Index>(Index) {
      Index* to = static_cast<Index*>(numbers_of_rows_.data) + first;
      count == block ? std::copy_n(numbers, block, to) : std::copy_n(numbers, count, to);
    };
    size_of(numbers_of_rows_.element) == 4 ? copy_to(std::uint32_t{}) : copy_to(std::uint64_t{});
  }

  /// Both return a bit for each key whose number they did not find, the lowest for the last.
  [[gnu::noinline]] std::uint64_t look_in_first_slots(const Key* keys, std::size_t count,
                                                      std::uint32_t* __restrict numbers) const {
    const std::uint32_t* slots = slots_.data();
    const Key* known = groups_.keys.data<Key>();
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

  /// One multiplication: with a small table, the hash is much of the work.
  std::size_t home_of(Key key) const {
    const uint128 product = uint128{key ^ seed_} * 0x9E3779B97F4A7C15ULL;
    return static_cast<std::uint64_t>(product ^ product >> 64) >> shift_;
  }

  /// Numbers the keys that have a bit in `missed`, in order.
  void number_keys(const Key* keys, std::uint64_t missed, std::uint32_t* __restrict numbers) {
    make_room();
    Key* __restrict known = groups_.keys.data<Key>();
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

  bool in_window(Key key) const { return static_cast<Key>(key - window_.low) < window_.size; }

  /// For a block of new keys.
  void make_room() {
    if (size_ + block >= ready_) {
      if (size_ + ready_step > groups_.size()) {
        groups_.resize(stream_,
                       std::min((size_ < 1 << 16 ? 8 : 2) * size_, most_rows_) + ready_step);
      }
      for (std::uint32_t index = 0; index < rows_.lane_count; ++index) {
        std::fill_n(groups_.lanes[index].data<std::uint64_t>() + size_, ready_step,
                    identity_of(rows_.lanes[index].op));
      }
      ready_ = size_ + ready_step;
    }
    if (hashed_ <= most_hashed_) return;
    resize_index(slots_.size() * (slots_.size() < 1 << 15 ? 8 : slots_.size() < 1 << 19 ? 4 : 2));
    const Key* known = groups_.keys.data<Key>();
    std::uint32_t* slots = slots_.data();
    const std::size_t mask = slots_.size() - 1;
    for (std::uint32_t number = 1; number < size_; ++number) {
      if (in_window(known[number])) continue;
      std::size_t at = home_of(known[number]);
      while (slots[at] != 0) at = (at + 1) & mask;
      slots[at] = number;
    }
  }

  void resize_index(std::size_t slots) {
    // A key that is not in its first slot costs a mispredicted branch. That matters most in a small
    // table, where empty slots are also cheapest, and only while many rows are still to come.
    const std::size_t most_useful = std::bit_ceil(2 * most_rows_ + block);
    slots = std::min(slots, most_useful);
    if (slots > no_number) fail<out_of_memory>("fold", "one table cannot hold ", size_, " groups");
    slots_ = {};
    slots_ = vector<std::uint32_t>{stream_, slots};
    shift_ = 64 - std::countr_zero(slots);
    most_hashed_ = slots == most_useful ? slots
                                        : slots / (slots <= 1 << 15   ? 16
                                                   : slots <= 1 << 20 ? 8
                                                                      : 3);
  }

  const stream& stream_;
  const fold_rows rows_;
  const std::size_t most_rows_;
  const std::uint64_t seed_ = draw_seed();
  const key_window<Key> window_;
  const mutable_index_array numbers_of_rows_;
  vector<std::uint32_t> window_numbers_;
  vector<std::uint32_t> slots_;
  unsigned shift_ = 0;
  std::size_t hashed_ = 0;
  std::size_t most_hashed_ = 0;
  fold_result groups_;
  std::size_t size_ = 0;
  /// The words of groups up to here hold their operator's identity.
  std::size_t ready_ = 0;
};

}  // namespace bykey::detail::cpu
