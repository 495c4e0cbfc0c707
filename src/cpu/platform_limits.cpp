#include "cpu/platform_limits.hpp"

#include <algorithm>
#include <cstdint>
#include <fstream>

namespace bykey::detail::cpu {

std::size_t cgroup_memory_limit(const std::string& root) {
  std::size_t lowest = SIZE_MAX;
  const std::string mounts = root + "/sys/fs/cgroup/";
  std::ifstream groups{root + "/proc/self/cgroup"};
  // A line is "number:controllers:path". Version 2 names no controllers.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && controllers != "memory") continue;
    const std::string mount = mounts + controllers;
    const char* file = controllers.empty() ? "/memory.max" : "/memory.limit_in_bytes";
    // Any ancestor may have a limit, and a container may have its own group at the root.
    for (std::size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      std::size_t limit = 0;
      if (std::ifstream{(mount + path).append(file)} >> limit) lowest = std::min(lowest, limit);
    }
  }
  return lowest;
}

}  // namespace bykey::detail::cpu
