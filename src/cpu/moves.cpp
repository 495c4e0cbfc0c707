// Gathers and scatters of rows that lie in memory. The fewer instructions a row takes, the more
// cache misses a core has open at once.
#include <cstring>

#include <bykey/cpu/partition.hpp>

#include "core/ordered_kernels.hpp"
#include "core/row_sizes.hpp"
#include "core/scratch.hpp"
#include "cpu/heads.hpp"
#include "cpu/scatter_share.hpp"

namespace bykey::detail::cpu {
namespace {

/// How many rows ahead a wide row is fetched, or one that is written, in an array beyond L2.
constexpr std::size_t lead = 16;
constexpr std::size_t cached_bytes = 1 << 20;
/// In a larger array, plain stores of narrow rows keep more misses open than fetches do.
constexpr std::size_t most_fetched_bytes = 128 << 20;

/// The index may be bad.
template <bool Writes, class Size>
void fetch(const std::byte* rows, std::size_t index, Size size) {
  const std::uintptr_t row = reinterpret_cast<std::uintptr_t>(rows) + index * size;
  __builtin_prefetch(reinterpret_cast<void*>(row), Writes);
  if (size > 16) __builtin_prefetch(reinterpret_cast<void*>(row + size - 1), Writes);
}

/// Returns the first row whose index is bad, or `end`.
template <bool Scatters, bool Fetches, class Index, class Size>
std::size_t move_good_rows(const Index* indices, const std::byte* from, std::byte* to, Size size,
                           std::size_t limit, std::size_t row, std::size_t end) {
  const auto move = [&](std::size_t i) {
    if constexpr (Fetches) fetch<Scatters>(Scatters ? to : from, indices[i + lead], size);
    const auto index = static_cast<std::size_t>(indices[i]);
    if (index >= limit) [[unlikely]]
      return false;
    std::memcpy(to + (Scatters ? index : i) * size, from + (Scatters ? i : index) * size, size);
    return true;
  };
  constexpr std::size_t group = 8;
  for (; row + group <= end; row += group) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < group; ++i) {
      if (!move(row + i)) return row + i;
    }
  }
  while (row < end && move(row)) ++row;
  return row;
}

template <bool Scatters>
void move_rows(const move_job& job, std::size_t row, std::size_t end) {
  const index_array& list = Scatters ? job.writes : job.reads;
  const std::byte* from = job.from.data + job.first_read * job.from.stride;
  auto* to = static_cast<std::byte*>(job.to);
  visit_indices(list, [&](const auto* indices) {
    visit_size(job.from.stride, [&](auto size) {
      if (((Scatters && job.limit <= most_fetched_bytes / size) || size > 16) &&
          job.limit > cached_bytes / size && end > lead) {
        row = move_good_rows<Scatters, true>(indices, from, to, size, job.limit, row, end - lead);
      }
      while ((row = move_good_rows<Scatters, false>(indices, from, to, size, job.limit, row, end)) <
             end) {
        job.fault(list[row++], job.limit);
      }
    });
  });
}

constexpr std::size_t tile_rows = 1 << 13;
constexpr std::size_t regions = 64;

/// Copies of a slice's rows, with each tile sorted by the region of the output that they go to.
struct sorted_slice {
  sorted_slice(std::byte* memory, std::size_t tiles, std::size_t row_bytes) : layout{memory} {
    runs = {tile_rows, tiles, regions, layout.take<std::uint16_t>(tiles * (regions + 1))};
    targets = layout.take<std::int64_t>(tiles * tile_rows);
    values = layout.take<std::byte>(tiles * tile_rows * row_bytes);
  }

  scratch_layout layout;
  tile_runs runs;
  std::int64_t* targets;
  std::byte* values;
};

void sort_tile(const move_job& job, std::size_t first, const sorted_slice& slice,
               std::size_t tile) {
  const std::size_t count = std::min(tile_rows, job.rows - first);
  const int shift = std::bit_width(job.limit / regions);
  std::int64_t* targets = slice.targets + tile * tile_rows;
  std::byte* values = slice.values + tile * tile_rows * job.from.stride;
  const std::byte* from = job.from.data + first * job.from.stride;
  tile_sorter<tile_rows> sorter{regions};
  visit_indices(job.writes, [&](const auto* all) {
    const auto* indices = all + first;
    sorter.count(count, targets, [=](std::size_t i) {
      return (static_cast<std::size_t>(indices[i]) >> shift) % regions;
    });
    sorter.finish(slice.runs.starts_of(tile));
    visit_size(job.from.stride, [&](auto size) {
      sorter.place(count, [=](std::size_t i, std::size_t place) {
        targets[place] = indices[i];
        std::memcpy(values + place * size, from + i * size, size);
      });
    });
  });
}

/// Returns false, having done nothing, if the rows are few or memory is short.
bool scatter_by_regions(const stream& s, const move_job& job) {
  constexpr std::size_t fewest_tiles = 16, most_tiles = 256;
  const std::size_t all_tiles = divide_up(job.rows, tile_rows);
  if (all_tiles < fewest_tiles) return false;
  const slice_scratch scratch =
      scratch_for_slices(s, std::min(all_tiles, most_tiles), fewest_tiles, [&](std::size_t tiles) {
        return sorted_slice{nullptr, tiles, job.from.stride}.layout.bytes();
      });
  if (scratch.items == 0) return false;
  const sorted_slice slice{scratch.memory.data(), scratch.items, job.from.stride};
  move_job sorted = job;
  sorted.from.data = slice.values;
  sorted.writes.data = slice.targets;
  sorted.writes.element = element_type::int64;
  for (std::size_t done = 0; done < all_tiles; done += scratch.items) {
    const std::size_t tiles = std::min(scratch.items, all_tiles - done);
    parallel_tasks(
        tiles, [&](std::size_t tile) { sort_tile(job, (done + tile) * tile_rows, slice, tile); });
    parallel_tasks(regions, [&](std::size_t region) {
      for (std::size_t tile = 0; tile < tiles; ++tile) {
        const auto [first, count] = slice.runs.run_of(tile, region);
        move_rows<true>(sorted, first, first + count);
      }
    });
  }
  return true;
}

}  // namespace

void move(const move_job& job, std::size_t grain) {
  // An array this small is likely in this core's cache, from which a second would have to take it.
  const bool is_near = job.limit <= cached_bytes && job.limit * job.from.stride <= cached_bytes / 4;
  if (is_near && job.rows <= 4 * grain) grain = job.rows;
  parallel_ranges(job.rows, grain, [&](std::size_t begin, std::size_t end) {
    (job.writes.data != nullptr ? move_rows<true> : move_rows<false>)(job, begin, end);
  });
}

void scatter_in_order(const stream& s, const move_job& job) {
  // Up to this many threads, it is faster for each to read all indices than to partition them.
  constexpr std::size_t most_sharing = 4;
  const std::size_t threads = job.rows > tile_rows ? cpu_threads() : 1;
  if (threads > most_sharing && scatter_by_regions(s, job)) return;
  const std::size_t shares = std::min({threads, most_sharing, job.limit});
  if (shares <= 1 || job.limit * job.from.stride <= cached_bytes)
    return move_rows<true>(job, 0, job.rows);
  parallel_tasks(shares, [&](std::size_t share) { scatter_share(job, share, shares); });
}

}  // namespace bykey::detail::cpu
