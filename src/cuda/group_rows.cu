// The GPU's instances of what unique, group-by and joins do for each row.
#include <bykey/cuda/launch.cuh>

#include "core/aggregate_rows.hpp"
#include "core/grouping_rows.hpp"
#include "core/join_rows.hpp"
#include "core/key_rows.hpp"
#include "core/scratch.hpp"

namespace bykey::detail::gpu {

/// These come in chains of short kernels, so each is set up while the one before it runs.
template <class Body>
__global__ void each_row_kernel(std::size_t count, const __grid_constant__ Body body) {
  wait_for_earlier_kernel();
  for (std::size_t i = thread_in_grid(); i < count; i += threads_in_grid()) body(i);
}

template <class Body>
void each_row(const stream& s, std::size_t count, const Body& body) {
  constexpr unsigned threads = 256;
  const std::size_t blocks = std::min<std::size_t>(divide_up(count, threads), 1 << 16);
  launch(s, {.blocks = blocks, .threads = threads, .early = true}, each_row_kernel<Body>, count,
         body);
}

template void each_row(const stream&, std::size_t, const copy_cell<void>&);
template void each_row(const stream&, std::size_t, const copy_cell<std::uint8_t>&);
template void each_row(const stream&, std::size_t, const copy_cell<std::uint16_t>&);
template void each_row(const stream&, std::size_t, const copy_cell<std::uint32_t>&);
template void each_row(const stream&, std::size_t, const copy_cell<std::uint64_t>&);
template void each_row(const stream&, std::size_t, const copy_index&);
template void each_row(const stream&, std::size_t, const flag_found&);
template void each_row(const stream&, std::size_t, const dense_insert&);
template void each_row(const stream&, std::size_t, const dense_find_repeat&);
template void each_row(const stream&, std::size_t, const dense_find<std::int32_t, flag>&);
template void each_row(const stream&, std::size_t, const dense_find<std::int32_t, std::int32_t>&);
template void each_row(const stream&, std::size_t, const dense_find<std::int32_t, std::int64_t>&);
template void each_row(const stream&, std::size_t, const dense_find<std::int64_t, flag>&);
template void each_row(const stream&, std::size_t, const dense_find<std::int64_t, std::int32_t>&);
template void each_row(const stream&, std::size_t, const dense_find<std::int64_t, std::int64_t>&);
template void each_row(const stream&, std::size_t, const note_run_bounds&);
template void each_row(const stream&, std::size_t, const count_matches&);
template void each_row(const stream&, std::size_t, const mark_matched&);
template void each_row(const stream&, std::size_t, const note_new_key&);
template void each_row(const stream&, std::size_t, const add_flags&);
template void each_row(const stream&, std::size_t, const spread_flags&);
template void each_row(const stream&, std::size_t, const count_for_kind&);
template void each_row(const stream&, std::size_t, const write_lone_row&);
template void each_row(const stream&, std::size_t, const place_pair&);
template void each_row(const stream&, std::size_t, const write_unmatched_right&);
template void each_row(const stream&, std::size_t, const derive_word&);
template void each_row(const stream&, std::size_t, const copy_columns&);
template void each_row(const stream&, std::size_t, const carry_words&);
template void each_row(const stream&, std::size_t, const mark_first_row&);
template void each_row(const stream&, std::size_t, const list_by_marks&);
template void each_row(const stream&, std::size_t, const scatter_index&);
template void each_row(const stream&, std::size_t, const draw_sample&);
template void each_row(const stream&, std::size_t, const sort_ties&);
template void each_row(const stream&, std::size_t, const mark_run_starts&);
template void each_row(const stream&, std::size_t, const hash_wide_key&);
template void each_row(const stream&, std::size_t, const find_collision&);
template void each_row(const stream&, std::size_t, const widen_key<std::int8_t>&);
template void each_row(const stream&, std::size_t, const widen_key<std::uint8_t>&);
template void each_row(const stream&, std::size_t, const widen_key<std::int16_t>&);
template void each_row(const stream&, std::size_t, const widen_key<std::uint16_t>&);
template void each_row(const stream&, std::size_t, const look_up_narrow_key<std::uint8_t>&);
template void each_row(const stream&, std::size_t, const look_up_narrow_key<std::uint16_t>&);
template void each_row(const stream&, std::size_t, const join_digits&);
template void each_row(const stream&, std::size_t, const finish_aggregate&);
template void each_row(const stream&, std::size_t, const merge_aggregate&);

}  // namespace bykey::detail::gpu
