// How a tile learns the total of all tiles before it, within one kernel.
//
// The totals form a tree with 32 children a node. Level 0 has a node for each tile, and the last
// tile under a node writes that node. A tile's prefix is made of the leaves of its own group of 32
// and of a few groups before, and of the elder siblings of the first such group on each level. One
// warp reads each of these parts at once. Unlike in a decoupled look-back, what is combined with
// what never depends on timing, so floating-point results repeat; and no tile waits for another's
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

/// What a stretch of rows hands on: its number of heads, and the fold of its last run.
template <class Sum, class Count = std::uint64_t>
struct stretch {
  Sum value;
  Count heads;
};

/// A node holds the words of a sum and then 48 bits of heads, 63 bits to a word. It is read 16
/// bytes at a time, which is all of it for sums of up to 8 bytes.
constexpr unsigned node_words(std::size_t sum_bytes) {
  return ((sum_bytes + 7) / 8 * 64 + 48 + 125) / 126 * 2;
}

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

  /// The tree as the tile in the same place of the group `groups` before sees it.
  __device__ prefix_tree earlier(unsigned groups) const {
    return {words_, tiles_, tile_ - groups * warp_size};
  }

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
    std::uint64_t plain[word_count + 1] = {};
    memcpy(plain, &total.value, sizeof(Sum));
    plain[sum_words] = total.heads;
#pragma unroll
    for (unsigned i = 0; i < word_count; ++i) {
      atomic_store(words + i, written | plain[i] << i | (i > 0 ? plain[i - 1] >> (64 - i) : 0));
    }
  }

  /// Brings this tile's ancestor on `level` back to L2, from which the rows have long pushed it.
  __device__ void fetch(unsigned level) const {
    if (position(level) < tiles_ >> (tree_level_bits * level))
      prefetch(node(level, position(level)));
  }

  /// One warp folds the first `count` children of this tile's ancestor above `level`. Lane i gets
  /// the fold of children 0 to i.
  template <class Combine>
  __device__ stretch<Sum> fold(unsigned level, unsigned count, const Combine& combine) const {
    const unsigned lane = threadIdx.x % warp_size;
    stretch<Sum> total{};
    if (lane < count) total = await(node(level, position(level) - elders(level) + lane));
    // Shuffles in a warp that is still split take a much slower path.
    __syncwarp();
    return warp_scan(total, combine, count);
  }

 private:
  static constexpr unsigned word_count = node_words(sizeof(Sum));
  static constexpr unsigned sum_words = (sizeof(Sum) + 7) / 8;
  static constexpr std::uint64_t written = std::uint64_t{1} << 63;

  __device__ unsigned position(unsigned level) const { return tile_ >> (tree_level_bits * level); }

  __device__ std::uint64_t* node(unsigned level, unsigned index) const {
    return words_ + (level_start(tiles_, level) + index) * word_count;
  }

  __device__ stretch<Sum> await(const std::uint64_t* words) const {
    std::uint64_t seen[word_count + 1] = {};
    for (std::uint64_t all = 0; all < written;) {
      all = written;
#pragma unroll
      for (unsigned i = 0; i < word_count; i += 2) {
        asm volatile("ld.relaxed.gpu.global.v2.b64 {%0, %1}, [%2];"
                     : "=l"(seen[i]), "=l"(seen[i + 1])
                     : "l"(words + i)
                     : "memory");
        all &= seen[i] & seen[i + 1];
      }
    }
    std::uint64_t plain[sum_words + 1];
#pragma unroll
    for (unsigned i = 0; i <= sum_words; ++i) {
      plain[i] = (seen[i] & ~written) >> i | seen[i + 1] << (63 - i);
    }
    stretch<Sum> total{.value = {}, .heads = plain[sum_words]};
    memcpy(static_cast<void*>(&total.value), plain, sizeof(Sum));
    return total;
  }

  std::uint64_t* words_;
  unsigned tiles_;
  unsigned tile_;
};

}  // namespace bykey::detail::gpu
