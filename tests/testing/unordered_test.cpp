#include <algorithm>
#include <limits>
#include <map>
#include <random>

#include <bykey/testing.hpp>

namespace bk = bykey;
using namespace bykey::testing;

namespace {

using entries = std::vector<std::pair<int, int>>;

/// The least that the matchers take as a table.
struct three_squares {
  using key_type = int;
  auto items(const bk::stream& s) const {
    return std::pair{sequence<int>(s, 3, 2, -1), bk::vector{s, std::array{4, 1, 0}}};
  }
};

/// Has no hash, and equal values need not have equal bytes, so all fall into one group.
struct whole_part {
  float value;
  bool operator==(const whole_part& other) const {
    return static_cast<int>(value) == static_cast<int>(other.value);
  }
};

}  // namespace

BYKEY_TEST("equals_as_multiset counts each element", "[matchers]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector actual{s, std::array{2, 3, 2}};
  CHECK_THAT(actual, equals_as_multiset(s, {2, 2, 3}));
  CHECK_THAT(actual, !equals_as_multiset(s, {2, 3, 3}));
  CHECK_THAT(actual, !equals_as_multiset(s, {2, 3}));
  CHECK_THAT(actual, !equals_as_multiset(s, {}));
}

BYKEY_TEST("equals_as_multiset agrees with sorting", "[matchers]") {
  std::mt19937_64 random{BYKEY_SEED(3)};
  const auto draw = [&] {
    std::vector<int> values(random() % 5);
    for (int& value : values) value = static_cast<int>(random() % 3);
    return values;
  };
  for (int round = 0; round < 500; ++round) {
    const std::vector<int> a = draw();
    const std::vector<int> b = draw();
    CAPTURE(a, b);
    REQUIRE(equals_as_multiset(b).match(a) == std::ranges::is_permutation(a, b));
  }
}

BYKEY_TEST("equals_as_map wants each key once, with its own value", "[matchers]") {
  const bk::stream s = BYKEY_STREAM();
  const auto same_map = [&](const entries& actual, const entries& expected) {
    return equals_as_map(s, expected).match(bk::vector{s, actual});
  };
  CHECK(same_map({}, {}));
  CHECK(same_map({{1, 10}, {2, 20}}, {{2, 20}, {1, 10}}));
  CHECK_FALSE(same_map({{1, 10}, {2, 20}}, {{1, 20}, {2, 10}}));
  CHECK_FALSE(same_map({{1, 10}, {2, 20}}, {{1, 10}, {3, 20}}));
  CHECK_FALSE(same_map({}, {{1, 10}}));
  CHECK_FALSE(same_map({{1, 10}}, {}));
  CHECK_FALSE(same_map({{1, 10}}, {{1, 10}, {2, 20}}));
  CHECK_FALSE(same_map({{1, 10}, {2, 20}}, {{1, 10}}));
  CHECK_FALSE(same_map({{1, 10}, {1, 10}}, {{1, 10}, {1, 10}}));
}

BYKEY_TEST("floating-point keys follow the tables' rule", "[matchers]") {
  constexpr float quiet = std::numeric_limits<float>::quiet_NaN();
  CHECK_THAT((std::array{std::pair{0.0F, 1}, std::pair{quiet, 2}}),
             equals_as_map({std::pair{-quiet, 2}, std::pair{-0.0F, 1}}));
  const std::array both_zeros{std::pair{0.0F, 1}, std::pair{-0.0F, 1}};
  CHECK_THAT(both_zeros, !equals_as_map(both_zeros));
}

BYKEY_TEST("a table is listed, outside any limit on its stream", "[matchers]") {
  limited_memory nothing{0};
  const bk::stream s = BYKEY_STREAM().with_memory(nothing);
  CHECK_THAT(three_squares{}, equals_as_map(s, std::map<int, int>{{0, 0}, {1, 1}, {2, 4}}));
  CHECK_THAT(three_squares{}, !equals_as_map(s, std::map<int, int>{{0, 0}, {1, 1}, {2, 5}}));
  CHECK_THAT(three_squares{}, equals_as_multiset(s, three_squares{}));
  CHECK_THROWS_AS(equals_as_map({}).match(three_squares{}), bk::invalid_argument);
}

BYKEY_TEST("a type's own equality decides", "[matchers]") {
  const std::array actual{whole_part{1.5F}, whole_part{2.5F}, whole_part{1.25F}};
  CHECK_THAT(actual, equals_as_multiset({whole_part{2}, whole_part{1}, whole_part{1}}));
  CHECK_THAT(actual, !equals_as_multiset({whole_part{2}, whole_part{2}, whole_part{1}}));
  CHECK_THAT(whole_part{1.5F}, equals(whole_part{1}) && !bitwise_equals(whole_part{1}));
}

BYKEY_TEST("a great many equal elements are paired off", "[matchers]") {
  const bk::stream s = BYKEY_STREAM();
  const auto zeros = sequence<int>(s, 300'000, 0, 0);
  CHECK_THAT(zeros, equals_as_multiset(s, zeros));
  CHECK_THAT(zeros, !equals_as_multiset(s, sequence<int>(s, 300'000, 1, 0)));
}
