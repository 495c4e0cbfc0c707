#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include <bykey/runtime/column.hpp>
#include <bykey/runtime/vector.hpp>

namespace bykey {

/// A `vector` whose type is known at run time.
class any_vector {
 public:
  any_vector() = default;
  /// `size` rows that are left as the memory was.
  any_vector(const stream& s, std::size_t size, row_type type)
      : memory_{s, detail::checked_bytes(size, type.bytes())},
        size_{size},
        type_{type},
        device_{s.device()} {}

  any_vector(any_vector&& other) noexcept { *this = std::move(other); }
  any_vector& operator=(any_vector&& other) noexcept {
    memory_ = std::exchange(other.memory_, {});
    size_ = std::exchange(other.size_, 0);
    type_ = other.type_;
    device_ = other.device_;
    return *this;
  }

  template <class T = void>
  T* data() {
    return memory_.data<T>();
  }
  template <class T = void>
  const T* data() const {
    return memory_.data<T>();
  }
  std::size_t size() const { return size_; }
  row_type type() const { return type_; }
  bykey::device device() const { return device_; }

  mutable_column view() { return {data(), size_, type_, device_, memory_.owner()}; }
  column view() const { return {data(), size_, type_, device_, memory_.owner()}; }

  /// Makes room for `size` rows. Only that moves the rows, which ends the life of any view.
  void reserve(const stream& s, std::size_t size) {
    const std::size_t bytes = detail::checked_bytes(size, type_.bytes());
    if (memory_.owner() != nullptr) {
      if (s.device() != device_) {
        detail::fail("reserve", "the vector is on ", device_, ", but the stream is on ",
                     s.device());
      }
      memory_.owner()->use_on(s);
    }
    if (bytes <= memory_.size()) return;
    detail::buffer larger = detail::buffer_to_grow_into(s, size, size_, type_.bytes());
    detail::copy_bytes(s, larger.data(), data(), size_ * type_.bytes());
    memory_ = std::move(larger);
    device_ = s.device();
  }
  /// Keeps the first rows, and leaves new ones as the memory was.
  void resize(const stream& s, std::size_t size) {
    reserve(s, size);
    size_ = size;
  }

  /// Hands the memory to a typed vector. Throws if the rows are of another type.
  template <class T>
  vector<T> as() && {
    if (size_ > 0 && type_ != row_type_of<T>) {
      detail::fail("any_vector::as", "the rows have type ", type_, ", not ", row_type_of<T>);
    }
    return {std::exchange(memory_, {}), std::exchange(size_, 0), device_};
  }

 private:
  detail::buffer memory_;
  std::size_t size_ = 0;
  row_type type_;
  bykey::device device_;
};

}  // namespace bykey
