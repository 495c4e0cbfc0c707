#include "cpu/heads.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/scan_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/heads.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bykey::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr bool has_vectors = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

template <class D>
HWY_INLINE std::uint64_t bits_of(D d, hn::Mask<D> mask) {
  std::uint8_t bytes[8];
  hn::StoreMaskBits(d, mask, bytes);
  // A load wider than the store would stall.
  hwy::UnsignedFromSize<(hn::MaxLanes(D{}) + 7) / 8> bits;
  std::memcpy(&bits, bytes, sizeof bits);
  return bits;
}

/// Which of 64 keys equal the key before.
template <class Order>
HWY_INLINE std::uint64_t repeats(const typename Order::word* keys, Order order) {
  using lane = hwy::MakeSigned<typename Order::word>;
  const hn::ScalableTag<lane> d;
  const auto* lanes = reinterpret_cast<const lane*>(keys);
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < 64; i += hn::Lanes(d)) {
    const auto key = hn::LoadU(d, lanes + i);
    const auto before = hn::LoadU(d, lanes + i - 1);
    auto same = hn::Eq(key, before);
    if constexpr (Order::floating) {
      const auto magnitude = hn::Set(d, hwy::LimitsMax<lane>());
      const auto infinity = hn::Set(d, static_cast<lane>(order.infinity));
      const auto zeros = hn::Eq(hn::And(hn::Or(key, before), magnitude), hn::Zero(d));
      const auto nans = hn::And(hn::Gt(hn::And(key, magnitude), infinity),
                                hn::Gt(hn::And(before, magnitude), infinity));
      same = hn::Or(same, hn::Or(zeros, nans));
    }
    bits |= bits_of(d, same) << i;
  }
  return bits;
}

template <class Order>
void mark_changes_in(const typename Order::word* keys, Order order, std::size_t rows,
                     bool from_start, std::uint64_t* heads) {
  using word = typename Order::word;
  for (std::size_t at = 0; at < rows; at += 64) {
    const bool opens = from_start && at == 0;
    if (has_vectors && !opens && at + 64 <= rows) {
      heads[at / 64] = ~repeats(keys + at, order);
      continue;
    }
    std::uint64_t bits = opens ? 1 : 0;
    for (std::size_t i = bits; i < std::min<std::size_t>(64, rows - at); ++i) {
      const word* key = keys + at + i;
      bits |= std::uint64_t{order(load_as<word>(key)) != order(load_as<word>(key - 1))} << i;
    }
    heads[at / 64] = bits;
  }
}

void mark_changes(const void* keys, const key_format& format, std::size_t rows, bool from_start,
                  std::uint64_t* heads) {
  format.visit([&]<class Order>(Order order) {
    mark_changes_in(static_cast<const typename Order::word*>(keys), order, rows, from_start, heads);
  });
}

void mark_flags(const flag* flags, std::size_t rows, std::uint64_t* heads) {
  const hn::ScalableTag<flag> d;
  for (std::size_t at = 0; at < rows; at += 64) {
    const std::size_t count = std::min<std::size_t>(64, rows - at);
    std::uint64_t bits = 0;
    std::size_t i = 0;
    for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
      bits |= bits_of(d, hn::Not(hn::Eq(hn::LoadU(d, flags + at + i), hn::Zero(d)))) << i;
    }
    for (; i < count; ++i) bits |= std::uint64_t{flags[at + i] != 0} << i;
    heads[at / 64] = bits;
  }
}

std::size_t count_heads(const std::uint64_t* heads, std::size_t words) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < words; ++i) count += hwy::PopCount(heads[i]);
  return count;
}

/// A compress writes a whole vector, so this stops while `to` has room for 64 more rows. Returns
/// the first row that it left, and lowers `count`.
template <class Word>
std::size_t compress(const std::byte* from, std::size_t rows, const std::uint64_t* heads,
                     std::size_t& count, std::byte* to) {
  const hn::ScalableTag<Word> d;
  constexpr std::size_t lanes = hn::MaxLanes(hn::ScalableTag<Word>{});
  constexpr std::size_t group = 4;
  const auto* words = reinterpret_cast<const Word*>(from);
  auto* next = reinterpret_cast<Word*>(to);
  const Word* end = next + count;
  std::size_t at = 0;
  for (; at + 64 <= rows && end - next >= 64; at += 64) {
    const std::uint64_t marks = heads[at / 64];
    if (marks == 0) continue;
    const auto bits_from = [=](std::size_t i) {
      return marks >> i & ((std::uint64_t{1} << lanes) - 1);
    };
    for (std::size_t first = 0; first < 64; first += group * lanes) {
      // On AMD a compress waits for its target register, so a group takes several.
      hn::Vec<decltype(d)> packed[group];
      for (std::size_t i = 0; i < group; ++i) {
        const std::uint64_t bits = bits_from(first + i * lanes);
        const auto mask = hn::LoadMaskBits(d, reinterpret_cast<const std::uint8_t*>(&bits));
        packed[i] = hn::Compress(hn::LoadU(d, words + at + first + i * lanes), mask);
      }
      for (std::size_t i = 0; i < group; ++i) {
        hn::StoreU(packed[i], d, next);
        next += hwy::PopCount(bits_from(first + i * lanes));
      }
    }
  }
  count = end - next;
  return at;
}

void copy_marked(const std::byte* from, std::size_t bytes, std::size_t rows,
                 const std::uint64_t* heads, std::size_t count, std::byte* to) {
  std::byte* const end = to + count * bytes;
  std::size_t at = 0;
  if (has_vectors && bytes == 4) at = compress<std::uint32_t>(from, rows, heads, count, to);
  if (has_vectors && bytes == 8) at = compress<std::uint64_t>(from, rows, heads, count, to);
  visit_size(bytes, [=](auto size) {
    std::byte* next = end - count * size;
    for (std::size_t first = at; next != end; first += 64) {
      for (std::uint64_t bits = heads[first / 64]; bits != 0 && next != end; bits &= bits - 1) {
        std::memcpy(next, from + (first + std::countr_zero(bits)) * size, size);
        next += size;
      }
    }
  });
}

}  // namespace
}  // namespace bykey::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bykey::detail::cpu {

HWY_EXPORT(mark_changes);
HWY_EXPORT(mark_flags);
HWY_EXPORT(count_heads);
HWY_EXPORT(copy_marked);

void mark_changes(const void* keys, const key_format& format, std::size_t rows, bool from_start,
                  std::uint64_t* heads) {
  HWY_DYNAMIC_DISPATCH(mark_changes)(keys, format, rows, from_start, heads);
}

void mark_flags(const flag* flags, std::size_t rows, std::uint64_t* heads) {
  HWY_DYNAMIC_DISPATCH(mark_flags)(flags, rows, heads);
}

std::size_t count_heads(const std::uint64_t* heads, std::size_t words) {
  return HWY_DYNAMIC_DISPATCH(count_heads)(heads, words);
}

void copy_marked(const std::byte* from, std::size_t bytes, std::size_t rows,
                 const std::uint64_t* heads, std::size_t count, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(copy_marked)(from, bytes, rows, heads, count, to);
}

}  // namespace bykey::detail::cpu
#endif
