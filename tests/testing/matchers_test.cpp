#include <array>
#include <cstring>
#include <limits>
#include <list>
#include <string>

#include <bykey/runtime/fault.hpp>
#include <bykey/testing.hpp>

namespace bk = bykey;
using namespace bykey::testing;

namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

struct two_floats {
  float x, y;
};

/// Every matcher that takes any kind of element.
template <class Expected>
std::vector<matcher> every_matcher(const bk::stream& s, const Expected& expected) {
  return {equals(s, expected),
          equals(expected),
          nan_equals(s, expected),
          nan_equals(expected),
          bitwise_equals(s, expected),
          bitwise_equals(expected),
          approx_equals(s, expected, {.relative = 1e-9}),
          approx_equals(expected, {}),
          equals_as_multiset(s, expected),
          equals_as_multiset(expected)};
}

template <class Actual, class Expected>
void check_all(const bk::stream& s, const Actual& actual, const Expected& expected, bool match) {
  int which = 0;
  for (const matcher& each : every_matcher(s, expected)) {
    CAPTURE(which++);
    CHECK(each.match(actual) == match);
  }
}

template <class T>
bk::vector<T> one(const bk::stream& s, T value) {
  return {s, std::array{value}};
}

}  // namespace

BYKEY_TEST_LIST("every matcher sees a change of size or of any element", "[matchers]",
                type_list<std::int8_t, bk::uint128, bk::half, bk::bfloat16, double, two_floats,
                          std::array<std::int32_t, 3>, custom_type<3>>) {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<TestType> whole = distinct<TestType>(s, 100, BYKEY_SEED(1));
  const std::vector<TestType> host = whole.to_host(s);
  check_all(s, whole, host, true);
  check_all(s, host, whole, true);
  check_all(s, whole.slice(0, 0), std::vector<TestType>{}, true);
  for (const std::size_t prefix : {0, 1, 99}) {
    check_all(s, whole.slice(0, prefix), whole, false);
    check_all(s, whole, whole.slice(0, prefix), false);
  }
  for (const std::size_t place : {0, 50, 99}) {
    std::vector<TestType> changed = host;
    reinterpret_cast<unsigned char*>(&changed[place])[sizeof(TestType) - 1] ^= 0x80;
    check_all(s, whole, changed, false);
  }
}

BYKEY_TEST_LIST("zeros and NaNs", "[matchers]", type_list<bk::half, bk::bfloat16, float, double>) {
  using T = TestType;
  const bk::stream s = BYKEY_STREAM();
  const auto zero = one(s, T(0.0));
  const auto minus_zero = one(s, T(-0.0));
  CHECK_THAT(minus_zero, equals(s, zero) && nan_equals(s, zero) && equals_as_multiset(s, zero));
  CHECK_THAT(minus_zero, !bitwise_equals(s, zero));

  T payload(not_a_number);
  reinterpret_cast<unsigned char*>(&payload)[0] |= 1;
  const auto quiet = one(s, T(not_a_number));
  const auto other = one(s, payload);
  CHECK_THAT(quiet, !equals(s, quiet) && bitwise_equals(s, quiet));
  CHECK_THAT(other, !bitwise_equals(s, quiet));
  CHECK_THAT(other, nan_equals(s, quiet) && equals_as_multiset(s, quiet));
  check_all(s, quiet, zero, false);
  check_all(s, zero, quiet, false);
}

BYKEY_TEST("approx_equals keeps to its tolerance", "[matchers]") {
  const bk::stream s = BYKEY_STREAM();
  const auto close = [&](double actual, double expected, tolerance within) {
    return approx_equals(s, {expected}, within).match(one(s, actual));
  };
  CHECK(close(1025, 1024, {.relative = 0x1p-10}));
  CHECK_FALSE(close(1025.001, 1024, {.relative = 0x1p-10}));
  CHECK_FALSE(close(1e-300, 0, {.relative = 2}));
  CHECK(close(-0.5, 0, {.absolute = 0.5}));
  CHECK_FALSE(close(-0.51, 0, {.absolute = 0.5}));
  CHECK_FALSE(close(2.9, 2, {.relative = 0.25, .absolute = 0.5}));

  const tolerance wide{.relative = 1e300, .absolute = 1e300};
  CHECK(close(infinity, infinity, {}));
  CHECK_FALSE(close(1, infinity, wide));
  CHECK_FALSE(close(infinity, 1e300, wide));
  CHECK_FALSE(close(-infinity, infinity, wide));
  CHECK_FALSE(close(not_a_number, 1, wide));

  CHECK_THAT(one(s, two_floats{1, 2}), approx_equals(s, {two_floats{1, 2.1F}}, {.absolute = 0.2}));
  CHECK_THAT(one(s, 100), !approx_equals(s, {101}, wide));
  CHECK_THROWS_AS(approx_equals({1.0}, {.relative = not_a_number}), bk::invalid_argument);
  CHECK_THROWS_AS(approx_equals({1.0}, {.absolute = -1}), bk::invalid_argument);
}

BYKEY_TEST("numbers of different types are compared by their exact values", "[matchers]") {
  constexpr std::uint64_t odd = (std::uint64_t{1} << 53) + 1;
  CHECK_THAT(std::int8_t{-128}, equals(-128L) && equals(-128.0) && equals_as_multiset(-128.0F));
  CHECK_THAT(bk::half{0.5}, equals(0.5) && equals_as_multiset(0.5) && !equals(0));
  CHECK_THAT(-1, !equals(0xffffffffU) && !equals(~bk::uint128{0}) && equals(bk::int128{-1}));
  CHECK_THAT(odd, !equals(static_cast<double>(odd)));
  CHECK_THAT(0.1F, !equals(0.1));
  CHECK_THAT(0, equals(-0.0) && !nan_equals(not_a_number) && !equals(infinity));
}

BYKEY_TEST("pairs and tuples are compared by member, never by padding", "[matchers]") {
  using padded = std::pair<std::uint8_t, std::tuple<double, std::int16_t>>;
  const bk::stream s = BYKEY_STREAM();
  std::vector<padded> dirty(1);
  std::memset(static_cast<void*>(dirty.data()), 0xff, sizeof(padded));
  dirty[0] = {1, {2.5, 3}};
  const bk::vector actual{s, dirty};
  check_all(s, actual, std::vector<padded>{{1, {2.5, 3}}}, true);
  check_all(s, actual, std::vector<padded>{{1, {2.5, 4}}}, false);
}

BYKEY_TEST("any host range serves, and so do arrays side by side", "[matchers]") {
  const bk::stream s = BYKEY_STREAM();
  CHECK_THAT(sequence<int>(s, 3), equals(s, std::list{0, 1, 2}) && !equals(s, {}));
  CHECK_THAT(sequence<bool>(s, 3), equals(s, std::vector{false, true, false}));
  CHECK_THAT(std::pair(sequence<int>(s, 2), sequence<float>(s, 2, 5)),
             equals(s, {std::pair{0, 5}, std::pair{1, 6}}));

  const std::vector<std::string> words{"one", "two"};
  check_all(s, words, std::list<std::string>{"one", "two"}, true);
  check_all(s, words, std::list<std::string>{"one", "too"}, false);
}

BYKEY_TEST("sides that cannot be compared throw, even when empty or negated", "[matchers]") {
  const std::vector<int> none;
  const std::vector<int> two{1, 2};
  CHECK_THROWS_WITH((!equals(std::vector<two_floats>{})).match(none),
                    "matcher: cannot compare elements of (int32) with elements of (float32, "
                    "float32)");
  CHECK_THROWS_AS(bitwise_equals({1U, 2U}).match(two), bk::invalid_argument);
  CHECK_THROWS_AS(equals(custom_type<4>{}).match(0), bk::invalid_argument);
  CHECK_THROWS_AS(equals(std::tie(two, none)).match(std::tie(two, none)), bk::invalid_argument);
  CHECK_THROWS_AS(equals_as_map(two).match(two), bk::invalid_argument);
}

BYKEY_TEST("an error that the stream holds is thrown", "[matchers]") {
  const bk::stream s{bk::device::cpu()};
  bk::detail::fault_reporter{s, "call", "problem"}(2, 1);
  CHECK_THROWS_AS(equals(s, {1}).match(1), bk::invalid_argument);
}
