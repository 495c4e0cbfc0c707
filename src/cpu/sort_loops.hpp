// The inner loops of the CPU's sort: the only part that depends on the types.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <bykey/runtime/function_ref.hpp>

#include "core/sort_job.hpp"

namespace bykey::detail::cpu {

struct sort_rows {
  std::byte* keys;
  std::byte* values;
};

/// Some bits of a key's order.
struct digit {
  unsigned shift;
  unsigned bits;

  std::size_t values() const { return std::size_t{1} << bits; }
  std::size_t of(std::uint64_t rank) const { return rank >> shift & (values() - 1); }
};

class sort_loops {
 public:
  virtual void count(const std::byte* keys, std::size_t count, digit by,
                     std::size_t* counts) const = 0;
  /// Moves each row to the place that `next` has for its digit, and advances that place. Rows
  /// without values get their numbers, from `first` on.
  virtual void scatter(sort_rows rows, std::size_t first, std::size_t count, digit by,
                       std::size_t* next, sort_rows to) const = 0;
  /// Row i of `to` becomes row `words[i] & mask`.
  virtual void gather(sort_rows rows, std::size_t count, const std::uint32_t* words,
                      std::uint32_t mask, sort_rows to) const = 0;
  /// Calls `tie(first, length)` for each run of two keys or more that agree from bit `shift` up.
  virtual void for_each_tie(const std::byte* keys, std::size_t count, unsigned shift,
                            function_ref<void(std::size_t, std::size_t)> tie) const = 0;
  virtual void insertion_sort(sort_rows rows, std::size_t count) const = 0;

 protected:
  ~sort_loops() = default;
};

template <class Order, class Value>
class typed_sort_loops final : public sort_loops {
  using key = typename Order::word;

 public:
  explicit typed_sort_loops(Order order) : order_{order} {}

  void count(const std::byte* keys, std::size_t count, digit by,
             std::size_t* counts) const override {
    const Order order = order_;
    std::fill_n(counts, by.values(), 0);
    for (std::size_t i = 0; i < count; ++i) ++counts[by.of(order(key_at(keys, i)))];
  }

  void scatter(sort_rows rows, std::size_t first, std::size_t count, digit by, std::size_t* next,
               sort_rows to) const override {
    const auto place = [=, order = order_](row each) {
      put(to, next[by.of(order(each.bits))]++, each);
    };
    if constexpr (bytes_of_value<Value> > 0) {
      if (rows.values == nullptr) {
        for (std::size_t i = 0; i < count; ++i)
          place({key_at(rows.keys, i), static_cast<Value>(first + i)});
        return;
      }
    }
    for (std::size_t i = 0; i < count; ++i) place(get(rows, i));
  }

  void gather(sort_rows rows, std::size_t count, const std::uint32_t* words, std::uint32_t mask,
              sort_rows to) const override {
    for (std::size_t i = 0; i < count; ++i) put(to, i, get(rows, words[i] & mask));
  }

  void for_each_tie(const std::byte* keys, std::size_t count, unsigned shift,
                    function_ref<void(std::size_t, std::size_t)> tie) const override {
    const auto top = [&, order = order_](std::size_t i) { return order(key_at(keys, i)) >> shift; };
    for (std::size_t i = 1; i < count; ++i) {
      if (top(i) != top(i - 1)) continue;
      const std::size_t first = i - 1;
      while (i < count && top(i) == top(first)) ++i;
      tie(first, i - first);
    }
  }

  void insertion_sort(sort_rows rows, std::size_t count) const override {
    const Order order = order_;
    for (std::size_t i = 1; i < count; ++i) {
      const row moving = get(rows, i);
      std::size_t place = i;
      for (; place > 0 && order(key_at(rows.keys, place - 1)) > order(moving.bits); --place) {
        put(rows, place, get(rows, place - 1));
      }
      put(rows, place, moving);
    }
  }

 private:
  struct row {
    key bits;
    Value value;
  };

  static key key_at(const std::byte* keys, std::size_t i) {
    return load_as<key>(keys + i * sizeof(key));
  }
  static row get(sort_rows rows, std::size_t i) {
    row each{key_at(rows.keys, i), {}};
    if constexpr (bytes_of_value<Value> > 0)
      each.value = load_as<Value>(rows.values + i * sizeof(Value));
    return each;
  }
  static void put(sort_rows rows, std::size_t i, row each) {
    store_as(rows.keys + i * sizeof(key), each.bits);
    if constexpr (bytes_of_value<Value> > 0) store_as(rows.values + i * sizeof(Value), each.value);
  }

  Order order_;
};

}  // namespace bykey::detail::cpu
