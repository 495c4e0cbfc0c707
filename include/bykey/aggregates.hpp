// What `group_by` can work out for each group.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include <bykey/runtime/column.hpp>

namespace bykey {

enum class aggregation : std::uint8_t {
  sum,
  count,
  min,
  max,
  mean,
  variance,
  first,
  last,
  argmin,
  argmax,
};

/// One column of a group-by's result. `first` and `last` take values of any type. The others take
/// numbers of up to 64 bits, or rows of them, which they treat element by element.
struct aggregate {
  aggregation kind = aggregation::count;
  /// One row for each key. `count` has none.
  column values = {};
  /// `variance` divides by the group's size less this.
  std::uint32_t ddof = 1;
};

/// The type of an aggregate's result.
constexpr row_type result_type(aggregation kind, row_type values) {
  using enum element_type;
  switch (kind) {
    case aggregation::count: return {int64};
    case aggregation::sum:
      if (is_floating(values.element)) return {float64, values.width};
      return {values.element >= uint8 ? uint64 : int64, values.width};
    case aggregation::mean:
    case aggregation::variance: return {float64, values.width};
    case aggregation::argmin:
    case aggregation::argmax: return {int64, values.width};
    default: return values;
  }
}

/// An aggregate whose result has rows of type `Result`.
template <class Result>
struct typed_aggregate : aggregate {};

namespace detail {

/// `T` with each of its numbers replaced by an `Element`.
template <class T, class Element>
struct with_elements : std::type_identity<Element> {
  static_assert(row_type_of<T>.element != element_type::opaque && sizeof(T) <= 8,
                "this aggregate takes numbers of up to 64 bits, or a std::array of them");
};
template <class T, std::size_t N, class Element>
struct with_elements<std::array<T, N>, Element>
    : std::type_identity<std::array<typename with_elements<T, Element>::type, N>> {};

template <class Values, class Element>
using aggregate_to = typed_aggregate<typename with_elements<value_of<Values>, Element>::type>;

template <class Values,
          element_type Sum = result_type(aggregation::sum, row_type_of<value_of<Values>>).element>
using sum_element =
    std::conditional_t<is_floating(Sum), double,
                       std::conditional_t<Sum == element_type::int64, std::int64_t, std::uint64_t>>;

}  // namespace detail

/// Each refers to its values, which must outlive the call that it is given to.
namespace agg {

/// In 64 bits: integers wrap around, and floating-point numbers add up as `double`.
template <array_like Values>
detail::aggregate_to<Values, detail::sum_element<Values>> sum(const Values& values) {
  return {{aggregation::sum, values}};
}

/// The number of rows.
inline typed_aggregate<std::int64_t> count() { return {}; }

/// NaN is passed on, and -0.0 counts as less than +0.0.
template <array_like Values>
typed_aggregate<value_of<Values>> min(const Values& values) {
  return {{aggregation::min, values}};
}

/// NaN is passed on, and -0.0 counts as less than +0.0.
template <array_like Values>
typed_aggregate<value_of<Values>> max(const Values& values) {
  return {{aggregation::max, values}};
}

template <array_like Values>
detail::aggregate_to<Values, double> mean(const Values& values) {
  return {{aggregation::mean, values}};
}

/// That of a sample by default, and of a population with `ddof` 0. NaN for a group of at most
/// `ddof` rows.
template <array_like Values>
detail::aggregate_to<Values, double> variance(const Values& values, std::uint32_t ddof = 1) {
  return {{aggregation::variance, values, ddof}};
}

/// The value in the group's first row.
template <array_like Values>
typed_aggregate<value_of<Values>> first(const Values& values) {
  return {{aggregation::first, values}};
}

/// The value in the group's last row.
template <array_like Values>
typed_aggregate<value_of<Values>> last(const Values& values) {
  return {{aggregation::last, values}};
}

/// The first row that holds the group's `min`.
template <array_like Values>
detail::aggregate_to<Values, std::int64_t> argmin(const Values& values) {
  return {{aggregation::argmin, values}};
}

/// The first row that holds the group's `max`.
template <array_like Values>
detail::aggregate_to<Values, std::int64_t> argmax(const Values& values) {
  return {{aggregation::argmax, values}};
}

}  // namespace agg
}  // namespace bykey
