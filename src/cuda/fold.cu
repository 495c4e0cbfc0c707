// Choosing how to fold on the GPU. The first try assumes few groups, and a block that expects more
// than its table holds, or many runs of equal keys, ends it within microseconds. A survey of the
// keys then says how finely to partition. If a table or the output still proves too small, only the
// last step is run again.
#include <bit>
#include <optional>

#include "cuda/fold_kernels.cuh"
#include "runtime/mailbox.hpp"

namespace bykey::detail::gpu {
namespace {

/// Up to this many rows, a table for the worst case costs less than any estimate.
constexpr std::size_t few_rows = 1 << 19;
/// The groups that the first try makes room for.
constexpr std::size_t few_groups = 1 << 17;
/// A block's share is long enough to pay for clearing and emptying its table.
constexpr std::size_t share_rows = 1 << 15;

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

launch_shape early(std::size_t blocks, unsigned threads, std::size_t shared_bytes = 0) {
  return {blocks, threads, shared_bytes, false, true};
}

template <class Key>
class folder {
 public:
  folder(call& what, const fold_rows& rows)
      : what_{what},
        stream_{what.on},
        multiprocessors_{attribute(stream_.device(), cudaDevAttrMultiProcessorCount)},
        rows_{rows},
        pieces_{nullptr, rows.count, draw_seed()} {}

  fold_result run(const group_tuning& tuning, bool may_collapse = true) {
    const std::size_t rows = rows_.count;
    const bool automatic = tuning.plan == group_plan::automatic;
    if (automatic) {
      if (std::optional<fold_result> groups = try_without_survey(tuning, may_collapse))
        return std::move(*groups);
    }
    const survey_summary summary = survey();
    const std::size_t groups = std::min(rows, tuning.expected_groups.value_or(summary.groups()));
    if (tuning.plan != group_plan::direct && rows <= UINT32_MAX) {
      folder partitioned{what_, rows_};
      partitioned.pieces_ = pieces_;
      try {
        return partitioned.fold_partitions(summary, groups, tuning.plan);
      } catch (const out_of_memory&) {
        what_.plan = "direct";
      }
    }
    share_evenly(block_size::whole);
    return finish({groups, groups});
  }

 private:
  std::size_t bytes_of(block_size size) const {
    // What is left after static and reserved memory.
    const std::size_t most =
        attribute(stream_.device(), cudaDevAttrMaxSharedMemoryPerBlockOptin) - 256;
    return size == block_size::whole ? most : std::min<std::size_t>(most, 98 << 10);
  }
  bool large_tiles_fit() const {
    return split_items * most_fold_threads * sizeof(std::uint64_t) +
               sizeof(tile_scatter<most_fold_threads>) <=
           bytes_of(block_size::whole);
  }
  static unsigned threads_of(block_size size) {
    return size == block_size::whole ? most_fold_threads : most_fold_threads / 2;
  }
  std::size_t table_bytes_of(block_size size) const {
    return bytes_of(size) - strip_items * threads_of(size);
  }
  block_table_shape shape_of(block_size size, bool dense = false) const {
    return {rows_, table_bytes_of(size), threads_of(size), dense};
  }

  /// Gives each block that the GPU runs at once one share of unpartitioned rows.
  void share_evenly(block_size size) {
    constexpr std::size_t grain = 512;
    const std::size_t blocks = multiprocessors_ * (size == block_size::half ? 2 : 1);
    size_ = size;
    pieces_.lead = pieces_.piece =
        grain * std::min<std::size_t>(divide_up(rows_.count, blocks * grain), 1 << 20);
  }

  std::optional<fold_result> try_without_survey(const group_tuning& tuning, bool may_collapse) {
    const std::size_t rows = rows_.count;
    try {
      if (rows <= few_rows) {
        const std::size_t groups = std::min(rows, tuning.expected_groups.value_or(rows));
        share_evenly(block_size::half);
        return finish({groups, groups});
      }
      if (tuning.expected_groups.value_or(0) > shape_of(block_size::whole, true).capacity)
        return std::nullopt;
      share_evenly(block_size::whole);
      std::optional<fold_result> groups = attempt({few_groups, few_groups}, true);
      return status_.saw_runs != 0 && may_collapse ? collapse_runs(tuning) : std::move(groups);
    } catch (const out_of_memory&) {
      return std::nullopt;  // An estimate may need less.
    }
  }

  /// Gives nothing if the runs prove too short.
  std::optional<fold_result> collapse_runs(const group_tuning& tuning) {
    fold_result runs{stream_, rows_, rows_.count / 4 + collapse_rows};
    vector<fold_status> status{stream_, 1};
    launch(stream_, {divide_up(rows_.count, collapse_rows), collapse_threads},
           collapse_runs_kernel<Key>, rows_, fold_output<Key>{runs}, status.data());
    read_status(status.data());
    if (status_.size > runs.size()) return std::nullopt;
    runs.resize(stream_, status_.size);
    fold_result groups = folder{what_, runs.as_rows(rows_)}.run(tuning, false);
    what_.plan = "runs";
    return groups;
  }

  /// Waits.
  survey_summary survey() {
    constexpr std::size_t bytes = survey_words * sizeof(std::uint32_t);
    counts_ = {stream_, survey_words};
    const std::size_t blocks =
        std::min(divide_up(rows_.count, survey_words),
                 resident_blocks(stream_, survey_kernel<Key>, survey_threads, bytes));
    launch(stream_, {blocks, survey_threads, bytes}, survey_kernel<Key>,
           static_cast<const Key*>(rows_.keys), rows_.count, pieces_.seed, counts_.data());
    mailbox<survey_summary> summary{stream_};
    launch(stream_, early(1, survey_threads), summarize_kernel, counts_.data(),
           static_cast<std::uint32_t>(rows_.count / bins), summary.data());
    pieces_.starts = counts_.data();
    return summary.get();
  }

  fold_result fold_partitions(const survey_summary& summary, std::size_t groups, group_plan plan) {
    const std::size_t rows = rows_.count;
    // A fuller table has longer probes, but more partitions cost more than those.
    const auto needed = [&](block_size size, std::size_t percent) {
      return std::max<std::size_t>(divide_up(groups * 100, shape_of(size).capacity * percent), 1);
    };
    const std::size_t most_fan = large_tiles_fit() ? most_fold_threads : tile_threads;
    const bool two_passes = plan == group_plan::automatic ? needed(block_size::whole, 95) > most_fan
                                                          : plan == group_plan::two_passes;
    what_.plan = two_passes ? "two passes" : "one pass";
    std::optional<fold_arrays> moved;
    if (two_passes) {
      // Each partition is one block's share.
      const std::size_t partitions = std::bit_ceil(std::clamp<std::size_t>(
          std::max(needed(block_size::half, 90), rows / share_rows), 4, bins));
      size_ = needed(block_size::half, 90) > bins ? block_size::whole : block_size::half;
      moved = split(std::size_t{1} << std::countr_zero(partitions) / 2);
      moved = split(partitions / pieces_.partitions);
    } else {
      // The same number for each multiprocessor.
      size_ = block_size::whole;
      const std::size_t waves = divide_up(needed(size_, 75), multiprocessors_);
      moved = split(std::clamp<std::size_t>(waves * multiprocessors_, 2, most_fan));
    }
    rounds_ = divide_up(needed(size_, 95), pieces_.partitions);

    // Only a partition with a frequent key is shared by several blocks.
    const std::size_t mean = rows / pieces_.partitions;
    pieces_.lead = std::max(share_rows, mean + mean / 8);
    pieces_.piece = std::max(share_rows, mean / 4);
    const std::size_t shared =
        std::min<std::size_t>(summary.long_bins((pieces_.lead - mean) / 2) + 2, pieces_.partitions);
    return finish(
        {groups, std::min(groups, shared * (groups / pieces_.partitions) + few_groups / 2)});
  }

  /// Splits each partition into `fan`.
  fold_arrays split(std::size_t fan) {
    fold_arrays moved{stream_, rows_};
    vector<std::uint32_t> filled{stream_, pieces_.partitions * fan};
    split_job pass{pieces_, static_cast<std::uint32_t>(fan), filled.data(), 0, {}};
    // With many partitions, a small tile's writes are too short.
    const bool large = fan > 300 && large_tiles_fit();
    const unsigned threads = large ? most_fold_threads : tile_threads;
    pass.in.piece = split_items * threads;
    pass.in.lead = 0;
    for (const fold_arrays::array& array : moved.arrays()) pass.arrays[pass.array_count++] = array;
    launch(stream_, {pass.in.blocks(), threads, pass.in.piece * sizeof(std::uint64_t)},
           large ? split_kernel<Key, most_fold_threads> : split_kernel<Key, tile_threads>, pass);
    rows_ = moved.moved();
    pieces_.partitions *= fan;
    return moved;
  }

  fold_result finish(expectation room) {
    for (;;) {
      if (std::optional<fold_result> groups = attempt(room)) return std::move(*groups);
      room.groups = std::max<std::size_t>(room.groups, status_.size);
      if (status_.failed != 0) room.shared_groups = 4 * room.shared_groups + 1024;
    }
  }

  /// Waits.
  std::optional<fold_result> attempt(expectation room, bool gives_up = false) {
    const std::size_t slots =
        room.shared_groups * (room.shared_groups < rows_.count ? 4 : 3) / 2 + 64;
    const buffer table{stream_,
                       sizeof(fold_status) + (slots + 1) * (sizeof(Key) + 8 * rows_.lane_count)};
    auto* status = table.data<fold_status>();
    auto* words = reinterpret_cast<std::uint64_t*>(status + 1);
    auto* keys = reinterpret_cast<Key*>(words + (slots + 1) * rows_.lane_count);
    fold_result groups{stream_, rows_, room.groups};
    const std::size_t bytes = table_bytes_of(size_);
    const fold_launch<Key> job{rows_,
                               pieces_,
                               static_cast<std::uint32_t>(rounds_),
                               gives_up,
                               {shape_of(size_), shape_of(size_, true)},
                               static_cast<std::uint32_t>(bytes),
                               {keys, words, slots, draw_seed(), status},
                               fold_output<Key>{groups}};

    const launch_shape by_slot = early(divide_up(slots + 1, block_slots), slot_threads);
    launch(stream_, by_slot, clear_device_table_kernel<Key>, job.shared_groups, rows_);
    launch(stream_, early(pieces_.blocks() * rounds_, threads_of(size_), bytes_of(size_)),
           fold_kernel<Key>, job);
    launch(stream_, by_slot, list_device_table_kernel<Key>, job.shared_groups, rows_.lane_count,
           job.out);
    read_status(status);
    if (status_.failed != 0 || status_.saw_runs != 0 || status_.size > room.groups)
      return std::nullopt;
    groups.resize(stream_, status_.size);
    return groups;
  }

  /// Waits.
  void read_status(const fold_status* status) {
    mailbox<fold_status> letter{stream_};
    launch(stream_, early(1, 1), post_status_kernel, status, letter.data());
    status_ = letter.get();
  }

  call& what_;
  const stream& stream_;
  std::size_t multiprocessors_;
  fold_rows rows_;
  row_pieces pieces_;
  block_size size_ = block_size::half;
  std::size_t rounds_ = 1;
  vector<std::uint32_t> counts_;
  fold_status status_{};
};

}  // namespace

fold_result fold(call& what, const fold_rows& rows, const group_tuning& tuning,
                 const fold_wishes& wishes) {
  if (tuning.plan == group_plan::automatic && rows.count <= most_one_block_rows) {
    what.plan = "one block";
    return fold_in_one_block(what.on, rows, wishes);
  }
  return rows.key_bytes() == 4 ? folder<std::uint32_t>{what, rows}.run(tuning)
                               : folder<std::uint64_t>{what, rows}.run(tuning);
}

}  // namespace bykey::detail::gpu
