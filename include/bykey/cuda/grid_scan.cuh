// A scan over one stretch of rows from each thread of a grid.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/cuda/prefix_tree.cuh>
#include <bykey/cuda/scan_tile.cuh>

namespace bykey::detail::gpu {

/// Joins two stretches of rows. Nothing reaches across a head, so `op` sees only real values.
template <class Sum, class Operator>
struct stretch_joiner {
  const Operator& op;

  __device__ Sum operator()(const Sum& a, const Sum& b) const { return static_cast<Sum>(op(a, b)); }

  template <class Count>
  __device__ stretch<Sum, Count> operator()(const stretch<Sum, Count>& a,
                                            const stretch<Sum, Count>& b) const {
    return {b.heads > 0 ? b.value : (*this)(a.value, b.value), a.heads + b.heads};
  }
};

/// The tree of the block's part.
template <class Sum>
__device__ prefix_tree<Sum> tree_of(const scan_tile& tile, const scan_tiling& tiling) {
  return {tiling.trees + tile.part * tiling.tree_words, tiling.tiles, tile.index};
}

/// It has two steps, so that a block can do its own work between telling later tiles its total and
/// waiting for the earlier ones. The whole block takes each step.
template <class Sum, class Operator>
class grid_scan {
  using local = stretch<Sum, unsigned>;
  /// These loops lie on every tile's critical path, but wide sums would make them long.
  static constexpr unsigned unrolled = sizeof(Sum) <= 8 ? scan_warps : 1;

 public:
  /// Scans the block and publishes its total.
  __device__ grid_scan(const local& mine, const scan_tile& tile, const scan_tiling& tiling,
                       const Operator& op)
      : join_{op},
        tree_{tree_of<Sum>(tile, tiling)},
        levels_{tiling.tree_levels},
        near_groups_{min(tiling.near_groups, tile.index / warp_size)} {
    const unsigned lane = threadIdx.x % warp_size;
    const unsigned warp = threadIdx.x / warp_size;
    local* of_warp = shared_array<local>();
    const local through_me = warp_scan(mine, join_);
    before_me = shuffle_up(through_me, 1);
    if (lane + 1 == warp_size) of_warp[warp] = through_me;
    __syncthreads();

    if (warp > 0) {
      local warps_before = of_warp[0];
#pragma unroll unrolled
      for (unsigned other = 1; other + 1 < scan_warps; ++other) {
        if (other < warp) warps_before = join_(warps_before, of_warp[other]);
      }
      before_me = lane > 0 ? join_(warps_before, before_me) : warps_before;
    }
    if (threadIdx.x == 0) before_me.heads = 0;
    if (threadIdx.x + 1 == scan_threads && tree_.completes(0)) {
      const local total = join_(before_me, mine);
      tree_.publish(0, {total.value, total.heads});
    }
    __syncwarp();
    if (tree_.elders(0) + 1 == warp_size) read_part(true);
  }

  /// The tile's rows before this thread's. Thread 0 has no value here.
  local before_me;

  /// Waits for all rows before the tile. Tile 0 gets no value.
  __device__ stretch<Sum> before_tile() const {
    read_part(false);
    __syncthreads();
    stretch<Sum> rows{};
    bool empty = true;
#pragma unroll unrolled
    for (unsigned warp = scan_warps; warp-- > 0;) {
      const part& next = shared_array<part>()[warp];
      if (!next.exists) continue;
      rows = empty ? next.rows : join_(rows, next.rows);
      empty = false;
    }
    return rows;
  }

 private:
  struct part {
    stretch<Sum> rows;
    bool exists;
  };

  /// One for each warp.
  template <class T>
  __device__ static T* shared_array() {
    __shared__ alignas(T) std::byte storage[scan_warps * sizeof(T)];
    return reinterpret_cast<T*>(storage);
  }

  /// Warp 0 reads the tile's own group, the next warps the near groups, and the rest a level each.
  /// A part is urgent if later tiles wait for the node above it, which this warp then writes.
  __device__ void read_part(bool urgent) const {
    const unsigned lane = threadIdx.x % warp_size;
    const unsigned warp = threadIdx.x / warp_size;
    const unsigned level = warp - min(warp, near_groups_);
    const prefix_tree<Sum> tree = tree_.earlier(warp - level);
    const bool is_near_group = warp > 0 && level == 0;
    const unsigned count = level >= levels_ ? 0 : is_near_group ? warp_size : tree.elders(level);
    if ((count > 0 && !is_near_group && tree.completes(level + 1)) != urgent) return;
    part& mine = shared_array<part>()[warp];
    if (lane == 0) mine.exists = count > 0;
    if (count == 0) return;
    const stretch<Sum> total = tree.fold(level, urgent ? warp_size : count, join_);
    if (lane + 1 == count) mine.rows = total;
    if (urgent && lane + 1 == warp_size) tree.publish(level + 1, total);
  }

  stretch_joiner<Sum, Operator> join_;
  prefix_tree<Sum> tree_;
  unsigned levels_;
  unsigned near_groups_;
};

}  // namespace bykey::detail::gpu
