// How loops and kernels read their inputs.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <bykey/runtime/column.hpp>
#include <bykey/runtime/loads.hpp>

namespace bykey::detail {

/// Rows that lie in memory or are computed. A row is read in equal parts.
struct row_source {
  /// If null, row i is the one part `first + i * step`.
  const std::byte* data = nullptr;
  /// Bytes from one row to the next; 0 repeats one row.
  std::size_t stride = 0;
  uint128 first = 0;
  uint128 step = 0;
  /// `first` and `step` hold the bits of doubles.
  bool floating = false;

  static row_source floats_from(double first, double step) {
    return {.first = bit_cast<std::uint64_t>(first),
            .step = bit_cast<std::uint64_t>(step),
            .floating = true};
  }

  template <class T>
  BYKEY_INLINE T at(std::size_t row, std::size_t part = 0) const {
    if constexpr (sizeof(T) <= sizeof first) {
      if (data == nullptr) return computed<T>(row);
    }
    return load_as<T>(data + row * stride + part * sizeof(T));
  }

  /// Whether the rows are a plain array of parts of this size.
  BYKEY_INLINE bool is_array_of(std::size_t part_bytes) const { return stride == part_bytes; }

  template <class T>
  BYKEY_INLINE T computed(std::size_t row) const {
    if constexpr (sizeof(T) == sizeof(float) || sizeof(T) == sizeof(double)) {
      if (floating) {
        using number = std::conditional_t<sizeof(T) == sizeof(float), float, double>;
        // Always fused, so that no compiler's choice shows in the result.
        const double value = ::fma(static_cast<double>(row), as_double(step), as_double(first));
        return bit_cast<T>(static_cast<number>(value));
      }
    }
    using word = std::conditional_t<(sizeof(T) > 8), uint128, std::uint64_t>;
    const word bits = static_cast<word>(first) + static_cast<word>(step) * row;
    T value;
    memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return value;
  }

 private:
  BYKEY_INLINE static double as_double(uint128 bits) {
    return bit_cast<double>(static_cast<std::uint64_t>(bits));
  }
};

/// Row numbers in an array of 32- or 64-bit integers.
template <class Void>
struct basic_index_array {
  Void* data = nullptr;
  element_type element = element_type::int64;

  basic_index_array() = default;
  explicit basic_index_array(const basic_column<Void>& indices)
      : data{indices.data}, element{indices.type.element} {}

  BYKEY_INLINE std::int64_t operator[](std::size_t i) const {
    if (element == element_type::int32) return static_cast<const std::int32_t*>(data)[i];
    if (element == element_type::uint32) return static_cast<const std::uint32_t*>(data)[i];
    return static_cast<const std::int64_t*>(data)[i];
  }
  BYKEY_INLINE void set(std::size_t i, std::size_t index) const {
    if (element == element_type::int32 || element == element_type::uint32) {
      static_cast<std::uint32_t*>(data)[i] = static_cast<std::uint32_t>(index);
    } else {
      static_cast<std::uint64_t*>(data)[i] = index;
    }
  }
};

using index_array = basic_index_array<const void>;
using mutable_index_array = basic_index_array<void>;

}  // namespace bykey::detail
