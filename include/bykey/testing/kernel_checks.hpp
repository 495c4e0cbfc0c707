// Assertions for code that runs in a kernel, or on many CPU threads, where Catch2's cannot go.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/runtime/atomic.hpp>
#include <bykey/runtime/vector.hpp>

/// Counts a failure in a `kernel_checker` unless the condition holds, and gives the condition.
/// The thread goes on, and the GPU stays usable.
#define BYKEY_KERNEL_CHECK(checker, ...) \
  (checker).record(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

namespace bykey::testing {
namespace detail {

/// The failures so far, and one of them in full. It holds copies of the texts, because the host
/// cannot read a kernel's string literals.
struct check_log {
  static constexpr std::size_t no_index = SIZE_MAX;

  std::uint64_t failures;
  std::size_t index;
  std::uint32_t reached;
  int line;
  char file[256];
  char condition[256];
};

/// `to` is all zeros, and its last byte stays so.
template <std::size_t Size>
BYKEY_HOST_DEVICE void copy_text(char (&to)[Size], const char* from) {
  for (std::size_t i = 0; i + 1 < Size && from[i] != '\0'; ++i) to[i] = from[i];
}

}  // namespace detail

/// The first argument of `BYKEY_KERNEL_CHECK`. Pass it to a kernel by value.
class kernel_checker {
 public:
  /// The same checker, which also shows `index` with a failure.
  BYKEY_HOST_DEVICE kernel_checker at(std::size_t index) const { return {log_, index}; }

  BYKEY_HOST_DEVICE bool record(bool holds, const char* condition, const char* file,
                                int line) const {
    using namespace bykey::detail;
    if (atomic_load(&log_->reached) == 0) atomic_store(&log_->reached, 1);
    if (!holds && atomic_add(&log_->failures, 1) == 0) {
      log_->index = index_;
      log_->line = line;
      testing::detail::copy_text(log_->file, file);
      testing::detail::copy_text(log_->condition, condition);
    }
    return holds;
  }

 private:
  friend class kernel_checks;

  BYKEY_HOST_DEVICE kernel_checker(detail::check_log* log, std::size_t index)
      : log_{log}, index_{index} {}

  detail::check_log* log_;
  std::size_t index_;
};

/// Collects the checks of kernels on one stream.
class kernel_checks {
 public:
  explicit kernel_checks(const stream& s);
  kernel_checks(const kernel_checks&) = delete;
  kernel_checks& operator=(const kernel_checks&) = delete;
  /// Waits for the stream. Fails the test if a check failed, or if none was reached.
  ~kernel_checks();

  kernel_checker checker() { return {log_.data(), detail::check_log::no_index}; }

 private:
  stream stream_;
  vector<detail::check_log> log_;
  int exceptions_at_start_;
};

}  // namespace bykey::testing
