// Stable sorts, and searches in what they give. None waits.
//
// Keys are numbers or rows of numbers, which compare by their first element first. -0.0 equals
// +0.0, all NaNs are equal and above every number, and keys keep the bits they were given.
// Indices are 64-bit integers, or 32-bit ones where they fit.
#pragma once

#include <concepts>
#include <cstdint>

#include <bykey/core/key_order.hpp>
#include <bykey/inputs.hpp>
#include <bykey/runtime/into.hpp>
#include <bykey/runtime/vector.hpp>

namespace bykey {

/// Sorts in place.
void sort(const stream& s, const mutable_column& keys, sort_order order = sort_order::ascending);

/// Sorts in place, and moves each value with its key.
void sort_by_key(const stream& s, const mutable_column& keys, const mutable_column& values,
                 sort_order order = sort_order::ascending);

/// Lists the rows in the order of their keys.
void argsort(const stream& s, const column& keys, const mutable_column& indices,
             sort_order order = sort_order::ascending);

/// For each query, how many of `keys`, which are sorted in `order`, come before it.
void lower_bound(const stream& s, const column& keys, const input_column& queries,
                 const mutable_column& indices, sort_order order = sort_order::ascending);

/// For each query, how many of `keys`, which are sorted in `order`, come before it or equal it.
void upper_bound(const stream& s, const column& keys, const input_column& queries,
                 const mutable_column& indices, sort_order order = sort_order::ascending);

// The same on typed arrays.

namespace detail {

template <class Keys>
auto ordered_keys(Keys& keys) {
  static_assert(row_type_of<value_of<Keys>>.element != element_type::opaque,
                "a struct has no order: use numbers or a std::array of them as keys");
  return span{keys};
}

}  // namespace detail

template <array_like Keys>
void sort(const stream& s, Keys&& keys, sort_order order = sort_order::ascending) {
  sort(s, mutable_column{detail::ordered_keys(keys)}, order);
}

template <array_like Keys, array_like Values>
void sort_by_key(const stream& s, Keys&& keys, Values&& values,
                 sort_order order = sort_order::ascending) {
  sort_by_key(s, mutable_column{detail::ordered_keys(keys)}, mutable_column{values}, order);
}

template <array_like Keys, std::integral Index>
void argsort(const stream& s, const Keys& keys, outputs<Index> out,
             sort_order order = sort_order::ascending) {
  argsort(s, column{detail::ordered_keys(keys)}, std::get<0>(out.spans), order);
}

template <array_like Keys>
[[nodiscard]] vector<std::int64_t> argsort(const stream& s, const Keys& keys,
                                           sort_order order = sort_order::ascending) {
  auto indices = detail::new_output<std::int64_t>(s, std::size(keys));
  bykey::argsort(s, keys, into(indices), order);
  return indices;
}

template <array_like Keys, input_like Queries, std::integral Index>
  requires std::same_as<value_of<Keys>, input_value<Queries>>
void lower_bound(const stream& s, const Keys& keys, const Queries& queries, outputs<Index> out,
                 sort_order order = sort_order::ascending) {
  lower_bound(s, column{detail::ordered_keys(keys)}, queries, std::get<0>(out.spans), order);
}

template <array_like Keys, input_like Queries>
[[nodiscard]] vector<std::int64_t> lower_bound(const stream& s, const Keys& keys,
                                               const Queries& queries,
                                               sort_order order = sort_order::ascending) {
  auto indices = detail::new_output<std::int64_t>(s, std::size(queries));
  bykey::lower_bound(s, keys, queries, into(indices), order);
  return indices;
}

template <array_like Keys, input_like Queries, std::integral Index>
  requires std::same_as<value_of<Keys>, input_value<Queries>>
void upper_bound(const stream& s, const Keys& keys, const Queries& queries, outputs<Index> out,
                 sort_order order = sort_order::ascending) {
  upper_bound(s, column{detail::ordered_keys(keys)}, queries, std::get<0>(out.spans), order);
}

template <array_like Keys, input_like Queries>
[[nodiscard]] vector<std::int64_t> upper_bound(const stream& s, const Keys& keys,
                                               const Queries& queries,
                                               sort_order order = sort_order::ascending) {
  auto indices = detail::new_output<std::int64_t>(s, std::size(queries));
  bykey::upper_bound(s, keys, queries, into(indices), order);
  return indices;
}

}  // namespace bykey
