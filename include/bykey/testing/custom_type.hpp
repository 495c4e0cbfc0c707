// A user's type with no more abilities than a test gives it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include <bykey/runtime/portable.hpp>
#include <bykey/testing/printing.hpp>

namespace bykey::testing {

struct with_equality {};  ///< `==` and `!=`
struct with_order {};     ///< `<`
struct with_addition {};  ///< `+`, which wraps

/// An unsigned integer of `Bytes` bytes with only the `Operators` named. Every byte counts in
/// every operator, so code that copies or compares a part of it shows.
template <std::size_t Bytes, class... Operators>
struct custom_type {
  template <class Operator>
  static constexpr bool has = (std::is_same_v<Operator, Operators> || ...);

  /// The least significant first.
  std::uint8_t bytes[Bytes];

  /// `value`, cut or padded to size.
  BYKEY_HOST_DEVICE static constexpr custom_type from(std::uint64_t value) {
    custom_type made{};
    for (std::size_t i = 0; i < Bytes; ++i, value >>= 8) made.bytes[i] = value & 0xff;
    return made;
  }

  BYKEY_HOST_DEVICE constexpr bool operator==(const custom_type& other) const
    requires has<with_equality>
  {
    const std::size_t i = top_difference(other);
    return bytes[i] == other.bytes[i];
  }

  BYKEY_HOST_DEVICE constexpr bool operator<(const custom_type& other) const
    requires has<with_order>
  {
    const std::size_t i = top_difference(other);
    return bytes[i] < other.bytes[i];
  }

  BYKEY_HOST_DEVICE constexpr custom_type operator+(const custom_type& other) const
    requires has<with_addition>
  {
    custom_type sum{};
    unsigned carry = 0;
    for (std::size_t i = 0; i < Bytes; ++i, carry >>= 8) {
      carry += bytes[i] + other.bytes[i];
      sum.bytes[i] = carry & 0xff;
    }
    return sum;
  }

 private:
  /// The highest byte that differs, or 0.
  BYKEY_HOST_DEVICE constexpr std::size_t top_difference(const custom_type& other) const {
    std::size_t i = Bytes - 1;
    while (i > 0 && bytes[i] == other.bytes[i]) --i;
    return i;
  }
};

}  // namespace bykey::testing

template <std::size_t Bytes, class... Operators>
struct Catch::StringMaker<bykey::testing::custom_type<Bytes, Operators...>> {
  static std::string convert(const bykey::testing::custom_type<Bytes, Operators...>& value) {
    return bykey::testing::detail::print_bytes(value.bytes, Bytes);
  }
};
