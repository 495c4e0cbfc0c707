// Surveying the rows of a fold, and moving them into partitions.
#pragma once

#include <bit>
#include <optional>
#include <vector>

#include "cuda/fold_kernels.cuh"
#include "runtime/mailbox.hpp"

namespace bykey::detail::gpu {

/// What a block can have, after static and reserved memory.
inline std::size_t most_shared_bytes(device where) {
  return attribute(where, cudaDevAttrMaxSharedMemoryPerBlockOptin) - 256;
}

/// The rows of a fold, and how they lie in partitions. It starts with one.
template <class Key>
class splitter {
 public:
  splitter(const stream& s, const fold_rows& rows)
      : stream_{s}, rows_{rows}, pieces_{nullptr, rows.count, draw_seed()} {}
  /// Other lanes for the keys of `surveyed`, which must outlive it and have one partition.
  splitter(const splitter& surveyed, const fold_rows& rows)
      : stream_{surveyed.stream_}, rows_{rows}, pieces_{surveyed.pieces_} {}

  const fold_rows& rows() const { return rows_; }
  const row_pieces& pieces() const { return pieces_; }
  /// The most partitions that one pass makes of each.
  std::size_t most_fan() const { return large_tiles_fit() ? most_fold_threads : tile_threads; }

  /// Comes before any split. Waits.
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

  /// Splits each partition into `fan`. Writes where each row went to `places`, unless that is null.
  void split(std::size_t fan, std::uint32_t* places = nullptr) {
    fold_arrays moved{stream_, rows_};
    vector<std::uint32_t> filled{stream_, pieces_.partitions * fan};
    split_job pass{pieces_, static_cast<std::uint32_t>(fan), filled.data(), places, 0, {}};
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
    moved_ = std::move(moved);
    pieces_.partitions *= fan;
  }

  /// `partitions` is a power of two.
  void split_twice(std::size_t partitions) {
    split(std::size_t{1} << std::countr_zero(partitions) / 2);
    split(partitions / pieces_.partitions);
  }

  /// The rows of each partition. Waits.
  std::vector<fold_rows> partitions() const {
    std::vector<std::uint32_t> starts(bins + 1);
    copy_to_host(stream_, starts.data(), pieces_.starts, starts.size() * sizeof starts[0]);
    std::vector<fold_rows> all(pieces_.partitions, rows_);
    for (std::uint32_t i = 0; i < all.size(); ++i) {
      const std::size_t first = starts[row_pieces::first_bin(i, pieces_.partitions)];
      all[i].count = starts[row_pieces::first_bin(i + 1, pieces_.partitions)] - first;
      all[i].keys = static_cast<const Key*>(rows_.keys) + first;
      for (lane& each : std::span{all[i].lanes, rows_.lane_count}) {
        each.data = static_cast<const std::byte*>(each.data) + first * each.bytes();
      }
    }
    return all;
  }

 private:
  bool large_tiles_fit() const {
    return wide_key_items * most_fold_threads * sizeof(std::uint64_t) +
               sizeof(tile_scatter<most_fold_threads>) <=
           most_shared_bytes(stream_.device());
  }

  const stream& stream_;
  fold_rows rows_;
  row_pieces pieces_;
  vector<std::uint32_t> counts_;
  std::optional<fold_arrays> moved_;
};

}  // namespace bykey::detail::gpu
