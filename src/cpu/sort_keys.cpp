// Plain loops, which the compiler turns into each target's vectors.
#include "cpu/sort_keys.hpp"

#include <algorithm>

#include "cpu/scan_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sort_keys.cpp"
#include <hwy/contrib/sort/vqsort.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bykey::detail::cpu::HWY_NAMESPACE {
namespace {

template <class Order>
HWY_INLINE auto rank_at(Order order, const std::byte* keys, std::size_t i) {
  using word = typename Order::word;
  return order(load_as<word>(keys + i * sizeof(word)));
}

bool is_sorted(const key_format& format, const std::byte* keys, std::size_t count) {
  return format.visit([=]<class Order>(Order order) {
    for (std::size_t first = 1, block = 16; first < count; first += block, block = 512) {
      typename Order::word falls = 0;
      for (std::size_t i = first; i < std::min(first + block, count); ++i) {
        falls |= rank_at(order, keys, i) < rank_at(order, keys, i - 1);
      }
      if (falls != 0) return false;
    }
    return true;
  });
}

std::uint64_t varying_bits(const key_format& format, const std::byte* keys, std::size_t count,
                           const std::byte* reference) {
  return format.visit([=]<class Order>(Order order) -> std::uint64_t {
    const auto first = rank_at(order, reference, 0);
    typename Order::word varying = 0;
    for (std::size_t i = 0; i < count; ++i) varying |= rank_at(order, keys, i) ^ first;
    return varying;
  });
}

bool has_quicksort() { return HWY_TARGET != HWY_SCALAR && HWY_LANES(std::uint64_t) >= 4; }

template <class Integer>
void quicksort(Integer* keys, std::size_t count, bool descending = false) {
  const hwy::Sorter sorter;
  descending ? sorter(keys, count, hwy::SortDescending{})
             : sorter(keys, count, hwy::SortAscending{});
}

/// Sorts the keys' ranks, and turns those back into keys.
template <class Word>
bool quicksort_floats(key_order<Word, true> order, Word* keys, std::size_t count) {
  constexpr Word sign = sign_bit<Word>;
  const Word quiet_nan = order.infinity | order.infinity >> 1;
  Word unusual = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Word key = load_as<Word>(keys + i);
    unusual |= (key == sign) | ((Word(key & ~sign) > order.infinity) & (key != quiet_nan));
  }
  if (unusual != 0) return false;
  for (std::size_t i = 0; i < count; ++i) store_as(keys + i, order(load_as<Word>(keys + i)));
  quicksort(keys, count);
  for (std::size_t i = 0; i < count; ++i) {
    const Word rank = keys[i] ^ order.flip;
    const Word number = rank >= sign ? Word(rank - sign) : Word(Word(sign - rank) | sign);
    store_as(keys + i, rank == Word(~Word{0}) ? quiet_nan : number);
  }
  return true;
}

bool quicksort_keys(const key_format& format, std::byte* keys, std::size_t count) {
  return format.visit([=]<class Word, bool Floating>(key_order<Word, Floating> order) {
    if constexpr (Floating) return quicksort_floats(order, reinterpret_cast<Word*>(keys), count);
    if constexpr (!Floating && sizeof(Word) > 1) {
      const bool descending = order.flip % 2 != 0;
      const bool is_signed = (order.flip >= sign_bit<Word>) != descending;
      is_signed ? quicksort(reinterpret_cast<std::make_signed_t<Word>*>(keys), count, descending)
                : quicksort(reinterpret_cast<Word*>(keys), count, descending);
    }
    return sizeof(Word) > 1;
  });
}

void quicksort_rows(const key_format& format, const std::byte* keys, std::size_t count,
                    unsigned shift, unsigned row_bits, std::uint32_t* words) {
  format.visit([=](auto order) {
    for (std::size_t i = 0; i < count; ++i) {
      const auto rank = static_cast<std::uint32_t>(rank_at(order, keys, i) >> shift);
      words[i] = rank << row_bits | static_cast<std::uint32_t>(i);
    }
  });
  quicksort(words, count);
}

}  // namespace
}  // namespace bykey::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bykey::detail::cpu {

HWY_EXPORT(is_sorted);
HWY_EXPORT(varying_bits);
HWY_EXPORT(has_quicksort);
HWY_EXPORT(quicksort_keys);
HWY_EXPORT(quicksort_rows);

bool is_sorted(const key_format& format, const std::byte* keys, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(is_sorted)(format, keys, count);
}

std::uint64_t varying_bits(const key_format& format, const std::byte* keys, std::size_t count,
                           const std::byte* reference) {
  return HWY_DYNAMIC_DISPATCH(varying_bits)(format, keys, count, reference);
}

bool has_quicksort() { return HWY_DYNAMIC_DISPATCH(has_quicksort)(); }

bool quicksort_keys(const key_format& format, std::byte* keys, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(quicksort_keys)(format, keys, count);
}

void quicksort_rows(const key_format& format, const std::byte* keys, std::size_t count,
                    unsigned shift, unsigned row_bits, std::uint32_t* words) {
  HWY_DYNAMIC_DISPATCH(quicksort_rows)(format, keys, count, shift, row_bits, words);
}

}  // namespace bykey::detail::cpu
#endif
