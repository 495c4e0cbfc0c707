// Some of the kit's jobs are to fail a test or to obey the environment. Those are tested from
// outside: this program runs one of its own hidden tests as a child, and reads what it printed.
#pragma once

#include <array>
#include <cstdio>
#include <filesystem>
#include <string>

#include <bykey/testing.hpp>

struct child_result {
  bool passed;
  std::string output;
};

/// `settings` is a list of NAME=value. The kit's other variables are unset.
inline child_result run_child(const std::string& arguments, const std::string& settings = "") {
  const std::string command =
      "env -u BYKEY_SEED -u BYKEY_SEED_COUNT -u BYKEY_DEVICE -u BYKEY_REQUIRE_GPU " + settings +
      " '" + std::filesystem::read_symlink("/proc/self/exe").string() + "' " + arguments + " 2>&1";
  std::FILE* pipe = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor)
  REQUIRE(pipe != nullptr);
  std::string output;
  for (std::array<char, 256> line{}; std::fgets(line.data(), line.size(), pipe) != nullptr;) {
    output += line.data();
  }
  return {pclose(pipe) == 0, output};
}

/// The output of a hidden test that must fail on `where`.
inline std::string failure_of(const std::string& tag, bykey::device where = {}) {
  const auto [passed, output] = run_child("'" + tag + "'", "BYKEY_DEVICE=" + where.name());
  INFO(output);
  REQUIRE_FALSE(passed);
  return output;
}

inline auto contains(const std::string& text) { return Catch::Matchers::ContainsSubstring(text); }
