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

/// It has two steps, so that a block can do its own work between telling later tiles its total and
/// waiting for the earlier ones. The whole block takes each step.
template <class Sum, class Operator>
class grid_scan {
  using local = stretch<Sum, unsigned>;
  static constexpr unsigned warps = scan_threads / warp_size;

 public:
  /// Scans the block and publishes its total.
  __device__ grid_scan(const local& mine, const scan_tile& tile, const scan_tiling& tiling,
                       const Operator& op)
      : join_{op},
        tree_{tiling.trees + tile.part * tiling.tree_words, tiling.tiles, tile.index},
        levels_{tiling.tree_levels} {
    const unsigned lane = threadIdx.x % warp_size;
    const unsigned warp = threadIdx.x / warp_size;
    local* of_warp = shared_array<local, warps>();
    const local through_me = warp_scan(mine, join_);
    before_me = shuffle_up(through_me, 1);
    if (lane + 1 == warp_size) of_warp[warp] = through_me;
    __syncthreads();

    if (warp > 0) {
      local warps_before = of_warp[0];
#pragma unroll 1
      for (unsigned other = 1; other < warp; ++other)
        warps_before = join_(warps_before, of_warp[other]);
      before_me = lane > 0 ? join_(warps_before, before_me) : warps_before;
    }
    if (threadIdx.x == 0) before_me.heads = 0;
    if (threadIdx.x + 1 == scan_threads && tree_.completes(0)) {
      const local total = join_(before_me, mine);
      tree_.publish(0, {total.value, total.heads});
    }
    __syncwarp();
    if (tree_.completes(1)) climb(true);
  }

  /// The tile's rows before this thread's. Thread 0 has no value here.
  local before_me;

  /// Waits for all rows before the tile. Tile 0 gets no value.
  __device__ stretch<Sum> before_tile() const {
    climb(false);
    __syncthreads();
    stretch<Sum> rows{};
    bool empty = true;
#pragma unroll 1
    for (unsigned level = levels_; level-- > 0;) {
      if (tree_.elders(level) == 0) continue;
      rows = empty ? of_level()[level] : join_(rows, of_level()[level]);
      empty = false;
    }
    return rows;
  }

 private:
  template <class T, unsigned Count>
  __device__ static T* shared_array() {
    __shared__ alignas(T) std::byte storage[Count * sizeof(T)];
    return reinterpret_cast<T*>(storage);
  }

  __device__ static stretch<Sum>* of_level() {
    return shared_array<stretch<Sum>, most_tree_levels>();
  }

  /// Each warp takes one level. It is urgent if later tiles wait for the node above it.
  __device__ void climb(bool urgent) const {
    static_assert(most_tree_levels <= warps);
    const unsigned level = threadIdx.x / warp_size;
    if (level < levels_ && tree_.completes(level + 1) == urgent)
      tree_.climb(level, join_, of_level()[level]);
  }

  stretch_joiner<Sum, Operator> join_;
  prefix_tree<Sum> tree_;
  unsigned levels_;
};

}  // namespace bykey::detail::gpu
