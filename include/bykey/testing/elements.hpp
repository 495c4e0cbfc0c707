// How the kit sees inside an element: as a number, as members, or not at all.
#pragma once

#include <cstdint>
#include <tuple>
#include <type_traits>

#include <bykey/runtime/row_type.hpp>

// CUDA's own 16-bit numbers, known here without its headers.
struct __half;
struct __nv_bfloat16;

namespace bykey::testing::detail {

/// The type of a number, and `opaque` for anything else.
template <class T>
inline constexpr element_type number_type =
    bykey::detail::is_std_array<T> ? element_type::opaque : row_type_of<T>.element;
template <>
inline constexpr element_type number_type<::__half> = element_type::float16;
template <>
inline constexpr element_type number_type<::__nv_bfloat16> = element_type::bfloat16;

template <class T>
concept number = (number_type<std::remove_cv_t<T>> != element_type::opaque);

/// A pair, a tuple or a `std::array`.
template <class T>
concept tuple_like = requires { std::tuple_size<T>::value; };

/// Those of the members x, y, z and w that `value` has.
template <class T>
auto components(const T& value) {
  if constexpr (requires { &T::w, &T::z, &T::y; }) {
    return std::tie(value.x, value.y, value.z, value.w);
  } else if constexpr (requires { &T::z, &T::y; }) {
    return std::tie(value.x, value.y, value.z);
  } else if constexpr (requires { &T::y; }) {
    return std::tie(value.x, value.y);
  } else {
    return std::tie(value.x);
  }
}

template <class T>
using components_of = decltype(detail::components(std::declval<T>()));

template <class Tuple, class Member>
inline constexpr bool all_are = false;
template <class... Members, class Member>
inline constexpr bool all_are<std::tuple<const Members&...>, Member> =
    (std::is_same_v<Members, Member> && ...);

/// A type such as `float2`: numbers x, y, z and w of one type, and room for nothing else.
template <class T>
concept short_vector = number<decltype(T::x)> && all_are<components_of<T>, decltype(T::x)> &&
                       (sizeof(T) == sizeof(T::x) * std::tuple_size_v<components_of<T>>);

template <class T>
concept composite = tuple_like<T> || short_vector<T>;

/// Calls `visit` on each member, in order.
template <composite T, class Visit>
void for_each_member(const T& value, const Visit& visit) {
  if constexpr (bykey::detail::is_std_array<T>) {
    for (const auto& member : value) visit(member);
  } else if constexpr (short_vector<T>) {
    detail::for_each_member(detail::components(value), visit);
  } else {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      using std::get;
      (visit(get<Index>(value)), ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>{});
  }
}

/// `row_type_of`, extended to CUDA's 16-bit numbers and short vectors.
template <class T>
constexpr row_type shape_of() {
  if constexpr (number<T>) {
    return {number_type<T>};
  } else if constexpr (short_vector<T>) {
    return {number_type<decltype(T::x)>, std::tuple_size_v<components_of<T>>};
  } else {
    return row_type_of<T>;
  }
}

}  // namespace bykey::testing::detail
