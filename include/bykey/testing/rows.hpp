// One side of a comparison, with its types erased so that the comparing is compiled only once.
//
// A side is one or more arrays of equal size, and row i is element i of each. An element is
// flattened to fields: its numbers, and any members that the kit cannot see into. Two rows are
// compared field by field, so a `std::map<int, float2>` can equal an array of keys beside an array
// of values, and padding is never read.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include <bykey/testing/printing.hpp>

namespace bykey::testing::detail {

/// What is known of a type that is neither a number nor made of members.
struct opaque_type {
  const std::type_info* id;
  std::size_t bytes;
  bool trivially_copyable;
  /// Whether equal values are taken to have equal bytes.
  bool unique_bytes;
  bool (*equal)(const void*, const void*) = nullptr;
  std::size_t (*hash)(const void*) = nullptr;
};

struct field {
  std::size_t offset;
  element_type type;
  const opaque_type* opaque = nullptr;

  friend bool operator==(const field&, const field&) = default;
};

struct element_layout {
  std::size_t bytes;
  printer print;
  std::vector<field> fields = {};
  /// How many of the fields make up the first member, if the element is a pair.
  std::size_t key_fields = 0;
};

template <class T>
opaque_type describe_opaque() {
  static_assert(std::equality_comparable<T> || std::is_trivially_copyable_v<T>,
                "to be compared, a type needs operator== or must be trivially copyable");
  opaque_type type{&typeid(T), sizeof(T), std::is_trivially_copyable_v<T>,
                   std::has_unique_object_representations_v<T> || !std::equality_comparable<T>};
  if constexpr (std::equality_comparable<T>) {
    type.equal = [](const void* a, const void* b) -> bool {
      return *static_cast<const T*>(a) == *static_cast<const T*>(b);
    };
    if constexpr (std::is_default_constructible_v<std::hash<T>>) {
      type.hash = [](const void* value) { return std::hash<T>{}(*static_cast<const T*>(value)); };
    }
  }
  return type;
}

template <class T>
void add_fields(std::vector<field>& fields, std::size_t offset) {
  if constexpr (number<T>) {
    fields.push_back({offset, number_type<T>});
  } else if constexpr (composite<T>) {
    const T sample{};
    detail::for_each_member(sample, [&]<class Member>(const Member& member) {
      const auto within = reinterpret_cast<const char*>(std::addressof(member)) -
                          reinterpret_cast<const char*>(std::addressof(sample));
      add_fields<Member>(fields, offset + within);
    });
  } else {
    static const opaque_type type = describe_opaque<T>();
    fields.push_back({offset, element_type::opaque, &type});
  }
}

template <class T>
element_layout layout_of() {
  element_layout layout{sizeof(T), print<T>};
  add_fields<T>(layout.fields, 0);
  if constexpr (tuple_like<T>) {
    if constexpr (std::tuple_size_v<T> == 2) {
      std::vector<field> key;
      add_fields<std::remove_cv_t<std::tuple_element_t<0, T>>>(key, 0);
      layout.key_fields = key.size();
    }
  }
  return layout;
}

struct erased_array {
  const void* data;
  std::size_t size;
  device where;
  element_layout layout;
};

/// Refers to an lvalue, and keeps an rvalue alive.
class rows {
 public:
  rows() = default;
  template <class T>
  rows(std::initializer_list<T> values) {
    add(std::vector<T>(values));
  }
  template <class Source>
    requires(!std::same_as<std::remove_cvref_t<Source>, rows>)
  rows(Source&& source) {
    add(std::forward<Source>(source));
  }

  std::vector<erased_array> arrays;
  /// For a table, in place of arrays: how to list it, and on which device if it says.
  std::function<rows(const stream&)> list;
  std::optional<device> table_device;

 private:
  template <class Source>
  void add(Source&& source) {
    using T = std::remove_cvref_t<Source>;
    if constexpr (!std::is_lvalue_reference_v<Source>) {
      const auto kept = std::make_shared<T>(std::forward<Source>(source));
      kept_.push_back(kept);
      add(*kept);
    } else if constexpr (table<T>) {
      list = [&source](const stream& s) { return rows(source.items(s)); };
      if constexpr (requires { source.device(); }) table_device = source.device();
    } else if constexpr (array_like<Source>) {
      const span<const value_of<Source>> all{source};
      arrays.push_back({all.data(), all.size(), all.device(), layout_of<value_of<Source>>()});
    } else if constexpr (std::ranges::input_range<Source>) {
      using value = std::ranges::range_value_t<Source>;
      std::vector<std::conditional_t<std::is_same_v<value, bool>, flag, value>> copy;
      std::ranges::copy(source, std::back_inserter(copy));
      add(std::move(copy));
    } else if constexpr (tuple_like<T>) {
      detail::for_each_member(source, [&](const auto& member) { add(member); });
    } else {
      arrays.push_back({std::addressof(source), 1, device::cpu(), layout_of<T>()});
    }
  }

  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace bykey::testing::detail
