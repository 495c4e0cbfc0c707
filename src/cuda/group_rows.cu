// The GPU's instances of what unique, group-by and joins do for each row.
#include <bykey/cuda/launch.cuh>

#include "core/aggregate_rows.hpp"
#include "core/grouping_rows.hpp"
#include "core/join_rows.hpp"
#include "core/key_rows.hpp"

namespace bykey::detail::gpu {

template <class Body>
void each_row(const stream& s, std::size_t count, const Body& body) {
  for_each_index(s, count, body);
}

template void each_row(const stream&, std::size_t, const copy_cell<void>&);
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
template void each_row(const stream&, std::size_t, const carry_words&);
template void each_row(const stream&, std::size_t, const mark_first_row&);
template void each_row(const stream&, std::size_t, const list_by_marks&);
template void each_row(const stream&, std::size_t, const scatter_index&);
template void each_row(const stream&, std::size_t, const draw_sample&);
template void each_row(const stream&, std::size_t, const mark_run_starts&);
template void each_row(const stream&, std::size_t, const hash_wide_key&);
template void each_row(const stream&, std::size_t, const find_collision&);
template void each_row(const stream&, std::size_t, const widen_key<std::int8_t>&);
template void each_row(const stream&, std::size_t, const widen_key<std::uint8_t>&);
template void each_row(const stream&, std::size_t, const widen_key<std::int16_t>&);
template void each_row(const stream&, std::size_t, const widen_key<std::uint16_t>&);
template void each_row(const stream&, std::size_t, const join_digits&);
template void each_row(const stream&, std::size_t, const finish_aggregate&);
template void each_row(const stream&, std::size_t, const merge_aggregate&);

}  // namespace bykey::detail::gpu
