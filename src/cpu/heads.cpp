#include "cpu/heads.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/row_sizes.hpp"
#include "cpu/scan_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/heads.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/mask_bits-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace bykey::detail::cpu::HWY_NAMESPACE {
namespace {

constexpr bool has_vectors = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;
/// Whether the lanes that a mask leaves out are sure not to be touched.
constexpr bool has_masked_access = HWY_TARGET <= HWY_AVX3 && !HWY_MEM_OPS_MIGHT_FAULT;
/// How many rows are listed at a time.
constexpr std::size_t listed_rows = 1024;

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

/// `vector(i)` gives the marks of `Lanes` rows from row i on, and `one(i)` that of row i. Neither
/// is asked about row 0 if that `is_marked`.
template <std::size_t Lanes, class Vector, class One>
HWY_INLINE std::size_t mark(bool is_marked, std::size_t rows, std::uint64_t* heads,
                            const Vector& vector, const One& one) {
  std::size_t count = 0;
  const auto put = [&](std::size_t at, std::uint64_t bits) {
    heads[at / 64] = bits;
    count += hwy::PopCount(bits);
  };
  if (!has_vectors || rows <= Lanes) {
    for (std::size_t at = 0; at < rows; at += 64) {
      std::uint64_t bits = at == 0 && is_marked ? 1 : 0;
      for (std::size_t i = at + bits; i < std::min(at + 64, rows); ++i)
        bits |= std::uint64_t{one(i)} << (i - at);
      put(at, bits);
    }
    return count;
  }
  // A vector that would reach outside the rows overlaps its neighbour instead.
  const auto first_of_word = [&](std::size_t at) HWY_ATTR {
    return at == 0 && is_marked ? vector(1) << 1 | 1 : vector(at);
  };
  std::size_t at = 0;
  for (; at + 64 <= rows; at += 64) {
    std::uint64_t bits = first_of_word(at);
    HWY_UNROLL(8)
    for (std::size_t i = Lanes; i < 64; i += Lanes) bits |= vector(at + i) << i;
    put(at, bits);
  }
  if (at == rows) return count;
  const std::size_t left = rows - at;
  const std::uint64_t last = vector(rows - Lanes);
  if (left <= Lanes) {
    put(at, last >> (Lanes - left));
    return count;
  }
  std::uint64_t bits = first_of_word(at) | last << (left - Lanes);
  for (std::size_t i = Lanes; i + Lanes < left; i += Lanes) bits |= vector(at + i) << i;
  put(at, bits);
  return count;
}

[[gnu::flatten]] std::size_t mark_changes(const void* keys, const key_format& format,
                                          std::size_t rows, bool from_start, std::uint64_t* heads) {
  return format.visit([&]<class Order>(Order order) {
    using word = typename Order::word;
    const auto* words = static_cast<const word*>(keys);
    return mark<HWY_LANES(word)>(
        from_start, rows, heads, [=](std::size_t i) HWY_ATTR { return changes(words + i, order); },
        [=](std::size_t i) {
          return order(load_as<word>(words + i)) != order(load_as<word>(words + i - 1));
        });
  });
}

std::size_t mark_flags(const flag* flags, std::size_t rows, std::uint64_t* heads) {
  return mark<HWY_LANES(flag)>(
      false, rows, heads,
      [=](std::size_t i) HWY_ATTR -> std::uint64_t {
        const hn::ScalableTag<flag> d;
        return bits_of(d, hn::Not(hn::Eq(hn::LoadU(d, flags + i), hn::Zero(d))));
      },
      [=](std::size_t i) { return flags[i] != 0; });
}

/// Packs the marked ones of 64 words. Those of 1 and 2 bytes are packed in lanes of 4.
template <class Word>
struct packer {
  using tag = hn::ScalableTag<std::conditional_t<(sizeof(Word) < 4), std::uint32_t, Word>>;
  using vec = hn::Vec<tag>;
  static constexpr tag d{};
  static constexpr hn::Rebind<Word, tag> stored{};
  static constexpr std::size_t lanes = hn::MaxLanes(d);
  static constexpr std::uint64_t all_lanes = (std::uint64_t{1} << lanes) - 1;

  static HWY_INLINE vec widen(hn::Vec<decltype(stored)> v) {
    if constexpr (sizeof(Word) < 4) {
      return hn::PromoteTo(d, v);
    } else {
      return v;
    }
  }
  static HWY_INLINE auto pack(vec v, std::uint64_t bits) {
    if constexpr (sizeof(Word) < 4) {
      return hn::TruncateTo(stored, hn::Compress(v, mask_of(d, bits)));
    } else {
      return hn::Compress(v, mask_of(d, bits));
    }
  }

  /// `load(i)` gives the vector from word i on. Returns the end of what it packed, and may
  /// write one vector beyond.
  template <class Load>
  static HWY_INLINE Word* all(std::uint64_t marks, Word* to, const Load& load) {
    // On AMD a compress waits for its target register, so a group takes several.
    constexpr std::size_t group = 4;
    for (std::size_t first = 0; first < 64; first += group * lanes) {
      hn::Vec<decltype(stored)> packed[group];
      for (std::size_t i = 0, at = first; i < group; ++i, at += lanes) {
        packed[i] = pack(load(at), marks >> at & all_lanes);
      }
      for (std::size_t i = 0, at = first; i < group; ++i, at += lanes) {
        hn::StoreU(packed[i], stored, to);
        to += hwy::PopCount(marks >> at & all_lanes);
      }
    }
    return to;
  }

  /// Touches only the marked words and their places.
  static HWY_INLINE Word* exactly(std::uint64_t marks, const Word* from, Word* to) {
    for (; marks != 0; marks >>= lanes, from += lanes) {
      const std::uint64_t bits = marks & all_lanes;
      const auto packed = pack(widen(hn::MaskedLoad(mask_of(stored, bits), stored, from)), bits);
      const std::size_t count = hwy::PopCount(bits);
      hn::BlendedStore(packed, mask_of(stored, (std::uint64_t{1} << count) - 1), stored, to);
      to += count;
    }
    return to;
  }
};

/// Returns the number of marked rows. `to` has room for `rows` in whole words.
std::size_t list_marked(const std::uint64_t* heads, std::size_t rows, std::uint32_t* to) {
  std::uint32_t* next = to;
  for (std::size_t at = 0; at < rows; at += 64) {
    std::uint64_t marks = heads[at / 64];
    if constexpr (HWY_LANES(std::uint32_t) < 8) {
      for (; marks != 0; marks &= marks - 1) *next++ = at + std::countr_zero(marks);
    } else if (marks != 0) {
      using words = packer<std::uint32_t>;
      const auto first = hn::Add(hn::Iota(words::d, 0), hn::Set(words::d, at));
      next = words::all(marks, next, [&](std::size_t i) HWY_ATTR {
        return hn::Add(first, hn::Set(words::d, i));
      });
    }
  }
  return next - to;
}

/// Calls `use(first, list, count)` for each block of rows, from row `first` on, with its marked
/// rows, until `wanted` have been listed. A loop over each word's bits would end at a wrong guess.
template <class Use>
HWY_INLINE void for_each_list(const std::uint64_t* heads, std::size_t rows, std::size_t wanted,
                              const Use& use) {
  std::uint32_t list[listed_rows];
  for (std::size_t first = 0; first < rows && wanted > 0; first += listed_rows) {
    const std::size_t count = std::min(
        wanted, list_marked(heads + first / 64, std::min(listed_rows, rows - first), list));
    if (count > 0) use(first, list, count);
    wanted -= count;
  }
}

template <class Length>
void measure_as(const std::uint64_t* heads, std::size_t rows, std::size_t open, std::size_t count,
                Length* to) {
  Length* const end = to + count;
  std::size_t start = 0 - open;
  for_each_list(heads, rows, count,
                [&](std::size_t first, const std::uint32_t* ends, std::size_t runs) HWY_ATTR {
                  Length* const lengths = std::exchange(to, to + runs);
                  store_as(lengths, static_cast<Length>(first + ends[0] - start));
                  for (std::size_t i = 1; i < runs; ++i)
                    store_as<Length>(lengths + i, ends[i] - ends[i - 1]);
                  start = first + ends[runs - 1];
                });
  if (to != end) store_as(to, static_cast<Length>(rows - start));
}

void measure_runs(const std::uint64_t* heads, std::size_t rows, std::size_t open, std::size_t count,
                  std::size_t bytes, void* to) {
  if (bytes == 4) return measure_as(heads, rows, open, count, static_cast<std::uint32_t*>(to));
  measure_as(heads, rows, open, count, static_cast<std::uint64_t*>(to));
}

/// Copies the first `count` marked rows one by one.
HWY_NOINLINE void copy_listed(const std::byte* from, std::size_t bytes, std::size_t rows,
                              const std::uint64_t* heads, std::size_t count, std::byte* to) {
  for_each_list(heads, rows, count,
                [&](std::size_t first, const std::uint32_t* list, std::size_t listed) HWY_ATTR {
                  visit_size(bytes, [=, block = from + first * bytes](auto size) {
                    for (std::size_t i = 0; i < listed; ++i)
                      std::memcpy(to + i * size, block + list[i] * size, size);
                  });
                  to += listed * bytes;
                });
}

template <class Word>
HWY_NOINLINE void copy_words(const std::byte* from, std::size_t rows, const std::uint64_t* heads,
                             std::size_t count, std::byte* to) {
  using words = packer<Word>;
  const auto* all = reinterpret_cast<const Word*>(from);
  auto* next = reinterpret_cast<Word*>(to);
  const Word* end = next + count;
  std::size_t at = 0;
  for (; at + 64 <= rows && end - next >= 64; at += 64) {
    if (heads[at / 64] == 0) continue;
    next = words::all(heads[at / 64], next, [&](std::size_t i) HWY_ATTR {
      return words::widen(hn::LoadU(words::stored, all + at + i));
    });
  }
  for (; next != end; at += 64) {
    std::uint64_t bits = heads[at / 64];
    if constexpr (has_masked_access) {
      const auto marked = static_cast<std::ptrdiff_t>(hwy::PopCount(bits));
      if (marked > 8 && marked <= end - next)
        next = words::exactly(std::exchange(bits, 0), all + at, next);
    }
    for (; bits != 0 && next != end; bits &= bits - 1) {
      store_as(next++, load_as<Word>(all + at + std::countr_zero(bits)));
    }
  }
}

void copy_marked(const std::byte* from, std::size_t bytes, std::size_t rows,
                 const std::uint64_t* heads, std::size_t count, std::byte* to) {
  if constexpr (has_vectors) {
    if (bytes == 4) return copy_words<std::uint32_t>(from, rows, heads, count, to);
    if (bytes == 8) return copy_words<std::uint64_t>(from, rows, heads, count, to);
    if (bytes == 2) return copy_words<std::uint16_t>(from, rows, heads, count, to);
    if (bytes == 1) return copy_words<std::uint8_t>(from, rows, heads, count, to);
  }
  copy_listed(from, bytes, rows, heads, count, to);
}

void select_loops(head_loops* loops) {
  *loops = {mark_changes, mark_flags, measure_runs, copy_marked};
}

}  // namespace
}  // namespace bykey::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bykey::detail::cpu {

HWY_EXPORT(select_loops);

head_loops choose_head_loops() {
  head_loops best{};
  HWY_DYNAMIC_DISPATCH(select_loops)(&best);
  return best;
}

}  // namespace bykey::detail::cpu
#endif
