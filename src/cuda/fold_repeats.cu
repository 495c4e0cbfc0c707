#include "cuda/fold_repeats.hpp"

#include <bykey/scan.hpp>

#include "core/grouping_rows.hpp"
#include "core/scratch.hpp"
#include "cuda/fold_tile.cuh"
#include "runtime/mailbox.hpp"

namespace bykey::detail::gpu {
namespace {

template <class Key>
__global__ void __launch_bounds__(1024)
    find_repeats_kernel(moved_keys moved, std::uint64_t seed, row_marks marks,
                        std::uint32_t* firsts, std::uint64_t* too_many) {
  extern __shared__ uint4 dynamic_shared[];
  const std::uint32_t first = moved.starts[blockIdx.x * moved.stride];
  const std::uint32_t count = moved.starts[(blockIdx.x + 1) * moved.stride] - first;
  if (count > moved.capacity) return atomic_store(too_many, 1);
  const auto for_my_rows = [&](const auto& body) {
#pragma unroll
    for (unsigned j = 0; j < repeat_items; ++j) {
      if (j * blockDim.x + threadIdx.x < count) body(j, j * blockDim.x + threadIdx.x);
    }
  };
  // A shorter partition has more room for slots.
  auto* keys = reinterpret_cast<Key*>(dynamic_shared);
  const auto slot_count = static_cast<std::uint32_t>(
      (repeat_bytes(moved.capacity, sizeof(Key)) - count * sizeof(Key)) / sizeof(std::uint32_t));
  const tile_index<Key> index{keys, reinterpret_cast<std::uint32_t*>(keys + count), slot_count,
                              seed};
  Key loaded[repeat_items] = {};
  for_my_rows(
      [&](unsigned j, unsigned i) { loaded[j] = static_cast<const Key*>(moved.keys)[first + i]; });
  index.clear();
  for_my_rows([&](unsigned j, unsigned i) { keys[i] = loaded[j]; });
  __syncthreads();
  // Nothing reads the key of a row that took no slot, so the row that did takes its place.
  std::uint32_t follows = 0;
  index.add(count, [&](std::uint32_t i, std::uint32_t, std::uint32_t leader) {
    if (leader == index.vacant) return;
    keys[i] = leader;
    follows |= 1U << (i >> (31 - __clz(blockDim.x)));
  });
  if (__syncthreads_or(follows != 0) == 0) return;

  // The partition pass lost the order of the rows. The slots now hold each leader's least.
  std::uint32_t rows[repeat_items] = {};
  for_my_rows([&](unsigned j, unsigned i) { rows[j] = moved.rows[first + i]; });
  for_my_rows([&](unsigned j, unsigned i) { index.slots[i] = rows[j]; });
  __syncthreads();
  for_my_rows([&](unsigned j, unsigned i) {
    if ((follows >> j & 1) != 0) atomicMin(index.slots + keys[i], rows[j]);
  });
  __syncthreads();
  for_my_rows([&](unsigned j, unsigned i) {
    const std::uint32_t least = index.slots[(follows >> j & 1) != 0 ? keys[i] : i];
    if (least == rows[j]) return;
    if (firsts != nullptr) firsts[rows[j]] = least;
    marks.mark(rows[j]);
  });
}

constexpr unsigned stream_threads = 256;
constexpr unsigned stream_items = 4;

template <class Key>
struct listing_job {
  fold_rows rows;
  row_marks marks;
  const std::uint32_t* firsts;
  fold_output<Key> out;
  mutable_index_array groups_of_rows;
};

/// A first launch writes the rows that start a group, and a second folds in those that repeat.
template <class Key>
__global__ void __launch_bounds__(stream_threads)
    list_rows_kernel(const __grid_constant__ listing_job<Key> job, bool of_repeats) {
  const std::uint32_t first = blockIdx.x * stream_threads * stream_items + threadIdx.x;
  const auto for_each_of = [&](std::uint32_t some, const auto& body) {
#pragma unroll
    for (unsigned j = 0; j < stream_items; ++j) {
      if ((some >> j & 1) != 0) body(j, first + j * stream_threads);
    }
  };
  std::uint32_t valid = 0;
  for_each_of(~0U, [&](unsigned j, unsigned row) { valid |= row < job.rows.count ? 1U << j : 0; });
  Key keys[stream_items] = {};
  for_each_of(of_repeats ? 0 : valid, [&](unsigned j, unsigned row) {
    keys[j] = static_cast<const Key*>(job.rows.keys)[row];
  });
  std::uint32_t repeats = 0;
  for_each_of(valid,
              [&](unsigned j, unsigned row) { repeats |= job.marks.has(row) ? 1U << j : 0; });
  const std::uint32_t mine = of_repeats ? repeats : valid & ~repeats;
  const std::uint32_t numbered = job.groups_of_rows.data != nullptr && !of_repeats ? valid : mine;
  std::uint32_t groups[stream_items] = {};
  for_each_of(numbered, [&](unsigned j, unsigned row) {
    groups[j] = (repeats >> j & 1) != 0 ? job.firsts[row] : row;
  });
  for_each_of(numbered, [&](unsigned j, unsigned) { groups[j] -= job.marks.before(groups[j]); });
  if (!of_repeats) {
    for_each_of(mine, [&](unsigned j, unsigned) { job.out.keys[groups[j]] = keys[j]; });
    for_each_of(job.groups_of_rows.data != nullptr ? valid : 0,
                [&](unsigned j, unsigned row) { job.groups_of_rows.set(row, groups[j]); });
  }
#pragma unroll 1
  for (unsigned i = 0; i < job.rows.lane_count; ++i) {
    const lane& current = job.rows.lanes[i];
    if (of_repeats && current.first_wins) continue;
    std::uint64_t words[stream_items] = {};
    current.visit([&](const auto& read) {
      for_each_of(mine, [&](unsigned j, unsigned row) { words[j] = read(row); });
    });
    for_each_of(mine, [&](unsigned j, unsigned) {
      std::uint64_t* total = job.out.lanes[i] + groups[j];
      if (of_repeats) return fold_blindly(current.op, total, words[j]);
      *total = combine(current.op, identity_of(current.op), words[j]);
    });
  }
}

struct repeat_totals {
  std::uint32_t repeats;
  bool too_many;
};

__global__ void post_totals_kernel(const std::uint64_t* last_marks, repeat_totals* letter) {
  *letter = {static_cast<std::uint32_t>(last_marks[0]), last_marks[1] != 0};
}

}  // namespace

void find_repeats(const stream& s, const moved_keys& moved, std::size_t key_bytes,
                  repeated_rows& found) {
  if (found.marks.empty()) {
    found.marks = {s, row_marks::words_for(found.rows) + 1};
    found.firsts = {s, found.has_firsts ? found.rows : 0, uninitialized};
  }
  std::uint64_t* marks = found.marks.data();
  launch(s,
         {moved.partitions, moved.capacity / repeat_items, repeat_bytes(moved.capacity, key_bytes)},
         key_bytes == 4 ? find_repeats_kernel<std::uint32_t> : find_repeats_kernel<std::uint64_t>,
         moved, draw_seed(), row_marks{marks}, found.firsts.data(), marks + found.marks.size() - 1);
}

std::optional<fold_result> fold_repeats(const stream& s, const fold_rows& rows,
                                        repeated_rows repeats, const fold_wishes& wishes) {
  const auto marks = repeats.marks.slice(0, row_marks::words_for(rows.count));
  exclusive_scan(s, marks, into(marks));
  mailbox<repeat_totals> letter{s};
  launch(s, {1, 1}, post_totals_kernel, marks.data() + marks.size() - 1, letter.data());
  const repeat_totals totals = letter.get();
  if (totals.too_many) return std::nullopt;

  fold_result groups{s, rows, rows.count - totals.repeats};
  groups.listed = order::first_seen;
  if (wishes.numbers_rows()) groups.groups_of_rows = {s, rows.count, {wishes.numbering}};
  const bool folds = totals.repeats > 0 && folds_repeats(rows);
  const auto run = [&]<class Key>(Key) {
    const listing_job<Key> job{rows,
                               {marks.data()},
                               repeats.firsts.data(),
                               fold_output<Key>{groups},
                               mutable_index_array{groups.groups_of_rows.view()}};
    const launch_shape shape{divide_up(rows.count, stream_threads * stream_items), stream_threads};
    launch(s, shape, list_rows_kernel<Key>, job, false);
    if (folds) launch(s, shape, list_rows_kernel<Key>, job, true);
  };
  rows.key_bytes() == 4 ? run(std::uint32_t{}) : run(std::uint64_t{});
  return groups;
}

}  // namespace bykey::detail::gpu
