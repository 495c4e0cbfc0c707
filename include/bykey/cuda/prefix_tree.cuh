// How a tile learns the total of all tiles before it, within one kernel.
//
// The totals form a tree with 32 children a node. Level 0 has a node for each tile, and the last
// tile under a node writes that node. A tile's prefix is made of its elder siblings on each level,
// which one warp a level reads at once. Unlike a decoupled look-back, what is combined with what
// never depends on timing, so floating-point results repeat; and no tile waits for another's
// prefix, so there is no chain. A tile waits only for lower blocks, which the GPU starts first.
//
// The tree starts as zeros and each of a node's words is nonzero once written, so a node needs no
// flag and no fence.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/cuda/tile.cuh>

namespace bykey::detail::gpu {

inline constexpr unsigned tree_level_bits = 5;
/// Enough for the 2^31 blocks of a grid.
inline constexpr unsigned most_tree_levels = 7;

/// What a stretch of rows hands on: its number of heads, and the fold of its last run.
template <class Sum, class Count = std::uint64_t>
struct stretch {
  Sum value;
  Count heads;
};

constexpr unsigned node_words(std::size_t sum_bytes) { return 1 + (sum_bytes + 3) / 4; }

/// The index of the first node on `level`.
constexpr std::size_t level_start(std::size_t tiles, unsigned level) {
  std::size_t nodes = 0;
  for (unsigned below = 0; below < level; ++below) nodes += tiles >> (tree_level_bits * below);
  return nodes;
}

template <class Sum>
class prefix_tree {
 public:
  __device__ prefix_tree(std::uint64_t* words, unsigned tiles, unsigned tile)
      : words_{words}, tiles_{tiles}, tile_{tile} {}

  /// How many nodes on `level` are part of this tile's prefix.
  __device__ unsigned elders(unsigned level) const { return position(level) % warp_size; }

  /// Whether this tile is the last under its ancestor on `level`, and a later tile needs that node.
  __device__ bool completes(unsigned level) const {
    const std::uint64_t tiles_under = std::uint64_t{1} << (tree_level_bits * level);
    return tile_ + 1 < tiles_ && ((tile_ + 1) & (tiles_under - 1)) == 0;
  }

  /// Writes this tile's ancestor on `level`.
  __device__ void publish(unsigned level, const stretch<Sum>& total) const {
    std::uint64_t* words = node(level, position(level));
    std::uint32_t pieces[piece_count] = {};
    memcpy(pieces, &total.value, sizeof(Sum));
    atomic_store(words, written | total.heads);
#pragma unroll
    for (unsigned i = 0; i < piece_count; ++i) atomic_store(words + 1 + i, written | pieces[i]);
  }

  /// One warp folds the elders on `level` into `prefix`, and writes their parent if it is due.
  template <class Combine>
  __device__ void climb(unsigned level, const Combine& combine, stretch<Sum>& prefix) const {
    const unsigned lane = threadIdx.x % warp_size;
    const unsigned lanes = completes(level + 1) ? warp_size : elders(level);
    stretch<Sum> total{};
    if (lane < lanes) total = await(node(level, position(level) - elders(level) + lane));
    // Shuffles in a warp that is still split take a much slower path.
    __syncwarp();
    total = warp_scan(total, combine, lanes);
    if (lane + 1 == elders(level)) prefix = total;
    if (lane + 1 == warp_size && lanes == warp_size) publish(level + 1, total);
  }

 private:
  static constexpr unsigned piece_count = node_words(sizeof(Sum)) - 1;
  static constexpr std::uint64_t written = std::uint64_t{1} << 63;

  __device__ unsigned position(unsigned level) const { return tile_ >> (tree_level_bits * level); }

  __device__ std::uint64_t* node(unsigned level, unsigned index) const {
    return words_ + (level_start(tiles_, level) + index) * node_words(sizeof(Sum));
  }

  __device__ stretch<Sum> await(const std::uint64_t* words) const {
    while (true) {
      const std::uint64_t heads = atomic_load(words);
      std::uint64_t all = heads;
      std::uint32_t pieces[piece_count];
#pragma unroll
      for (unsigned i = 0; i < piece_count; ++i) {
        const std::uint64_t word = atomic_load(words + 1 + i);
        all &= word;
        pieces[i] = static_cast<std::uint32_t>(word);
      }
      if ((all & written) != 0) {
        stretch<Sum> total{.value = {}, .heads = heads & ~written};
        memcpy(static_cast<void*>(&total.value), pieces, sizeof(Sum));
        return total;
      }
    }
  }

  std::uint64_t* words_;
  unsigned tiles_;
  unsigned tile_;
};

}  // namespace bykey::detail::gpu
