// The last step of a fold on the GPU: blocks fold their shares of the rows in shared memory. If a
// table or the output proves too small, only this step is run again.
#pragma once

#include <optional>

#include "cuda/fold_splitter.cuh"

namespace bykey::detail::gpu {

/// What the last step makes room for.
struct expectation {
  std::size_t groups;
  /// Those of them that pass through the device's table.
  std::size_t shared_groups;
};

/// One block with all of a multiprocessor's shared memory, or two that take turns.
enum class block_size : std::uint8_t { whole, half };

__global__ void post_status_kernel(const fold_status* status, fold_status* letter) {
  wait_for_earlier_kernel();
  *letter = *status;
}

/// Waits.
inline fold_status read_status(const stream& s, const fold_status* status) {
  mailbox<fold_status> letter{s};
  launch(s, early(1, 1), post_status_kernel, status, letter.data());
  return letter.get();
}

template <class Key>
struct block_fold {
  const stream& on;
  fold_rows rows;
  row_pieces pieces;
  block_size size = block_size::whole;
  /// How many blocks read each share, each for some of its groups.
  std::size_t rounds = 1;
  /// Filled in unless it is null.
  moved_numbers* numbers = nullptr;
  /// Of the latest attempt.
  fold_status status = {};

  block_table_shape shape_of(block_size each, bool dense = false) const {
    return {rows, table_bytes_of(each), threads_of(each), dense};
  }

  /// Gives each multiprocessor one share of unpartitioned rows.
  void share_evenly() {
    constexpr std::size_t grain = 512;
    const std::size_t blocks = attribute(on.device(), cudaDevAttrMultiProcessorCount);
    pieces.lead = pieces.piece =
        grain * std::min<std::size_t>(divide_up(rows.count, blocks * grain), 1 << 20);
  }

  fold_result finish(expectation room) {
    for (;;) {
      if (std::optional<fold_result> groups = attempt(room)) return std::move(*groups);
      room.groups = std::max<std::size_t>(room.groups, status.size);
      if (status.failed != 0) room.shared_groups = 4 * room.shared_groups + 1024;
    }
  }

  /// Waits.
  std::optional<fold_result> attempt(expectation room, bool gives_up = false) {
    const std::size_t slots =
        room.shared_groups * (room.shared_groups < rows.count ? 4 : 3) / 2 + 64;
    const buffer table{on, sizeof(fold_status) + (slots + 1) * (sizeof(Key) + 8 * rows.lane_count)};
    auto* on_device = table.data<fold_status>();
    auto* words = reinterpret_cast<std::uint64_t*>(on_device + 1);
    auto* keys = reinterpret_cast<Key*>(words + (slots + 1) * rows.lane_count);
    fold_result groups{on, rows, room.groups};
    const std::size_t bytes = table_bytes_of(size);
    const fold_launch<Key> job{
        rows,
        pieces,
        static_cast<std::uint32_t>(rounds),
        gives_up,
        static_cast<std::uint32_t>(pieces.partitions > 1 ? rows.count / pieces.partitions / 8 : 0),
        {shape_of(size), shape_of(size, true)},
        static_cast<std::uint32_t>(bytes),
        {keys, words, slots, draw_seed(), on_device},
        fold_output<Key>{groups},
        numbers != nullptr ? numbers->numbers.data() : nullptr,
        numbers != nullptr ? numbers->firsts.data() : nullptr};

    const launch_shape by_slot = early(divide_up(slots + 1, block_slots), slot_threads);
    launch(on, by_slot, clear_device_table_kernel<Key>, job.shared_groups, rows);
    launch(on, early(pieces.blocks() * rounds, threads_of(size), bytes_of(size)),
           numbers != nullptr ? fold_kernel<Key, true> : fold_kernel<Key, false>, job);
    launch(on, by_slot, list_device_table_kernel<Key>, job.shared_groups, rows.lane_count, job.out);
    status = read_status(on, on_device);
    if (status.failed != 0 || status.saw_runs != 0) return std::nullopt;
    if (status.size > room.groups) {
      if (!gives_up) return std::nullopt;
      // The first try leaves all its groups in the device's table.
      groups = {on, rows, status.size};
      fill_bytes(on, on_device, 0, sizeof status);
      launch(on, by_slot, list_device_table_kernel<Key>, job.shared_groups, rows.lane_count,
             fold_output<Key>{groups});
    }
    groups.resize(on, status.size);
    return groups;
  }

 private:
  std::size_t bytes_of(block_size each) const {
    const std::size_t most = most_shared_bytes(on.device());
    return each == block_size::whole ? most : std::min<std::size_t>(most, 98 << 10);
  }
  static unsigned threads_of(block_size each) {
    return each == block_size::whole ? most_fold_threads : most_fold_threads / 2;
  }
  std::size_t table_bytes_of(block_size each) const {
    return bytes_of(each) - strip_items * threads_of(each);
  }
};

}  // namespace bykey::detail::gpu
