#pragma once

#include <concepts>
#include <cstddef>
#include <ranges>
#include <type_traits>

#include <bykey/runtime/device.hpp>
#include <bykey/runtime/error.hpp>
#include <bykey/runtime/portable.hpp>

namespace bykey {
namespace detail {

class allocation;

/// A `bykey::vector` or `bykey::span`.
template <class Range>
concept device_range = requires(Range& range) {
  { range.device() } -> std::same_as<device>;
  { range.owner() } -> std::same_as<const allocation*>;
};

template <class Range>
concept host_range = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range>;

}  // namespace detail

/// What calls take as an array: a `vector`, a `span`, or a contiguous host range.
template <class Range>
concept array_like = detail::device_range<Range> || detail::host_range<Range>;

namespace detail {

template <array_like Range>
using element_of = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

}  // namespace detail

/// The element type of an array, without `const`.
template <array_like Range>
using value_of = std::remove_cv_t<detail::element_of<Range>>;

/// Elements that lie side by side on one device. It owns nothing.
template <class T>
class span {
 public:
  using value_type = std::remove_cv_t<T>;

  span() = default;
  span(T* data, std::size_t size, bykey::device where, const detail::allocation* owner = nullptr)
      : data_{data}, size_{size}, device_{where}, owner_{owner} {}

  template <array_like Range>
    requires(!std::same_as<std::remove_cvref_t<Range>, span> &&
             std::same_as<value_of<Range>, value_type> &&
             std::convertible_to<detail::element_of<Range>*, T*>)
  span(Range&& range) : data_{std::data(range)}, size_{std::size(range)} {
    if constexpr (detail::device_range<Range>) {
      device_ = range.device();
      owner_ = range.owner();
    }
  }

  BYKEY_HOST_DEVICE T* data() const { return data_; }
  BYKEY_HOST_DEVICE std::size_t size() const { return size_; }
  BYKEY_HOST_DEVICE bool empty() const { return size_ == 0; }
  /// Only for code that runs on the span's device.
  BYKEY_HOST_DEVICE T& operator[](std::size_t index) const { return data_[index]; }
  bykey::device device() const { return device_; }
  /// The block of the vector that this is a part of, if any. Calls note their stream in it.
  const detail::allocation* owner() const { return owner_; }

  /// `count` elements from `offset` on. Throws if they pass the end.
  span slice(std::size_t offset, std::size_t count) const {
    if (offset > size_ || count > size_ - offset) {
      detail::fail("slice", "offset ", offset, " and count ", count, " pass the size ", size_);
    }
    return {data_ + offset, count, device_, owner_};
  }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
  bykey::device device_;
  const detail::allocation* owner_ = nullptr;
};

template <array_like Range>
span(Range&&) -> span<detail::element_of<Range>>;

}  // namespace bykey
