#include "core/fold_job.hpp"

#include <algorithm>

#include "runtime/platform.hpp"

namespace bykey::detail {

fold_result::fold_result(const stream& s, const fold_rows& rows, std::size_t size)
    : keys{s, size, {rows.key_bytes == 4 ? element_type::int32 : element_type::int64}} {
  for (std::uint32_t i = 0; i < rows.lane_count; ++i) {
    lanes.emplace_back(s, size, row_type_of<std::uint64_t>);
  }
}

void fold_result::resize(const stream& s, std::size_t size) {
  keys.resize(s, size);
  for (any_vector& words : lanes) words.resize(s, size);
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
  moved_.keys = place(rows.keys, rows.key_bytes);
  for (lane& each : std::span{moved_.lanes, moved_.lane_count}) {
    if (each.source == lane_source::row) each.source = lane_source::uint32;
    if (each.bytes() > 0) each.data = place(each.data, each.bytes());
  }
}

fold_result fold(const stream& s, const column& keys, std::span<const lane> lanes,
                 const group_tuning& tuning) {
  fold_rows rows{keys.data, static_cast<std::uint32_t>(keys.type.bytes()), keys.size,
                 static_cast<std::uint32_t>(lanes.size())};
  std::ranges::copy(lanes, rows.lanes);
  fold_result groups{s, rows, 0};
  if (rows.count == 0) return groups;
  call what{"fold", s, rows.count};
  dispatch(
      what, [&] { groups = cpu::fold(what, rows, tuning); },
      [&] {
        if constexpr (has_cuda) groups = gpu::fold(what, rows, tuning);
      });
  return groups;
}

}  // namespace bykey::detail
