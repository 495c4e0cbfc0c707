#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include <bykey/runtime/buffer.hpp>
#include <bykey/runtime/row_type.hpp>
#include <bykey/runtime/span.hpp>

namespace bykey {

class any_vector;

/// Asks for elements that are left as the memory was.
inline constexpr struct uninitialized_t {
} uninitialized;

namespace detail {

/// Queues a copy of `from`, which lies on the host or on the stream's device, to `to`.
void copy_in(const stream& s, void* to, const void* from, std::size_t bytes, device source,
             const allocation* owner);
/// Copies `from`, which lies on the host or on the stream's device, to the host, and waits.
void copy_out(const stream& s, void* to, const void* from, std::size_t bytes, device source);
/// Queues setting `count` rows of `bytes` bytes to the host's `row`.
void fill_rows(const stream& s, void* to, std::size_t count, const void* row, std::size_t bytes);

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
  /// `size` copies of `value`.
  vector(const stream& s, std::size_t size, const T& value) : vector{s, size, uninitialized} {
    detail::fill_rows(s, data(), size, &value, sizeof(T));
  }
  vector(const stream& s, std::initializer_list<T> values) : vector{s, span<const T>{values}} {}
  /// A copy of a host range that is not contiguous, such as a `std::list` or a view.
  template <std::ranges::input_range Range>
    requires(!array_like<Range> && std::same_as<std::ranges::range_value_t<Range>, T>)
  vector(const stream& s, Range&& range) {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, flag, T>> host;
    std::ranges::copy(range, std::back_inserter(host));
    *this = vector{s, span<const T>{reinterpret_cast<const T*>(host.data()), host.size(), {}}};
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
  /// How many elements the present memory holds.
  std::size_t capacity() const { return memory_.size() / sizeof(T); }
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

  /// One element. Waits for the stream. Throws if `index` is past the end.
  T get(const stream& s, std::size_t index) const {
    check_index("vector::get", index);
    check_stream("vector::get", s);
    T value;
    detail::copy_to_host(s, &value, data() + index, sizeof(T));
    return value;
  }
  /// Queues a write of one element. Throws if `index` is past the end.
  void set(const stream& s, std::size_t index, const T& value) {
    check_index("vector::set", index);
    check_stream("vector::set", s);
    detail::fill_rows(s, data() + index, 1, &value, sizeof(T));
  }

  /// Keeps the first elements. Only growing past `capacity()` moves them, which ends the life of
  /// any span of them. Never waits.
  void resize(const stream& s, std::size_t size, uninitialized_t) {
    check_stream("vector::resize", s);
    if (size > capacity()) move_to(s, size);
    size_ = size;
  }
  /// New elements are copies of `value`.
  void resize(const stream& s, std::size_t size, const T& value) {
    const T kept_value = value;
    const std::size_t kept = std::min(size, size_);
    resize(s, size, uninitialized);
    size_ = kept;  // Filling may run out of memory.
    detail::fill_rows(s, data() + kept, size - kept, &kept_value, sizeof(T));
    size_ = size;
  }
  /// New elements have all bytes zero.
  void resize(const stream& s, std::size_t size) {
    const std::size_t kept = std::min(size, size_);
    resize(s, size, uninitialized);
    detail::fill_bytes(s, data() + kept, 0, (size - kept) * sizeof(T));
  }
  /// Moves the elements to memory of their own size.
  void shrink_to_fit(const stream& s) {
    check_stream("vector::shrink_to_fit", s);
    if (size_ < capacity()) move_to(s, size_);
  }

 private:
  friend class any_vector;

  vector(detail::buffer memory, std::size_t size, bykey::device where)
      : memory_{std::move(memory)}, size_{size}, device_{where} {}

  void check_index(const char* call, std::size_t index) const {
    if (index >= size_) detail::fail(call, "index is ", index, ", but the size is ", size_);
  }

  /// Also notes the stream as a user of the memory.
  void check_stream(const char* call, const stream& s) const {
    if (owner() == nullptr) return;
    if (device_ != s.device()) {
      detail::fail(call, "the vector is on ", device_, ", but the stream is on ", s.device());
    }
    owner()->use_on(s);
  }

  void move_to(const stream& s, std::size_t capacity) {
    detail::buffer memory = detail::buffer_to_grow_into(s, capacity, size_, sizeof(T));
    detail::copy_bytes(s, memory.data(), data(), size_ * sizeof(T));
    memory_ = std::move(memory);
    device_ = s.device();
  }

  detail::buffer memory_;
  std::size_t size_ = 0;
  bykey::device device_;
};

template <array_like Range>
vector(const stream&, Range&&) -> vector<value_of<Range>>;

namespace detail {

/// A vector for a call to write.
template <class T>
vector<T> new_output(const stream& s, std::size_t size) {
  return {s, size, uninitialized};
}

/// Cuts an output to the rows that were written, and gives memory back if most of it is unused.
template <class T>
vector<T> trimmed(const stream& s, vector<T> output, std::size_t size) {
  output.resize(s, size, uninitialized);
  if (size < output.capacity() / 2) output.shrink_to_fit(s);
  return output;
}

}  // namespace detail
}  // namespace bykey
