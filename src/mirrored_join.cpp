#include "mirrored_join.hpp"

#include <bykey/sort.hpp>

#include "core/slices.hpp"
#include "matched_rows.hpp"

namespace bykey::detail {
namespace {

void widen(const stream& s, const column& rows, vector<std::int64_t>& wide) {
  each_row(s, rows.size, copy_index{index_array{rows}, mutable_index_array{wide}});
}

join_result flagged_left_rows(const stream& s, const key_columns& left, const key_columns& right,
                              join_kind kind) {
  auto flags = new_output<flag>(s, left.rows());
  flag_mirrored(s, left, right, flags.data(), kind == join_kind::semi);
  const any_vector rows = flagged_rows(s, flags);
  join_result result = new_join_result(s, rows.size(), kind);
  widen(s, rows.view(), result.left);
  return result;
}

}  // namespace

bool mirroring_pays(device where, std::size_t left_rows, std::size_t right_rows, plan wanted) {
  constexpr std::size_t few = most_small_keys;
  // In between, the launches of the GPU's sort cost more than a table of the right side.
  const bool sorts_cheaply = where.is_cpu() || left_rows <= few || right_rows >= 1 << 22;
  return wanted == plan::automatic && right_rows > few && left_rows <= right_rows / 8 &&
         sorts_cheaply;
}

void flag_mirrored(const stream& s, const key_columns& left, const key_columns& right, flag* flags,
                   bool on_match) {
  const packed_keys lefts{s, left};
  const key_lookup index{s, lefts.rows, key_lookup::keys_are::any, {.queries = right.rows()}};
  vector<flag> by_match{s, left.rows(), flag{!on_match}};
  in_slices(right.rows(), right.rows(), [&](std::size_t first, std::size_t count) {
    const any_vector matches = index.find(s, packed_keys{s, slice_of(right, first, count)}.rows);
    mark_matches(s, matches.view(), by_match, on_match);
  });
  permute(s, by_match, index.find(s, lefts.rows).view(), flags);
}

std::optional<join_result> join_mirrored(const stream& s, const key_columns& left,
                                         const key_columns& right, join_kind kind) {
  if (!lists_matches(kind)) return flagged_left_rows(s, left, right, kind);
  const row_type type = index_type(right.rows());
  any_vector left_rows;
  any_vector right_rows;
  {
    matched_rows matches{s, right, left, kind == join_kind::full ? kind : join_kind::inner,
                         plan::automatic};
    if (matches.size() > left.rows() + right.rows()) return {};
    if (kind == join_kind::left) matches.add_unmatched_right(s);
    left_rows = {s, matches.size(), type};
    right_rows = {s, matches.size(), type};
    matches.write(s, 0, matches.size(),
                  {mutable_index_array{right_rows.view()}, mutable_index_array{left_rows.view()}});
  }
  // Without a sign, -1 comes last.
  mutable_column sort_keys = left_rows.view();
  sort_keys.type = type.bytes() == 4 ? row_type_of<std::uint32_t> : row_type_of<std::uint64_t>;
  sort_by_key(s, sort_keys, right_rows.view());
  join_result result = new_join_result(s, left_rows.size(), kind);
  widen(s, left_rows.view(), result.left);
  widen(s, right_rows.view(), result.right);
  return result;
}

}  // namespace bykey::detail
