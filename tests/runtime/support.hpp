#pragma once

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include <bykey/bykey.hpp>
#include <bykey/runtime/fault.hpp>
#include <bykey/testing.hpp>

namespace bk = bykey;
using namespace bykey::testing;
using Catch::Matchers::ContainsSubstring;

inline constexpr std::size_t kib = 1 << 10;
inline constexpr std::size_t mib = 1 << 20;
inline constexpr std::size_t gib = 1 << 30;

/// Matches an exception whose message holds `text`.
inline auto says(const std::string& text) {
  return Catch::Matchers::MessageMatches(ContainsSubstring(text));
}

/// Whether each of the bytes is `value`. Waits for the stream.
inline bool holds(const bk::stream& s, const void* data, std::size_t bytes, unsigned char value) {
  std::string host(bytes, '\0');
  bk::detail::copy_to_host(s, host.data(), data, bytes);
  return host.find_first_not_of(static_cast<char>(value)) == std::string::npos;
}

/// Dispatches `body` as the kernel of both back ends.
inline void run(bk::call what, bk::function_ref<void()> body) { bk::dispatch(what, body, body); }

/// A new file that is removed with this object.
struct scratch_file {
  scratch_file() { close(mkstemp(path.data())); }
  scratch_file(const scratch_file&) = delete;
  ~scratch_file() { std::remove(path.c_str()); }

  std::string text() const {
    std::ostringstream all;
    all << std::ifstream{path}.rdbuf();
    return all.str();
  }

  std::string path = P_tmpdir "/bykey_test_XXXXXX";
};

inline bool exits_cleanly(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

inline bool is_new_process() { return std::getenv("BYKEY_TEST_CHILD") != nullptr; }

/// Runs the test with this tag in a new process, where `is_new_process()`, with more variables.
inline bool passes_in_new_process(std::string tag, std::vector<std::string> variables = {}) {
  variables.emplace_back("BYKEY_TEST_CHILD=1");
  std::vector<char*> environment;
  environment.reserve(variables.size());
  for (std::string& each : variables) environment.push_back(each.data());
  for (char** each = environ; *each != nullptr; ++each) environment.push_back(*each);
  environment.push_back(nullptr);
  std::string program = "/proc/self/exe";
  const std::vector<char*> arguments{program.data(), tag.data(), nullptr};
  pid_t child = 0;
  return posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments.data(),
                     environment.data()) == 0 &&
         exits_cleanly(child);
}
