#pragma once

#include <memory>
#include <string>

namespace bykey {

namespace detail {
class trace_file;
}

/// Turns the trace layer on for every thread, and writes each call to a file that Perfetto opens.
/// Of guards that live at once, the newest gets the calls.
class [[nodiscard]] trace_guard {
 public:
  /// Throws `invalid_argument` if the file cannot be written.
  explicit trace_guard(const std::string& path);
  trace_guard(const trace_guard&) = delete;
  trace_guard& operator=(const trace_guard&) = delete;
  /// Waits for the traced work, to learn its device time, and completes the file.
  ~trace_guard();

 private:
  std::shared_ptr<detail::trace_file> file_;
};

}  // namespace bykey
