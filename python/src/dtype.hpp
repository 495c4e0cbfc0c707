// Element and row types under NumPy's names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <bykey/runtime/row_type.hpp>

#include "shape.hpp"

namespace bykey::python {

/// A number, or a time: a 64-bit count of some unit, whose lowest value is NaT.
class dtype {
 public:
  dtype(element_type element) : element_{element} {}
  /// Reads "int32" or "datetime64[ns]". Throws `wrong_type` for any other kind of name.
  static dtype parse(std::string_view name);

  element_type element() const { return element_; }
  std::size_t bytes() const { return size_of(element_); }
  std::string name() const;
  bool is_time() const { return !time_name_.empty(); }
  /// For a time, its unit in nanoseconds; 0 if that is no whole, fixed number.
  std::int64_t unit() const;

  /// Whether values of the two types can be compared at all.
  bool converts_to(const dtype& other) const;
  /// Whether every value of this type is one of `other` too.
  bool fits_in(const dtype& other) const;

  friend bool operator==(const dtype&, const dtype&) = default;

 private:
  element_type element_;
  std::string time_name_;
};

/// The type of one key or value. A scalar has no dimensions.
struct row_format {
  dtype type;
  shape dims = {};

  row_type row() const;
  /// "float32" or "float32[4]".
  std::string name() const;
};

}  // namespace bykey::python
