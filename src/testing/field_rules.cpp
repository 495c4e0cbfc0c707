#include "testing/field_rules.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <sstream>
#include <string_view>

#include <bykey/testing/test_case.hpp>

#include "testing/numbers.hpp"
#include "testing/random.hpp"

namespace bykey::testing::detail {
namespace {

std::string field_name(const field& of) {
  if (of.opaque != nullptr) return readable_name(*of.opaque->id);
  std::ostringstream name;
  name << row_type{of.type};
  return name.str();
}

std::string field_names(const host_rows& side) {
  std::string names;
  for (const field& each : side.fields()) append_item(names, field_name(each));
  return "(" + names + ")";
}

/// A number as an integer, if it is a whole one.
std::optional<integer> as_integer(element_type type, const void* value) {
  if (!is_floating(type)) return load_integer(type, value);
  const double real = load_real(type, value);
  if (real != std::trunc(real) || std::abs(real) >= 0x1p128) return std::nullopt;
  return integer{static_cast<uint128>(std::abs(real)), real < 0};
}

double as_real(element_type type, const void* value) {
  if (is_floating(type)) return load_real(type, value);
  const integer whole = load_integer(type, value);
  return (whole.negative ? -1 : 1) * static_cast<double>(whole.magnitude);
}

bool equal_reals(double actual, double expected, comparison how, tolerance within) {
  if (actual == expected) return true;
  if (std::isnan(actual) && std::isnan(expected)) return how != comparison::exact;
  if (how != comparison::approximate || !std::isfinite(actual) || !std::isfinite(expected)) {
    return false;
  }
  return std::abs(actual - expected) <=
         std::max(within.absolute, within.relative * std::abs(expected));
}

bool equal_fields(const field& a, const void* actual, const field& e, const void* expected,
                  comparison how, tolerance within) {
  if (a.opaque != nullptr) {
    const bool by_bytes =
        a.opaque->equal == nullptr || (how == comparison::bitwise && a.opaque->trivially_copyable);
    return by_bytes ? std::memcmp(actual, expected, a.opaque->bytes) == 0
                    : a.opaque->equal(actual, expected);
  }
  const int reals = int{is_floating(a.type)} + int{is_floating(e.type)};
  if (a.type == e.type && (reals == 0 || how == comparison::bitwise)) {
    return load_bits(a.type, actual) == load_bits(e.type, expected);
  }
  if (reals == 2 || (reals == 1 && how == comparison::approximate)) {
    return equal_reals(as_real(a.type, actual), as_real(e.type, expected), how, within);
  }
  return as_integer(a.type, actual) == as_integer(e.type, expected);
}

std::uint64_t hash_field(const field& of, const void* value) {
  if (of.opaque != nullptr) {
    if (of.opaque->hash != nullptr) return of.opaque->hash(value);
    const std::size_t bytes = of.opaque->unique_bytes ? of.opaque->bytes : 0;
    return std::hash<std::string_view>{}({static_cast<const char*>(value), bytes});
  }
  if (const auto whole = as_integer(of.type, value)) {
    return whole->wrapped() + mix(static_cast<std::uint64_t>(whole->magnitude >> 64));
  }
  const double real = load_real(of.type, value);
  return std::isnan(real) ? ~std::uint64_t{0} / 3 : std::bit_cast<std::uint64_t>(real);
}

}  // namespace

void sides::check_shapes() const {
  // An empty list in braces has no type.
  if (actual.fields().empty() || expected.fields().empty()) return;
  const auto comparable = [&](const field& a, const field& e) {
    if (a.opaque != nullptr && e.opaque != nullptr) return *a.opaque->id == *e.opaque->id;
    return a.opaque == e.opaque && (how != comparison::bitwise || a.type == e.type);
  };
  if (!std::ranges::equal(actual.fields(), expected.fields(), comparable)) {
    bykey::detail::fail("matcher", "cannot compare elements of ", field_names(actual),
                        " with elements of ", field_names(expected));
  }
}

bool sides::equal(std::size_t actual_row, std::size_t expected_row, std::size_t first,
                  std::size_t last) const {
  for (std::size_t i = first; i < last; ++i) {
    if (!equal_fields(actual.fields()[i], actual.at(actual_row, i), expected.fields()[i],
                      expected.at(expected_row, i), how, within)) {
      return false;
    }
  }
  return true;
}

bool sides::bytes_suffice() const {
  return std::ranges::none_of(actual.fields(), [&](const field& each) {
    return each.opaque != nullptr || (how == comparison::exact && is_floating(each.type));
  });
}

std::uint64_t hash_row(const host_rows& side, std::size_t row, std::size_t fields) {
  std::uint64_t hash = 0;
  for (std::size_t i = 0; i < fields; ++i) {
    hash = random_bits(hash, hash_field(side.fields()[i], side.at(row, i)));
  }
  return hash;
}

}  // namespace bykey::testing::detail
