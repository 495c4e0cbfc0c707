// Matchers for CHECK_THAT and REQUIRE_THAT, as in `CHECK_THAT(actual, equals(s, expected))`.
//
// Either side may be a host range, a `vector` or `span` on any device, a table, a pair or tuple of
// arrays taken side by side, or one value; `expected` may also be a list in braces. Numbers of
// different types are compared by their exact values. Sides of different sizes never match.
//
// A matcher that is given a stream reads behind that stream's work, and throws what its `wait`
// throws. One that is given none waits for the whole of any GPU that it reads from.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <type_traits>

#include <catch2/matchers/catch_matchers_templated.hpp>

#include <bykey/testing/rows.hpp>

namespace bykey::testing {

/// Two numbers are close if they differ by at most `absolute`, or by at most `relative` times the
/// magnitude of the expected one.
struct tolerance {
  double relative = 0;
  double absolute = 0;
};

namespace detail {

enum class comparison : std::uint8_t { exact, approximate, nan_tolerant, bitwise, map, multiset };

}  // namespace detail

/// What the functions below return. It refers to `expected`, unless that was a temporary.
class matcher final : public Catch::Matchers::MatcherGenericBase {
 public:
  matcher(detail::comparison how, std::optional<stream> s, detail::rows expected,
          tolerance within = {});

  /// Throws `invalid_argument` if the elements of the two sides differ in shape.
  bool match(const detail::rows& actual) const;
  /// A short report on the latest match.
  std::string describe() const override;

 private:
  detail::comparison how_;
  std::optional<stream> stream_;
  detail::rows expected_;
  tolerance within_;
  mutable std::string report_;
};

/// The same elements in the same order, by `==`: -0.0 equals +0.0, and NaN equals nothing.
matcher equals(const stream& s, detail::rows expected);
matcher equals(detail::rows expected);

/// As `equals`, but any NaN equals any NaN.
matcher nan_equals(const stream& s, detail::rows expected);
matcher nan_equals(detail::rows expected);

/// As `nan_equals`, but finite floating-point numbers need only be close.
matcher approx_equals(const stream& s, detail::rows expected, tolerance within);
matcher approx_equals(detail::rows expected, tolerance within);

/// The same bits in every member: tells -0.0 from +0.0, and one NaN from another.
matcher bitwise_equals(const stream& s, detail::rows expected);
matcher bitwise_equals(detail::rows expected);

/// The same keys with the same values, in any order, and no key twice. Compares as `nan_equals`.
matcher equals_as_map(const stream& s, detail::rows expected);
matcher equals_as_map(detail::rows expected);

/// The same elements as many times each, in any order. Compares as `nan_equals`.
matcher equals_as_multiset(const stream& s, detail::rows expected);
matcher equals_as_multiset(detail::rows expected);

namespace detail {

/// Whether a matcher is ours, or is made from one of ours with `!`, `&&` or `||`.
template <class Matcher>
inline constexpr bool involves_kit = std::is_same_v<Matcher, matcher>;
template <template <class...> class Combined, class... Matchers>
inline constexpr bool involves_kit<Combined<Matchers...>> = (involves_kit<Matchers> || ...);

/// The outcome of a CHECK_THAT, which prints the matcher's report and nothing else.
class brief_match final : public Catch::ITransientExpression {
 public:
  brief_match(bool matched, const Catch::Matchers::MatcherUntypedBase& matcher)
      : ITransientExpression{true, matched}, matcher_{matcher} {}

  void streamReconstructedExpression(std::ostream& out) const override;

 private:
  const Catch::Matchers::MatcherUntypedBase& matcher_;
};

}  // namespace detail
}  // namespace bykey::testing

namespace Catch {

/// CHECK_THAT calls this. Catch2's own overload would print every element of a host range.
template <class Actual, class Matcher>
  requires bykey::testing::detail::involves_kit<Matcher>
auto makeMatchExpr(Actual&& actual, const Matcher& matcher) {
  return bykey::testing::detail::brief_match{matcher.match(actual), matcher};
}

}  // namespace Catch
