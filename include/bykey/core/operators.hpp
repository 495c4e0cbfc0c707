// The built-in operators, as types and as run-time values.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <bykey/runtime/row_type.hpp>

namespace bykey {

enum class operation : std::uint8_t { plus, minimum, maximum };

namespace detail {

template <class Operator, class T, std::size_t N>
BYKEY_HOST_DEVICE constexpr std::array<T, N> by_element(const Operator& op, std::array<T, N> a,
                                                        const std::array<T, N>& b) {
  for (std::size_t i = 0; i < N; ++i) a[i] = op(a[i], b[i]);
  return a;
}

}  // namespace detail

/// Addition. Integers wrap around. All three operators take a `std::array` element by element.
struct plus {
  static constexpr operation code = operation::plus;

  template <class T>
  BYKEY_HOST_DEVICE constexpr T operator()(const T& a, const T& b) const {
    if constexpr (detail::is_std_array<T>) {
      return detail::by_element(*this, a, b);
    } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
      using bits = std::make_unsigned_t<T>;
      return static_cast<T>(static_cast<bits>(a) + static_cast<bits>(b));
    } else {
      return static_cast<T>(a + b);
    }
  }
};

namespace detail {

/// Whether `a` comes before `b`, with -0.0 before +0.0, so that the operands' order never shows.
template <class T>
BYKEY_HOST_DEVICE constexpr bool comes_before(const T& a, const T& b) {
  if constexpr (is_floating(row_type_of<T>.element)) {
    if (a == b) return bit_cast<std::uint32_t>(float(a)) > bit_cast<std::uint32_t>(float(b));
  }
  return a < b;
}

template <class T>
BYKEY_HOST_DEVICE constexpr bool is_nan(const T& value) {
  if constexpr (is_floating(row_type_of<T>.element)) return !(value <= value);
  return false;
}

}  // namespace detail

/// The smaller operand. NaN is passed on.
struct minimum {
  static constexpr operation code = operation::minimum;

  template <class T>
  BYKEY_HOST_DEVICE constexpr T operator()(const T& a, const T& b) const {
    if constexpr (detail::is_std_array<T>) {
      return detail::by_element(*this, a, b);
    } else {
      return detail::is_nan(b) || detail::comes_before(b, a) ? b : a;
    }
  }
};

/// The larger operand. NaN is passed on.
struct maximum {
  static constexpr operation code = operation::maximum;

  template <class T>
  BYKEY_HOST_DEVICE constexpr T operator()(const T& a, const T& b) const {
    if constexpr (detail::is_std_array<T>) {
      return detail::by_element(*this, a, b);
    } else {
      return detail::is_nan(b) || detail::comes_before(a, b) ? b : a;
    }
  }
};

namespace detail {

template <class Operator>
concept builtin_operator = std::is_same_v<Operator, plus> || std::is_same_v<Operator, minimum> ||
                           std::is_same_v<Operator, maximum>;

}  // namespace detail
}  // namespace bykey
