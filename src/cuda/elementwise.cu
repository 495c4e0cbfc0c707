#include "core/elementwise.hpp"

#include <bykey/cuda/collectives.cuh>

#include "core/part_of_key.hpp"
#include "core/scratch.hpp"
#include "core/search_job.hpp"
#include "cuda/ordered_kernels.hpp"
#include "cuda/recent_hashes.cuh"

namespace bykey::detail::gpu {
namespace {

constexpr unsigned claiming_threads = 1024;

template <class Word>
__global__ void __launch_bounds__(claiming_threads)
    scatter_by_claims_kernel(const __grid_constant__ move_job::body<Word> job,
                             std::uint32_t* winners) {
  __shared__ recent_hashes<claiming_threads> recent;
  recent.reset();
  const std::size_t first = thread_in_grid(), step = threads_in_grid();
  const bool is_sparse = job.rows < job.limit / 8;
  for (std::size_t i = first; i < (is_sparse ? job.rows : job.limit); i += step) {
    const std::size_t target = is_sparse ? job.writes[i] : i;
    if (target < job.limit) winners[target] = 0;
  }
  meet();
  // The last rows go first, so that few of those with a common target need their atomic.
  for (std::size_t i = first; i < job.rows; i += step) {
    const auto row = static_cast<std::uint32_t>(job.rows - 1 - i);
    const auto target = static_cast<std::size_t>(job.writes[row]);
    if (target >= job.limit) continue;
    if (recent.is_new(target) || atomic_load(winners + target) < row)
      atomicMax(winners + target, row);
  }
  meet();
  for (std::size_t i = first; i < job.rows * job.lanes; i += step) {
    const std::size_t row = quotient(i, job.lanes);
    const auto target = static_cast<std::size_t>(job.writes[row]);
    if (target >= job.limit || winners[target] == row) job(i);
  }
}

}  // namespace

void scatter_by_claims(const stream& s, const move_job& job, std::uint32_t* winners) {
  job.visit([&]<class Word>(std::size_t count, const move_job::body<Word>& body) {
    const auto kernel = scatter_by_claims_kernel<Word>;
    const std::size_t blocks = count <= 2 * claiming_threads
                                   ? 1
                                   : std::min(divide_up(count, claiming_threads),
                                              resident_blocks(s, kernel, claiming_threads));
    launch(s, {blocks, claiming_threads, 0, blocks > 1}, kernel, body, winners);
  });
}

template <class Job>
void run_elementwise(const stream& s, const Job& job) {
  job.visit([&]<class Body>(std::size_t count, const Body& body) {
    if constexpr (std::is_same_v<Job, series_job>) {
      // Starting a block for each 256 stores would take longer than they do.
      constexpr unsigned threads = 256, most_blocks = 2048;
      launch(s, {std::min<std::size_t>(divide_up(count, threads), most_blocks), threads},
             for_each_index_kernel<Body>, count, body);
    } else {
      for_each_index(s, count, body);
    }
  });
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
