// Numbers whose type is known at run time.
#pragma once

#include <cstdint>
#include <cstring>

#include <bykey/runtime/row_type.hpp>

namespace bykey::testing::detail {

inline bool is_signed_integer(element_type type) {
  return type >= element_type::int8 && type <= element_type::int128;
}

template <class T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// The bits of a number, zero-extended.
inline uint128 load_bits(element_type type, const void* from) {
  switch (size_of(type)) {
    case 1: return load<std::uint8_t>(from);
    case 2: return load<std::uint16_t>(from);
    case 4: return load<std::uint32_t>(from);
    case 8: return load<std::uint64_t>(from);
    default: return load<uint128>(from);
  }
}

/// A floating-point number, exactly.
inline double load_real(element_type type, const void* from) {
  switch (type) {
    case element_type::float16: return load<half>(from);
    case element_type::bfloat16: return load<bfloat16>(from);
    case element_type::float32: return load<float>(from);
    default: return load<double>(from);
  }
}

/// Any integer, signed or not.
struct integer {
  uint128 magnitude;
  bool negative;

  /// The low bits of its two's complement.
  std::uint64_t wrapped() const {
    return static_cast<std::uint64_t>(negative ? -magnitude : magnitude);
  }
  friend bool operator==(const integer&, const integer&) = default;
};

inline integer load_integer(element_type type, const void* from) {
  const uint128 bits = load_bits(type, from);
  const uint128 sign = uint128{1} << (8 * size_of(type) - 1);
  const bool negative = is_signed_integer(type) && (bits & sign) != 0;
  return {negative ? 2 * sign - bits : bits, negative};
}

}  // namespace bykey::testing::detail
