// Choosing how to fold on the GPU. Rows that fit in shared memory take one launch. For more, the
// first try assumes few groups, and a block that expects more than its table holds, or many runs of
// equal keys, ends it within microseconds. A survey of the keys then says how finely to partition.
#include <bit>
#include <optional>

#include "cuda/fold_blocks.cuh"
#include "cuda/fold_repeats.hpp"

namespace bykey::detail::gpu {
namespace {

/// The groups that the first try makes room for.
constexpr std::size_t few_groups = 1 << 17;
/// Past this many groups, looking each row up in a table costs more than moving numbers back.
constexpr std::size_t most_cached_groups = 1 << 19;
/// A block's share is long enough to pay for clearing and emptying its table.
constexpr std::size_t share_rows = 1 << 15;

/// The partitions whose rows fit in blocks that hold `capacity`.
std::size_t partitions_for(std::size_t rows, std::size_t capacity) {
  return divide_up(rows, capacity / 8 * 7);
}

/// `keys` are surveyed, and their one lane has the row numbers.
template <class Key>
void find_repeats_in(const stream& s, splitter<Key>& keys, std::size_t capacity,
                     repeated_rows& found) {
  const std::size_t needed = partitions_for(keys.rows().count, capacity);
  if (needed > bins) {
    // A survey cannot tell so many apart. Each of these parts gets its own, and one more pass.
    keys.split(divide_up(needed, keys.most_fan() / 16 * 15));
    for (const fold_rows& rows : keys.partitions()) {
      if (rows.count == 0) continue;
      splitter<Key> part{s, rows};
      part.survey();
      find_repeats_in(s, part, capacity, found);
    }
    return;
  }
  const std::size_t partitions = std::bit_ceil(std::max<std::size_t>(needed, 256));
  partitions <= keys.most_fan() ? keys.split(partitions) : keys.split_twice(partitions);
  const row_pieces& pieces = keys.pieces();
  find_repeats(s,
               {keys.rows().keys, static_cast<const std::uint32_t*>(keys.rows().lanes[0].data),
                pieces.starts, bins / pieces.partitions, pieces.partitions,
                static_cast<std::uint32_t>(capacity)},
               sizeof(Key), found);
}

template <class Key>
class folder {
 public:
  folder(call& what, const fold_rows& rows, const fold_wishes& wishes = {})
      : what_{what}, stream_{what.on}, rows_{rows}, wishes_{wishes}, whole_{stream_, rows} {}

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
    const survey_summary summary = whole_.survey();
    const std::size_t groups = std::min(rows, tuning.expected_groups.value_or(summary.groups()));
    if (tuning.plan != group_plan::direct && rows <= UINT32_MAX) {
      if (std::optional<fold_result> found =
              automatic ? try_by_repeats(summary, groups) : std::nullopt) {
        return std::move(*found);
      }
      try {
        return fold_partitions(summary, groups, tuning.plan);
      } catch (const out_of_memory&) {
        what_.plan = "direct";
      }
    }
    return unpartitioned().finish({groups, groups});
  }

 private:
  block_fold<Key> unpartitioned() const {
    block_fold<Key> blocks{stream_, rows_, whole_.pieces()};
    blocks.share_evenly();
    return blocks;
  }

  std::optional<fold_result> try_without_survey(const group_tuning& tuning, bool may_collapse) {
    try {
      block_fold<Key> blocks = unpartitioned();
      if (tuning.expected_groups.value_or(0) > blocks.shape_of(block_size::whole, true).capacity)
        return std::nullopt;
      std::optional<fold_result> groups = blocks.attempt({snug_groups, few_groups}, true);
      return blocks.status.saw_runs != 0 && may_collapse ? collapse_runs(tuning)
                                                         : std::move(groups);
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
    const std::size_t size = read_status(stream_, status.data()).size;
    if (size > runs.size()) return std::nullopt;
    runs.resize(stream_, size);
    fold_result groups = folder{what_, runs.as_rows(rows_)}.run(tuning, false);
    what_.plan = "runs";
    groups.listed = order::any;
    groups.scattered = false;
    return groups;
  }

  /// Gives nothing if the plan would not pay, or fails.
  std::optional<fold_result> try_by_repeats(const survey_summary& summary, std::size_t groups) {
    const std::size_t rows = rows_.count;
    const bool wanted = wishes_.listed == order::first_seen ||
                        (wishes_.listed == order::any && wishes_.numbers_rows());
    // Measured. A repeat costs a random write for its first row, and another for the lanes.
    const std::size_t percent = folds_repeats(rows_) ? 60 : wishes_.numbers_rows() ? 33 : 17;
    if (!wanted || groups * 100 < rows * percent) return std::nullopt;
    // Two blocks that take turns are faster, unless one large block saves a pass.
    const auto needed = [&](std::size_t capacity) { return partitions_for(rows, capacity); };
    std::size_t capacity = repeat_items * most_fold_threads / 2;
    const std::size_t fan = whole_.most_fan();
    if ((needed(capacity) > fan && needed(2 * capacity) <= fan) || needed(capacity) > bins)
      capacity *= 2;
    while (repeat_bytes(capacity, sizeof(Key)) > most_shared_bytes(stream_.device())) capacity /= 2;
    // A bin that holds several partitions also varies by more rows.
    if (summary.long_bins(needed(capacity) > bins ? capacity / 2 : capacity / 8) > 0)
      return std::nullopt;

    fold_rows keys = rows_;
    keys.lane_count = 1;
    keys.lanes[0] = first_row_lane;
    try {
      what_.plan = "repeats";
      repeated_rows repeats{rows, wishes_.numbers_rows() || folds_repeats(rows_)};
      {
        splitter<Key> parts{whole_, keys};
        find_repeats_in(stream_, parts, capacity, repeats);
      }
      return fold_repeats(stream_, rows_, std::move(repeats), wishes_);
    } catch (const out_of_memory&) {
      return std::nullopt;
    }
  }

  fold_result fold_partitions(const survey_summary& summary, std::size_t groups, group_plan plan) {
    const std::size_t rows = rows_.count;
    splitter<Key> parts{whole_, rows_};
    block_fold<Key> blocks{stream_, rows_, whole_.pieces()};
    // A fuller table has longer probes, but more partitions cost more than those.
    const auto needed = [&](block_size size, std::size_t percent) {
      return std::max<std::size_t>(
          divide_up(groups * 100, blocks.shape_of(size).capacity * percent), 1);
    };
    // The estimate is a tenth too high, and a few groups in the device's table cost less than a
    // pass.
    constexpr std::size_t fullest = 113;
    const bool two_passes = plan == group_plan::automatic
                                ? needed(block_size::whole, fullest) > parts.most_fan()
                                : plan == group_plan::two_passes;
    what_.plan = two_passes ? "two passes" : "one pass";
    std::optional<moved_numbers> numbers;
    if (two_passes) {
      // Each partition is one block's share.
      if (needed(block_size::half, 90) <= bins) blocks.size = block_size::half;
      parts.split_twice(std::bit_ceil(std::clamp<std::size_t>(
          std::max(needed(block_size::half, 90), rows / share_rows), 4, bins)));
    } else {
      // The same number for each multiprocessor.
      const std::size_t wave = attribute(stream_.device(), cudaDevAttrMultiProcessorCount);
      const std::size_t fan = std::clamp<std::size_t>(
          divide_up(needed(blocks.size, 75), wave) * wave, 2, parts.most_fan());
      // Only a block that has a whole partition knows the numbers of its groups.
      if (wishes_.numbers_rows() && groups > most_cached_groups && needed(blocks.size, 95) <= fan &&
          summary.long_bins(rows / fan / 16) == 0) {
        numbers = {{stream_, rows, uninitialized},
                   {stream_, rows, uninitialized},
                   {stream_, fan, uninitialized}};
        blocks.numbers = &*numbers;
      }
      parts.split(fan, numbers ? numbers->places.data() : nullptr);
    }
    blocks.rows = parts.rows();
    blocks.pieces = parts.pieces();
    const std::size_t partitions = parts.pieces().partitions;
    blocks.rounds = divide_up(needed(blocks.size, two_passes ? 95 : fullest), partitions);

    // Only a partition with a frequent key is shared by several blocks.
    const std::size_t mean = rows / partitions;
    blocks.pieces.lead = std::max(share_rows, mean + mean / 8);
    blocks.pieces.piece = std::max(share_rows, mean / 4);
    const std::size_t shared =
        std::min(summary.long_bins((blocks.pieces.lead - mean) / 2) + 2, partitions);
    const std::size_t room = blocks.rounds * partitions * blocks.shape_of(blocks.size).capacity;
    const std::size_t spilled = groups - std::min(groups, room);
    fold_result found = blocks.finish(
        {groups, std::min(groups, shared * (groups / partitions) + spilled + few_groups / 2)});
    found.scattered = summary.long_bins(rows / bins) == 0;
    if (blocks.status.shared == 0) found.moved = std::move(numbers);
    return found;
  }

  call& what_;
  const stream& stream_;
  const fold_rows rows_;
  const fold_wishes wishes_;
  splitter<Key> whole_;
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
