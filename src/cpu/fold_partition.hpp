// Partitioning the rows of a fold. Each tile is sorted where it lies, so threads share no cursor
// and a partition's rows keep their order.
#pragma once

#include <functional>
#include <numeric>
#include <vector>

#include <bykey/cpu/parallel.hpp>

#include "core/scratch.hpp"
#include "cpu/fold_table.hpp"

namespace bykey::detail::cpu {

/// A tile's places fit 16 bits, and one of its arrays fits the L2 cache.
inline constexpr std::size_t fold_tile_rows = 1 << 16;
inline constexpr std::size_t most_fold_partitions = 1024;

/// The rows that a range of tiles has in one partition.
struct partition_piece {
  std::size_t partition;
  std::size_t first_tile;
  std::size_t end_tile;
};

/// Rows in tiles, each stably sorted by the partition of its keys.
template <class Key>
class partitioned_rows {
 public:
  partitioned_rows(const stream& s, const fold_rows& rows, std::size_t partitions)
      : arrays_{s, rows},
        partitions_{partitions},
        tiles_{divide_up(rows.count, fold_tile_rows)},
        starts_{s, (partitions + 1) * tiles_, uninitialized} {
    const std::uint64_t seed = draw_seed();
    parallel_tasks(tiles_, [&](std::size_t tile) { sort_tile(s, rows, tile, seed); });
  }

  const fold_rows& rows() const { return arrays_.moved(); }

  /// One piece for each partition, in order, or several for one that has more than `most_rows`.
  std::vector<partition_piece> pieces(std::size_t most_rows) const {
    std::vector<partition_piece> all;
    for (std::size_t partition = 0; partition < partitions_; ++partition) {
      all.push_back({partition, 0, tiles_});
      std::size_t rows = 0;
      for (std::size_t tile = 0; tile < tiles_; ++tile) {
        if (rows > most_rows) {
          all.back().end_tile = tile;
          all.push_back({partition, tile, tiles_});
          rows = 0;
        }
        rows += starts_of(partition + 1)[tile] - starts_of(partition)[tile];
      }
    }
    return all;
  }

  void add_to(fold_table<Key>& table, partition_piece piece) const {
    const std::uint32_t* begins = starts_of(piece.partition);
    const std::uint32_t* ends = starts_of(piece.partition + 1);
    for (std::size_t tile = piece.first_tile; tile < piece.end_tile; ++tile) {
      // Runs are too short for the hardware to see them coming.
      if (const std::size_t ahead = tile + 2; ahead < tiles_) prefetch(begins[ahead], ends[ahead]);
      table.add(begins[tile], ends[tile]);
    }
  }

 private:
  const std::uint32_t* starts_of(std::size_t partition) const {
    return starts_.data() + partition * tiles_;
  }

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
    const std::size_t first = tile * fold_tile_rows;
    const std::size_t count = std::min(fold_tile_rows, rows.count - first);
    const Key* keys = static_cast<const Key*>(rows.keys) + first;
    auto scratch = new_output<std::uint16_t>(s, 2 * count);
    std::uint16_t* digits = scratch.data();
    std::uint16_t* places = digits + count;
    const auto partitions = static_cast<std::uint32_t>(partitions_);
    for (std::size_t i = 0; i < count; ++i) {
      digits[i] = static_cast<std::uint16_t>(scale(hash_word(keys[i], seed), partitions));
    }
    std::uint32_t tally[most_fold_partitions + 1] = {};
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

}  // namespace bykey::detail::cpu
