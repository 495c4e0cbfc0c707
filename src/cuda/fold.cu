// Choosing how to fold on the GPU. The first try assumes few groups, and a block that meets more
// than its table holds ends it within microseconds. A survey of the keys then says how finely to
// partition. If a table or the output still proves too small, only the last step is run again.
#include <bit>
#include <optional>

#include <bykey/runtime/pending.hpp>
#include <bykey/scan.hpp>

#include "cuda/fold_kernels.cuh"

namespace bykey::detail::gpu {
namespace {

/// Up to this many rows, a table for the worst case costs less than any estimate.
constexpr std::size_t few_rows = 1 << 17;
/// Up to this many, the device's table stays in the L2 cache and partitions gain nothing.
constexpr std::size_t most_unpartitioned_rows = 1 << 20;
/// With more partitions, a tile's writes are so short that two passes cost no more than one.
constexpr unsigned most_bits_a_pass = 8;
/// With about this many groups, few keys miss their first slot in a block's table.
constexpr std::size_t best_groups_each = 1024;
/// A block's share is long enough to pay for clearing and emptying its table.
constexpr std::size_t share_rows = 1 << 15;

/// What the last step makes room for.
struct expectation {
  std::size_t groups;
  /// Those of them that pass through the device's table.
  std::size_t shared_groups;
};

template <class Key>
class folder {
 public:
  folder(call& what, const fold_rows& rows)
      : what_{what},
        stream_{what.on},
        job_{rows, {nullptr, rows.count, draw_seed(), 0, 0}, 1, false, block_table_shape{rows}, {},
             {}} {}

  fold_result run(const group_tuning& tuning) {
    const std::size_t rows = job_.rows.count;
    share_evenly();
    if (tuning.plan == group_plan::automatic &&
        tuning.expected_groups.value_or(0) <= job_.shape.capacity) {
      if (std::optional<fold_result> groups = try_without_survey()) return std::move(*groups);
    }
    const std::size_t estimate = survey();
    const std::size_t groups = std::min(rows, tuning.expected_groups.value_or(estimate));
    const bool direct = tuning.plan == group_plan::direct || rows > UINT32_MAX ||
                        (tuning.plan == group_plan::automatic && rows <= most_unpartitioned_rows);
    if (!direct) {
      const fold_launch<Key> unpartitioned = job_;
      try {
        return fold_partitions(groups, tuning.plan);
      } catch (const out_of_memory&) {
        job_ = unpartitioned;
        what_.plan = "direct";
      }
    }
    return finish({groups, groups});
  }

 private:
  /// Gives each block that the GPU runs at once one share of unpartitioned rows.
  void share_evenly() {
    constexpr std::size_t tile = 8 * block_table_shape::threads;
    const std::size_t blocks = 2 * attribute(stream_.device(), cudaDevAttrMultiProcessorCount);
    job_.pieces.piece =
        tile * std::min<std::size_t>(divide_up(job_.rows.count, blocks * tile), 1 << 16);
    job_.pieces.lead = job_.pieces.piece;
  }

  std::optional<fold_result> try_without_survey() {
    const std::size_t rows = job_.rows.count;
    std::optional<fold_result> groups;
    job_.gives_up = rows > few_rows;
    try {
      groups = attempt({std::min(rows, 2 * few_rows), std::min(rows, few_rows)});
    } catch (const out_of_memory&) {  // NOLINT(bugprone-empty-catch): an estimate may need less
    }
    job_.gives_up = false;
    return groups;
  }

  /// Returns a number of groups that is seldom too low. Waits.
  std::size_t survey() {
    constexpr std::size_t bytes = survey_words * sizeof(std::uint32_t);
    counts_ = {stream_, survey_words};
    const std::size_t blocks =
        std::min(divide_up(job_.rows.count, 4 * survey_words),
                 resident_blocks(stream_, survey_kernel<Key>, survey_threads, bytes));
    launch(stream_, {blocks, survey_threads, bytes}, survey_kernel<Key>,
           static_cast<const Key*>(job_.rows.keys), job_.rows.count, job_.pieces.seed,
           counts_.data());
    constexpr double four_standard_errors = 1.1;
    const auto registers = counts_.slice(most_partitions, survey_words - most_partitions);
    return static_cast<std::size_t>(estimate_of(to_host(stream_, registers)) *
                                    four_standard_errors) +
           16;
  }

  fold_result fold_partitions(std::size_t groups, group_plan plan) {
    const std::size_t rows = job_.rows.count;
    const auto bits_for = [](std::size_t items, std::size_t each) {
      return static_cast<unsigned>(std::bit_width(std::max<std::size_t>(items, 1) / each));
    };
    // A fuller table has longer probes, but a second pass costs more than those.
    const std::size_t most_each = job_.shape.capacity * 9 / 10;
    const bool two_passes = plan == group_plan::automatic
                                ? bits_for(groups, most_each) > most_bits_a_pass
                                : plan == group_plan::two_passes;
    // After two passes, a partition should be one block's share.
    const unsigned finest = std::max(bits_for(groups, most_each), bits_for(rows, share_rows));
    const unsigned bits =
        two_passes ? std::clamp(finest, 2U, most_partition_bits)
                   : std::clamp(bits_for(groups, best_groups_each), 6U, most_bits_a_pass);
    what_.plan = two_passes ? "two passes" : "one pass";

    // The first register of the sketch has been read, and makes way for the end of the last one.
    const auto starts = counts_.slice(0, most_partitions + 1);
    exclusive_scan(stream_, starts, into(starts));
    job_.pieces.starts = starts.data();
    std::optional<fold_arrays> moved = split(two_passes ? bits / 2 : bits);
    if (two_passes) moved = split(bits);

    job_.rounds = std::max<std::size_t>(divide_up(groups >> bits, most_each), 1);
    // After two passes only a partition with a frequent key is shared by several blocks.
    job_.pieces.piece = two_passes ? std::max(share_rows, 2 * (rows >> bits)) : 2 * share_rows;
    job_.pieces.lead = job_.pieces.piece;
    return finish({groups, two_passes ? std::min(groups, groups / 16 + few_rows) : groups});
  }

  /// Moves the job's rows to `1 << bits` partitions.
  fold_arrays split(unsigned bits) {
    fold_arrays moved{stream_, job_.rows};
    vector<std::uint32_t> filled{stream_, std::size_t{1} << bits};
    split_job pass{job_.pieces, bits, filled.data(), 0, {}};
    pass.in.piece = split_rows;
    pass.in.lead = 0;
    for (const fold_arrays::array& array : moved.arrays()) pass.arrays[pass.array_count++] = array;
    launch(stream_, {pass.in.blocks(), tile_threads, split_rows * sizeof(std::uint64_t)},
           split_kernel<Key>, pass);
    job_.rows = moved.moved();
    job_.pieces.bits = bits;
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
  std::optional<fold_result> attempt(expectation room) {
    const std::size_t slots = 2 * room.shared_groups + 64;
    auto keys = new_output<Key>(stream_, slots + 1);
    auto words = new_output<std::uint64_t>(stream_, (slots + 1) * job_.rows.lane_count);
    pending<fold_status> status{stream_};
    job_.shared_groups = {keys.data(), words.data(), slots, draw_seed(), status.data()};
    fold_result groups{stream_, job_.rows, room.groups};
    job_.out = {groups.keys.data<Key>(), {}, room.groups};
    for (unsigned i = 0; i < job_.rows.lane_count; ++i) {
      job_.out.lanes[i] = groups.lanes[i].data<std::uint64_t>();
    }

    const launch_shape by_slot{divide_up(slots + 1, slot_threads), slot_threads};
    launch(stream_, by_slot, clear_device_table_kernel<Key>, job_);
    launch(stream_,
           {job_.pieces.blocks() * job_.rounds, block_table_shape::threads,
            block_table_shape::most_bytes},
           fold_kernel<Key>, job_);
    launch(stream_, by_slot, list_device_table_kernel<Key>, job_);
    status_ = status.get();
    if (status_.failed != 0 || status_.size > room.groups) return std::nullopt;
    groups.resize(stream_, status_.size);
    return groups;
  }

  call& what_;
  const stream& stream_;
  fold_launch<Key> job_;
  vector<std::uint32_t> counts_;
  fold_status status_{};
};

}  // namespace

fold_result fold(call& what, const fold_rows& rows, const group_tuning& tuning) {
  return rows.key_bytes == 4 ? folder<std::uint32_t>{what, rows}.run(tuning)
                             : folder<std::uint64_t>{what, rows}.run(tuning);
}

}  // namespace bykey::detail::gpu
