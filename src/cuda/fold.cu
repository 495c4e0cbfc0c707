// Choosing how to fold on the GPU. Rows that fit in shared memory take one launch. For more, the
// first try assumes few groups, and a block that expects more than its table holds, or many runs of
// equal keys, ends it within microseconds. A survey of the keys then says how finely to partition.
// If a table or the output still proves too small, only the last step is run again.
#include <bit>
#include <optional>

#include "cuda/fold_kernels.cuh"
#include "cuda/fold_repeats.hpp"
#include "runtime/mailbox.hpp"

namespace bykey::detail::gpu {
namespace {

/// The groups that the first try makes room for.
constexpr std::size_t few_groups = 1 << 17;
/// Past this many groups, looking each row up in a table costs more than moving numbers back.
constexpr std::size_t most_cached_groups = 1 << 19;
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

template <class Key>
class folder {
 public:
  folder(call& what, const fold_rows& rows, const fold_wishes& wishes = {})
      : what_{what},
        stream_{what.on},
        multiprocessors_{attribute(stream_.device(), cudaDevAttrMultiProcessorCount)},
        rows_{rows},
        wishes_{wishes},
        pieces_{nullptr, rows.count, draw_seed()} {}

  fold_result run(const group_tuning& tuning, bool may_collapse = true) {
    const std::size_t rows = rows_.count;
    const bool automatic = tuning.plan == group_plan::automatic;
    if (automatic && rows <= most_resident_rows(stream_.device())) {
      try {
        what_.plan = "resident";
        return fold_resident(stream_, rows_, wishes_);
      } catch (const out_of_memory&) {
        what_.plan = "direct";
      }
    }
    if (automatic) {
      if (std::optional<fold_result> groups = try_without_survey(tuning, may_collapse))
        return std::move(*groups);
    }
    const survey_summary summary = survey();
    const std::size_t groups = std::min(rows, tuning.expected_groups.value_or(summary.groups()));
    if (tuning.plan != group_plan::direct && rows <= UINT32_MAX) {
      if (std::optional<fold_result> found =
              automatic ? try_by_repeats(summary, groups) : std::nullopt) {
        return std::move(*found);
      }
      try {
        return surveyed(rows_).fold_partitions(summary, groups, tuning.plan);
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
    return wide_key_items * most_fold_threads * sizeof(std::uint64_t) +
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
    try {
      if (tuning.expected_groups.value_or(0) > shape_of(block_size::whole, true).capacity)
        return std::nullopt;
      share_evenly(block_size::whole);
      std::optional<fold_result> groups = attempt({snug_groups, few_groups}, true);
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
    groups.listed = order::any;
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

  /// A folder for rows with the same keys, which may move them.
  folder surveyed(const fold_rows& rows) const {
    folder next{what_, rows, wishes_};
    next.pieces_ = pieces_;
    return next;
  }

  std::size_t most_fan() const { return large_tiles_fit() ? most_fold_threads : tile_threads; }

  /// Gives nothing if the plan would not pay, or fails.
  std::optional<fold_result> try_by_repeats(const survey_summary& summary, std::size_t groups) {
    const std::size_t rows = rows_.count;
    const bool wanted = wishes_.listed == order::first_seen ||
                        (wishes_.listed == order::any && wishes_.numbers_rows());
    // Measured. A repeat costs a random write for its first row, and another for the lanes.
    const std::size_t percent = folds_repeats(rows_) ? 60 : wishes_.numbers_rows() ? 33 : 17;
    if (!wanted || groups * 100 < rows * percent) return std::nullopt;
    // Two blocks that take turns are faster, unless one large block saves a pass.
    const auto fits = [&](std::size_t capacity) {
      return repeat_bytes(capacity, sizeof(Key)) <= bytes_of(block_size::whole);
    };
    const auto needed = [&](std::size_t capacity) { return divide_up(rows, capacity / 8 * 7); };
    std::size_t capacity = repeat_items * most_fold_threads / 2;
    const bool saves_a_pass = needed(capacity) > most_fan() && needed(2 * capacity) <= most_fan();
    if (saves_a_pass || needed(capacity) > bins) capacity *= 2;
    while (!fits(capacity)) capacity /= 2;
    const std::size_t partitions = std::bit_ceil(std::max<std::size_t>(needed(capacity), 256));
    if (partitions > bins || summary.long_bins(capacity / 8) > 0) return std::nullopt;

    fold_rows keys = rows_;
    keys.lane_count = 1;
    keys.lanes[0] = first_row_lane;
    try {
      what_.plan = "repeats";
      repeated_rows repeats = surveyed(keys).partition_and_find_repeats(
          partitions, capacity, wishes_.numbers_rows() || folds_repeats(rows_));
      return fold_repeats(stream_, rows_, std::move(repeats), wishes_);
    } catch (const out_of_memory&) {
      return std::nullopt;
    }
  }

  repeated_rows partition_and_find_repeats(std::size_t partitions, std::size_t capacity,
                                           bool with_firsts) {
    const fold_arrays moved =
        partitions <= most_fan() ? split(partitions) : split_twice(partitions);
    return find_repeats(
        stream_, rows_,
        {rows_.keys, static_cast<const std::uint32_t*>(rows_.lanes[0].data), pieces_.starts,
         bins / pieces_.partitions, pieces_.partitions, static_cast<std::uint32_t>(capacity)},
        with_firsts);
  }

  fold_result fold_partitions(const survey_summary& summary, std::size_t groups, group_plan plan) {
    const std::size_t rows = rows_.count;
    // A fuller table has longer probes, but more partitions cost more than those.
    const auto needed = [&](block_size size, std::size_t percent) {
      return std::max<std::size_t>(divide_up(groups * 100, shape_of(size).capacity * percent), 1);
    };
    // The estimate is a tenth too high, and a few groups in the device's table cost less than a
    // pass.
    constexpr std::size_t fullest = 113;
    const bool two_passes = plan == group_plan::automatic
                                ? needed(block_size::whole, fullest) > most_fan()
                                : plan == group_plan::two_passes;
    what_.plan = two_passes ? "two passes" : "one pass";
    std::optional<fold_arrays> moved;
    if (two_passes) {
      // Each partition is one block's share.
      const std::size_t partitions = std::bit_ceil(std::clamp<std::size_t>(
          std::max(needed(block_size::half, 90), rows / share_rows), 4, bins));
      size_ = needed(block_size::half, 90) > bins ? block_size::whole : block_size::half;
      moved = split_twice(partitions);
    } else {
      // The same number for each multiprocessor.
      size_ = block_size::whole;
      const std::size_t waves = divide_up(needed(size_, 75), multiprocessors_);
      const std::size_t fan = std::clamp<std::size_t>(waves * multiprocessors_, 2, most_fan());
      // Only a block that has a whole partition knows the numbers of its groups.
      if (wishes_.numbers_rows() && groups > most_cached_groups && needed(size_, 95) <= fan &&
          summary.long_bins(rows / fan / 16) == 0) {
        numbers_ = {{stream_, rows, uninitialized},
                    {stream_, rows, uninitialized},
                    {stream_, fan, uninitialized}};
      }
      moved = split(fan);
    }
    rounds_ = divide_up(needed(size_, two_passes ? 95 : fullest), pieces_.partitions);

    // Only a partition with a frequent key is shared by several blocks.
    const std::size_t mean = rows / pieces_.partitions;
    pieces_.lead = std::max(share_rows, mean + mean / 8);
    pieces_.piece = std::max(share_rows, mean / 4);
    const std::size_t shared =
        std::min<std::size_t>(summary.long_bins((pieces_.lead - mean) / 2) + 2, pieces_.partitions);
    const std::size_t room = rounds_ * pieces_.partitions * shape_of(size_).capacity;
    const std::size_t spilled = groups - std::min(groups, room);
    fold_result found = finish({groups, std::min(groups, shared * (groups / pieces_.partitions) +
                                                             spilled + few_groups / 2)});
    if (status_.shared == 0) found.moved = std::move(numbers_);
    return found;
  }

  /// `partitions` is a power of two.
  fold_arrays split_twice(std::size_t partitions) {
    const fold_arrays once = split(std::size_t{1} << std::countr_zero(partitions) / 2);
    return split(partitions / pieces_.partitions);
  }

  /// Splits each partition into `fan`.
  fold_arrays split(std::size_t fan) {
    fold_arrays moved{stream_, rows_};
    vector<std::uint32_t> filled{stream_, pieces_.partitions * fan};
    split_job pass{pieces_,
                   static_cast<std::uint32_t>(fan),
                   filled.data(),
                   numbers_ ? numbers_->places.data() : nullptr,
                   0,
                   {}};
    pass.in.lead = 0;
    for (const fold_arrays::array& array : moved.arrays()) pass.arrays[pass.array_count++] = array;
    const auto run = [&]<unsigned Threads, unsigned Items, class Widest = std::uint64_t>() {
      pass.in.piece = Threads * Items;
      launch(stream_, {pass.in.blocks(), Threads, pass.in.piece * sizeof(Widest)},
             split_kernel<Key, Threads, Items, Widest>, pass);
    };
    // With many partitions, a small tile's writes are too short.
    if (fan <= 300 || !large_tiles_fit()) {
      run.template operator()<tile_threads, split_items>();
    } else if constexpr (sizeof(Key) == 8) {
      run.template operator()<most_fold_threads, wide_key_items>();
    } else if (std::ranges::max(moved.arrays(), {}, &fold_arrays::array::bytes).bytes == 4) {
      run.template operator()<most_fold_threads, narrow_row_items, Key>();
    } else {
      run.template operator()<most_fold_threads, split_items>();
    }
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
    const fold_launch<Key> job{
        rows_,
        pieces_,
        static_cast<std::uint32_t>(rounds_),
        gives_up,
        static_cast<std::uint32_t>(pieces_.partitions > 1 ? rows_.count / pieces_.partitions / 8
                                                          : 0),
        {shape_of(size_), shape_of(size_, true)},
        static_cast<std::uint32_t>(bytes),
        {keys, words, slots, draw_seed(), status},
        fold_output<Key>{groups},
        numbers_ ? numbers_->numbers.data() : nullptr,
        numbers_ ? numbers_->firsts.data() : nullptr};

    const launch_shape by_slot = early(divide_up(slots + 1, block_slots), slot_threads);
    launch(stream_, by_slot, clear_device_table_kernel<Key>, job.shared_groups, rows_);
    launch(stream_, early(pieces_.blocks() * rounds_, threads_of(size_), bytes_of(size_)),
           numbers_ ? fold_kernel<Key, true> : fold_kernel<Key, false>, job);
    launch(stream_, by_slot, list_device_table_kernel<Key>, job.shared_groups, rows_.lane_count,
           job.out);
    read_status(status);
    if (status_.failed != 0 || status_.saw_runs != 0) return std::nullopt;
    if (status_.size > room.groups) {
      if (!gives_up) return std::nullopt;
      // The first try leaves all its groups in the device's table.
      groups = {stream_, rows_, status_.size};
      fill_bytes(stream_, status, 0, sizeof *status);
      launch(stream_, by_slot, list_device_table_kernel<Key>, job.shared_groups, rows_.lane_count,
             fold_output<Key>{groups});
    }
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
  fold_wishes wishes_;
  row_pieces pieces_;
  std::optional<moved_numbers> numbers_;
  block_size size_ = block_size::half;
  std::size_t rounds_ = 1;
  vector<std::uint32_t> counts_;
  fold_status status_{};
};

}  // namespace

void move_back(const stream& s, moved_numbers moved, const column& renumbered,
               const mutable_column& output) {
  const auto count = static_cast<std::uint32_t>(moved.places.size());
  launch(s, early(divide_up(count, split_items * 256), 256), renumber_kernel, count,
         moved.firsts.data(), static_cast<const std::uint32_t*>(renumbered.data),
         moved.numbers.data());
  constexpr unsigned threads = most_fold_threads;
  launch(s, early(divide_up(count, split_items * threads), threads), move_back_kernel, count,
         moved.places.data(), moved.numbers.data(), mutable_index_array{output});
}

fold_result fold(call& what, const fold_rows& rows, const group_tuning& tuning,
                 const fold_wishes& wishes) {
  return rows.key_bytes() == 4 ? folder<std::uint32_t>{what, rows, wishes}.run(tuning)
                               : folder<std::uint64_t>{what, rows, wishes}.run(tuning);
}

}  // namespace bykey::detail::gpu
