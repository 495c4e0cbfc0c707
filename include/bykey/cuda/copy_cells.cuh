// Copying wide values. One thread a value would have each lane of a warp read from another line.
#pragma once

#include <cooperative_groups.h>

#include <bykey/core/field.hpp>

namespace bykey::detail::gpu {

/// Up to a sector, a thread copies its own cell as fast.
inline constexpr std::uint32_t narrow_cell_bytes = 32;

/// Lays the cells of the lanes that are here end to end, and deals their pieces to those lanes.
template <class Piece>
__device__ __noinline__ void copy_pieces(std::byte* to, const std::byte* from,
                                         std::uint32_t bytes) {
  constexpr unsigned in_flight = 4;
  const auto lanes = cooperative_groups::coalesced_threads();
  const std::uint32_t pieces = bytes / sizeof(Piece);
  const std::uint32_t count = lanes.size();
  const std::uint32_t cells_a_step = count / pieces;
  const std::uint32_t pieces_a_step = count % pieces;
  std::uint32_t owner = lanes.thread_rank() / pieces;
  std::uint32_t piece = lanes.thread_rank() % pieces;
  for (std::uint32_t step = 0; step < pieces; step += in_flight) {
    Piece held[in_flight] = {};
    Piece* targets[in_flight];
#pragma unroll
    for (unsigned j = 0; j < in_flight; ++j) {
      if (step + j >= pieces) break;
      const auto* source = reinterpret_cast<const Piece*>(lanes.shfl(from, owner));
      targets[j] = reinterpret_cast<Piece*>(lanes.shfl(to, owner)) + piece;
      if (source != nullptr) held[j] = source[piece];
      piece += pieces_a_step;
      owner += cells_a_step + (piece >= pieces ? 1 : 0);
      if (piece >= pieces) piece -= pieces;
    }
#pragma unroll
    for (unsigned j = 0; j < in_flight; ++j) {
      if (step + j < pieces) *targets[j] = held[j];
    }
  }
}

/// As `to.assign(from)`. All threads of the kernel pass cells of one size and alignment, and
/// another lane may do the writing. For a cell that is not narrow, a null `from` stands for zeros.
__device__ inline void copy_cell(mutable_cell to, cell from) {
  if (to.bytes <= narrow_cell_bytes) return to.assign(from);
  const std::uint32_t alignment = min(to.alignment, from.alignment);
  if (alignment == 16) return copy_pieces<uint4>(to.data, from.data, to.bytes);
  if (alignment >= 4) return copy_pieces<std::uint32_t>(to.data, from.data, to.bytes);
  copy_pieces<std::uint8_t>(to.data, from.data, to.bytes);
}

}  // namespace bykey::detail::gpu
