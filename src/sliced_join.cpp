#include "sliced_join.hpp"

#include <algorithm>

#include <bykey/scan.hpp>

#include "core/slices.hpp"

namespace bykey::detail {

sliced_join::sliced_join(const stream& s, const key_columns& left, const key_columns& right,
                         join_kind kind, plan wanted)
    : stream_{s},
      left_{left},
      right_{right},
      kind_{kind},
      plan_{wanted},
      left_each_{first_slice_rows(left.rows(), wanted)},
      right_each_{first_slice_rows(right.rows(), wanted)} {}

std::size_t sliced_join::size() {
  const std::size_t pairs = run({}, 0);
  return kind_ == join_kind::full ? mirrored().run({}, pairs) : pairs;
}

void sliced_join::write(join_result& result) {
  const pair_outputs out = outputs_of(result);
  const std::size_t pairs = run(out, 0);
  if (kind_ == join_kind::full) mirrored().run(pair_outputs{out.right, out.left}, pairs);
}

/// Returns the place after the last pair.
std::size_t sliced_join::run(const std::optional<pair_outputs>& out, std::size_t first_pair) {
  for (std::size_t first = 0; first < left_.rows();) {
    try {
      first_pair = run_slice(first, out, first_pair);
      first += left_each_;
    } catch (const out_of_memory&) {
      std::size_t& longer = left_each_ >= right_each_ ? left_each_ : right_each_;
      if (longer <= fewest_slice_rows) throw;
      longer = divide_up(longer, 2);
      part_.reset();
    }
  }
  part_.reset();
  return first_pair;
}

std::size_t sliced_join::run_slice(std::size_t first_row, const std::optional<pair_outputs>& out,
                                   std::size_t first_pair) {
  const stream& s = stream_;
  const std::size_t rows = std::min(left_each_, left_.rows() - first_row);
  const key_columns left = slice_of(left_, first_row, rows);
  vector<std::int64_t> cursors{s, rows + 1};
  for (std::size_t first = 0; first < right_.rows(); first += right_each_) {
    part_from(first).count_each(s, left, cursors, true);
  }
  each_row(s, rows, count_for_kind{counter_for(kind_), lists_matches(kind_), cursors.data()});
  exclusive_scan(s, cursors, into(cursors), static_cast<std::int64_t>(first_pair));
  const auto end = static_cast<std::size_t>(cursors.get(s, rows));
  if (!out || end == first_pair) return end;

  pair_places to{cursors.data(), static_cast<std::int64_t>(first_row), 0, *out};
  each_row(s, rows, write_lone_row{to});
  for (std::size_t first = 0; lists_matches(kind_) && first < right_.rows(); first += right_each_) {
    to.first_right_row = static_cast<std::int64_t>(first);
    matched_rows{s, left, part_from(first), join_kind::inner}.place(s, to);
  }
  return end;
}

const join_side& sliced_join::part_from(std::size_t first) {
  if (part_ && part_first_ == first) return *part_;
  part_.emplace(stream_, slice_of(right_, first, std::min(right_each_, right_.rows() - first)),
                lists_matches(kind_) ? join_side::finds::all_matches : join_side::finds::any_match);
  part_first_ = first;
  if (lists_matches(kind_)) part_->settle(stream_);
  return *part_;
}

}  // namespace bykey::detail
