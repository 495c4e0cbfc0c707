#include "cuda/fold_small.cuh"

#include <bit>

#include "core/scratch.hpp"
#include "cuda/fold_grid.cuh"
#include "runtime/mailbox.hpp"

namespace bykey::detail::gpu {
namespace {

constexpr unsigned most_small_items = 4;

std::size_t grid_blocks(device where) {
  return std::min<std::size_t>(attribute(where, cudaDevAttrMultiProcessorCount), most_grid_blocks);
}

template <class Key>
void fold_in_block(const stream& s, const fold_rows& rows, fold_result& groups,
                   std::uint64_t* size) {
  const small_fold_job<Key> job{
      rows,
      draw_seed(),
      groups.listed == order::sorted ? key_format{rows.key_type.element} : key_format{},
      fold_output<Key>{groups},
      mutable_index_array{groups.groups_of_rows.view()},
      size};
  const auto run = [&]<unsigned Items>() {
    launch(s, early(1, small_fold_threads, sizeof(small_fold_memory<Key, Items>)),
           small_fold_kernel<Key, Items>, job);
  };
  rows.count <= small_fold_threads ? run.template operator()<1>()
                                   : run.template operator()<most_small_items>();
}

template <class Key>
void fold_in_grid(const stream& s, const fold_rows& rows, fold_result& groups,
                  std::uint64_t* size) {
  const std::size_t items = divide_up(rows.count, grid_blocks(s.device()) * grid_fold_threads);
  const std::size_t tile = items * grid_fold_threads;
  const std::size_t blocks = divide_up(rows.count, tile);
  // The longest probe holds up the whole grid, and a small table is soon cleared.
  const std::size_t slot_count =
      std::bit_ceil(std::max(rows.count * 5 / 2, std::min<std::size_t>(rows.count * 16, 1 << 20)));
  const std::size_t mark_words = blocks * (tile / warp_size + 1);
  const buffer scratch{s, slot_count * sizeof(std::uint32_t) + mark_words * sizeof(std::uint64_t)};
  auto* slots = scratch.data<std::uint32_t>();
  const row_marks marks{reinterpret_cast<std::uint64_t*>(slots + slot_count)};
  launch(s, {blocks, grid_fold_threads, tile * grid_row_bytes, true},
         items == 1 ? grid_fold_kernel<Key, 1> : grid_fold_kernel<Key, most_grid_items>,
         grid_fold_job<Key>{rows, draw_seed(), static_cast<std::uint32_t>(items),
                            static_cast<std::uint32_t>(slot_count), slots, marks,
                            fold_output<Key>{groups},
                            mutable_index_array{groups.groups_of_rows.view()}, size});
}

}  // namespace

std::size_t most_resident_rows(device where) {
  constexpr std::size_t static_bytes = 4096;
  const std::size_t items =
      (attribute(where, cudaDevAttrMaxSharedMemoryPerBlockOptin) - static_bytes) /
      (grid_row_bytes * grid_fold_threads);
  return grid_blocks(where) * std::min<std::size_t>(items, most_grid_items) * grid_fold_threads;
}

fold_result fold_resident(const stream& s, const fold_rows& rows, const fold_wishes& wishes) {
  const bool in_block = rows.count <= most_small_items * small_fold_threads;
  fold_result groups{s, rows, rows.count};
  groups.listed = wishes.listed == order::sorted && in_block ? order::sorted : order::first_seen;
  if (wishes.numbers_rows()) groups.groups_of_rows = {s, rows.count, {wishes.numbering}};
  mailbox<std::uint64_t> size{s};
  const auto run = [&]<class Key>(Key) {
    (in_block ? fold_in_block<Key> : fold_in_grid<Key>)(s, rows, groups, size.data());
  };
  rows.key_bytes() == 4 ? run(std::uint32_t{}) : run(std::uint64_t{});
  groups.resize(s, size.get());
  if (groups.size() > small_fold_threads) groups.listed = order::first_seen;
  return groups;
}

}  // namespace bykey::detail::gpu
