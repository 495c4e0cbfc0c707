#include "dtype.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <sstream>
#include <utility>

#include <bykey/core/key_order.hpp>
#include <bykey/runtime/buffer.hpp>

#include "errors.hpp"

namespace bykey::python {
namespace {

using enum element_type;

const std::string& name_of(element_type element) {
  static const auto names = [] {
    std::array<std::string, static_cast<std::size_t>(float64) + 1> all;
    for (std::size_t i = 0; i < all.size(); ++i) {
      std::ostringstream name;
      name << row_type{static_cast<element_type>(i)};
      all[i] = name.str();
    }
    return all;
  }();
  return names[static_cast<std::size_t>(element)];
}

/// The bits that a type holds exactly, apart from its sign.
std::size_t digits(element_type element) {
  switch (element) {
    case boolean: return 1;
    case float16: return std::numeric_limits<half>::digits;
    case element_type::bfloat16: return std::numeric_limits<bykey::bfloat16>::digits;
    case float32: return std::numeric_limits<float>::digits;
    case float64: return std::numeric_limits<double>::digits;
    default: return 8 * size_of(element) - (detail::is_signed_integer(element) ? 1 : 0);
  }
}

}  // namespace

dtype dtype::parse(std::string_view name) {
  if (name.starts_with("datetime64") || name.starts_with("timedelta64")) {
    dtype time{int64};
    time.time_name_ = name;
    return time;
  }
  for (auto i = static_cast<int>(boolean); i <= static_cast<int>(float64); ++i) {
    if (name == name_of(static_cast<element_type>(i))) return static_cast<element_type>(i);
  }
  fail<wrong_type>("dtype", name, " is not a bool, integer, float or time");
}

std::string dtype::name() const { return is_time() ? time_name_ : name_of(element_); }

std::int64_t dtype::unit() const {
  constexpr std::int64_t second = 1'000'000'000;
  constexpr std::pair<std::string_view, std::int64_t> units[]{{"[ns]", 1},
                                                              {"[us]", 1'000},
                                                              {"[ms]", 1'000'000},
                                                              {"[s]", second},
                                                              {"[m]", 60 * second},
                                                              {"[h]", 3600 * second},
                                                              {"[D]", 86'400 * second},
                                                              {"[W]", 604'800 * second}};
  for (const auto& [suffix, nanoseconds] : units) {
    if (time_name_.ends_with(suffix)) return nanoseconds;
  }
  return 0;
}

bool dtype::converts_to(const dtype& other) const {
  if (time_name_ == other.time_name_) return true;
  return unit() != 0 && other.unit() != 0 && time_name_.front() == other.time_name_.front();
}

bool dtype::fits_in(const dtype& other) const {
  if (*this == other) return true;
  if (is_time() || other.is_time()) return false;
  if (is_floating(element_)) return is_floating(other.element_) && bytes() < other.bytes();
  const bool keeps_sign = !detail::is_signed_integer(element_) ||
                          detail::is_signed_integer(other.element_) || is_floating(other.element_);
  return keeps_sign && digits(element_) <= digits(other.element_);
}

std::size_t product(const shape& dims) {
  std::size_t count = 1;
  for (const std::size_t extent : dims) count = detail::checked_bytes(count, extent);
  return count;
}

std::string to_string(const shape& dims) {
  std::ostringstream text;
  text << '(';
  for (std::size_t i = 0; i < dims.size(); ++i) text << (i > 0 ? ", " : "") << dims[i];
  text << (dims.size() == 1 ? ",)" : ")");
  return text.str();
}

row_type row_format::row() const {
  const std::size_t width = product(dims);
  if (width == 0 || width > std::numeric_limits<std::uint32_t>::max()) {
    fail("array", "its rows have ", width, " elements, not 1 to 2^32 - 1");
  }
  return {type.element(), static_cast<std::uint32_t>(width)};
}

std::string row_format::name() const {
  std::ostringstream text;
  text << type.name();
  for (const std::size_t extent : dims) text << '[' << extent << ']';
  return text.str();
}

}  // namespace bykey::python
