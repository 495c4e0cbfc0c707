// What the GPU supplies for the calls on ordered data. Any compiler can read this.
#pragma once

#include <bykey/core/scan_job.hpp>

#include "core/sort_job.hpp"

namespace bykey::detail {

struct move_job;

namespace gpu {

void scan_builtin(const stream& s, const scan_job& job, element_type element, operation code);
void sort(const stream& s, const sort_job& job);
/// Lets only the last row of each target write it. `winners` is scratch, a word for each target.
void scatter_by_claims(const stream& s, const move_job& job, std::uint32_t* winners);
template <class Job>
void run_elementwise(const stream& s, const Job& job);

}  // namespace gpu
}  // namespace bykey::detail
