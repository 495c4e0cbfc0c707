#include <bykey/for_each_index.hpp>
#include <bykey/testing.hpp>

#include "child_process.hpp"

namespace bk = bykey;
using namespace bykey::testing;

namespace {

void check_all_below(std::size_t count, std::size_t bound) {
  const bk::stream s{bk::device::cpu()};
  kernel_checks checks{s};
  bk::for_each_index(s, count, [&, check = checks.checker()](std::size_t i) {
    BYKEY_KERNEL_CHECK(check.at(i), i < bound);
  });
}

}  // namespace

BYKEY_TEST("checks that hold on CPU threads pass", "[kernel_checks]") {
  check_all_below(100'000, 100'000);
}

BYKEY_TEST("child: failing and unreached checks", "[.][fail_on_threads]") {
  check_all_below(100'000, 1);
  check_all_below(8, 7);
  check_all_below(0, 0);
}

BYKEY_TEST("checks on CPU threads fail the test, and so does reaching none", "[kernel_checks]") {
  CHECK_THAT(failure_of("[fail_on_threads]"),
             contains("99999 failed") && contains("1 failed, among them at index 7") &&
                 contains("i < bound") && contains("no check was reached"));
}
