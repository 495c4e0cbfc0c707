#pragma once

#include <compare>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include <bykey/runtime/portable.hpp>

namespace bykey {
namespace detail {

/// `std::bit_cast` for both back ends.
template <class To, class From>
BYKEY_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

}  // namespace detail

/// A 16-bit IEEE-style number. It converts to `float`, in which all arithmetic is done, and
/// rounds to the nearest value, ties to even.
template <int FractionBits>
class basic_float16 {
 public:
  static constexpr std::uint16_t infinity_bits = 0x7fff >> FractionBits << FractionBits;
  static constexpr std::uint16_t quiet_nan_bits = infinity_bits | 1 << (FractionBits - 1);

  basic_float16() = default;
  template <class Number>
    requires std::is_arithmetic_v<Number>
  BYKEY_HOST_DEVICE explicit basic_float16(Number value) : bits_{round(to_float(value))} {}

  BYKEY_HOST_DEVICE static constexpr basic_float16 from_bits(std::uint16_t bits) {
    basic_float16 number{};
    number.bits_ = bits;
    return number;
  }
  BYKEY_HOST_DEVICE constexpr std::uint16_t bits() const { return bits_; }

  BYKEY_HOST_DEVICE operator float() const {
    if constexpr (rebias == 0) return detail::bit_cast<float>(std::uint32_t{bits_} << 16);
    const std::uint32_t sign = (bits_ & 0x8000U) << 16;
    const std::uint32_t magnitude = bits_ & 0x7fffU;
    std::uint32_t wide = (magnitude << dropped_bits) + rebias;
    if (magnitude >= infinity_bits) {
      wide |= float_infinity;
    } else if (magnitude >> FractionBits == 0) {
      wide = detail::bit_cast<std::uint32_t>(detail::bit_cast<float>(subnormal_anchor + magnitude) -
                                             detail::bit_cast<float>(+subnormal_anchor));
    }
    return detail::bit_cast<float>(sign | wide);
  }

 private:
  static constexpr int dropped_bits = 23 - FractionBits;
  static constexpr std::uint32_t float_infinity = 0x7f800000;
  // What the two formats' exponent biases differ by, in place in a float.
  static constexpr std::uint32_t rebias = (128U - (1U << (14 - FractionBits))) << 23;
  // The float whose last place is worth our smallest subnormal.
  static constexpr std::uint32_t subnormal_anchor = rebias + ((dropped_bits + 1U) << 23);

  /// An inexact result is made odd, so that rounding it again is as good as rounding once.
  template <class Number>
  BYKEY_HOST_DEVICE static float to_float(Number value) {
    const auto nearest = static_cast<float>(value);
    const auto exact = static_cast<double>(value);
    const auto bits = detail::bit_cast<std::uint32_t>(nearest);
    if (!(nearest < exact || nearest > exact)) return nearest;
    const bool rounded_outward = exact > 0 ? nearest > exact : nearest < exact;
    return detail::bit_cast<float>((bits - (rounded_outward ? 1U : 0U)) | 1U);
  }

  BYKEY_HOST_DEVICE static std::uint16_t round(float value) {
    const auto bits = detail::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = bits & 0x7fffffffU;
    std::uint32_t narrow = quiet_nan_bits;
    if (rebias != 0 && magnitude < rebias + (1U << 23)) {
      const float sum =
          detail::bit_cast<float>(magnitude) + detail::bit_cast<float>(+subnormal_anchor);
      narrow = detail::bit_cast<std::uint32_t>(sum) - subnormal_anchor;
    } else if (magnitude <= float_infinity) {
      const std::uint32_t odd = magnitude >> dropped_bits & 1;
      narrow = (magnitude - rebias + (1U << (dropped_bits - 1)) - 1 + odd) >> dropped_bits;
      if (narrow > infinity_bits) narrow = infinity_bits;
    }
    return static_cast<std::uint16_t>((bits >> 16 & 0x8000U) | narrow);
  }

  std::uint16_t bits_;
};

/// IEEE binary16, laid out as CUDA's `__half`.
using half = basic_float16<10>;
/// The upper half of a `float`, laid out as CUDA's `__nv_bfloat16`.
using bfloat16 = basic_float16<7>;

}  // namespace bykey

template <int FractionBits>
struct std::numeric_limits<bykey::basic_float16<FractionBits>> {
  using type = bykey::basic_float16<FractionBits>;

  static constexpr bool is_specialized = true;
  static constexpr bool is_signed = true;
  static constexpr bool is_integer = false;
  static constexpr bool has_infinity = true;
  static constexpr bool has_quiet_NaN = true;
  static constexpr int digits = FractionBits + 1;

  static constexpr type min() { return type::from_bits(1 << FractionBits); }
  static constexpr type denorm_min() { return type::from_bits(1); }
  static constexpr type max() { return type::from_bits(type::infinity_bits - 1); }
  static constexpr type lowest() { return type::from_bits(0x8000 | (type::infinity_bits - 1)); }
  static constexpr type infinity() { return type::from_bits(type::infinity_bits); }
  static constexpr type quiet_NaN() { return type::from_bits(type::quiet_nan_bits); }
};
