// The scan's loops for the built-in operators: vector code for values of up to 8 bytes, whose time
// does not depend on where the heads are.
#include <algorithm>
#include <array>
#include <bit>

#include "core/builtin_operators.hpp"
#include "core/ordered_kernels.hpp"
#include "cpu/row_loops.hpp"
#include "cpu/scan_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/scan_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/mask_bits-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace bykey::detail::cpu::HWY_NAMESPACE {
namespace {

/// The hardware's prefetcher is slow to start again at each chunk.
constexpr std::size_t lead_bytes = 2048;

/// The address may be past the array's end. `Locality` 3 asks for L1, and 2 for L2.
template <int Locality>
HWY_INLINE void prefetch(const void* base, std::size_t offset) {
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(base) + offset), 0,
                     Locality);
}

template <class V>
HWY_INLINE V apply(plus, V a, V b) {
  return hn::Add(a, b);
}

template <class Word, bool Floating, class V>
HWY_INLINE V apply(extreme<Word, Floating> op, V a, V b) {
  const hn::DFromV<V> d;
  const hn::RebindToSigned<decltype(d)> signed_d;
  using lane = hwy::MakeSigned<Word>;
  // Not every target compares unsigned lanes, so the ranks are signed.
  const auto flip = hn::Set(signed_d, static_cast<lane>(op.flip ^ sign_bit<Word>));
  const auto x = hn::BitCast(signed_d, a);
  const auto y = hn::BitCast(signed_d, b);
  if constexpr (Floating) {
    const auto magnitude = hn::Set(signed_d, hwy::LimitsMax<lane>());
    const auto infinity = hn::Set(signed_d, static_cast<lane>(op.infinity));
    const auto x_rank = hn::Xor(hn::Xor(x, flip), hn::And(hn::BroadcastSignBit(x), magnitude));
    const auto y_rank = hn::Xor(hn::Xor(y, flip), hn::And(hn::BroadcastSignBit(y), magnitude));
    const auto x_nan = hn::Gt(hn::And(x, magnitude), infinity);
    const auto y_nan = hn::Gt(hn::And(y, magnitude), infinity);
    return hn::BitCast(
        d, hn::IfThenElse(hn::Or(y_nan, hn::AndNot(x_nan, hn::Lt(y_rank, x_rank))), y, x));
  } else {
    return hn::BitCast(d, hn::IfThenElse(hn::Lt(hn::Xor(y, flip), hn::Xor(x, flip)), y, x));
  }
}

template <class Operator, class V>
HWY_INLINE auto fold_lanes(Operator op, V v) {
  if constexpr (hn::MaxLanes(hn::DFromV<V>{}) == 1) {
    return hn::GetLane(v);
  } else {
    const hn::Half<hn::DFromV<V>> half;
    return fold_lanes(op, apply(op, hn::LowerHalf(half, v), UpperHalf(half, v)));
  }
}

/// How values become lanes. Those of 1 and 2 bytes lie at the top of 32 bits, where they wrap
/// around and compare as they do by themselves.
template <class T>
struct lanes_of {
  using lane = std::conditional_t<(sizeof(T) < 4), std::uint32_t, T>;
  using tag = hn::ScalableTag<lane>;
  using vec = hn::Vec<tag>;
  static constexpr tag d{};
  static constexpr hn::Rebind<T, tag> stored{};
  static constexpr std::size_t count = hn::MaxLanes(d);
  static constexpr int shift = 8 * (sizeof(lane) - sizeof(T));

  static plus widen(plus op) { return op; }
  template <bool Floating>
  static extreme<lane, Floating> widen(extreme<T, Floating> op) {
    return {lane{op.infinity} << shift, lane{op.flip} << shift};
  }

  static HWY_INLINE vec all(const void* value) { return widen(hn::Set(stored, load_as<T>(value))); }
  static HWY_INLINE T value_of(lane bits) {
    if constexpr (shift > 0) bits >>= shift;
    return static_cast<T>(bits);
  }
  static HWY_INLINE vec load(const T* from) { return widen(hn::LoadU(stored, from)); }
  static HWY_INLINE void store(vec v, T* to) { hn::StoreU(narrow(v), stored, to); }

  static HWY_INLINE vec load_marked(const T* from, std::uint64_t marks) {
    return widen(hn::MaskedLoad(mask_of(stored, marks), stored, from));
  }

  /// Loads up to a vector of values, and any that follow before `end`.
  static HWY_INLINE vec load_some(const T* from, std::size_t some, [[maybe_unused]] const T* end) {
#if HWY_TARGET <= HWY_AVX3 && !HWY_MEM_OPS_MIGHT_FAULT
    return widen(hn::MaskedLoad(hn::FirstN(stored, some), stored, from));
#else
    if (static_cast<std::size_t>(end - from) >= count) return load(from);
    T padded[count] = {};
    std::copy_n(from, some, padded);
    return load(padded);
#endif
  }

  static HWY_INLINE void store_some(vec v, std::size_t some, T* to) {
#if HWY_TARGET <= HWY_AVX3 && !HWY_MEM_OPS_MIGHT_FAULT
    hn::BlendedStore(narrow(v), hn::FirstN(stored, some), stored, to);
#else
    T padded[count];
    store(v, padded);
    std::copy_n(padded, some, to);
#endif
  }

  /// Moves each lane up, and those at the top round to the bottom.
  static HWY_INLINE vec rotate(vec v, std::size_t distance) {
    const hn::RebindToUnsigned<tag> index_d;
    const auto from = hn::And(hn::Iota(index_d, count - distance), hn::Set(index_d, count - 1));
    return hn::TableLookupLanes(v, hn::IndicesFromVec(d, from));
  }

  static HWY_INLINE vec all_last(vec v) {
    const hn::RebindToUnsigned<tag> index_d;
    return hn::TableLookupLanes(v, hn::IndicesFromVec(d, hn::Set(index_d, count - 1)));
  }

 private:
  static HWY_INLINE vec widen(hn::Vec<decltype(stored)> v) {
    if constexpr (shift > 0) {
      return hn::ShiftLeft<shift>(hn::PromoteTo(d, v));
    } else {
      return v;
    }
  }
  static HWY_INLINE auto narrow(vec v) {
    if constexpr (shift > 0) {
      return hn::TruncateTo(stored, hn::ShiftRight<shift>(v));
    } else {
      return v;
    }
  }
};

template <class T, class Operator>
class vector_loops final : public scalar_loops<T, Operator> {
  using scalar = scalar_loops<T, Operator>;
  using io = lanes_of<T>;
  using vec = typename io::vec;
  static constexpr auto d = io::d;
  static constexpr std::size_t lanes = io::count;
  static constexpr int steps = std::countr_zero(lanes);
  static constexpr std::uint64_t all_lanes = (std::uint64_t{1} << lanes) - 1;

 public:
  using scalar::scalar;

  void fold(const void* values, std::size_t count, void* total) const override {
    if (count == 1) return scalar::fold(values, count, total);
    const T* from = static_cast<const T*>(values);
    const T found = total_of(this->op(), load_as<T>(from), from + 1, count - 1, from + count);
    is_nan(found) ? scalar::fold(values, count, total) : store_as(total, found);
  }

  void fold_segments(const void* values, const std::size_t* bounds, std::size_t count,
                     const void* initial, void*, void* results) const override {
    // Segments of one row gain nothing from vectors. Only a sum of floats would show the choice.
    if (!std::is_floating_point_v<T> && bounds[count] <= count) {
      return scalar::fold_segments(values, bounds, count, initial, nullptr, results);
    }
    const Operator op = this->op();
    const T first = load_as<T>(initial);
    const T* from = static_cast<const T*>(values);
    const T* end = from + bounds[count];
    T* to = static_cast<T*>(results);
    for (std::size_t i = 0; i < count; ++i) {
      const T found = total_of(op, first, from + bounds[i], bounds[i + 1] - bounds[i], end);
      store_as(to + i, found);
      if (is_nan(found)) scalar::fold_segments(values, bounds + i, 1, initial, nullptr, to + i);
    }
  }

  void scan(const void* values, const std::uint64_t* heads, std::size_t count, const void* initial,
            void* carry, void* results, const field& upcoming) const override {
    const T* from = static_cast<const T*>(values);
    T* to = static_cast<T*>(results);
    if (initial != nullptr)
      return scan_words<true>(from, heads, count, initial, carry, to, upcoming);
    scan_words<false>(from, heads, count, carry, carry, to, upcoming);
  }

 private:
  /// Vectors take the values out of order, which only an extreme's choice between two NaNs shows.
  bool is_nan([[maybe_unused]] T total) const {
    if constexpr (std::is_same_v<Operator, extreme<T, true>>) return this->op().is_nan(total);
    return false;
  }

  static HWY_INLINE T total_of(Operator scalar_op, T first, const T* from, std::size_t count,
                               [[maybe_unused]] const T* end) {
    const auto op = io::widen(scalar_op);
    const T neutral = std::is_same_v<Operator, plus> ? static_cast<T>(-T{}) : first;
    vec total = io::all(&neutral);
    if (count > 4 * lanes) {
      vec b = total, c = total, e = total;
      for (; count > 4 * lanes; count -= 4 * lanes, from += 4 * lanes) {
        total = apply(op, total, io::load(from));
        b = apply(op, b, io::load(from + lanes));
        c = apply(op, c, io::load(from + 2 * lanes));
        e = apply(op, e, io::load(from + 3 * lanes));
      }
      total = apply(op, apply(op, total, b), apply(op, c, e));
    }
#if HWY_TARGET <= HWY_AVX3 && !HWY_MEM_OPS_MIGHT_FAULT
    // Loads that may be empty cost less than a branch on a segment's length.
    const std::uint64_t rest = _bzhi_u64(~std::uint64_t{0}, count);
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < 4 * lanes; i += lanes) {
      total = hn::IfThenElse(mask_of(rest >> i),
                             apply(op, total, io::load_marked(from + i, rest >> i)), total);
    }
#else
    for (; count > lanes; count -= lanes, from += lanes) total = apply(op, total, io::load(from));
    total = hn::IfThenElse(hn::FirstN(d, count), apply(op, total, io::load_some(from, count, end)),
                           total);
#endif
    return static_cast<T>(scalar_op(first, io::value_of(fold_lanes(op, total))));
  }

  static HWY_INLINE auto mask_of(std::uint64_t bits) {
    return HWY_NAMESPACE::mask_of(d, lanes < 8 ? bits & all_lanes : bits);
  }

  /// The heads of 64 rows. `open[step]` marks the rows that may take in the row 2^step before them,
  /// as it is in the same vector and no head lies between.
  struct word_of_heads {
    explicit HWY_INLINE word_of_heads(std::uint64_t heads) : marks{heads} {
      open[0] = ~marks & ~std::uint64_t{0} / all_lanes * (all_lanes - 1);
      for (int step = 0; step + 1 < steps; ++step)
        open[step + 1] = open[step] & open[step] << (1 << step);
    }

    std::uint64_t marks;
    std::uint64_t open[steps];
  };

  /// Scans each of the vectors from row `i` of `heads` on by itself. Each step doubles how far back
  /// a lane has looked. Steps wait for each other, so several vectors take each together.
  template <class LaneOperator, std::size_t Count>
  static HWY_INLINE void scan_within(LaneOperator op, vec (&all)[Count], const word_of_heads& heads,
                                     std::size_t i) {
    HWY_UNROLL(4)
    for (int step = 0; step < steps; ++step) {
      HWY_UNROLL(4)
      for (std::size_t j = 0; j < Count; ++j) {
        const vec joined = apply(op, io::rotate(all[j], 1 << step), all[j]);
        all[j] = hn::IfThenElse(mask_of(heads.open[step] >> (i + j * lanes)), joined, all[j]);
      }
    }
  }

  /// Puts the rows before such a vector in front of it. Only one operation lies between one
  /// vector's `running` and the next.
  template <bool Exclusive, class LaneOperator>
  static HWY_INLINE vec carry_into(LaneOperator op, vec v, const word_of_heads& heads,
                                   std::size_t i, vec first, vec& running) {
    const std::uint64_t here = heads.marks >> i & all_lanes;
    const vec before = running;
    const vec last = io::all_last(v);
    running = hn::IfThenElse(mask_of((here - 1) >> 32), apply(op, before, last), last);
    v = hn::IfThenElse(mask_of((here - 1) & ~here), apply(op, before, v), v);
    if constexpr (Exclusive) {
      v = hn::IfThenElse(mask_of(1), before, io::rotate(v, 1));
      return hn::IfThenElse(mask_of(here), first, apply(op, first, v));
    }
    return v;
  }

  template <bool Exclusive>
  void scan_words(const T* from, const std::uint64_t* heads, std::size_t count, const void* initial,
                  const void* carry, T* to, const field upcoming) const {
    const auto op = io::widen(this->op());
    const vec first = io::all(initial);
    vec running = io::all(carry);
    std::size_t at = 0;
    for (; at + 64 <= count; at += 64) {
      // 64 rows of n bytes are n cache lines.
      for (std::size_t line = 0; line < sizeof(T); ++line)
        prefetch<3>(from + at, lead_bytes + 64 * line);
      for (std::size_t line = 0; line < upcoming.bytes; ++line)
        prefetch<2>(upcoming[at].data, 64 * line);
      const word_of_heads word{heads[at / 64]};
      for (std::size_t i = 0; i < 64; i += 4 * lanes) {
        vec all[4];
        for (std::size_t j = 0; j < 4; ++j) all[j] = io::load(from + at + i + j * lanes);
        scan_within(op, all, word, i);
        HWY_UNROLL(4)
        for (std::size_t j = 0; j < 4; ++j) {
          const std::size_t row = i + j * lanes;
          io::store(carry_into<Exclusive>(op, all[j], word, row, first, running), to + at + row);
        }
      }
    }
    if (at == count) return;
    const word_of_heads word{heads[at / 64]};
    for (; at < count; at += lanes) {
      const std::size_t some = std::min(lanes, count - at);
      vec one[]{io::load_some(from + at, some, from + count)};
      scan_within(op, one, word, at % 64);
      io::store_some(carry_into<Exclusive>(op, one[0], word, at % 64, first, running), some,
                     to + at);
    }
  }
};

/// The loops are never destroyed.
const scan_loops* new_loops(element_type element, operation code) {
  return visit_operator(element, code,
                        []<class T, class Operator>(T, Operator op) -> const scan_loops* {
                          // Vectors of two lanes gain nothing.
                          if constexpr (std::is_arithmetic_v<T> && sizeof(T) <= 8 &&
                                        HWY_TARGET != HWY_EMU128 && HWY_LANES(T) >= 4) {
                            return new vector_loops<T, Operator>{op};
                          } else {
                            return new scalar_loops<T, Operator>{op};
                          }
                        });
}

}  // namespace
}  // namespace bykey::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bykey::detail::cpu {

namespace {

HWY_EXPORT(new_loops);

constexpr std::array operations{operation::plus, operation::minimum, operation::maximum};
constexpr std::size_t element_types = static_cast<std::size_t>(element_type::float64) + 1;

[[gnu::noinline]] auto loops_of_all_numbers() {
  std::array<std::array<const scan_loops*, operations.size()>, element_types> all{};
  for (std::size_t element = 0; element < element_types; ++element) {
    for (const operation code : operations) {
      all[element][static_cast<std::size_t>(code)] =
          HWY_DYNAMIC_DISPATCH(new_loops)(static_cast<element_type>(element), code);
    }
  }
  return all;
}

[[gnu::noinline]] void scan_rows(const stream& s, const scan_job& job, row_type type,
                                 operation code) {
  visit_operator(type.element, code, [&]<class T>(T, auto op) {
    with_row_loops<T>(op, type.width, [&](const scan_loops& loops) { scan(s, job, loops); });
  });
}

}  // namespace

void scan_builtin(const stream& s, const scan_job& job, row_type type, operation code) {
  if (type.width != 1) return scan_rows(s, job, type, code);
  static const auto all = loops_of_all_numbers();
  scan(s, job, *all.at(static_cast<std::size_t>(type.element)).at(static_cast<std::size_t>(code)));
}

}  // namespace bykey::detail::cpu
#endif
