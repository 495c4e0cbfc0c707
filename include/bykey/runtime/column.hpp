#pragma once

#include <cstddef>
#include <type_traits>

#include <bykey/runtime/row_type.hpp>
#include <bykey/runtime/span.hpp>

namespace bykey {

template <class Void>
struct basic_column;

namespace detail {

/// A list of columns is never itself taken for a column.
template <class Range>
concept data_array = array_like<Range> && !std::same_as<value_of<Range>, basic_column<void>> &&
                     !std::same_as<value_of<Range>, basic_column<const void>>;

}  // namespace detail

/// A span whose type is known at run time: `size` rows of `type`, side by side on `device`.
template <class Void>
struct basic_column {
  Void* data = nullptr;
  std::size_t size = 0;
  row_type type;
  bykey::device device;
  const detail::allocation* owner = nullptr;

  basic_column() = default;
  basic_column(Void* rows, std::size_t count, row_type of, bykey::device where,
               const detail::allocation* block = nullptr)
      : data{rows}, size{count}, type{of}, device{where}, owner{block} {}

  template <detail::data_array Range>
    requires std::convertible_to<detail::element_of<Range>*, Void*>
  basic_column(Range&& range) : type{row_type_of<value_of<Range>>} {
    const span<detail::element_of<Range>> all{range};
    data = all.data();
    size = all.size();
    device = all.device();
    owner = all.owner();
  }

  template <class Other>
    requires(std::is_const_v<Void> && !std::is_const_v<Other>)
  basic_column(const basic_column<Other>& other)
      : basic_column{other.data, other.size, other.type, other.device, other.owner} {}

  std::size_t bytes() const { return size * type.bytes(); }
};

/// An input.
using column = basic_column<const void>;
/// An output.
using mutable_column = basic_column<void>;

}  // namespace bykey
