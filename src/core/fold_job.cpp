#include "core/fold_job.hpp"

#include <algorithm>

#include "runtime/platform.hpp"

namespace bykey::detail {

fold_rows::fold_rows(const column& key_words, std::span<const lane> all_lanes)
    : keys{key_words.data},
      key_type{key_words.type},
      count{key_words.size},
      lane_count{static_cast<std::uint32_t>(all_lanes.size())} {
  std::ranges::copy(all_lanes, lanes);
}

fold_result::fold_result(const stream& s, const fold_rows& rows, std::size_t size)
    : keys{s, size, rows.key_type}, room{size} {
  lanes.reserve(rows.lane_count);
  for (std::uint32_t i = 0; i < rows.lane_count; ++i) {
    lanes.emplace_back(s, size, rows.lanes[i].word_type());
  }
}

void fold_result::resize(const stream& s, std::size_t size) {
  keys.resize(s, size);
  for (any_vector& words : lanes) words.resize(s, size);
  room = std::max(room, size);
}

fold_rows fold_result::as_rows(fold_rows rows) const {
  rows.keys = keys.data();
  rows.count = size();
  for (std::uint32_t i = 0; i < rows.lane_count; ++i) {
    const fold_op op = rows.lanes[i].op;
    const bool is_unsigned = lanes[i].type().element == element_type::uint64;
    const lane_source integers = is_unsigned ? lane_source::uint64 : lane_source::int64;
    rows.lanes[i] = {op, op == fold_op::add_real ? lane_source::float64 : integers,
                     lanes[i].data()};
  }
  return rows;
}

fold_arrays::fold_arrays(const stream& s, const fold_rows& rows) : moved_{rows} {
  const auto place = [&](const void* from, std::uint32_t bytes) {
    const auto known = std::ranges::find_if(
        arrays_, [&](const array& each) { return each.from == from && each.bytes == bytes; });
    if (known != arrays_.end()) return known->to;
    return arrays_
        .emplace_back(array{from, memory_.emplace_back(s, rows.count * bytes).data(), bytes})
        .to;
  };
  moved_.keys = place(rows.keys, rows.key_bytes());
  for (lane& each : std::span{moved_.lanes, moved_.lane_count}) {
    if (each.source == lane_source::row) each.source = lane_source::uint32;
    if (each.bytes() > 0) each.data = place(each.data, each.bytes());
  }
}

fold_result fold(const stream& s, const fold_rows& rows, const group_tuning& tuning,
                 const fold_wishes& wishes) {
  if (rows.count == 0) return {s, rows, 0};
  fold_result groups;
  call what{"fold", s, rows.count};
  dispatch(
      what, [&] { groups = cpu::fold(what, rows, tuning, wishes); },
      [&] {
        if constexpr (has_cuda) groups = gpu::fold(what, rows, tuning, wishes);
      });
  return groups;
}

}  // namespace bykey::detail
