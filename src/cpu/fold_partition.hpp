// The rows of a fold, partitioned by the hash of their keys.
#pragma once

#include <functional>
#include <vector>

#include <bykey/cpu/parallel.hpp>
#include <bykey/cpu/partition.hpp>

#include "core/scratch.hpp"
#include "cpu/fold_table.hpp"

namespace bykey::detail::cpu {

/// Some of a partition's rows, from the start of its run in one tile on.
struct partition_piece {
  std::size_t partition;
  std::size_t first_tile;
  std::size_t rows;
};

template <class Key>
class partitioned_rows {
 public:
  partitioned_rows(const stream& s, const fold_rows& rows, std::size_t partitions)
      : arrays_{s, rows},
        runs_{tile_rows, divide_up(rows.count, tile_rows), partitions},
        starts_{s, runs_.start_count(), uninitialized} {
    runs_.starts = starts_.data();
    const std::uint64_t seed = draw_seed();
    parallel_tasks(runs_.tiles, [&](std::size_t tile) { sort_tile(s, rows, tile, seed); });
  }

  const fold_rows& rows() const { return arrays_.moved(); }

  /// One piece for each partition, in order, or several for one that has more than `most_rows`.
  std::vector<partition_piece> pieces(std::size_t most_rows) const {
    std::vector<partition_piece> all;
    for (std::size_t partition = 0; partition < runs_.partitions; ++partition) {
      all.push_back({partition, 0, 0});
      for (std::size_t tile = 0; tile < runs_.tiles; ++tile) {
        if (all.back().rows > most_rows) all.push_back({partition, tile, 0});
        all.back().rows += runs_.run_of(tile, partition).count;
      }
    }
    return all;
  }

  void add_to(fold_table<Key>& table, partition_piece piece) const {
    partition_cursor{runs_, piece.partition, piece.first_tile}.walk<2>(
        piece.rows, [&](tile_runs::run run) { table.add(run.first, run.first + run.count); },
        [&](tile_runs::run run) __attribute__((always_inline)) {
          for (const fold_arrays::array& array : arrays_.arrays()) {
            prefetch_bytes(static_cast<const std::byte*>(array.to) + run.first * array.bytes,
                           std::min<std::size_t>(run.count, 512) * array.bytes);
          }
        });
  }

 private:
  /// One of a tile's arrays fits the L2 cache.
  static constexpr std::size_t tile_rows = 63 << 10;

  /// Sorts the keys, and then moves each other array to the same places.
  void sort_tile(const stream& s, const fold_rows& rows, std::size_t tile, std::uint64_t seed) {
    const std::size_t first = tile * tile_rows;
    const std::size_t count = std::min(tile_rows, rows.count - first);
    const Key* keys = static_cast<const Key*>(rows.keys) + first;
    Key* sorted_keys = static_cast<Key*>(arrays_.arrays()[0].to) + first;
    const auto partitions = static_cast<std::uint32_t>(runs_.partitions);
    tile_sorter<tile_rows> sorter{partitions};
    sorter.count(count, sorted_keys,
                 [=](std::size_t i) { return scale(hash_word(keys[i], seed), partitions); });
    sorter.finish(runs_.starts_of(tile));
    const buffer scratch{s, count * sizeof(std::uint16_t)};
    auto* places = scratch.data<std::uint16_t>();
    sorter.place(count, [=](std::size_t i, std::size_t place) {
      places[i] = static_cast<std::uint16_t>(place);
    });

    for (const fold_arrays::array& array : arrays_.arrays()) {
      const auto move = [&]<class Word>(Word* to, const auto& read) {
        for (std::size_t i = 0; i < count && array.to != arrays_.moved().keys;
             i += 64 / sizeof(Word)) {
          __builtin_prefetch(to + i, 1, 2);
        }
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
  tile_runs runs_;
  vector<std::uint16_t> starts_;
};

}  // namespace bykey::detail::cpu
