// The CPU's partition pass. Each tile of rows is sorted by itself, so threads share no cursor and a
// partition's rows keep their order. A partition is then one run of every tile:
//
//   tile 0  0 0 1 1 1 2     tile 1  0 1 2 2 2 2     starts  0 2 5 6 | 0 1 2 6
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace bykey::detail::cpu {

inline constexpr std::size_t most_partitions = 1024;

/// A stable counting sort of up to `Rows` rows. It is inlined, so that it is compiled for its
/// caller's instruction set.
template <std::size_t Rows>
class tile_sorter {
  static_assert(Rows < 1 << 16, "places in a tile have 16 bits");

 public:
  [[gnu::always_inline]] explicit tile_sorter(std::size_t partitions) : partitions_{partitions} {
    std::fill_n(cursors_, partitions, 0);
  }

  /// Takes the next `count` rows, of which the i-th belongs to `partition_of(i)`. The tile is going
  /// to `sorted`: the stores would miss the cache at random, and fetching in order is far cheaper.
  template <class Item, class PartitionOf>
  [[gnu::always_inline]] void count(std::size_t count, const Item* sorted,
                                    const PartitionOf& partition_of) {
    std::uint16_t* digits = digits_ + done_;
    for (std::size_t i = 0; i < count; ++i) digits[i] = static_cast<std::uint16_t>(partition_of(i));
    constexpr std::size_t per_line = 64 / sizeof(Item);
    for (std::size_t line = 0; line < count; line += per_line) {
      __builtin_prefetch(sorted + done_ + line, 1, 2);
      for (std::size_t i = line; i < std::min(line + per_line, count); ++i) ++cursors_[digits[i]];
    }
    done_ += count;
  }

  /// After all rows are counted: writes where each partition's run starts, and then the end.
  [[gnu::always_inline]] void finish(std::uint16_t* starts) {
    std::uint32_t total = 0;
    for (std::size_t partition = 0; partition < partitions_; ++partition) {
      starts[partition] = static_cast<std::uint16_t>(total);
      total += std::exchange(cursors_[partition], total);
    }
    starts[partitions_] = static_cast<std::uint16_t>(total);
    done_ = 0;
  }

  /// Takes the same rows again, and calls `store(i, place)` for the next `count`.
  template <class Store>
  [[gnu::always_inline]] void place(std::size_t count, const Store& store) {
    const std::uint16_t* digits = digits_ + done_;
    for (std::size_t i = 0; i < count; ++i) store(i, cursors_[digits[i]]++);
    done_ += count;
  }

 private:
  std::size_t partitions_;
  std::size_t done_ = 0;
  std::uint32_t cursors_[most_partitions];
  std::uint16_t digits_[Rows];
};

/// Where the runs of sorted tiles lie.
struct tile_runs {
  struct run {
    std::size_t first;
    std::size_t count;
  };

  std::size_t tile_rows = 0;
  std::size_t tiles = 0;
  std::size_t partitions = 0;
  /// `start_count()` numbers, as `tile_sorter::finish` writes them.
  std::uint16_t* starts = nullptr;

  std::size_t start_count() const { return tiles * (partitions + 1); }
  std::uint16_t* starts_of(std::size_t tile) const { return starts + tile * (partitions + 1); }
  run run_of(std::size_t tile, std::size_t partition) const {
    const std::uint16_t* ends = starts_of(tile) + partition;
    return {tile * tile_rows + ends[0], std::size_t{ends[1]} - ends[0]};
  }
};

/// Walks one partition's runs as if they were one array.
class partition_cursor {
 public:
  partition_cursor() = default;
  partition_cursor(const tile_runs& runs, std::size_t partition, std::size_t first_tile = 0)
      : runs_{&runs}, partition_{partition}, tile_{first_tile} {}

  /// Calls `visit(run)` for the next rows, at most `most`, and returns their number. Runs are too
  /// short for the hardware to see them coming, so `prefetch(run)` gets each `Ahead` tiles early.
  template <std::size_t Ahead, class Visit, class Prefetch>
  std::size_t walk(std::size_t most, const Visit& visit, const Prefetch& prefetch) {
    std::size_t done = 0;
    while (done < most && tile_ < runs_->tiles) {
      const tile_runs::run run = runs_->run_of(tile_, partition_);
      const std::size_t count = std::min(most - done, run.count - offset_);
      visit(tile_runs::run{run.first + offset_, count});
      done += count;
      offset_ += count;
      if (offset_ < run.count) break;
      offset_ = 0;
      if (++tile_ + 2 * Ahead >= runs_->tiles) continue;
      __builtin_prefetch(runs_->starts_of(tile_ + 2 * Ahead) + partition_);
      prefetch(runs_->run_of(tile_ + Ahead, partition_));
    }
    return done;
  }

 private:
  const tile_runs* runs_ = nullptr;
  std::size_t partition_ = 0;
  std::size_t tile_ = 0;
  std::size_t offset_ = 0;
};

[[gnu::always_inline]] inline void prefetch_bytes(const std::byte* first, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += 64) __builtin_prefetch(first + at);
  if (bytes > 0) __builtin_prefetch(first + bytes - 1);
}

}  // namespace bykey::detail::cpu
