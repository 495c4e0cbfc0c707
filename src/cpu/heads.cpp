#include "cpu/heads.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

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

/// Which of a vector of keys differ from the key before.
template <class Order>
HWY_INLINE std::uint64_t changes(const typename Order::word* keys, Order order) {
  using lane = hwy::MakeSigned<typename Order::word>;
  const hn::ScalableTag<lane> d;
  const auto key = hn::LoadU(d, reinterpret_cast<const lane*>(keys));
  const auto before = hn::LoadU(d, reinterpret_cast<const lane*>(keys - 1));
  auto same = hn::Eq(key, before);
  if constexpr (Order::floating) {
    const auto magnitude = hn::Set(d, hwy::LimitsMax<lane>());
    const auto infinity = hn::Set(d, static_cast<lane>(order.infinity));
    const auto zeros = hn::Eq(hn::And(hn::Or(key, before), magnitude), hn::Zero(d));
    const auto nans = hn::And(hn::Gt(hn::And(key, magnitude), infinity),
                              hn::Gt(hn::And(before, magnitude), infinity));
    same = hn::Or(same, hn::Or(zeros, nans));
  }
  return bits_of(d, hn::Not(same));
}

/// Marks the rows from `first` on, and any before. `vector(i)` gives the marks of `Lanes` rows from
/// row i on, and `one(i)` that of row i.
template <std::size_t Lanes, class Vector, class One>
HWY_INLINE std::size_t mark(std::size_t first, std::size_t rows, std::uint64_t* heads,
                            const Vector& vector, const One& one) {
  std::size_t count = 0;
  for (std::size_t at = 0; at < rows; at += 64) {
    const std::size_t end = std::min(at + 64, rows);
    std::uint64_t bits = at < first ? 1 : 0;
    if (!has_vectors || rows < first + Lanes) {
      for (std::size_t i = at + bits; i < end; ++i) bits |= std::uint64_t{one(i)} << (i - at);
    } else if (at >= first && at + 64 <= rows) {
      HWY_UNROLL(8)
      for (std::size_t i = 0; i < 64; i += Lanes) bits |= vector(at + i) << i;
    } else {
      // A vector that would reach outside the rows overlaps its neighbour instead.
      for (std::size_t i = at; i < end; i += Lanes) {
        const std::size_t from = std::clamp(i, first, rows - Lanes);
        const std::uint64_t found = vector(from);
        bits |= from >= at ? found << (from - at) : found >> (at - from);
      }
    }
    heads[at / 64] = bits;
    count += hwy::PopCount(bits);
  }
  return count;
}

std::size_t mark_changes(const void* keys, const key_format& format, std::size_t rows,
                         bool from_start, std::uint64_t* heads) {
  return format.visit([&]<class Order>(Order order) {
    using word = typename Order::word;
    const auto* words = static_cast<const word*>(keys);
    return mark<HWY_LANES(word)>(
        from_start ? 1 : 0, rows, heads,
        [=](std::size_t i) HWY_ATTR { return changes(words + i, order); },
        [=](std::size_t i) {
          return order(load_as<word>(words + i)) != order(load_as<word>(words + i - 1));
        });
  });
}

std::size_t mark_flags(const flag* flags, std::size_t rows, std::uint64_t* heads) {
  return mark<HWY_LANES(flag)>(
      0, rows, heads,
      [=](std::size_t i) HWY_ATTR {
        const hn::ScalableTag<flag> d;
        return bits_of(d, hn::Not(hn::Eq(hn::LoadU(d, flags + i), hn::Zero(d))));
      },
      [=](std::size_t i) { return flags[i] != 0; });
}

template <class Length>
void measure_as(const std::uint64_t* heads, std::size_t rows, std::size_t open, std::size_t count,
                Length* to) {
  Length* const end = to + count;
  std::size_t start = 0 - open;
  for (std::size_t first = 0; first < rows; first += 64) {
    for (std::uint64_t bits = heads[first / 64]; bits != 0 && to != end; bits &= bits - 1) {
      const std::size_t head = first + std::countr_zero(bits);
      store_as(to++, static_cast<Length>(head - std::exchange(start, head)));
    }
  }
  if (to != end) store_as(to, static_cast<Length>(rows - start));
}

void measure_runs(const std::uint64_t* heads, std::size_t rows, std::size_t open, std::size_t count,
                  std::size_t bytes, void* to) {
  if (bytes == 4) return measure_as(heads, rows, open, count, static_cast<std::uint32_t*>(to));
  measure_as(heads, rows, open, count, static_cast<std::uint64_t*>(to));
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
HWY_EXPORT(measure_runs);
HWY_EXPORT(copy_marked);

std::size_t mark_changes(const void* keys, const key_format& format, std::size_t rows,
                         bool from_start, std::uint64_t* heads) {
  return HWY_DYNAMIC_DISPATCH(mark_changes)(keys, format, rows, from_start, heads);
}

std::size_t mark_flags(const flag* flags, std::size_t rows, std::uint64_t* heads) {
  return HWY_DYNAMIC_DISPATCH(mark_flags)(flags, rows, heads);
}

void measure_runs(const std::uint64_t* heads, std::size_t rows, std::size_t open, std::size_t count,
                  std::size_t bytes, void* to) {
  HWY_DYNAMIC_DISPATCH(measure_runs)(heads, rows, open, count, bytes, to);
}

void copy_marked(const std::byte* from, std::size_t bytes, std::size_t rows,
                 const std::uint64_t* heads, std::size_t count, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(copy_marked)(from, bytes, rows, heads, count, to);
}

}  // namespace bykey::detail::cpu
#endif
