// One element of any type, read and written without ever wrapping around.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include <bykey/runtime/row_type.hpp>

namespace bykey::python {

inline constexpr std::int64_t not_a_time = std::numeric_limits<std::int64_t>::min();

/// Calls `visit(T{})` for the type `T` of an integer element, and returns its result.
template <class Visitor>
BYKEY_INLINE auto visit_integer(element_type element, const Visitor& visit) {
  switch (element) {
    case element_type::boolean: return visit(bool{});
    case element_type::int8: return visit(std::int8_t{});
    case element_type::int16: return visit(std::int16_t{});
    case element_type::int32: return visit(std::int32_t{});
    case element_type::int64: return visit(std::int64_t{});
    case element_type::uint8: return visit(std::uint8_t{});
    case element_type::uint16: return visit(std::uint16_t{});
    case element_type::uint32: return visit(std::uint32_t{});
    case element_type::uint64: return visit(std::uint64_t{});
    default: return visit(int128{});
  }
}

template <class Visitor>
BYKEY_INLINE auto visit_float(element_type element, const Visitor& visit) {
  switch (element) {
    case element_type::float16: return visit(half{});
    case element_type::bfloat16: return visit(bfloat16{});
    case element_type::float32: return visit(float{});
    default: return visit(double{});
  }
}

/// Elements of a type that is known at run time. A write returns whether it kept the value. If not,
/// it wrote the nearest float, or some integer.
struct numbers {
  void* data;
  element_type element;

  BYKEY_INLINE int128 integer(std::size_t i) const {
    return visit_integer(element, [&](auto zero) { return int128{at(zero, i)}; });
  }
  BYKEY_INLINE double real(std::size_t i) const {
    return visit_float(element, [&](auto zero) { return static_cast<double>(at(zero, i)); });
  }

  BYKEY_INLINE bool write(std::size_t i, int128 value) const {
    if (!is_floating(element)) return write_integer(i, value);
    const auto narrow = static_cast<std::int64_t>(value);
    if (narrow == value && narrow > -exact_in_double && narrow < exact_in_double) {
      return write_real(i, static_cast<double>(narrow));
    }
    const auto rounded = static_cast<double>(value);
    return write_real(i, rounded) && rounded < int128_limit &&
           static_cast<int128>(rounded) == value;
  }

  BYKEY_INLINE bool write(std::size_t i, double value) const {
    if (is_floating(element)) return write_real(i, value);
    const bool in_range = value >= -int128_limit && value < int128_limit;
    const int128 whole = in_range ? static_cast<int128>(value) : 0;
    return write_integer(i, whole) && static_cast<double>(whole) == value;
  }

 private:
  static constexpr std::int64_t exact_in_double = std::int64_t{1} << 53;
  static constexpr double int128_limit = 0x1p127;

  template <class T>
  BYKEY_INLINE T& at(T, std::size_t i) const {
    return static_cast<T*>(data)[i];
  }

  BYKEY_INLINE bool write_integer(std::size_t i, int128 value) const {
    return visit_integer(element, [&](auto zero) {
      at(zero, i) = static_cast<decltype(zero)>(value);
      return int128{at(zero, i)} == value;
    });
  }
  BYKEY_INLINE bool write_real(std::size_t i, double value) const {
    return visit_float(element, [&](auto zero) {
      at(zero, i) = static_cast<decltype(zero)>(value);
      return static_cast<double>(at(zero, i)) == value || value != value;
    });
  }
};

}  // namespace bykey::python
