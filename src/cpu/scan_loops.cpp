// The scan's loops for the built-in operators: vector code for 4- and 8-byte values, whose time
// does not depend on where the heads are.
#include <bit>
#include <cstring>

#include "core/builtin_operators.hpp"
#include "core/ordered_kernels.hpp"
#include "cpu/row_loops.hpp"
#include "cpu/scan_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/scan_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bykey::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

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

template <class T, class Operator>
class vector_loops final : public scalar_loops<T, Operator> {
  using scalar = scalar_loops<T, Operator>;
  using tag = hn::ScalableTag<T>;
  using vec = hn::Vec<tag>;
  static constexpr tag d{};
  static constexpr std::size_t lanes = hn::MaxLanes(d);
  static constexpr std::uint64_t all_lanes = (std::uint64_t{1} << lanes) - 1;

 public:
  using scalar::scalar;

  /// Takes the values out of order, which only the choice between two NaNs could show.
  void fold(const void* values, std::size_t count, void* total) const override {
    constexpr std::size_t step = 2 * lanes;
    if (count < 2 * step) return scalar::fold(values, count, total);
    const Operator op = this->op();
    const T* from = static_cast<const T*>(values);
    vec low = hn::LoadU(d, from);
    vec high = hn::LoadU(d, from + lanes);
    std::size_t at = step;
    for (; at + step <= count; at += step) {
      low = apply(op, low, hn::LoadU(d, from + at));
      high = apply(op, high, hn::LoadU(d, from + at + lanes));
    }
    T rest[lanes + step];
    hn::StoreU(apply(op, low, high), d, rest);
    std::memcpy(rest + lanes, from + at, (count - at) * sizeof(T));
    scalar::fold(rest, lanes + count - at, total);
    if constexpr (std::is_same_v<Operator, extreme<T, true>>) {
      if (op.is_nan(load_as<T>(total))) scalar::fold(values, count, total);
    }
  }

  void scan(const void* values, const std::uint64_t* heads, std::size_t count, const void* initial,
            void* carry, void* results, const field& upcoming) const override {
    const T* from = static_cast<const T*>(values);
    T* to = static_cast<T*>(results);
    const std::size_t whole = count / 64 * 64;
    if (initial != nullptr) {
      scan_words<true>(from, heads, whole, load_as<T>(initial), carry, to, upcoming);
    } else {
      scan_words<false>(from, heads, whole, T{}, carry, to, upcoming);
    }
    scalar::scan(from + whole, heads + whole / 64, count - whole, initial, carry, to + whole, {});
  }

 private:
  static HWY_INLINE auto mask_of(std::uint64_t bits) {
    bits &= all_lanes;
    return hn::LoadMaskBits(d, reinterpret_cast<const std::uint8_t*>(&bits));
  }

  /// A bit for each of 64 rows that is at least `distance` lanes into its vector.
  static constexpr std::uint64_t lanes_from(std::size_t distance) {
    return ~std::uint64_t{0} / all_lanes * (all_lanes >> distance << distance);
  }

  static HWY_INLINE vec shift_up(vec v, std::size_t distance) {
    const hn::RebindToUnsigned<tag> index_d;
    const auto from = hn::And(hn::Iota(index_d, lanes - distance), hn::Set(index_d, lanes - 1));
    return hn::TableLookupLanes(v, hn::IndicesFromVec(d, from));
  }

  static HWY_INLINE vec last_lane(vec v) {
    const hn::RebindToUnsigned<tag> index_d;
    return hn::TableLookupLanes(v, hn::IndicesFromVec(d, hn::Set(index_d, lanes - 1)));
  }

  /// Within a vector, each step doubles how far back a lane has looked. `open[step]` marks the rows
  /// that may take in the row 2^step before them, as no head lies between.
  template <bool Exclusive>
  void scan_words(const T* from, const std::uint64_t* heads, std::size_t count, T initial,
                  void* carry, T* to, const field upcoming) const {
    constexpr int steps = std::countr_zero(lanes);
    const Operator op = this->op();
    const vec first = hn::Set(d, initial);
    vec running = hn::Set(d, load_as<T>(carry));
    for (std::size_t at = 0; at < count; at += 64) {
      // 64 rows of n bytes are n cache lines.
      for (std::size_t line = 0; line < sizeof(T); ++line)
        prefetch<3>(from + at, lead_bytes + 64 * line);
      for (std::size_t line = 0; line < upcoming.bytes; ++line)
        prefetch<2>(upcoming[at].data, 64 * line);
      const std::uint64_t marks = heads[at / 64];
      std::uint64_t open[steps] = {~marks & lanes_from(1)};
      for (int step = 0; step + 1 < steps; ++step)
        open[step + 1] = open[step] & open[step] << (1 << step);
      for (std::size_t i = 0; i < 64; i += lanes) {
        vec v = hn::LoadU(d, from + at + i);
        HWY_UNROLL(4)
        for (int step = 0; step < steps; ++step) {
          v = hn::IfThenElse(mask_of(open[step] >> i), apply(op, shift_up(v, 1 << step), v), v);
        }
        const std::uint64_t here = marks >> i;
        v = hn::IfThenElse(mask_of((here - 1) & ~here), apply(op, running, v), v);
        if constexpr (Exclusive) {
          const vec before = hn::IfThenElse(mask_of(1), running, shift_up(v, 1));
          hn::StoreU(hn::IfThenElse(mask_of(here), first, apply(op, first, before)), d,
                     to + at + i);
        } else {
          hn::StoreU(v, d, to + at + i);
        }
        running = last_lane(v);
      }
    }
    store_as(carry, hn::GetLane(running));
  }
};

std::unique_ptr<scan_loops> builtin_loops(element_type element, operation code) {
  return visit_operator(element, code,
                        []<class T, class Operator>(T, Operator op) -> std::unique_ptr<scan_loops> {
                          // Vectors of two lanes gain nothing.
                          if constexpr ((sizeof(T) == 4 || sizeof(T) == 8) &&
                                        HWY_TARGET != HWY_EMU128 && HWY_LANES(T) >= 4) {
                            return std::make_unique<vector_loops<T, Operator>>(op);
                          } else {
                            return std::make_unique<scalar_loops<T, Operator>>(op);
                          }
                        });
}

}  // namespace
}  // namespace bykey::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bykey::detail::cpu {

HWY_EXPORT(builtin_loops);

std::unique_ptr<scan_loops> builtin_loops(row_type type, operation code) {
  if (type.width == 1) return HWY_DYNAMIC_DISPATCH(builtin_loops)(type.element, code);
  return visit_operator(
      type.element, code,
      [&]<class T, class Operator>(T, Operator op) -> std::unique_ptr<scan_loops> {
        return loops_for_rows<T>(op, type.width);
      });
}

}  // namespace bykey::detail::cpu
#endif
