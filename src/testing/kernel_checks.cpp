#include <bykey/testing/kernel_checks.hpp>

#include <exception>
#include <sstream>
#include <string>

#include <catch2/catch_test_macros.hpp>

#include <bykey/runtime/memory_resource.hpp>

namespace bykey::testing {
namespace {

/// Empty if all is well.
std::string problem_in(const detail::check_log& log) {
  if (log.reached == 0) return "no check was reached";
  if (log.failures == 0) return {};
  std::ostringstream text;
  text << log.failures << " failed, among them";
  if (log.index != detail::check_log::no_index) text << " at index " << log.index;
  text << ":\n" << log.condition << "\n" << log.file << ":" << log.line;
  return text.str();
}

}  // namespace

kernel_checks::kernel_checks(const stream& s)
    : stream_{s.with_memory(default_memory(s.device()))},
      log_{stream_, 1},
      exceptions_at_start_{std::uncaught_exceptions()} {}

kernel_checks::~kernel_checks() {
  // An exception on its way out is the failure to report, and may have kept the kernel from
  // running.
  if (std::uncaught_exceptions() > exceptions_at_start_) return;
  std::string problem;
  try {
    problem = problem_in(log_.to_host(stream_).front());
  } catch (const error& failure) {
    problem = failure.what();
  }
  if (problem.empty()) {
    SUCCEED("kernel_checks: all passed");
  } else {
    FAIL_CHECK("kernel_checks: " << problem);
  }
}

}  // namespace bykey::testing
