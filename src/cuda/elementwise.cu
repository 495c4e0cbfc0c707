#include "core/elementwise.hpp"

#include <bykey/cuda/launch.cuh>

#include "core/part_of_key.hpp"
#include "core/search_job.hpp"
#include "cuda/ordered_kernels.hpp"

namespace bykey::detail::gpu {

void claim_targets(const stream& s, const move_job& job, std::uint32_t* winners) {
  // The last rows go first, so that few of those with a common target need their atomic.
  for_each_index(s, job.rows, [=] __device__(std::size_t i) {
    const auto row = static_cast<std::uint32_t>(job.rows - 1 - i);
    const auto target = static_cast<std::size_t>(job.writes[row]);
    if (target < job.limit && atomic_load(winners + target) < row) atomicMax(winners + target, row);
  });
}

template <class Job>
void run_elementwise(const stream& s, const Job& job) {
  job.visit([&](std::size_t count, const auto& body) { for_each_index(s, count, body); });
}

template void run_elementwise(const stream&, const move_job&);
template void run_elementwise(const stream&, const series_job&);
template void run_elementwise(const stream&, const put_job&);
template void run_elementwise(const stream&, const combine_job&);
template void run_elementwise(const stream&, const head_flags_job&);
template void run_elementwise(const stream&, const order_word_job&);
template void run_elementwise(const stream&, const part_of_key_job&);
template void run_elementwise(const stream&, const search_job&);

}  // namespace bykey::detail::gpu
