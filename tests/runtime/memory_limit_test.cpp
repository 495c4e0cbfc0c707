#include <unistd.h>

#include <filesystem>
#include <fstream>

#include <bykey/testing.hpp>

#include "../../src/cpu/platform_limits.hpp"

TEST_CASE("the host's memory ends at the lowest limit of its control groups", "[heap]") {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / ("bykey_cgroup_" + std::to_string(getpid()));
  const auto limit_after = [&](const char* file, const char* text) {
    fs::create_directories((root / file).parent_path());
    std::ofstream{root / file} << text;
    return bykey::detail::cpu::cgroup_memory_limit(root);
  };
  CHECK(limit_after("proc/self/cgroup", "5:cpu:/c\n4:memory:/old\n0::/a/b\n") == SIZE_MAX);
  CHECK(limit_after("sys/fs/cgroup/a/b/memory.max", "max\n") == SIZE_MAX);
  CHECK(limit_after("sys/fs/cgroup/a/memory.max", "9000\n") == 9000);
  CHECK(limit_after("sys/fs/cgroup/memory.max", "8000\n") == 8000);
  CHECK(limit_after("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "7000\n") == 7000);
  fs::remove_all(root);
}
