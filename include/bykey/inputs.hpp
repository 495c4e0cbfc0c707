// Inputs that need no memory, and the run-time type that takes them as well as arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include <bykey/core/row_source.hpp>
#include <bykey/runtime/column.hpp>

namespace bykey {
namespace detail {

class open_input;

constexpr bool can_count(element_type element) {
  return (element >= element_type::int8 && element <= element_type::uint128) ||
         element == element_type::float32 || element == element_type::float64;
}

}  // namespace detail

/// `size` times one value, on any device.
template <class T>
class constant {
 public:
  using value_type = T;

  constant(const T& value, std::size_t size) : value_{value}, size_{size} {}

  BYKEY_HOST_DEVICE std::size_t size() const { return size_; }
  BYKEY_HOST_DEVICE const T& operator[](std::size_t) const { return value_; }

 private:
  T value_;
  std::size_t size_;
};

/// `first`, `first + step`, and so on, on any device. Integers wrap around.
template <class T>
class counting {
  static constexpr element_type element = row_type_of<T>.element;
  static_assert(!detail::is_std_array<T> && detail::can_count(element),
                "bykey::counting takes integers, float and double");

 public:
  using value_type = T;
  using step_type = std::conditional_t<is_floating(element), double, std::int64_t>;

  counting(T first, std::size_t size, step_type step = 1) : size_{size} {
    if constexpr (is_floating(element)) {
      rows_ = detail::row_source::floats_from(first, step);
    } else {
      rows_ = {.first = static_cast<uint128>(first), .step = static_cast<uint128>(step)};
    }
  }

  BYKEY_HOST_DEVICE std::size_t size() const { return size_; }
  BYKEY_HOST_DEVICE T operator[](std::size_t index) const { return rows_.computed<T>(index); }

 private:
  friend class input_column;

  detail::row_source rows_;
  std::size_t size_;
};

template <class T>
counting(T, std::size_t) -> counting<T>;
template <class T, class Step>
counting(T, std::size_t, Step) -> counting<T>;

/// An input whose type is known at run time: a `column`, a constant or a count.
class input_column {
 public:
  input_column(const column& rows) : shape_{rows} {}
  input_column(const mutable_column& rows) : shape_{rows} {}
  template <array_like Range>
  input_column(const Range& range) : shape_{range} {}
  template <class T>
  input_column(const bykey::constant<T>& rows)
      : input_column{constant(row_type_of<T>, &rows[0], rows.size())} {}
  template <class T>
  input_column(const bykey::counting<T>& rows)
      : input_column{row_type_of<T>, rows.size(), kind::count} {
    computed_ = rows.rows_;
  }

  /// `size` times the row at `row` on the host, which is copied.
  static input_column constant(row_type type, const void* row, std::size_t size);
  /// `first`, `first + step`, and so on. Throws unless `type` is one integer, float or double.
  static input_column counting(row_type type, std::int64_t first, std::size_t size,
                               std::int64_t step = 1);

  std::size_t size() const { return shape_.size; }
  row_type type() const { return shape_.type; }
  /// Whether the rows lie in memory.
  bool is_stored() const { return kind_ == kind::stored; }
  /// Whether it was made from a constant.
  bool is_constant() const { return kind_ == kind::constant; }
  /// The rows in memory: none unless `is_stored()`.
  column stored() const { return is_stored() ? shape_ : column{nullptr, 0, type(), {}}; }

 private:
  friend class detail::open_input;

  enum class kind : std::uint8_t { stored, constant, count };

  input_column(row_type type, std::size_t size, kind which)
      : shape_{nullptr, size, type, {}}, kind_{which} {}

  column shape_;
  kind kind_ = kind::stored;
  /// A count, or in `first` a constant that fits there.
  detail::row_source computed_;
  std::vector<std::byte> wide_constant_;
};

namespace detail {

template <class Input>
inline constexpr bool is_computed = false;
template <class T>
inline constexpr bool is_computed<constant<T>> = true;
template <class T>
inline constexpr bool is_computed<counting<T>> = true;

/// What stands for an input inside a loop or kernel.
template <class Input>
auto view_of(const Input& input) {
  if constexpr (is_computed<Input>) {
    return input;
  } else {
    return span<const value_of<const Input>>{input};
  }
}

}  // namespace detail

/// An array, a `constant` or a `counting`.
template <class Input>
concept input_like = array_like<const Input> || detail::is_computed<Input>;

/// The element type of an input.
template <input_like Input>
using input_value = typename decltype(detail::view_of(std::declval<const Input&>()))::value_type;

}  // namespace bykey
