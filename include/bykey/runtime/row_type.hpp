// Types as run-time values.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <type_traits>

#include <bykey/runtime/half.hpp>

namespace bykey {

__extension__ using int128 = __int128;
__extension__ using uint128 = unsigned __int128;

// clang-format off
enum class element_type : std::uint8_t {
  opaque,  ///< One byte of a user's struct.
  boolean,
  int8, int16, int32, int64, int128,
  uint8, uint16, uint32, uint64, uint128,
  float16, bfloat16, float32, float64,
};
// clang-format on

/// Bytes in one element.
BYKEY_HOST_DEVICE constexpr std::size_t size_of(element_type type) {
  // Two to the power of one hexadecimal digit, counted from the right.
  return std::size_t{1} << (0x3211'43210'43210'00 >> 4 * static_cast<int>(type) & 7);
}

BYKEY_HOST_DEVICE constexpr bool is_floating(element_type type) {
  return type >= element_type::float16;
}

/// `width` elements side by side. A scalar is a row of width 1.
struct row_type {
  element_type element = element_type::opaque;
  std::uint32_t width = 1;

  BYKEY_HOST_DEVICE constexpr std::size_t bytes() const { return size_of(element) * width; }
  friend constexpr bool operator==(row_type, row_type) = default;
};

/// Prints "int32", or "int32[3]".
std::ostream& operator<<(std::ostream& out, row_type type);

namespace detail {

template <class T>
inline constexpr bool is_std_array = false;
template <class T, std::size_t N>
inline constexpr bool is_std_array<std::array<T, N>> = true;

template <class T>
constexpr row_type describe() {
  using enum element_type;
  constexpr int log_size = __builtin_ctz(sizeof(T));
  if constexpr (std::is_enum_v<T>) {
    return describe<std::underlying_type_t<T>>();
  } else if constexpr (is_std_array<T>) {
    constexpr row_type inner = describe<typename T::value_type>();
    return {inner.element, static_cast<std::uint32_t>(inner.width * std::tuple_size_v<T>)};
  } else if constexpr (std::is_same_v<T, bool>) {
    return {boolean};
  } else if constexpr (std::is_integral_v<T> || std::is_same_v<T, bykey::int128> ||
                       std::is_same_v<T, bykey::uint128>) {
    return {static_cast<element_type>(static_cast<int>(T(-1) < T(1) ? int8 : uint8) + log_size)};
  } else if constexpr (std::is_same_v<T, half>) {
    return {float16};
  } else if constexpr (std::is_same_v<T, bykey::bfloat16>) {
    return {bfloat16};
  } else if constexpr (std::is_same_v<T, float>) {
    return {float32};
  } else if constexpr (std::is_same_v<T, double>) {
    return {float64};
  } else {
    return {opaque, sizeof(T)};
  }
}

}  // namespace detail

/// Numbers, enums and `std::array`s of them keep their element type. Any other type is opaque.
template <class T>
inline constexpr row_type row_type_of = detail::describe<std::remove_cv_t<T>>();

/// One byte that is 0 or 1. Inputs take any other value as 1.
using flag = std::uint8_t;

}  // namespace bykey
