// The tally and the writing of a join, on the CPU. The loops are plain, and are compiled for each
// instruction set so that the compiler can use its vectors.
#include <algorithm>

#include <bykey/cpu/parallel.hpp>

#include "core/join_tiles.hpp"
#include "cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/join.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bykey::detail::cpu::HWY_NAMESPACE {
namespace {

/// A tile's matches if they are narrow. Otherwise null.
const std::int32_t* narrow_matches(const match_tiles& job, std::size_t tile) {
  if (!job.is_narrow()) return nullptr;
  return static_cast<const std::int32_t*>(job.matches.data) + tile * join_tile_rows;
}

struct run {
  /// -1 for no match.
  std::int32_t start;
  std::int32_t length;
};

/// With no branch to mispredict.
run run_of(const pair_counter& count, std::int32_t match) {
  const std::int32_t miss = match >> 31;
  const auto* ends =
      static_cast<const std::int32_t*>(count.bounds.data) + 2 * std::ptrdiff_t{match & ~miss};
  const auto on_miss = static_cast<std::int32_t>(count.on_miss);
  return {ends[0] | miss, ((ends[1] & ~miss) - (ends[0] & ~miss)) | (on_miss & miss)};
}

std::uint64_t pairs_in(const match_tiles& job, std::size_t tile) {
  const std::uint32_t rows = job.rows_in(tile);
  const std::int32_t* matches = narrow_matches(job, tile);
  std::uint64_t pairs = 0;
  if (matches == nullptr) {
    for (std::uint32_t i = 0; i < rows; ++i)
      pairs += job.count(job.matches[tile * join_tile_rows + i]);
  } else if (job.count.has_runs()) {
    for (std::uint32_t i = 0; i < rows; ++i) pairs += run_of(job.count, matches[i]).length;
  } else {
    std::uint32_t misses = 0;
    for (std::uint32_t i = 0; i < rows; ++i) misses += matches[i] < 0 ? 1 : 0;
    pairs = misses * job.count.on_miss + (rows - misses) * job.count.on_hit;
  }
  return pairs;
}

/// Writes `value_of(i)` for each row i that counts, up to `count` of them, with no branch on a
/// match.
template <class Row, class ValueOf>
void compact(const write_job& job, const std::int32_t* matches, bool keeps_all, std::size_t count,
             Row* __restrict out, const ValueOf& value_of) {
  if (keeps_all) {
    for (std::size_t i = 0; i < count; ++i) out[i] = value_of(i);
    return;
  }
  const std::uint32_t flip = job.count.on_hit;
  for (std::size_t i = 0, written = 0; written < count; ++i) {
    out[written] = value_of(i);
    written += (static_cast<std::uint32_t>(matches[i]) >> 31) ^ flip;
  }
}

template <class Row>
void write_singles(const write_job& job, const write_job::share& mine,
                   const std::int32_t* matches) {
  const bool keeps_all = job.offsets[mine.tile + 1] - mine.first == job.rows_in(mine.tile);
  const auto write = [&](const mutable_index_array& side, const auto& value_of) {
    if (side.data == nullptr) return;
    compact(job, matches, keeps_all, mine.end - mine.first,
            static_cast<Row*>(side.data) + (mine.first - job.first), value_of);
  };
  write(job.out.left, [first = mine.tile * join_tile_rows](std::size_t i) { return first + i; });
  write(job.out.right, [matches](std::size_t i) { return matches[i]; });
}

/// A short run is written as four pairs, of which the next runs overwrite the spare ones.
template <class Row>
void write_runs(const write_job& job, const write_job::share& mine, const std::int32_t* matches) {
  constexpr std::int32_t least = 4;
  constexpr std::size_t ahead = 16;
  const auto* right_rows = static_cast<const std::int32_t*>(job.right_rows.data);
  const std::uint32_t rows = job.rows_in(mine.tile);
  run runs[join_tile_rows + ahead];
  for (std::uint32_t i = 0; i < rows; ++i) runs[i] = run_of(job.count, matches[i]);
  std::fill_n(runs + rows, ahead, run{});

  Row* left = static_cast<Row*>(job.out.left.data);
  Row* right = static_cast<Row*>(job.out.right.data);
  const std::size_t end = mine.end - job.first;
  for (std::size_t i = 0, at = mine.first - job.first; at < end; at += runs[i++].length) {
    prefetch(right_rows + std::max(runs[i + ahead].start, 0));
    const auto [start, length] = runs[i];
    const std::int32_t miss = start >> 31;
    const std::int32_t* from = right_rows + (start & ~miss);
    const auto row = static_cast<Row>(mine.tile * join_tile_rows + i);
    const auto set = [&](std::size_t pair, std::size_t source) {
      if (left != nullptr) left[at + pair] = row;
      if (right != nullptr) right[at + pair] = from[source] | miss;
    };
    if (length <= least && at + least <= end) {
      for (std::int32_t pair = 0; pair < least; ++pair) set(pair, pair & (pair - length) >> 31);
    } else {
      const std::size_t count = std::min<std::size_t>(length, end - at);
      for (std::size_t pair = 0; pair < count; ++pair) set(pair, pair);
    }
  }
}

/// For any types, and from any pair of the tile on.
void write_any(const write_job job, const write_job::share mine) {
  std::uint64_t start = job.offsets[mine.tile];
  for (std::size_t row = mine.tile * join_tile_rows; start < mine.end; ++row) {
    const std::int64_t match = job.matches[row];
    const std::uint64_t end = std::min(start + job.count(match), mine.end);
    const bool in_run = match >= 0 && job.count.has_runs();
    const std::uint64_t shift = in_run ? job.count.bounds[2 * match] - start : 0;
    for (std::uint64_t pair = std::max(start, mine.first); pair < end; ++pair) {
      job.out.set(pair - job.first, static_cast<std::int64_t>(row),
                  in_run ? job.right_rows[pair + shift] : match);
    }
    start = end;
  }
}

void write_share(const write_job& job, const write_job::share& mine) {
  if (mine.first >= mine.end) return;
  const auto& [left, right] = job.out;
  const std::int32_t* matches = narrow_matches(job, mine.tile);
  const bool mixed = left.data != nullptr && right.data != nullptr && left.element != right.element;
  if (matches == nullptr || mixed || mine.first != job.offsets[mine.tile])
    return write_any(job, mine);
  const auto write = [&]<class Row>(Row) {
    job.count.has_runs() ? write_runs<Row>(job, mine, matches)
                         : write_singles<Row>(job, mine, matches);
  };
  size_of((left.data != nullptr ? left : right).element) == 4 ? write(std::int32_t{})
                                                              : write(std::int64_t{});
}

/// For narrow matches.
void count_rows(const match_tiles& job, std::size_t begin, std::size_t end,
                std::int64_t* __restrict counts) {
  const std::int32_t* matches = narrow_matches(job, 0);
  const pair_counter count = job.count;
  if (count.has_runs()) {
    for (std::size_t i = begin; i < end; ++i) counts[i] = run_of(count, matches[i]).length;
  } else {
    for (std::size_t i = begin; i < end; ++i)
      counts[i] = matches[i] < 0 ? count.on_miss : count.on_hit;
  }
}

}  // namespace
}  // namespace bykey::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bykey::detail::cpu {

HWY_EXPORT(count_rows);
HWY_EXPORT(pairs_in);
HWY_EXPORT(write_share);

bool count_pairs(const match_tiles& job, std::int64_t* counts) {
  if (!job.is_narrow()) return false;
  parallel_ranges(job.rows, 8 * join_tile_rows, [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(count_rows)(job, begin, end, counts);
  });
  return true;
}

void tally(const tally_job& job) {
  const std::size_t tiles_a_task = job.count.has_runs() ? 4 : 32;
  parallel_ranges(job.tiles(), tiles_a_task, [&](std::size_t begin, std::size_t end) {
    for (std::size_t tile = begin; tile < end; ++tile)
      job.offsets[tile + 1] = HWY_DYNAMIC_DISPATCH(pairs_in)(job, tile);
  });
  std::uint64_t size = 0;
  for (std::size_t tile = 0; tile < job.tiles(); ++tile) {
    job.offsets[tile + 1] = size = add_pairs(size, job.offsets[tile + 1]);
  }
  job.report(size);
}

void write_pairs(const write_job& job) {
  const std::size_t first_tile = job.tile_of(job.first);
  const std::size_t tiles = job.tile_of(job.end - 1) + 1 - first_tile;
  const std::size_t shares_a_task = job.count.has_runs() ? 4 : 8;
  parallel_ranges(tiles + job.pieces(), shares_a_task, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      HWY_DYNAMIC_DISPATCH(write_share)(
          job, i < tiles ? job.share_of_tile(first_tile + i) : job.share_of_piece(i - tiles));
    }
  });
}

}  // namespace bykey::detail::cpu
#endif
