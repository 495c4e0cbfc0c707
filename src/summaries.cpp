#include "summaries.hpp"

#include <algorithm>
#include <bit>

namespace bykey::detail {
namespace {

std::vector<aggregate_part> parts_of(const std::vector<aggregate>& aggregates) {
  std::vector<aggregate_part> parts;
  for (std::size_t index = 0; index < aggregates.size(); ++index) {
    const auto& [kind, values, ddof] = aggregates[index];
    if (kind == aggregation::count || picks_a_row(kind)) {
      parts.push_back({index, 0, kind, ddof, {field{values}, element_type::opaque}});
      continue;
    }
    const std::size_t bytes = size_of(values.type.element);
    for (std::uint32_t element = 0; element < values.type.width; ++element) {
      const auto* first = static_cast<const std::byte*>(values.data);
      const field cells{values.size > 0 ? first + element * bytes : nullptr, values.type.bytes(),
                        bytes};
      parts.push_back({index, element, kind, ddof, {cells, values.type.element}});
    }
  }
  return parts;
}

bool needs_count(aggregation kind) {
  return kind == aggregation::mean || kind == aggregation::variance;
}

}  // namespace

void check_group_by(const ordered_call& call, const key_columns& keys,
                    const std::vector<aggregate>& aggregates, order wanted) {
  check_keys(call, "keys", keys);
  check_order(call, keys, wanted);
  for (const auto& [kind, values, ddof] : aggregates) {
    if (kind > aggregation::argmax) {
      fail(call.name, "aggregation ", static_cast<int>(kind), " is unknown");
    }
    if (kind == aggregation::count) continue;
    call.input("values", values, "keys", keys.rows());
    if (picks_a_row(kind)) continue;
    call.numbers("values", values.type);
    if (size_of(values.type.element) > 8) {
      fail(call.name, "values has type ", values.type, ", but only first and last take 128 bits");
    }
  }
}

std::vector<row_type> output_types(const key_columns& keys,
                                   const std::vector<aggregate>& aggregates) {
  std::vector<row_type> types = keys.types();
  for (const aggregate& each : aggregates) {
    types.push_back(result_type(each.kind, each.values.type));
  }
  return types;
}

any_groups as_groups(std::vector<any_vector> columns, std::size_t key_count) {
  any_groups groups;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    (i < key_count ? groups.keys : groups.values).push_back(std::move(columns[i]));
  }
  return groups;
}

void aggregate_part::finish(const stream& s, row_map order, std::size_t count,
                            std::span<const mutable_column> outputs) const {
  if (count == 0) return;
  const mutable_column& output = outputs[column];
  const std::size_t bytes = picks_a_row(kind) ? output.type.bytes() : size_of(output.type.element);
  const mutable_field to{static_cast<std::byte*>(output.data) + element * bytes,
                         output.type.bytes(), bytes};
  each_row(s, count, finish_aggregate{kind, ddof, values, groups, order, to});
}

summaries::summaries(const stream& s, const key_columns& keys,
                     const std::vector<aggregate>& aggregates, const group_options& options,
                     bool counted)
    : stream_{s},
      rows_{keys.rows()},
      reproducible_{options.reproducible},
      parts_{parts_of(aggregates)} {
  std::vector<lane> lanes;
  for (aggregate_part& part : parts_) {
    lanes.push_back(first_lane(part));
    counted |= needs_count(part.kind);
  }
  if (counted) lanes.push_back(count_lane);
  groups_.emplace(s, keys, lanes, options.order, options.tuning);
  derived_.clear();
  for (std::size_t i = 0; i < parts_.size() && rows_ > 0; ++i) {
    if (counted) parts_[i].groups.counts = groups_->words(count_lane);
    complete(parts_[i], lanes[i]);
  }
}

bool summaries::sums_later(const aggregate_part& part) const {
  return reproducible_ && (needs_count(part.kind) ||
                           (part.kind == aggregation::sum && is_floating(part.values.element)));
}

lane summaries::derived(fold_op op, lane_source source, derive_word job, any_vector& memory) const {
  memory = {stream_, rows_, row_type_of<std::uint64_t>};
  job.words = memory.data<std::uint64_t>();
  each_row(stream_, rows_, job);
  return {op, source, job.words};
}

/// Reads the values where they lie if it can.
lane summaries::reading(fold_op op, const numbers& values, bool as_real) {
  const bool floating = is_floating(values.element);
  const lane_source wide = floating || as_real ? lane_source::float64 : lane_source::bits64;
  const field& cells = values.cells;
  if (cells.stride != cells.bytes || cells.bytes < 4 || (as_real && !floating)) {
    return derived(op, wide, {as_real ? derive_word::as::real : derive_word::as::word, values},
                   derived_.emplace_back());
  }
  if (cells.bytes == 8) return {op, wide, cells.data};
  if (floating) return {op, lane_source::float32, cells.data};
  return {op, values.is_signed() ? lane_source::int32 : lane_source::uint32, cells.data};
}

lane summaries::first_lane(aggregate_part& part) {
  const numbers& values = part.values;
  if (part.kind == aggregation::count || sums_later(part)) return count_lane;
  if (part.kind == aggregation::first) return first_row_lane;
  if (part.kind == aggregation::last) {
    part.groups.row_flip = last_row_lane.flip;
    return last_row_lane;
  }
  if (part.kind == aggregation::sum || needs_count(part.kind)) {
    const bool as_real = part.kind != aggregation::sum || is_floating(values.element);
    return reading(as_real ? fold_op::add_real : fold_op::add, values, as_real);
  }
  const bool greatest = seeks_greatest(part.kind);
  if (part.kind >= aggregation::argmin && values.cells.bytes <= 4 && rows_ <= UINT32_MAX) {
    part.groups.row_mask = UINT32_MAX;
    return derived(fold_op::least, lane_source::bits64,
                   {derive_word::as::rank_and_row, values, greatest}, derived_.emplace_back());
  }
  lane extreme = reading(fold_op::least, values, false);
  extreme.flip = values.flip(greatest);
  return extreme;
}

void summaries::complete(aggregate_part& part, const lane& first) {
  summary& groups = part.groups;
  groups.words = sums_later(part) ? sum_again(part.values) : groups_->words(first);
  const bool seeks_row = part.kind >= aggregation::argmin && groups.row_mask != UINT32_MAX;
  if (!seeks_row && part.kind != aggregation::variance) return;

  any_vector words;
  derive_word job{derive_word::as::row_if_extreme, part.values,  seeks_greatest(part.kind),
                  groups_->groups_of_rows(),       groups.words, groups.counts};
  if (seeks_row) {
    const lane rows = derived(fold_op::least, lane_source::bits64, job, words);
    groups.words = keep(std::move(groups_->fold_more({&rows, 1})[0]));
    return;
  }
  job.what = derive_word::as::squared_deviation;
  const lane squares = derived(fold_op::add_real, lane_source::float64, job, words);
  groups.more = reproducible_ ? sum_again({field{words.view()}, element_type::float64})
                              : keep(std::move(groups_->fold_more({&squares, 1})[0]));
}

const std::uint64_t* summaries::keep(any_vector words) {
  return kept_.emplace_back(std::move(words)).data<std::uint64_t>();
}

/// The reproducible sum of each group.
const std::uint64_t* summaries::sum_again(const numbers& values) {
  lane ends[2];
  ends[0] = ends[1] = reading(fold_op::least, values, true);
  ends[1].flip = ~std::uint64_t{0};
  const std::vector<any_vector> extremes = groups_->fold_more(ends);
  derived_.clear();
  const fixed_point format{std::min(32, 62 - static_cast<int>(std::bit_width(rows_))),
                           extremes[0].data<std::uint64_t>(), extremes[1].data<std::uint64_t>()};

  split_into_digits split{format, values, groups_->groups_of_rows(), {}};
  vector<std::int64_t> digits[fixed_point::digits];
  lane lanes[fixed_point::digits];
  for (unsigned i = 0; i < fixed_point::digits; ++i) {
    digits[i] = new_output<std::int64_t>(stream_, rows_);
    lanes[i] = {fold_op::add, lane_source::bits64, split.digits[i] = digits[i].data()};
  }
  each_row(stream_, rows_, split);
  const std::vector<any_vector> totals = groups_->fold_more(lanes);

  any_vector sums{stream_, groups_->size(), row_type_of<double>};
  join_digits join{format, {}, sums.data<double>()};
  for (unsigned i = 0; i < fixed_point::digits; ++i) {
    join.digits[i] = totals[i].data<std::int64_t>();
  }
  each_row(stream_, groups_->size(), join);
  return keep(std::move(sums));
}

}  // namespace bykey::detail
