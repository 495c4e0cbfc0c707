#include <sys/resource.h>

#include <map>

#include <bykey/testing.hpp>

#include "child_process.hpp"

namespace bk = bykey;
using namespace bykey::testing;

namespace {

template <class Actual>
std::string report(const Actual& actual, const matcher& with) {
  REQUIRE_FALSE(with.match(actual));
  return with.toString();
}

long peak_resident_kibibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

}  // namespace

BYKEY_TEST("a report has the sizes, the count, some context and both ends", "[report]") {
  const bk::stream s = BYKEY_STREAM();
  const auto actual = sequence<int>(s, 1'000'000);
  std::vector<int> expected = actual.to_host(s);
  for (std::size_t i = 200'000; i < expected.size(); i += 50'000) expected[i] = -1;
  expected.push_back(7);
  CHECK(report(actual, equals(s, expected)) == R"(sizes: 1000000 actual, 1000001 expected
mismatches: 17 of 1000001 (0.0017%)
good before the first:
  [199997] 199997
  [199998] 199998
  [199999] 199999
first mismatches:
  [200000] 200000, expected -1
  [250000] 250000, expected -1
  [300000] 300000, expected -1
  [350000] 350000, expected -1
  [400000] 400000, expected -1
last mismatches:
  [800000] 800000, expected -1
  [850000] 850000, expected -1
  [900000] 900000, expected -1
  [950000] 950000, expected -1
  expected [1000000] 7 is missing)");
}

BYKEY_TEST("up to ten mismatches are all shown, once each", "[report]") {
  const std::size_t count = GENERATE(1, 5, 6, 10);
  std::string listed = "all mismatches:";
  for (std::size_t i = 0; i < count; ++i) {
    listed.append("\n  [").append(std::to_string(i)).append("] 0, expected 1");
  }
  CHECK_THAT(report(std::vector(count, 0), equals(std::vector(count, 1))),
             Catch::Matchers::EndsWith(listed));
}

BYKEY_TEST("a report on a map names each kind of fault", "[report]") {
  const std::vector keys{1, 2, 1, 9};
  const std::vector values{10, 21, 10, 90};
  CHECK(
      report(std::tie(keys, values), equals_as_map(std::map{std::pair{1, 10}, {2, 20}, {3, 30}})) ==
      R"(sizes: 4 actual, 3 expected
mismatches: 4 of 5 (80%)
good before the first:
  [0] (1, 10)
all mismatches:
  [1] (2, 21), expected (2, 20)
  [2] (1, 10) repeats a key
  [3] (9, 90) is not expected
  expected [2] (3, 30) is missing)");
}

BYKEY_TEST("a matcher that is used again reports afresh", "[report]") {
  const matcher is_one = equals(1);
  CHECK_THAT(report(2, is_one), contains("2, expected 1"));
  CHECK_THAT(report(3, is_one), contains("3, expected 1"));
}

BYKEY_TEST("child: a hundred million mismatches", "[.][mismatch_all]") {
  const bk::stream s = BYKEY_STREAM();
  const std::vector<std::uint8_t> actual(100'000'000, 1);
  const bk::vector<std::uint8_t> expected{s, actual.size()};
  s.wait();
  const long before = peak_resident_kibibytes();
  CHECK_THAT(actual, equals(s, expected));
  CHECK_THAT(actual, !equals(s, actual));
  if (peak_resident_kibibytes() - before < 16 << 10) WARN("memory stayed level");
}

BYKEY_TEST("a hundred million mismatches take a short report and no memory", "[report]") {
  const bk::stream s = BYKEY_STREAM();
  const std::string output = failure_of("[mismatch_all]", s.device());
  REQUIRE(output.size() < 2500);
  CHECK_THAT(output, contains("100000000 of 100000000 (100%)") &&
                         contains("[99999999] 1, expected 0") && contains("memory stayed level"));
}

BYKEY_TEST("numbers are printed exactly", "[report]") {
  CHECK(to_string(std::int8_t{-128}) == "-128");
  CHECK(to_string(std::uint8_t{65}) == "65");
  CHECK(to_string(true) == "true");
  CHECK(to_string(~bk::uint128{0}) == "340282366920938463463374607431768211455");
  CHECK(to_string(-0.0) == "-0");
  CHECK(to_string(1 + 0x1p-52) == "1.0000000000000002");
  CHECK(to_string(bk::bfloat16{-1.5}) == "-1.5");
  CHECK(to_string(bk::half::from_bits(0xfe01)) == "nan(0xfe01)");
}

BYKEY_TEST("Catch2 prints pairs, tuples, wide and narrow numbers, and arrays", "[report]") {
  using Catch::Detail::stringify;
  struct unknown {
    std::uint8_t first, second;
  };
  const bk::stream s = BYKEY_STREAM();
  CHECK(stringify(std::pair{std::uint8_t{65}, std::tuple{bk::half{2}, std::string{"a"}}}) ==
        "(65, (2, \"a\"))");
  CHECK(stringify(bk::int128{-5}) == "-5");
  CHECK(stringify(custom_type<2>::from(0x1f0)) == "bytes f0 01");
  CHECK(to_string(unknown{1, 255}) == "bytes 01 ff");
  CHECK(to_string(std::vector(9, 0)) == "{0, 0, 0, 0, 0, 0, 0, 0, ... 9 in all}");
  CHECK(stringify(sequence<std::uint8_t>(s, 1000)) ==
        "{0, 1, 2, 3, 4, 5, 6, 7, ... 1000 in all} on " + s.device().name());
}
