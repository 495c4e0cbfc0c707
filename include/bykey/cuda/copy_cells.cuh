// Copying wide values. One thread a value would have each lane of a warp read from another line.
#pragma once

#include <bykey/core/field.hpp>
#include <bykey/cuda/collectives.cuh>

namespace bykey::detail::gpu {

/// Up to a sector, a thread copies its own cell as fast.
inline constexpr std::uint32_t narrow_cell_bytes = 32;

/// Copies a narrow cell at once. A wide one it keeps until the whole warp is there to share the
/// work: lanes that merely happen to run together may part at any time.
class cell_copier {
 public:
  /// For cells of this size, and at least this alignment.
  __device__ cell_copier(std::uint32_t bytes, std::uint32_t alignment)
      : bytes_{bytes}, alignment_{min(alignment, alignment_in(bytes))} {}

  __device__ bool is_wide() const { return bytes_ > narrow_cell_bytes; }

  /// At most once before each `finish`. For a wide cell, a null `from` stands for zeros.
  __device__ void operator()(mutable_cell to, cell from) {
    if (!is_wide()) return to.assign(from);
    to_ = to.data;
    from_ = from.data;
  }

  /// The whole warp calls it.
  __device__ void finish() {
    if (!is_wide()) return;
    const unsigned holders = __ballot_sync(all_lanes, to_ != nullptr);
    if (holders == 0) return;
    const unsigned holder = __fns(holders, 0, static_cast<int>(threadIdx.x % warp_size) + 1);
    to_ = shuffle(to_, holder % warp_size);
    from_ = shuffle(from_, holder % warp_size);
    if (alignment_ == 16) {
      deal<uint4>(__popc(holders));
    } else if (alignment_ >= 4) {
      deal<std::uint32_t>(__popc(holders));
    } else {
      deal<std::uint8_t>(__popc(holders));
    }
    to_ = nullptr;
  }

 private:
  /// Lays the cells of the first `count` lanes end to end, and deals their pieces to all lanes.
  template <class Piece>
  __device__ void deal(std::uint32_t count) const {
    constexpr unsigned in_flight = sizeof(Piece) == 16 ? 2 : 4;
    const std::uint32_t pieces = bytes_ / sizeof(Piece);
    const std::uint32_t total = count * pieces;
#pragma unroll 1
    for (std::uint32_t first = 0; first < total; first += in_flight * warp_size) {
      Piece held[in_flight] = {};
#pragma unroll
      for (unsigned j = 0; j < in_flight; ++j) {
        const std::uint32_t i = first + j * warp_size + threadIdx.x % warp_size;
        const auto* from = reinterpret_cast<const Piece*>(shuffle(from_, i / pieces % warp_size));
        if (i < total && from != nullptr) held[j] = from[i % pieces];
      }
#pragma unroll
      for (unsigned j = 0; j < in_flight; ++j) {
        const std::uint32_t i = first + j * warp_size + threadIdx.x % warp_size;
        auto* to = reinterpret_cast<Piece*>(shuffle(to_, i / pieces % warp_size));
        if (i < total) to[i % pieces] = held[j];
      }
    }
  }

  std::uint32_t bytes_, alignment_;
  std::byte* to_ = nullptr;
  const std::byte* from_ = nullptr;
};

}  // namespace bykey::detail::gpu
