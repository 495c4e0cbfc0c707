#include <bykey/testing/matchers.hpp>

#include <cmath>
#include <ostream>
#include <utility>

#include "testing/mismatches.hpp"

namespace bykey::testing {

using detail::comparison;
using detail::rows;

matcher::matcher(comparison how, std::optional<stream> s, rows expected, tolerance within)
    : how_{how}, stream_{std::move(s)}, expected_(std::move(expected)), within_{within} {
  for (const double bound : {within.relative, within.absolute}) {
    if (!std::isfinite(bound) || bound < 0) {
      bykey::detail::fail("approx_equals", "a tolerance is ", bound,
                          ", but it must be finite and not negative");
    }
  }
}

bool matcher::match(const rows& actual) const {
  // Even where there is nothing to read, an error that the stream holds fails the comparison.
  if (stream_) stream_->wait();
  detail::sides both{{actual, stream_}, {expected_, stream_}, how_, within_};
  both.check_shapes();
  const bool in_order = how_ != comparison::map && how_ != comparison::multiset;
  report_ = in_order ? compare_in_order(both) : compare_unordered(both);
  const bool matched = report_.empty();
  if (matched) report_ = "all " + std::to_string(both.actual.size()) + " elements match";
  // Older versions of Catch2 keep the first report, and would show it again.
  [](const auto& self) {
    if constexpr (requires { self.m_cachedToString; }) self.m_cachedToString.clear();
  }(*this);
  return matched;
}

std::string matcher::describe() const { return report_.empty() ? "not compared" : report_; }

void detail::brief_match::streamReconstructedExpression(std::ostream& out) const {
  out << matcher_.toString();
}

matcher equals(const stream& s, rows expected) {
  return {comparison::exact, s, std::move(expected)};
}
matcher equals(rows expected) { return {comparison::exact, {}, std::move(expected)}; }

matcher nan_equals(const stream& s, rows expected) {
  return {comparison::nan_tolerant, s, std::move(expected)};
}
matcher nan_equals(rows expected) { return {comparison::nan_tolerant, {}, std::move(expected)}; }

matcher approx_equals(const stream& s, rows expected, tolerance within) {
  return {comparison::approximate, s, std::move(expected), within};
}
matcher approx_equals(rows expected, tolerance within) {
  return {comparison::approximate, {}, std::move(expected), within};
}

matcher bitwise_equals(const stream& s, rows expected) {
  return {comparison::bitwise, s, std::move(expected)};
}
matcher bitwise_equals(rows expected) { return {comparison::bitwise, {}, std::move(expected)}; }

matcher equals_as_map(const stream& s, rows expected) {
  return {comparison::map, s, std::move(expected)};
}
matcher equals_as_map(rows expected) { return {comparison::map, {}, std::move(expected)}; }

matcher equals_as_multiset(const stream& s, rows expected) {
  return {comparison::multiset, s, std::move(expected)};
}
matcher equals_as_multiset(rows expected) {
  return {comparison::multiset, {}, std::move(expected)};
}

}  // namespace bykey::testing
