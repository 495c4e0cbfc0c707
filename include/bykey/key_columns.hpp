// The keys and options of the calls on unsorted data: unique, group-by and joins.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <bykey/runtime/any_vector.hpp>
#include <bykey/runtime/into.hpp>

namespace bykey {

/// The order of a result's groups.
enum class order : std::uint8_t {
  /// By the first row that has each key.
  first_seen,
  /// By key, as `sort` has it. Of several key columns the first counts most.
  sorted,
  /// Whichever is fastest. It may differ from run to run.
  any,
};

/// How rows are brought together. Every plan gives the same result.
enum class group_plan : std::uint8_t {
  automatic,
  /// Each thread or block folds its rows into a table of its own, and those are merged.
  direct,
  /// Rows are first partitioned by hash, so that each partition's table fits a cache.
  one_pass,
  /// As above, with more partitions. The CPU makes them in one pass too.
  two_passes,
  /// The rows are sorted. Only first rows and counts can be had so; with other aggregates this is
  /// `automatic`.
  sorting,
  /// The rows are taken in three slices, as they are in more when memory is short.
  sliced,
};

/// For tests and measurements. No call needs it.
struct group_tuning {
  group_plan plan = group_plan::automatic;
  /// Takes the place of the estimate. The result is right however wrong this is.
  std::optional<std::size_t> expected_groups = {};
};

namespace detail {

template <class Range>
concept key_array = data_array<const Range>;

template <class Key>
constexpr row_type key_type_of() {
  static_assert(
      row_type_of<Key>.element != element_type::opaque ||
          std::has_unique_object_representations_v<Key>,
      "equal keys of this type can differ in their bytes (padding or floating-point members): "
      "pass its members as several key columns");
  return row_type_of<Key>;
}

/// What typed calls know of `Key`, which is one column's type or a `std::tuple` of several.
template <class Key>
struct key_traits {
  using vectors = vector<Key>;

  static std::vector<row_type> types() { return {key_type_of<Key>()}; }
  static vectors adopt(std::vector<any_vector> columns) {
    return std::move(columns[0]).template as<Key>();
  }
};

template <class... Key>
struct key_traits<std::tuple<Key...>> {
  using vectors = std::tuple<vector<Key>...>;

  static std::vector<row_type> types() { return {key_type_of<Key>()...}; }
  static vectors adopt(std::vector<any_vector> columns) {
    auto next = columns.begin();
    return vectors{std::move(*next++).template as<Key>()...};
  }
};

template <class Keys>
struct key_in {};
template <key_array Keys>
struct key_in<Keys> : std::type_identity<value_of<const Keys>> {
  static_assert(key_type_of<value_of<const Keys>>().width > 0);
};
template <class... Keys>
  requires(key_array<std::remove_cvref_t<Keys>> && ...)
struct key_in<std::tuple<Keys...>>
    : std::type_identity<std::tuple<typename key_in<std::remove_cvref_t<Keys>>::type...>> {};

}  // namespace detail

/// One array of keys, or a `std::tie` of several whose rows together are the keys.
template <class Keys>
concept keys_like = requires { typename detail::key_in<Keys>::type; };

/// The element type of an array of keys, or a `std::tuple` of those of several.
template <keys_like Keys>
using key_of = typename detail::key_in<Keys>::type;

template <class Keys, class Key>
concept keys_of_type = keys_like<Keys> && std::same_as<key_of<Keys>, Key>;

/// How calls return keys: a `vector`, or a `std::tuple` with one for each key column.
template <class Key>
using key_vectors = typename detail::key_traits<Key>::vectors;

/// One or more columns of one length, whose rows together are keys of at most 64 bytes.
class key_columns {
 public:
  key_columns(const column& keys) : only_{keys} {}
  key_columns(const mutable_column& keys) : only_{keys} {}
  key_columns(std::initializer_list<column> keys) : several_{keys} {}
  key_columns(std::vector<column> keys) : several_{std::move(keys)} {}
  template <keys_like Keys>
  key_columns(const Keys& keys) {
    if constexpr (detail::key_array<Keys>) {
      only_.emplace(keys);
    } else {
      std::apply([this](const auto&... each) { (several_.emplace_back(each), ...); }, keys);
    }
  }

  std::span<const column> columns() const {
    return only_ ? std::span{&*only_, 1} : std::span{several_};
  }
  /// The number of keys.
  std::size_t rows() const { return columns().empty() ? 0 : columns()[0].size; }
  std::vector<row_type> types() const {
    std::vector<row_type> types;
    for (const column& each : columns()) types.push_back(each.type);
    return types;
  }

 private:
  /// One column takes no allocation.
  std::optional<column> only_;
  std::vector<column> several_;
};

namespace detail {

template <class Void>
basic_column<Void> slice_of(basic_column<Void> rows, std::size_t first, std::size_t count) {
  using byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
  rows.data = static_cast<byte*>(rows.data) + first * rows.type.bytes();
  rows.size = count;
  return rows;
}

inline key_columns slice_of(const key_columns& keys, std::size_t first, std::size_t count) {
  if (keys.columns().size() == 1) return slice_of(keys.columns()[0], first, count);
  std::vector<column> columns;
  for (const column& each : keys.columns()) columns.push_back(slice_of(each, first, count));
  return columns;
}

inline std::vector<column> columns_in(const std::vector<any_vector>& vectors) {
  std::vector<column> columns;
  for (const any_vector& each : vectors) columns.push_back(each.view());
  return columns;
}

template <class... T>
std::vector<mutable_column> columns_of(const outputs<T...>& out) {
  return std::apply(
      [](const auto&... each) { return std::vector<mutable_column>{mutable_column{each}...}; },
      out.spans);
}

}  // namespace detail
}  // namespace bykey
