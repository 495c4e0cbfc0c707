// Small lookups, and the tally and the writing of a join, on the CPU.
#include <algorithm>

#include <bykey/cpu/parallel.hpp>

#include "core/join_tiles.hpp"
#include "core/small_lookup.hpp"

namespace bykey::detail::cpu {
namespace {

template <class Function>
auto with_small_lookup(const small_job& job, std::uint16_t* slots, const Function& function) {
  const auto as = [&]<class Key>(Key) {
    return function(small_lookup<Key>{static_cast<const Key*>(job.keys), slots,
                                      small_slots_for(job.key_count), job.seed});
  };
  return job.key_bytes == 4 ? as(std::uint32_t{}) : as(std::uint64_t{});
}

template <class Key, class Result>
void find_range(small_lookup<Key> index, const Key* __restrict queries, std::size_t count,
                Result* __restrict results) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) {
    const std::int32_t row = index.find(queries[i]);
    results[i] = static_cast<Result>(std::is_same_v<Result, flag> ? row >= 0 : row);
  }
}

/// Null unless a tile's matches have 32 bits and give at most one row each, as most do.
const std::int32_t* plain_matches(const match_tiles& job, std::size_t tile) {
  if (job.count.has_runs() || job.matches.element != element_type::int32) return nullptr;
  return static_cast<const std::int32_t*>(job.matches.data) + tile * join_tile_rows;
}

std::uint64_t pairs_in(const match_tiles& job, std::size_t tile) {
  const std::uint32_t rows = job.rows_in(tile);
  if (const std::int32_t* matches = plain_matches(job, tile)) {
    std::uint32_t misses = 0;
    for (std::uint32_t i = 0; i < rows; ++i) misses += matches[i] < 0 ? 1 : 0;
    return misses * job.count.on_miss + (rows - misses) * job.count.on_hit;
  }
  std::uint64_t pairs = 0;
  for (std::uint32_t i = 0; i < rows; ++i)
    pairs += job.count(job.matches[tile * join_tile_rows + i]);
  return pairs;
}

/// Writes `value_of(i)` for each row i that counts, up to `count` of them, with no branch on a
/// match.
template <class ValueOf>
void compact(const write_job& job, const std::int32_t* matches, bool keeps_all, std::size_t count,
             std::int64_t* __restrict out, const ValueOf& value_of) {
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

/// Returns false unless the share starts a tile of plain matches, and goes to 64-bit outputs.
bool write_plain(const write_job& job, const write_job::share& mine) {
  const std::int32_t* matches = plain_matches(job, mine.tile);
  if (matches == nullptr || mine.first != job.offsets[mine.tile] ||
      job.out.left.element != element_type::int64 || job.out.right.element != element_type::int64) {
    return false;
  }
  const bool keeps_all = job.offsets[mine.tile + 1] - mine.first == job.rows_in(mine.tile);
  const auto write = [&](const mutable_index_array& side, const auto& value_of) {
    if (side.data == nullptr) return;
    compact(job, matches, keeps_all, mine.end - mine.first,
            static_cast<std::int64_t*>(side.data) + (mine.first - job.first), value_of);
  };
  write(job.out.left, [first = mine.tile * join_tile_rows](std::size_t i) { return first + i; });
  write(job.out.right, [matches](std::size_t i) { return matches[i]; });
  return true;
}

void write_share(const write_job& shared_job, const write_job::share& mine) {
  if (mine.first >= mine.end || write_plain(shared_job, mine)) return;
  const write_job job = shared_job;  // No store can change a local copy.
  std::uint64_t start = job.offsets[mine.tile];
  for (std::size_t row = mine.tile * join_tile_rows; start < mine.end; ++row) {
    constexpr std::size_t ahead = 8;
    if (job.count.has_runs() && row + 2 * ahead < job.rows) {
      const std::int64_t far = job.matches[row + 2 * ahead];
      const std::int64_t near = job.matches[row + ahead];
      const std::size_t bytes = size_of(job.right_rows.element);
      if (far >= 0) prefetch(static_cast<const char*>(job.count.bounds.data) + 2 * far * bytes);
      if (near >= 0) {
        prefetch(static_cast<const char*>(job.right_rows.data) +
                 job.count.bounds[2 * near] * bytes);
      }
    }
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

}  // namespace

bool build_small(const small_job& job, std::uint16_t* slots) {
  std::fill_n(slots, small_slots_for(job.key_count), 0);
  return with_small_lookup(job, slots, [&](const auto index) {
    bool repeats = false;
    for (std::uint32_t row = 0; row < job.key_count; ++row) repeats |= index.insert(row);
    return repeats;
  });
}

void find_small(const small_job& job, const std::uint16_t* slots) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): `find` only reads
  with_small_lookup(
      job, const_cast<std::uint16_t*>(slots), [&]<class Key>(small_lookup<Key> index) {
        parallel_ranges(job.query_count, 1 << 14, [&](std::size_t begin, std::size_t end) {
          const auto into = [&](auto* results) {
            find_range(index, static_cast<const Key*>(job.queries) + begin, end - begin,
                       results + begin);
          };
          if (job.found != nullptr) return into(job.found);
          if (size_of(job.rows.element) == 4)
            return into(static_cast<std::int32_t*>(job.rows.data));
          into(static_cast<std::int64_t*>(job.rows.data));
        });
      });
}

void tally(const tally_job& job) {
  const std::size_t tiles_a_task = job.count.has_runs() ? 4 : 32;
  parallel_ranges(job.tiles(), tiles_a_task, [&](std::size_t begin, std::size_t end) {
    for (std::size_t tile = begin; tile < end; ++tile) job.offsets[tile + 1] = pairs_in(job, tile);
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
      write_share(job,
                  i < tiles ? job.share_of_tile(first_tile + i) : job.share_of_piece(i - tiles));
    }
  });
}

}  // namespace bykey::detail::cpu
