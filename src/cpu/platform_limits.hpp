#pragma once

#include <cstddef>
#include <string>

namespace bykey::detail::cpu {

/// The lowest memory limit of this process's control groups, or `SIZE_MAX`. A process that passes
/// it is killed, and no allocation fails first. Tests give another `root` than the file system's.
std::size_t cgroup_memory_limit(const std::string& root = "");

}  // namespace bykey::detail::cpu
