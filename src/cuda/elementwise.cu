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

/// Writes one aligned vector of a series, or the part of it that lies in the array. With a word for
/// each thread, starting the blocks would take longer than their stores.
template <class Series>
struct series_vector {
  using word = std::remove_pointer_t<decltype(Series::to)>;
  static constexpr unsigned each = sizeof(sixteen_bytes) / sizeof(word);

  series_vector(const Series& values, std::size_t words)
      : series{values},
        count{words},
        skipped{reinterpret_cast<std::uintptr_t>(values.to) / sizeof(word) % each} {}

  std::size_t vectors() const { return count > 0 ? divide_up(skipped + count, each) : 0; }

  __device__ void operator()(std::size_t vector) const {
    // Before the array this wraps around.
    const std::size_t first = vector * each - skipped;
    if (first < count && count - first >= each) {
      struct alignas(sixteen_bytes) {
        word at[each];
      } pack;
#pragma unroll
      for (unsigned i = 0; i < each; ++i) pack.at[i] = series.at(first + i);
      return store_as(series.to + first, pack);
    }
    for (std::size_t i = first; i != first + each; ++i) {
      if (i < count) store_as(series.to + i, series.at(i));
    }
  }

  Series series;
  std::size_t count, skipped;
};

/// The words of one row, again and again.
template <class Word>
struct repeated_row {
  __device__ Word at(std::size_t i) const {
    return load_as<Word>(row + (i - quotient(i, parts) * parts));
  }

  Word* to;
  const Word* row;
  std::uint32_t parts;
};

template <class Series>
void write_series(const stream& s, std::size_t count, const Series& series) {
  const series_vector<Series> body{series, count};
  for_each_index(s, body.vectors(), body);
}

template <class Word>
void move_words(const stream& s, std::size_t count, const move_job::body<Word>& job) {
  const bool fills = job.from.data != nullptr && job.from.stride == 0 &&
                     job.reads.data == nullptr && job.writes.data == nullptr;
  if (!fills) return for_each_index(s, count, job);
  const auto* row = reinterpret_cast<const Word*>(job.from.data);
  write_series(s, job.rows * job.parts,
               repeated_row<Word>{static_cast<Word*>(job.to), row, job.parts});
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
      write_series(s, count, body);
    } else if constexpr (std::is_same_v<Job, move_job>) {
      move_words(s, count, body);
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
