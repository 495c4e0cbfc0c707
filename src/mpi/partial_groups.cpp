#include "partial_groups.hpp"

#include <algorithm>

#include <bykey/join.hpp>

#include "kernels.hpp"

namespace bykey::mpi::detail {
namespace {

using enum aggregation;

bool divides(aggregation kind) { return kind == mean || kind == variance; }
bool needs_count(aggregation kind) { return kind == count || divides(kind); }

}  // namespace

partial_groups::partial_groups(const stream& s, const std::vector<aggregate>& whole)
    : stream_{s}, whole_{whole} {
  if (std::ranges::any_of(whole, needs_count, &aggregate::kind)) partial_.push_back({count});
  for (const auto& [kind, values, ddof] : whole) {
    firsts_.push_back(kind == count ? 0 : partial_.size());
    // A sum of integers would wrap around, but their mean adds them as doubles.
    if (divides(kind)) partial_.push_back({is_floating(values.type.element) ? sum : mean, values});
    if (finds_a_row(kind)) partial_.push_back({kind == argmin ? min : max, values});
    if (kind != count && kind != mean) partial_.push_back({kind, values, 0});
  }
}

any_groups partial_groups::of_batch(const key_columns& keys, group_options options,
                                    std::int64_t first_row) const {
  if (options.order == order::sorted) options.order = order::any;
  any_groups groups = bykey::group_by(stream_, keys, partial_, options);
  for (std::size_t i = 0; i < partial_.size(); ++i) {
    const mutable_column values = groups.values[i].view();
    if (partial_[i].kind == mean) to_sums(stream_, values, groups.values[0].view());
    if (finds_a_row(partial_[i].kind)) add_offset(stream_, values, first_row);
  }
  return groups;
}

any_groups partial_groups::merge(delivery& parts, const group_options& options) const {
  std::vector<aggregate> merges;
  for (std::size_t i = 0; i < whole_.size(); ++i) {
    const aggregation kind = whole_[i].kind;
    merges.push_back({needs_count(kind) ? sum : kind, parts.values[firsts_[i]].view()});
  }
  if (std::ranges::any_of(whole_, divides, &aggregate::kind)) {
    merges.push_back({sum, parts.values[0].view()});
  }
  any_groups groups = bykey::group_by(stream_, columns_in(parts.keys), merges, options);

  for (std::size_t i = 0; i < whole_.size(); ++i) {
    const aggregation kind = whole_[i].kind;
    const mutable_column values = groups.values[i].view();
    if (finds_a_row(kind)) look_up_rows(stream_, values, parts.values[firsts_[i] + 1].view());
    if (divides(kind)) divide(stream_, values, groups.values.back().view());
    if (kind == variance) groups.values[i] = variance_of(i, parts, groups);
  }
  groups.values.resize(whole_.size());
  return groups;
}

/// `groups.values[i]` holds the means, and the last of its values the counts.
any_vector partial_groups::variance_of(std::size_t i, delivery& parts,
                                       const any_groups& groups) const {
  const vector<std::int64_t> group_of_part =
      join(stream_, columns_in(parts.keys), columns_in(groups.keys)).right;
  const mutable_column squares = parts.values[firsts_[i] + 1].view();
  to_squares(stream_, squares,
             {parts.values[firsts_[i]].view(), parts.values[0].view(), group_of_part,
              groups.values[i].view()});
  const std::vector<aggregate> total{{sum, squares}};
  any_vector result = std::move(
      bykey::group_by(stream_, key_columns{group_of_part}, total, {order::sorted}).values[0]);
  divide(stream_, result.view(), groups.values.back().view(), whole_[i].ddof);
  return result;
}

}  // namespace bykey::mpi::detail
