// Folding on the CPU. Each thread first tries a table of its own. If there turn out to be too many
// groups for its cache, tiles of rows are sorted by partition, and each partition is folded alone.
#include <atomic>
#include <numeric>
#include <optional>

#include <bykey/cpu/parallel.hpp>

#include "core/scratch.hpp"
#include "cpu/fold_table.hpp"

namespace bykey::detail::cpu {
namespace {

/// The fewest rows that are worth a thread.
constexpr std::size_t task_rows = 1 << 16;
/// Past this many groups in a private table, partitions are faster.
constexpr std::size_t most_private_groups = 1 << 17;
constexpr std::size_t most_window_keys = 1 << 20;
/// A tile's places fit 16 bits, and one of its arrays fits the L2 cache.
constexpr std::size_t tile_rows = 1 << 16;
constexpr std::size_t most_partitions = 1024;

template <class Key>
fold_result concatenate(const stream& s, const fold_rows& rows, std::vector<fold_result> parts) {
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
  constexpr std::size_t samples = 256;
  const auto* keys = static_cast<const std::make_signed_t<Key>*>(rows.keys);
  auto low = keys[rows.count - 1];
  auto high = low;
  for (std::size_t i = 0; i < rows.count; i += divide_up(rows.count, samples)) {
    low = std::min(low, keys[i]);
    high = std::max(high, keys[i]);
  }
  const Key extent = static_cast<Key>(high) - static_cast<Key>(low);
  if (extent > most) return {};
  const Key room = extent / 16 + 16;
  return {static_cast<Key>(low) - room, extent + 2 * room};
}

/// Rows in tiles, each stably sorted by the partition of its keys.
template <class Key>
class partitioned_rows {
 public:
  partitioned_rows(const stream& s, const fold_rows& rows, std::size_t partitions)
      : arrays_{s, rows},
        partitions_{partitions},
        tiles_{divide_up(rows.count, tile_rows)},
        starts_{s, (partitions + 1) * tiles_, uninitialized} {
    const std::uint64_t seed = draw_seed();
    parallel_tasks(tiles_, [&](std::size_t tile) { sort_tile(s, rows, tile, seed); });
  }

  const fold_rows& rows() const { return arrays_.moved(); }

  void add_to(fold_table<Key>& table, std::size_t partition) const {
    const std::uint32_t* begins = starts_.data() + partition * tiles_;
    const std::uint32_t* ends = begins + tiles_;
    for (std::size_t tile = 0; tile < tiles_; ++tile) {
      // Runs are too short for the hardware to see them coming.
      if (const std::size_t ahead = tile + 2; ahead < tiles_) prefetch(begins[ahead], ends[ahead]);
      table.add(begins[tile], ends[tile]);
    }
  }

 private:
  void prefetch(std::size_t begin, std::size_t end) const {
    end = std::min(end, begin + 512);
    for (const fold_arrays::array& array : arrays_.arrays()) {
      for (std::size_t at = begin * array.bytes & ~std::size_t{63}; at < end * array.bytes;
           at += 64) {
        __builtin_prefetch(static_cast<const std::byte*>(array.to) + at);
      }
    }
  }

  void sort_tile(const stream& s, const fold_rows& rows, std::size_t tile, std::uint64_t seed) {
    const std::size_t first = tile * tile_rows;
    const std::size_t count = std::min(tile_rows, rows.count - first);
    const Key* keys = static_cast<const Key*>(rows.keys) + first;
    auto scratch = new_output<std::uint16_t>(s, 2 * count);
    std::uint16_t* digits = scratch.data();
    std::uint16_t* places = digits + count;
    const auto partitions = static_cast<std::uint32_t>(partitions_);
    for (std::size_t i = 0; i < count; ++i) {
      digits[i] = static_cast<std::uint16_t>(scale(hash_word(keys[i], seed), partitions));
    }
    std::uint32_t tally[most_partitions + 1] = {};
    load_then_store(
        count, [&](std::size_t i) { return tally + digits[i]; },
        [&](std::size_t i, std::uint32_t* seen) {
          places[i] = static_cast<std::uint16_t>((*seen)++);
        });
    std::exclusive_scan(tally, tally + partitions + 1, tally, std::uint32_t{0});
    for (std::size_t digit = 0; digit <= partitions; ++digit) {
      starts_.data()[digit * tiles_ + tile] = static_cast<std::uint32_t>(first + tally[digit]);
    }
    for (std::size_t i = 0; i < count; ++i) places[i] += tally[digits[i]];

    for (const fold_arrays::array& array : arrays_.arrays()) {
      const auto move = [&]<class Word>(Word* to, const auto& read) {
        // The stores would miss the cache at random; fetching in order is far cheaper.
        for (std::size_t i = 0; i < count; i += 64 / sizeof(Word)) __builtin_prefetch(to + i, 1, 2);
        load_then_store(
            count, [&](std::size_t i) { return to + places[i]; },
            [&](std::size_t i, Word* word) { *word = static_cast<Word>(read(first + i)); });
      };
      const auto move_words = [&]<class Word>(Word) {
        move(static_cast<Word*>(array.to) + first,
             [from = static_cast<const Word*>(array.from)](std::size_t i) {
               return load_as<Word>(from + i);
             });
      };
      if (array.from == nullptr) {
        move(static_cast<std::uint32_t*>(array.to) + first, std::identity{});
      } else {
        array.bytes == 4 ? move_words(std::uint32_t{}) : move_words(std::uint64_t{});
      }
    }
  }

  fold_arrays arrays_;
  std::size_t partitions_;
  std::size_t tiles_;
  /// For each partition, where its run starts in each tile.
  vector<std::uint32_t> starts_;
};

template <class Key>
fold_result fold_partitions(const stream& s, const fold_rows& rows, std::size_t partitions) {
  std::vector<fold_result> parts(partitions);
  {
    const partitioned_rows<Key> sorted{s, rows, partitions};
    std::atomic<std::size_t> next{0};
    parallel_tasks(std::min(partitions, cpu_threads()), [&](std::size_t) {
      fold_table<Key> table{s, sorted.rows()};
      for (std::size_t partition = next++; partition < partitions; partition = next++) {
        sorted.add_to(table, partition);
        parts[partition] = table.take();
      }
    });
  }
  return concatenate<Key>(s, rows, std::move(parts));
}

std::size_t partitions_for(std::size_t groups) {
  constexpr std::size_t groups_each = 1 << 14;
  return std::min(std::max(groups / groups_each, 4 * cpu_threads()), most_partitions);
}

/// Folds the groups of several threads into one list.
template <class Key>
fold_result merge(const stream& s, fold_rows rows, const fold_result& partial, bool may_partition) {
  rows.keys = partial.keys.data();
  rows.count = partial.keys.size();
  for (std::uint32_t i = 0; i < rows.lane_count; ++i) {
    rows.lanes[i] = {rows.lanes[i].op, lane_source::bits64, partial.lanes[i].data()};
  }
  if (may_partition && rows.count > 2 * task_rows) {
    return fold_partitions<Key>(s, rows, partitions_for(rows.count));
  }
  fold_table<Key> table{s, rows};
  table.add(0, rows.count);
  return table.take();
}

/// Gives nothing if it `may_give_up` and finds too many groups.
template <class Key>
std::optional<fold_result> fold_privately(const stream& s, const fold_rows& rows,
                                          bool may_give_up) {
  const std::size_t tasks = std::clamp<std::size_t>(rows.count / task_rows, 1, cpu_threads());
  const std::size_t each = divide_up(rows.count, tasks);
  const key_window<Key> window = guess_window<Key>(rows, std::min(most_window_keys, 2 * each));
  std::size_t most = std::max<std::size_t>(most_private_groups, window.size);
  // This keeps the merge short, however many threads there are.
  if (tasks > 1) most = std::min(most, each / 4);

  std::vector<fold_result> parts(tasks);
  std::atomic<bool> too_many{false};
  parallel_tasks(tasks, [&](std::size_t task) {
    constexpr std::size_t step = 4096;
    fold_table<Key> table{s, rows, window};
    const std::size_t end = std::min(rows.count, (task + 1) * each);
    for (std::size_t at = task * each; at < end && !too_many; at += step) {
      table.add(at, std::min(end, at + step));
      if (may_give_up && table.size() > most) too_many = true;
    }
    if (!too_many) parts[task] = table.take();
  });
  if (too_many) return std::nullopt;
  fold_result all = concatenate<Key>(s, rows, std::move(parts));
  if (tasks == 1) return all;
  return merge<Key>(s, rows, all, may_give_up);
}

template <class Key>
fold_result fold_by_plan(call& what, const fold_rows& rows, const group_tuning& tuning) {
  const stream& s = what.on;
  if (tuning.plan != group_plan::direct && rows.count <= UINT32_MAX) {
    try {
      if (tuning.plan == group_plan::automatic) {
        if (auto groups = fold_privately<Key>(s, rows, true)) return std::move(*groups);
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
  return *fold_privately<Key>(s, rows, false);
}

}  // namespace

fold_result fold(call& what, const fold_rows& rows, const group_tuning& tuning) {
  return rows.key_bytes == 4 ? fold_by_plan<std::uint32_t>(what, rows, tuning)
                             : fold_by_plan<std::uint64_t>(what, rows, tuning);
}

}  // namespace bykey::detail::cpu
