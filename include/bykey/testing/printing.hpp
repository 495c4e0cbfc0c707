// Values as text, in the kit's reports and in Catch2's own.
#pragma once

#include <cstddef>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <catch2/catch_tostring.hpp>

#include <bykey/runtime/vector.hpp>
#include <bykey/testing/elements.hpp>

namespace bykey::testing {

/// A value as text. Numbers of 8 to 128 bits are exact, a NaN shows its bits, and a range shows
/// its size and no more than its first few elements. Waits for the GPU that an array lies on.
template <class T>
std::string to_string(const T& value);

namespace detail {

/// How many elements of a range are shown.
inline constexpr std::size_t shown_elements = 8;

using printer = std::string (*)(const void*);

template <class T>
std::string print(const void* value) {
  return testing::to_string(*static_cast<const T*>(value));
}

std::string print_number(element_type type, const void* value);
std::string print_bytes(const void* value, std::size_t bytes);
std::string print_array(const void* data, std::size_t size, std::size_t stride, device where,
                        printer element);
/// Adds `item` to a list with commas.
void append_item(std::string& list, const std::string& item);
/// Closes `list`, which holds the first of `size` elements.
std::string close_list(std::string list, std::size_t size);

template <class T>
concept streamable = requires(std::ostream& out, const T& value) { out << value; };

/// One of bykey's tables, or anything else that lists its contents in the same way.
template <class T>
concept table = requires(const T& container, const stream& s) {
  typename T::key_type;
  container.items(s);
};

}  // namespace detail

template <class T>
std::string to_string(const T& value) {
  std::string list;
  if constexpr (detail::number<T> && !std::is_enum_v<T>) {
    return detail::print_number(detail::number_type<T>, &value);
  } else if constexpr (bykey::detail::device_range<const T>) {
    return detail::print_array(value.data(), value.size(), sizeof(value_of<const T>),
                               value.device(), detail::print<value_of<const T>>);
  } else if constexpr (detail::table<T>) {
    return "a table";
  } else if constexpr (std::ranges::forward_range<const T> && !detail::streamable<T>) {
    std::size_t shown = 0;
    for (const std::ranges::range_value_t<const T>& element : value) {
      if (shown++ == detail::shown_elements) break;
      detail::append_item(list, testing::to_string(element));
    }
    return detail::close_list(list, std::ranges::distance(value));
  } else if constexpr (detail::composite<T>) {
    detail::for_each_member(
        value, [&](const auto& member) { detail::append_item(list, testing::to_string(member)); });
    return "(" + list + ")";
  } else {
    std::string text = Catch::StringMaker<T>::convert(value);
    const bool unknown = text == "{?}" && std::is_trivially_copyable_v<T>;
    return unknown ? detail::print_bytes(std::addressof(value), sizeof value) : text;
  }
}

namespace detail {

template <class T>
struct string_maker {
  static std::string convert(const T& value) { return testing::to_string(value); }
};

}  // namespace detail
}  // namespace bykey::testing

namespace Catch {

template <class T>
  requires bykey::detail::device_range<const T> || bykey::testing::detail::short_vector<T> ||
           (bykey::testing::detail::number<T> && !std::is_enum_v<T> &&
            (std::is_class_v<T> || sizeof(T) == 16))
struct StringMaker<T> : bykey::testing::detail::string_maker<T> {};

#ifndef CATCH_CONFIG_ENABLE_PAIR_STRINGMAKER
template <class First, class Second>
struct StringMaker<std::pair<First, Second>>
    : bykey::testing::detail::string_maker<std::pair<First, Second>> {};
#endif

#ifndef CATCH_CONFIG_ENABLE_TUPLE_STRINGMAKER
template <class... Members>
struct StringMaker<std::tuple<Members...>>
    : bykey::testing::detail::string_maker<std::tuple<Members...>> {};
#endif

// nvcc always has the CUDA runtime's header. For g++, include it before this one.
#ifdef CUDART_VERSION
template <>
struct StringMaker<cudaError_t> {
  static std::string convert(cudaError_t status) {
    return std::string{cudaGetErrorName(status)} + " (" + cudaGetErrorString(status) + ")";
  }
};
#endif

}  // namespace Catch
