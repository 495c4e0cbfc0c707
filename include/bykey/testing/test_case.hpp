// Test cases that run over lists of types.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>

#include <catch2/catch_test_macros.hpp>

#include <bykey/testing/type_list.hpp>

// nvcc 13.0 can loop forever when it looks for a diagnostic's level among pushes and pops, and
// Catch2 puts a pair around every test and assertion.
#ifdef __NVCC__
#undef CATCH_INTERNAL_START_WARNINGS_SUPPRESSION
#undef CATCH_INTERNAL_STOP_WARNINGS_SUPPRESSION
#undef CATCH_INTERNAL_SUPPRESS_UNUSED_VARIABLE_WARNINGS
#define CATCH_INTERNAL_SUPPRESS_UNUSED_VARIABLE_WARNINGS
#define CATCH_INTERNAL_START_WARNINGS_SUPPRESSION
#define CATCH_INTERNAL_STOP_WARNINGS_SUPPRESSION
#endif

/// Defines one test for each way to take a member from each list. In the body,
/// `get<I, TestType>` is the member of list I. With no list it defines one test.
#define BYKEY_TEST(name, tags, ...) \
  BYKEY_TEST_LIST(name, tags, ::bykey::testing::product<__VA_ARGS__>)

/// Defines one test for each member of one list. In the body, `TestType` is that member.
#define BYKEY_TEST_LIST(name, tags, ...) \
  BYKEY_TEST_LIST_WITH_FIXTURE(::bykey::testing::detail::no_fixture, name, tags, __VA_ARGS__)

/// As `BYKEY_TEST`, with the body in a class derived from `fixture`, which may name `TestType`.
/// Each pass through the body gets a new object.
#define BYKEY_TEST_WITH_FIXTURE(fixture, name, tags, ...) \
  BYKEY_TEST_LIST_WITH_FIXTURE(fixture, name, tags, ::bykey::testing::product<__VA_ARGS__>)

/// As `BYKEY_TEST_LIST`, with a fixture.
#define BYKEY_TEST_LIST_WITH_FIXTURE(fixture, name, tags, ...) \
  BYKEY_DETAIL_TEST(INTERNAL_CATCH_UNIQUE_NAME(bykey_test_), fixture, name, tags, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names of types.
#define BYKEY_DETAIL_TEST(test, fixture, name, tags, ...)                                \
  namespace {                                                                            \
  template <class TestType>                                                              \
  struct test : fixture {                                                                \
    void bykey_test_body();                                                              \
  };                                                                                     \
  [[maybe_unused]] const bool INTERNAL_CATCH_UNIQUE_NAME(bykey_registered_) =            \
      ::bykey::testing::detail::register_tests<test>(__VA_ARGS__{}, name, tags,          \
                                                     {__FILE__, std::size_t{__LINE__}}); \
  }                                                                                      \
  template <class TestType>                                                              \
  void test<TestType>::bykey_test_body()
// NOLINTEND(bugprone-macro-parentheses)

namespace bykey::testing {
namespace detail {

struct no_fixture {};

std::string readable_name(const std::type_info& type);

/// Tests tagged [large] are hidden: they run only when a filter names them.
void register_test(void (*body)(), std::string_view name, const std::string& types,
                   std::string_view tags, Catch::SourceLineInfo where);

}  // namespace detail

/// The name of a type as tests show it, such as "uint64_t" or "std::array<half, 3>".
template <class T>
std::string type_name() {
  return detail::readable_name(typeid(T));
}

namespace detail {

template <class Test>
void run_test() {
  Test{}.bykey_test_body();
}

template <class T>
inline constexpr bool is_type_list = false;
template <class... Types>
inline constexpr bool is_type_list<type_list<Types...>> = true;

// Static, because GCC 12 overlooks that `Test` is local to its file. The linker would then give the
// n-th test of one file the body of the n-th test of another.
template <template <class> class Test, class... Cases>
static bool register_tests(type_list<Cases...>, std::string_view name, std::string_view tags,
                           Catch::SourceLineInfo where) noexcept {
  static_assert(sizeof...(Cases) > 0, "an empty list would leave this test out");
  (register_test(run_test<Test<Cases>>, name,
                 type_name<std::conditional_t<is_type_list<Cases>, Cases, type_list<Cases>>>(),
                 tags, where),
   ...);
  return true;
}

}  // namespace detail
}  // namespace bykey::testing
