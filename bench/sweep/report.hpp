#pragma once

#include <vector>

#include "trial.hpp"

namespace sweep {

/// Prints one device's worst cells, then those whose cost jumps with their size, then all.
void report(const std::vector<cell>& cells);

}  // namespace sweep
