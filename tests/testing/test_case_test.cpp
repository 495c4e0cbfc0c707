#include <array>
#include <concepts>
#include <iostream>

#include <bykey/testing.hpp>

#include "child_process.hpp"

namespace bk = bykey;
namespace kit = bykey::testing;
using kit::type_list;
using kit::value_list;

namespace {

using three = type_list<char, int, char>;
static_assert(kit::size<three> == 3 && kit::size<type_list<>> == 0);
static_assert(std::same_as<kit::get<1, three>, int>);
static_assert(std::same_as<kit::remove<three, char>, type_list<int>>);
static_assert(std::same_as<kit::remove<three, void>, three>);
static_assert(std::same_as<kit::concat<type_list<char>, type_list<>, type_list<int, char>>, three>);
static_assert(std::same_as<kit::iota<0, 3>, value_list<0, 1, 2>>);
static_assert(std::same_as<kit::iota<7L, 3, -2>, value_list<7L, 5L, 3L>>);
static_assert(std::same_as<kit::pair<int, char>::second, char>);
static_assert(std::same_as<kit::product<type_list<int, char>, type_list<bool, long>>,
                           type_list<type_list<int, bool>, type_list<int, long>,
                                     type_list<char, bool>, type_list<char, long>>>);
static_assert(std::same_as<kit::product<three, type_list<>>, type_list<>>);

struct interval {};

template <class TestType>
struct counter {
  kit::get<0, TestType> count = 0;
};

struct plain_counter {
  int count = 0;
};

}  // namespace

BYKEY_TEST("types are named as people write them", "[test_case]") {
  CHECK(kit::type_name<std::uint64_t>() == "uint64_t");
  CHECK(kit::type_name<unsigned long long>() == "unsigned long long");
  CHECK(kit::type_name<std::array<bk::half, 3>>() == "std::array<half, 3>");
  CHECK(kit::type_name<kit::pair<std::int8_t, bk::uint128>>() == "pair<int8_t, uint128>");
  CHECK(kit::type_name<value_list<-1, 2UL, true>>() == "type_list<-1, 2, true>");
  CHECK(kit::type_name<interval>() == "interval");
}

BYKEY_TEST("child: product", "[.][forms]", type_list<std::int16_t, double>, value_list<1, 5>) {
  std::cout << '(' << sizeof(kit::get<0, TestType>) << ' ' << kit::get<1, TestType>::value << ')';
}

BYKEY_TEST_LIST("child: flat", "[.][forms]", type_list<float, kit::pair<char, bool>>) {
  std::cout << '(' << sizeof(TestType) << ')';
}

BYKEY_TEST("each combination is a test that is named after it", "[test_case]") {
  CHECK_THAT(run_child("[forms] --order decl").output, contains("(2 1)(2 5)(8 1)(8 5)(4)(1)"));
  CHECK_THAT(run_child("[forms] --list-tests").output, contains("child: product <int16_t, 5>") &&
                                                           contains("child: flat <float>") &&
                                                           contains("6 matching"));
}

BYKEY_TEST("large tests run only when asked for", "[test_case]") {
  CHECK_THAT(run_child("--list-tests").output, !contains("beyond 2^32"));
  CHECK_THAT(run_child("[large] --list-tests").output, contains("beyond 2^32"));
}

BYKEY_TEST_WITH_FIXTURE(counter<TestType>, "a fixture is new for each pass", "[test_case]",
                        type_list<int, double>) {
  const int pass = GENERATE(1, 2);
  CAPTURE(pass);
  CHECK(++this->count == 1);
}

BYKEY_TEST_LIST_WITH_FIXTURE(plain_counter, "a flat list takes a fixture", "[test_case]",
                             kit::iota<1, 2>) {
  count += TestType::value;
  CHECK(count == TestType::value);
}
