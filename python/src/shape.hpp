#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>

#include <bykey/runtime/error.hpp>

namespace bykey::python {

/// The extents of an array's axes. They lie in the object, since a call on a few keys would
/// otherwise spend much of its time allocating them.
class shape {
 public:
  static constexpr std::size_t most_axes = 32;

  shape() {}  // With `= default`, `{}` would clear every extent.
  shape(std::initializer_list<std::size_t> extents) : shape{extents.begin(), extents.end()} {}
  template <class Extent>
  shape(const Extent* first, const Extent* last) {
    for (; first != last; ++first) push_back(static_cast<std::size_t>(*first));
  }
  shape(const shape& other) { append(other); }
  shape& operator=(const shape& other) {
    if (this == &other) return *this;
    size_ = 0;
    append(other);
    return *this;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const std::size_t* begin() const { return extents_; }
  const std::size_t* end() const { return extents_ + size_; }
  std::size_t operator[](std::size_t axis) const { return extents_[axis]; }
  std::size_t& operator[](std::size_t axis) { return extents_[axis]; }

  void push_back(std::size_t extent) {
    if (size_ == most_axes) detail::fail("array", "it has more than ", most_axes, " axes");
    extents_[size_++] = extent;
  }
  void pop_back() { --size_; }
  void append(const shape& inner) {
    for (const std::size_t extent : inner) push_back(extent);
  }

  friend bool operator==(const shape& a, const shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::size_t size_ = 0;
  std::size_t extents_[most_axes];
};

std::size_t product(const shape& dims);
/// "(2, 3)".
std::string to_string(const shape& dims);

}  // namespace bykey::python
