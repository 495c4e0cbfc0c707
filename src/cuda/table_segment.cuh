// Building one segment of a table, and writing it back if all went well; see table_build.cuh.
#pragma once

#include "cuda/table_segment_fill.cuh"

namespace bykey::detail::gpu {

template <class Layout, bool Tagged>
class segment_builder {
 public:
  using storage = typename segment_filler<Layout, Tagged>::storage;

  __device__ segment_builder(const build_job& job, storage& shared, std::uint32_t segment)
      : job_{job},
        shared_{shared},
        segment_{segment},
        count_{job.fine.sizes[segment]},
        filler_{job, shared, segment} {}

  __device__ void run() {
    const build_flags flags = *job_.flags;
    if (job_.coarse.overflowed(segment_ >> job_.shift) || count_ > job_.fine.capacity) {
      return settle(segment_status::left);
    }
    // Once one segment needs the tagged run, most will, and a plain attempt is wasted.
    if (!Tagged && __syncthreads_or(flags.any_duplicates) != 0) {
      return settle(segment_status::has_duplicates);
    }
    if (count_ == 0) return settle(segment_status::built);

    const fill_result result = filler_.fill(flags.table_was_empty != 0, flags.crowded != 0);
    if (result == fill_result::needs_order) return settle(segment_status::has_duplicates);
    if (result == fill_result::out_of_slots ||
        (flags.has_room_for_all == 0 && !reserve(shared_.inserted))) {
      return settle(segment_status::left);
    }
    if constexpr (Tagged) {
      filler_.write_winners();
      __syncthreads();
    }
    shared_.segment.store(job_.table, segment_);
    if (threadIdx.x == 0) count(shared_.inserted, flags.has_room_for_all == 0);
    settle(segment_status::built);
  }

 private:
  /// Takes room for the new keys, unless the segment would be far fuller than its share: a batch
  /// that overfills the table must not use up the room in a few segments. The whole block calls it.
  __device__ bool reserve(std::uint32_t keys) const {
    if (keys == 0) return true;
    std::uint32_t mine = 0;
    filler_.for_my_buckets(
        [&](std::uint32_t bucket) { mine += __popc(shared_.segment.scan(bucket, 0).empties); });
    atomicAdd(&shared_.empty_slots, mine);
    __syncthreads();
    const auto granted = [&] {
      const table_ref& table = job_.table;
      const std::uint64_t spare = table.slot_count() - min(table.size_limit, table.slot_count());
      if (shared_.empty_slots < spare / table.segment_count() * 3 / 4) return false;
      if (atomic_add(&table.state->reserved, keys) + keys <= table.size_limit) return true;
      atomic_subtract(&table.state->reserved, keys);
      return false;
    };
    return __syncthreads_or(threadIdx.x == 0 && granted()) != 0;
  }

  __device__ void count(std::uint32_t inserted, bool already_reserved) const {
    table_state& state = *job_.table.state;
    if (!already_reserved) atomic_add(&state.reserved, inserted);
    atomic_add(&state.size, inserted);
    atomic_add(&state.work.built_inserted, inserted);
    if (inserted != count_) atomic_add(&state.work.built_present, count_ - inserted);
  }

  __device__ void settle(segment_status status) const {
    if (threadIdx.x != 0) return;
    job_.statuses[segment_] = status;
    const bool is_final = status == segment_status::left || !job_.has_tagged_run;
    if (status != segment_status::built && is_final) job_.flags->any_left = 1;
    if (status == segment_status::has_duplicates) job_.flags->any_duplicates = 1;
  }

  const build_job& job_;
  storage& shared_;
  std::uint32_t segment_, count_;
  segment_filler<Layout, Tagged> filler_;
};

template <class Layout, bool Tagged>
__global__ void __launch_bounds__(tile_threads, Tagged ? 2 : 3)
    build_segments_kernel(const __grid_constant__ build_job job) {
  using builder = segment_builder<Layout, Tagged>;
  extern __shared__ uint4 dynamic_shared[];
  auto& shared = *reinterpret_cast<typename builder::storage*>(dynamic_shared);
  wait_for_earlier_kernel();
  if constexpr (Tagged) {
    if (!job.is_needed()) return;
    for (std::uint32_t segment = job.first_segment + blockIdx.x; segment < job.end_segment;
         segment += gridDim.x) {
      const bool wanted = job.first_run || job.statuses[segment] == segment_status::has_duplicates;
      __syncthreads();
      if (wanted) builder{job, shared, segment}.run();
    }
  } else {
    builder{job, shared, job.first_segment + blockIdx.x}.run();
  }
}

}  // namespace bykey::detail::gpu
