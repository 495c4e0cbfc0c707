// Launching small lookups, and the tally and the writing of a join.
#include "core/scratch.hpp"
#include "cuda/small_lookup.cuh"

namespace bykey::detail::gpu {
namespace {

launch_shape early(std::size_t blocks, unsigned threads = join_threads, std::size_t bytes = 0) {
  return {blocks, threads, bytes, false, true};
}

bool is_narrow(const index_array& numbers) { return numbers.element == element_type::int32; }

/// Follows the counting of each tile. One that is alone has reported itself.
void end_tally(const stream& s, const tally_job& job) {
  if (job.out.left.data != nullptr) {
    launch(s, early(job.tiles()), write_early_kernel, job, true);
  } else if (job.tiles() > 1) {
    launch(s, early(1, offset_threads), sum_tiles_kernel, job);
  }
}

std::size_t index_bytes(const small_job& job) {
  return small_slots_for(job.key_count) * sizeof(std::uint16_t) + job.key_count * job.key_bytes;
}

}  // namespace

void find_small(const stream& s, const small_job& job, const tally_job* tally) {
  const auto kernel =
      job.key_bytes == 4 ? find_small_kernel<std::uint32_t> : find_small_kernel<std::uint64_t>;
  const std::uint32_t slots = small_slots_for(job.key_count);
  const std::size_t bytes = index_bytes(job);
  std::size_t blocks = std::max<std::size_t>(divide_up(job.query_count, join_tile_rows), 1);
  constexpr std::size_t surely_resident = 64;
  if (blocks > surely_resident) {
    blocks = std::min(blocks, resident_blocks(s, kernel, join_threads, bytes));
  }
  launch(s, early(blocks, join_threads, bytes), kernel, job, slots,
         tally != nullptr ? *tally : tally_job{});
  if (tally != nullptr) end_tally(s, *tally);
}

void join_small(const stream& s, const small_join& job) {
  const auto kernel = job.lookup.key_bytes == 4 ? join_small_kernel<std::uint32_t>
                                                : join_small_kernel<std::uint64_t>;
  // With the kernel's own arrays, less would also be more than it may use without asking.
  constexpr std::size_t least_bytes = plain_shared_bytes + 4096;
  static_assert(sizeof(run_sort<rows_per_thread>::TempStorage) <= least_bytes &&
                sizeof(run_sort<few_run_items>::TempStorage) <= least_bytes);
  launch(s, early(1, join_threads, std::max(index_bytes(job.lookup), least_bytes)), kernel, job,
         small_slots_for(job.lookup.key_count));
}

void number_small(const stream& s, const small_numbering& job) {
  const auto kernel = job.keys.key_bytes == 4 ? number_small_kernel<std::uint32_t>
                                              : number_small_kernel<std::uint64_t>;
  launch(s, early(1, join_threads, index_bytes(job.keys)), kernel, job,
         small_slots_for(job.keys.key_count));
}

void tally(const stream& s, const tally_job& job) {
  // Counting these again takes less time than a launch.
  constexpr std::size_t few_tiles = 6;
  if (job.out.left.data != nullptr && job.tiles() <= few_tiles) {
    return launch(s, early(job.tiles()), write_early_kernel, job, false);
  }
  launch(s, early(job.tiles()),
         is_narrow(job.matches) ? tally_kernel<std::int32_t> : tally_kernel<std::int64_t>, job);
  end_tally(s, job);
}

void write_pairs(const stream& s, const write_job& job) {
  const auto kernel = job.count.has_runs()
                          ? (is_narrow(job.right_rows) ? write_runs_kernel<std::int32_t>
                                                       : write_runs_kernel<std::int64_t>)
                          : (is_narrow(job.matches) ? write_singles_kernel<std::int32_t>
                                                    : write_singles_kernel<std::int64_t>);
  launch(s, early(job.tiles() + job.pieces()), kernel, job);
}

}  // namespace bykey::detail::gpu
