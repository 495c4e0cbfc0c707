#pragma once

#include <cstddef>

#include "core/move_job.hpp"

namespace bykey::detail::cpu {

/// Goes through all of a scatter's indices, and moves the rows whose targets lie in one of `shares`
/// parts of the output, two or more. Each bad index falls to one share too.
void scatter_share(const move_job& job, std::size_t share, std::size_t shares);

}  // namespace bykey::detail::cpu
