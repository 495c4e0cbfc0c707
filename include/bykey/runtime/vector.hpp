#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <utility>
#include <vector>

#include <bykey/runtime/buffer.hpp>
#include <bykey/runtime/row_type.hpp>
#include <bykey/runtime/span.hpp>

namespace bykey {

/// Asks for elements that are left as the memory was.
inline constexpr struct uninitialized_t {
} uninitialized;

namespace detail {

/// Queues a copy of `from`, which lies on the host or on the stream's device, to `to`.
void copy_in(const stream& s, void* to, const void* from, std::size_t bytes, device source,
             const allocation* owner);
/// Copies `from`, which lies on the host or on the stream's device, to the host, and waits.
void copy_out(const stream& s, void* to, const void* from, std::size_t bytes, device source);

}  // namespace detail

/// Copies an array to the host. Waits for the stream.
template <array_like Range>
std::vector<value_of<Range>> to_host(const stream& s, const Range& range) {
  const span from{range};
  using T = value_of<Range>;
  // std::vector<bool> holds bits, not bytes.
  std::vector<std::conditional_t<std::is_same_v<T, bool>, flag, T>> host(from.size());
  detail::copy_out(s, host.data(), from.data(), from.size() * sizeof(T), from.device());
  if constexpr (std::is_same_v<T, bool>) {
    return {host.begin(), host.end()};
  } else {
    return host;
  }
}

/// An array that owns its memory on one device. It knows the streams whose calls used it, so it
/// may be destroyed at any time.
template <class T>
class vector {
  static_assert(std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T>,
                "bykey::vector copies its elements as bytes");

 public:
  using value_type = T;

  vector() = default;
  vector(const stream& s, std::size_t size, uninitialized_t)
      : memory_{s, detail::checked_bytes(size, sizeof(T))}, size_{size}, device_{s.device()} {}
  /// `size` elements with all bytes zero.
  vector(const stream& s, std::size_t size) : vector{s, size, uninitialized} {
    detail::fill_bytes(s, data(), 0, size * sizeof(T));
  }
  /// A copy of an array on the host or on the stream's device.
  vector(const stream& s, span<const T> from) : vector{s, from.size(), uninitialized} {
    detail::copy_in(s, data(), from.data(), size_ * sizeof(T), from.device(), from.owner());
  }

  vector(vector&& other) noexcept { *this = std::move(other); }
  vector& operator=(vector&& other) noexcept {
    memory_ = std::exchange(other.memory_, {});
    size_ = std::exchange(other.size_, 0);
    device_ = other.device_;
    return *this;
  }

  T* data() { return memory_.template data<T>(); }
  const T* data() const { return memory_.template data<T>(); }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bykey::device device() const { return device_; }
  const detail::allocation* owner() const { return memory_.owner(); }

  /// `count` elements from `offset` on. Throws if they pass the end.
  span<T> slice(std::size_t offset, std::size_t count) {
    return span<T>{*this}.slice(offset, count);
  }
  span<const T> slice(std::size_t offset, std::size_t count) const {
    return span<const T>{*this}.slice(offset, count);
  }

  /// A copy on the host. Waits for the stream.
  std::vector<T> to_host(const stream& s) const { return bykey::to_host(s, *this); }

 private:
  detail::buffer memory_;
  std::size_t size_ = 0;
  bykey::device device_;
};

template <array_like Range>
vector(const stream&, Range&&) -> vector<value_of<Range>>;

}  // namespace bykey
