#include "core/ordered_kernels.hpp"
#include "core/search_job.hpp"

namespace bykey::detail::cpu {

void search(const search_job& job) {
  constexpr unsigned group = 8;
  constexpr std::size_t groups_a_task = 512;
  job.visit_comparison([&]<class Comparison>(Comparison comparison) {
    const std::size_t groups = job.query_count / group;
    parallel_ranges(groups, groups_a_task, [&](std::size_t begin, std::size_t end) {
      run_range(search_body<Comparison, group>{job, comparison}, begin, end);
    });
    run_range(search_body<Comparison, 1>{job, comparison}, groups * group, job.query_count);
  });
}

}  // namespace bykey::detail::cpu
