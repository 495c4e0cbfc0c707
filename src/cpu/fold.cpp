// Folding on the CPU. Each thread first tries a table of its own. If there turn out to be too many
// groups for its cache, tiles of rows are sorted by partition, and each partition is folded alone.
#include <atomic>
#include <optional>

#include "core/key_rows.hpp"
#include "core/slices.hpp"
#include "cpu/fold_partition.hpp"

namespace bykey::detail::cpu {
namespace {

/// The fewest rows that are worth a thread.
constexpr std::size_t task_rows = 1 << 16;
/// Past this many groups in a private table, partitions are faster.
constexpr std::size_t most_private_groups = 1 << 17;
constexpr std::size_t most_window_keys = 1 << 20;
/// Up to this many rows, one thread's table beats the partitions of a few threads. Those must also
/// look each row up again if it is to be numbered.
constexpr std::size_t most_serial_rows = 1 << 18;
constexpr std::size_t most_serially_numbered_rows = 1 << 20;
/// One thread merges up to this many groups of private tables.
constexpr std::size_t most_merged_groups = 1 << 18;

template <class Key>
fold_result concatenate(const stream& s, const fold_rows& rows, std::span<fold_result> parts) {
  if (parts.size() == 1) return std::move(parts[0]);
  std::vector<std::size_t> starts{0};
  for (const fold_result& part : parts) starts.push_back(starts.back() + part.keys.size());
  fold_result all{s, rows, starts.back()};
  const std::size_t grain = starts.back() < task_rows ? parts.size() : 1;
  parallel_ranges(parts.size(), grain, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      fold_table<Key>::copy_groups(parts[i], parts[i].keys.size(), all, starts[i]);
    }
  });
  return all;
}

/// The range of a sample with some room on both sides, if that is small.
template <class Key>
key_window<Key> guess_window(const fold_rows& rows, std::size_t most) {
  const std::size_t samples = std::min<std::size_t>(rows.count / 16 + 1, 256);
  const auto* keys = static_cast<const std::make_signed_t<Key>*>(rows.keys);
  auto low = keys[rows.count - 1];
  auto high = low;
  const std::size_t stride = divide_up(rows.count, samples);
  for (std::size_t i = 0; i < rows.count; i += stride) {
    low = std::min(low, keys[i]);
    high = std::max(high, keys[i]);
  }
  const Key extent = static_cast<Key>(high) - static_cast<Key>(low);
  if (extent > most) return {};
  const Key room = extent / 16 + 16;
  return {static_cast<Key>(low) - room, extent + 2 * room};
}

template <class Key>
fold_result fold_serially(const stream& s, const fold_rows& rows,
                          mutable_index_array numbers = {}) {
  fold_table<Key> table{s, rows, rows.count, {}, numbers};
  table.add(0, rows.count);
  return std::move(table).release();
}

template <class Key>
fold_result fold_partitions(const stream& s, const fold_rows& rows, std::size_t partitions) {
  std::vector<partition_piece> pieces;
  std::vector<fold_result> folded;
  {
    const partitioned_rows<Key> sorted{s, rows, partitions};
    // Only a frequent key makes a partition this long, so its pieces leave little to merge.
    pieces = sorted.pieces(
        std::max(task_rows, rows.count / std::min(partitions / 2, 2 * cpu_threads())));
    folded.resize(pieces.size());
    std::atomic<std::size_t> next{0};
    parallel_tasks(std::min(pieces.size(), cpu_threads()), [&](std::size_t) {
      fold_table<Key> table{s, sorted.rows(), rows.count};
      for (std::size_t piece = next++; piece < pieces.size(); piece = next++) {
        sorted.add_to(table, pieces[piece]);
        folded[piece] = table.take();
      }
    });
  }
  std::vector<fold_result> whole(partitions);
  parallel_tasks(partitions, [&](std::size_t partition) {
    const auto mine = std::ranges::equal_range(pieces, partition, {}, &partition_piece::partition);
    const std::span parts{folded.begin() + (mine.begin() - pieces.begin()), mine.size()};
    fold_result all = concatenate<Key>(s, rows, parts);
    whole[partition] =
        parts.size() == 1 ? std::move(all) : fold_serially<Key>(s, all.as_rows(rows));
  });
  return concatenate<Key>(s, rows, whole);
}

std::size_t partitions_for(std::size_t groups) {
  constexpr std::size_t groups_each = 1 << 14;
  return std::min(std::max(groups / groups_each, 4 * cpu_threads()), most_partitions);
}

/// Whether `groups` in the first `rows` rows promise more than `most`: n draws from g groups
/// repeat about n^2 / 2g times.
bool promises_more(std::size_t groups, std::size_t rows, std::size_t most) {
  return groups > rows / 2 && (rows - groups) * most * 5 / 2 < rows * rows;
}

/// Merges the groups of consecutive parts of the rows, `each` rows to a part. That keeps the order
/// in which the keys came, so `numbers` need only turn from a part's into the whole's.
template <class Key>
fold_result merge_in_order(const stream& s, const fold_rows& partial, std::span<fold_result> parts,
                           std::size_t each, any_vector& numbers) {
  any_vector merged{s, numbers.size() > 0 ? partial.count : 0, numbers.type()};
  fold_result groups = fold_serially<Key>(s, partial, mutable_index_array{merged.view()});
  std::size_t before = 0;
  for (std::size_t part = 1; part < parts.size() && numbers.size() > 0; ++part) {
    before += parts[part - 1].size();
    const mutable_column mine =
        slice_of(numbers.view(), part * each, std::min(each, numbers.size() - part * each));
    const column renumbered = slice_of(merged.view(), before, parts[part].size());
    each_row(s, mine.size,
             copy_index{index_array{renumbered}, mutable_index_array{mine}, row_map{mine}});
  }
  return groups;
}

/// Gives nothing if it `may_give_up` and finds too many groups.
template <class Key>
std::optional<fold_result> fold_privately(const stream& s, fold_rows rows,
                                          const fold_wishes& wishes, bool may_give_up,
                                          std::size_t threads = cpu_threads()) {
  const std::size_t tasks = std::clamp<std::size_t>(rows.count / task_rows, 1, threads);
  const std::size_t each = divide_up(rows.count, tasks);
  // An array that fits the cache is cleared in less time than far fewer rows take to hash.
  const std::size_t most_keys = std::max(2 * each, std::min<std::size_t>(24 * each, 1 << 16));
  const key_window<Key> window = guess_window<Key>(rows, std::min(most_window_keys, most_keys));
  std::size_t most = std::max<std::size_t>(most_private_groups, window.size);
  // This keeps the merge short, however many threads there are.
  if (tasks > 1) most = std::min(most, each / 4);
  const bool may_go_alone =
      cpu_threads() <= 4 &&
      rows.count <= (wishes.numbers_rows() ? most_serially_numbered_rows : most_serial_rows);
  may_give_up &= each > most && (tasks > 1 || !may_go_alone);

  const fold_rows given = rows;
  // Only partitions lose the order.
  if (wishes.last_lane_orders && (tasks == 1 || !may_give_up)) --rows.lane_count;

  any_vector numbers;
  if (wishes.numbers_rows()) numbers = {s, rows.count, {wishes.numbering}};
  std::vector<fold_result> parts(tasks);
  std::atomic<bool> too_many{false};
  parallel_tasks(tasks, [&](std::size_t task) {
    constexpr std::size_t step = 4096;
    fold_table<Key> table{s, rows, each, window, mutable_index_array{numbers.view()}};
    const std::size_t begin = task * each;
    const std::size_t end = std::min(rows.count, begin + each);
    for (std::size_t at = begin; at < end && !too_many; at += step) {
      table.add(at, std::min(end, at + step));
      const bool judges = window.size == 0 && at == begin + step;
      if (may_give_up &&
          (table.size() > most || (judges && promises_more(table.size(), 2 * step, most)))) {
        too_many = true;
      }
    }
    parts[task] = std::move(table).release();
  });
  // One thread that indexes an array in its cache also beats a few that partition.
  const bool window_fits = tasks <= 4 && window.size > 0 && window.size <= most_merged_groups;
  if (too_many && tasks > 1 && (may_go_alone || window_fits)) {
    parts.clear();
    numbers = {};
    return fold_privately<Key>(s, given, wishes, true, 1);
  }
  if (too_many) return std::nullopt;

  fold_result all = concatenate<Key>(s, rows, parts);
  if (tasks > 1) {
    const fold_rows partial = all.as_rows(rows);
    if (may_give_up && partial.count > most_merged_groups) {
      return fold_partitions<Key>(s, partial, partitions_for(partial.count));
    }
    all = merge_in_order<Key>(s, partial, parts, each, numbers);
  }
  all.listed = order::first_seen;
  all.groups_of_rows = std::move(numbers);
  return all;
}

template <class Key>
fold_result fold_by_plan(call& what, const fold_rows& rows, const group_tuning& tuning,
                         const fold_wishes& wishes) {
  const stream& s = what.on;
  if (tuning.plan != group_plan::direct && rows.count <= UINT32_MAX) {
    try {
      if (tuning.plan == group_plan::automatic) {
        if (auto groups = fold_privately<Key>(s, rows, wishes, true)) return std::move(*groups);
      }
      what.plan = "partitioned";
      // Tables grow, so the guess that there are a few rows to a group does no harm when wrong.
      const std::size_t groups = tuning.expected_groups.value_or(rows.count / 4);
      return fold_partitions<Key>(
          s, rows,
          tuning.plan == group_plan::two_passes ? most_partitions : partitions_for(groups));
    } catch (const out_of_memory&) {
      what.plan = "direct";
    }
  }
  return *fold_privately<Key>(s, rows, {}, false);
}

}  // namespace

fold_result fold(call& what, const fold_rows& rows, const group_tuning& tuning,
                 const fold_wishes& wishes) {
  return rows.key_bytes() == 4 ? fold_by_plan<std::uint32_t>(what, rows, tuning, wishes)
                               : fold_by_plan<std::uint64_t>(what, rows, tuning, wishes);
}

}  // namespace bykey::detail::cpu
