// The GPU's scan: one kernel for each type and operator, which reads each row once.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/cuda/grid_scan.cuh>
#include <bykey/runtime/buffer.hpp>

namespace bykey::detail::gpu {

inline constexpr std::size_t most_scan_value_bytes = 256;

/// One thread's part in each kind of output. The whole block makes one, and calls one member.
template <class T, class Operator>
class scanner {
  using sum = accumulator<T, Operator>;

 public:
  __device__ scanner(const scan_job& job, const scan_tiling& tiling, const scan_tile& tile,
                     const Operator& op)
      : job_{job},
        tile_{tile},
        join_{op},
        values_{counts_rows() ? nullptr : tile.start_loading_values<T>()},
        heads_{tile.find_heads()},
        mine_{my_stretch()},
        grid_{mine_, tile, tiling, op} {}

  __device__ void write_total() const {
    if (!tile_.is_last) return;
    const sum before = carry();
    if (!tile_.owns_last_row()) return;
    const sum all = mine_.heads > 0 ? mine_.value : join_(before, mine_.value);
    job_.result<T>(0, tile_.part) = static_cast<T>(join_(initial(), all));
  }

  __device__ void write_scan() const {
    const sum running = carry();
    if (job_.output == scan_output::inclusive) {
      scan_mine(heads_, running, [](bool, const sum&, const sum& with) { return with; });
    } else {
      scan_mine(heads_, running, [&, first = initial()](bool head, const sum& before, const sum&) {
        return head ? first : join_(first, before);
      });
    }
    __syncthreads();
    tile_.store_values(values_);
  }

  __device__ void write_at_heads() const {
    __shared__ unsigned count;
    tile_.list_heads(heads_, grid_.before_me.heads);
    if (tile_.owns_last_row()) count = grid_.before_me.heads + mine_.heads;
    if constexpr (can_count) {
      if (counts_rows()) return write_lengths(count);
    }
    const bool totals = job_.output == scan_output::runs;
    const std::size_t first = totals ? put_totals_at_heads() : grid_.before_tile().heads;
    tile_.store_at_heads(values_, first, count, totals ? 1 : 0);
    tile_.store_run_keys(first, count);
    if (!tile_.is_last || threadIdx.x != 0) return;
    const std::size_t runs = first + count;
    if (totals && runs <= job_.capacity) job_.result<T>(runs - 1, tile_.part) = values_[tile_.rows];
    if (tile_.part == 0) job_.report_runs(runs);
  }

  __device__ void write_segments() const {
    put_totals_at_heads();
    const sum empty = initial();
    const std::size_t* range = tile_.offset_range();
    for (std::size_t i = range[0] + threadIdx.x; i < range[1]; i += scan_threads) {
      const std::int64_t length = job_.length_before(i);
      const std::size_t row = job_.offsets[i] - tile_.begin;
      if (length < 0 || row > tile_.rows) continue;
      const sum total = length > 0 ? join_(empty, static_cast<sum>(values_[row])) : empty;
      job_.result<T>(i - 1, tile_.part) = static_cast<T>(total);
    }
  }

 private:
  static constexpr bool can_count =
      std::is_same_v<Operator, plus> &&
      (std::is_same_v<T, std::uint32_t> || std::is_same_v<T, std::uint64_t>);

  __device__ bool counts_rows() const { return can_count && job_.output == scan_output::lengths; }

  __device__ void write_lengths(const unsigned& count) const {
    const stretch<sum> earlier = grid_.before_tile();
    tile_.store_lengths(earlier.value, earlier.heads, count);
    tile_.store_run_keys(earlier.heads, count);
    if (tile_.is_last && threadIdx.x == 0) job_.report_runs(earlier.heads + count);
  }

  __device__ sum initial() const { return job_.initial.at<T>(0, tile_.part); }
  __device__ sum value(unsigned i) const { return values_[tile_.my_first + i]; }

  __device__ sum fold(sum running, unsigned first, unsigned end) const {
#pragma unroll 4
    for (unsigned i = first; i < end; ++i) running = join_(running, value(i));
    return running;
  }

  __device__ stretch<sum, unsigned> my_stretch() const {
    // Threads past the end count as heads, which keeps the operator away from them.
    if (tile_.my_rows == 0) return {{}, 1};
    const auto count = static_cast<unsigned>(__popc(heads_));
    if (job_.output == scan_output::heads) return {{}, count};
    const unsigned last_head = 31 - __clz(heads_ | 1);
    if constexpr (can_count) {
      if (counts_rows()) return {tile_.my_rows - last_head, count};
    }
    return {fold(value(last_head), last_head + 1, tile_.my_rows), count};
  }

  /// Waits for the fold of the run that is open before this thread's first row.
  __device__ sum carry() const {
    const sum before_tile = grid_.before_tile().value;
    if (threadIdx.x == 0) return before_tile;
    const auto& before_me = grid_.before_me;
    return before_me.heads > 0 ? before_me.value : join_(before_tile, before_me.value);
  }

  /// Replaces each of this thread's values by `result(is_head, fold before it, fold with it)`.
  template <class Result>
  __device__ sum scan_mine(std::uint32_t heads, sum running, const Result& result) const {
#pragma unroll 4
    for (unsigned i = 0; i < tile_.my_rows; ++i, heads >>= 1) {
      const bool head = (heads & 1) != 0;
      const sum next = head ? value(i) : join_(running, value(i));
      values_[tile_.my_first + i] = static_cast<T>(result(head, running, next));
      running = next;
    }
    return running;
  }

  /// Leaves at each head, and after the last row, the total of the run that ends there. Only the
  /// first of those needs the earlier tiles, so the wait comes last. Returns their number of heads.
  __device__ std::size_t put_totals_at_heads() const {
    const bool is_first = threadIdx.x == 0;
    const bool ends_open_run =
        tile_.index > 0 && grid_.before_me.heads == 0 && (heads_ != 0 || tile_.owns_last_row());
    const unsigned open_rows = heads_ != 0 ? lowest_bit(heads_) : tile_.my_rows;
    sum open = grid_.before_me.value;
    if (ends_open_run) open = is_first ? fold(value(0), 1, open_rows) : fold(open, 0, open_rows);

    const sum last = scan_mine(heads_ | (is_first ? 1 : 0), grid_.before_me.value,
                               [](bool, const sum& before, const sum&) { return before; });
    if (tile_.owns_last_row()) values_[tile_.rows] = static_cast<T>(last);

    const stretch<sum> earlier = grid_.before_tile();
    if (ends_open_run) {
      const unsigned end = tile_.my_first + open_rows;
      values_[end] = static_cast<T>(end > 0 ? join_(earlier.value, open) : earlier.value);
    }
    __syncthreads();
    return earlier.heads;
  }

  const scan_job& job_;
  const scan_tile& tile_;
  const stretch_joiner<sum, Operator> join_;
  T* const values_;
  const std::uint32_t heads_;
  const stretch<sum, unsigned> mine_;
  const grid_scan<sum, Operator> grid_;
};

// Five blocks a multiprocessor leave each thread 48 registers, which sums of 8 bytes would exceed.
template <class T, class Operator>
__global__ void __launch_bounds__(scan_threads, sizeof(T) <= 4   ? 5
                                                : sizeof(T) <= 8 ? 4
                                                                 : 1)
    scan_kernel(const __grid_constant__ scan_job job, const __grid_constant__ scan_tiling tiling,
                const __grid_constant__ Operator op) {
  extern __shared__ __align__(128) sixteen_bytes scan_memory[];
  const scan_tile tile{job, tiling, reinterpret_cast<std::byte*>(scan_memory)};
  if (const unsigned level = threadIdx.x - warp_size; level < tiling.tree_levels) {
    tree_of<accumulator<T, Operator>>(tile, tiling).fetch(level);
  }
  const scanner<T, Operator> thread{job, tiling, tile, op};
  if (job.compacts()) return thread.write_at_heads();
  if (job.output == scan_output::segments) return thread.write_segments();
  if (job.output == scan_output::total) return thread.write_total();
  thread.write_scan();
}

struct scan_plan {
  std::size_t shared_bytes;
  scan_tiling tiling;
  buffer trees;
};

/// Chooses the tiles and queues the clearing of their trees.
scan_plan plan_scan(const stream& s, const scan_job& job, std::size_t accumulator_bytes);

template <class T, class Operator>
void scan(const stream& s, const scan_job& job, const Operator& op) {
  static_assert(sizeof(T) <= most_scan_value_bytes && alignof(T) <= vector_bytes,
                "on the GPU, an operator of your own takes values of up to 256 bytes that are "
                "aligned to at most 16");
  const scan_plan plan = plan_scan(s, job, sizeof(accumulator<T, Operator>));
  const std::size_t blocks = std::size_t{plan.tiling.tiles} * job.parts;
  launch(s, {blocks, scan_threads, plan.shared_bytes}, scan_kernel<T, Operator>, job, plan.tiling,
         op);
}

}  // namespace bykey::detail::gpu
