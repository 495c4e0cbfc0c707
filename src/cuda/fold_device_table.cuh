// The table for the whole GPU. It takes what a block's own table cannot hold, and the groups that
// several blocks share.
#pragma once

#include <cub/block/block_scan.cuh>

#include <bykey/core/hash.hpp>
#include <bykey/cuda/launch.cuh>

#include "core/fold_job.hpp"

namespace bykey::detail::gpu {

/// For a kernel that starts with `wait_for_earlier_kernel`.
inline launch_shape early(std::size_t blocks, unsigned threads, std::size_t shared_bytes = 0) {
  return {blocks, threads, shared_bytes, false, true};
}

/// What the host reads after a fold.
struct fold_status {
  /// The groups that were found, even those for which the output had no room.
  std::uint64_t size;
  /// Some table was too small.
  std::uint32_t failed;
  /// A block stopped because its keys come in many runs.
  std::uint32_t saw_runs;
  /// Some groups came from the device's table.
  std::uint32_t shared;
};

template <class Key>
struct fold_output {
  Key* keys;
  std::uint64_t* lanes[most_lanes] = {};
  std::size_t capacity;

  explicit fold_output(fold_result& groups)
      : keys{groups.keys.data<Key>()}, capacity{groups.size()} {
    for (std::size_t i = 0; i < groups.lanes.size(); ++i)
      lanes[i] = groups.lanes[i].data<std::uint64_t>();
  }
};

__device__ inline std::uint64_t word_at(const lane& of, std::size_t row) {
  std::uint64_t word = 0;
  of.visit([&](const auto& read) { word = read(row); });
  return word;
}

/// The thread need not wait for the memory.
__device__ inline void fold_blindly(fold_op op, std::uint64_t* target, std::uint64_t word) {
  if (op == fold_op::add) {
    atomic_add(target, word);
  } else if (op == fold_op::add_real) {
    atomicAdd(reinterpret_cast<double*>(target), real_of(word));
  } else {
    atomicMin(reinterpret_cast<unsigned long long*>(target), word);
  }
}

/// For a word that many threads may meet on.
__device__ inline void fold_atomically(fold_op op, std::uint64_t* target, std::uint64_t word) {
  if (op != fold_op::least || word < atomic_load(target)) fold_blindly(op, target, word);
}

/// Linear probing in device memory. A key of all ones marks an empty slot, and that key itself
/// lives in one more slot at the end, as 0.
template <class Key>
struct device_table {
  static constexpr Key empty = ~Key{0};
  static constexpr std::size_t no_slot = ~std::size_t{0};

  Key* keys;
  /// Lane after lane.
  std::uint64_t* words;
  std::size_t slots;
  std::uint64_t seed;
  fold_status* status;

  __device__ std::uint64_t* word(unsigned lane, std::size_t slot) const {
    return words + lane * (slots + 1) + slot;
  }

  /// Fails the fold if the table proves too small.
  __device__ std::size_t slot_of(Key key) const {
    if (key == empty) {
      atomic_store(keys + slots, 0);
      return slots;
    }
    constexpr unsigned most_probes = 128;
    std::size_t slot = __umul64hi(mix(key ^ seed), slots);
    for (unsigned probe = 1; probe < most_probes; ++probe, slot = slot + 1 < slots ? slot + 1 : 0) {
      Key seen = atomic_load(keys + slot);
      if (seen == empty) seen = atomic_compare_exchange(keys + slot, empty, key);
      if (seen == empty || seen == key) return slot;
      if (probe % 8 == 0 && atomic_load(&status->failed) != 0) return no_slot;
    }
    atomic_store(&status->failed, 1);
    return no_slot;
  }
};

inline constexpr unsigned slot_threads = 256;
inline constexpr unsigned slot_items = 8;
inline constexpr unsigned block_slots = slot_threads * slot_items;

template <class Key>
__global__ void clear_device_table_kernel(device_table<Key> table,
                                          const __grid_constant__ fold_rows rows) {
  wait_for_earlier_kernel();
  if (thread_in_grid() == 0) *table.status = {};
  for (std::size_t slot = thread_in_grid(); slot <= table.slots; slot += threads_in_grid()) {
    table.keys[slot] = table.empty;
    for (unsigned lane = 0; lane < rows.lane_count; ++lane) {
      *table.word(lane, slot) = identity_of(rows.lanes[lane].op);
    }
  }
}

template <class Key>
__global__ void __launch_bounds__(slot_threads)
    list_device_table_kernel(device_table<Key> table, std::uint32_t lane_count,
                             const __grid_constant__ fold_output<Key> out) {
  using scan = cub::BlockScan<std::uint32_t, slot_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename scan::TempStorage storage;
  __shared__ std::uint16_t in_use[block_slots];
  __shared__ std::uint64_t first_output;
  wait_for_earlier_kernel();
  const std::size_t first = std::size_t{blockIdx.x} * block_slots;
  std::uint32_t used = 0;
#pragma unroll
  for (unsigned j = 0; j < slot_items; ++j) {
    const std::size_t slot = first + j * slot_threads + threadIdx.x;
    used |= slot <= table.slots && table.keys[slot] != table.empty ? 1U << j : 0;
  }
  std::uint32_t rank = 0;
  std::uint32_t total = 0;
  scan{storage}.ExclusiveSum(__popc(used), rank, total);
  if (total == 0) return;
  if (threadIdx.x == 0) {
    first_output = atomic_add(&table.status->size, total);
    atomic_store(&table.status->shared, 1);
  }
  for (; used != 0; used &= used - 1)
    in_use[rank++] = lowest_bit(used) * slot_threads + threadIdx.x;
  __syncthreads();
  if (first_output + total > out.capacity) return;
  for (unsigned i = threadIdx.x; i < total; i += slot_threads) {
    const std::size_t slot = first + in_use[i];
    out.keys[first_output + i] = slot < table.slots ? table.keys[slot] : table.empty;
    for (unsigned lane = 0; lane < lane_count; ++lane) {
      out.lanes[lane][first_output + i] = *table.word(lane, slot);
    }
  }
}

}  // namespace bykey::detail::gpu
