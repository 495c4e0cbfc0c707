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

/// Turns a term that reads floats or doubles into one that finds their largest magnitude.
term largest_magnitude(term reals) {
  const bool floats = reals.read.source == lane_source::float32;
  reals.read.op = fold_op::least;
  reals.read.source = floats ? lane_source::uint32 : lane_source::bits64;
  reals.read.flip = ~std::uint64_t{0};
  reals.read.ignored = floats ? sign_bit<std::uint32_t> : sign_bit<std::uint64_t>;
  return reals;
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
    if (values.type.width == 0) fail(call.name, "values has rows of no elements");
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
  std::vector<term> terms;
  fold_wishes wishes{options.order};
  for (aggregate_part& part : parts_) {
    terms.push_back(part.folded = first_term(part));
    counted |= needs_count(part.kind);
    if (folds_again(part)) wishes.numbering = index_type(rows_).element;
  }
  if (counted) terms.push_back({count_lane});
  groups_.emplace(s, keys, terms, wishes, options.tuning);
  for (aggregate_part& part : parts_) {
    if (counted) part.groups.counts = groups_->words({count_lane});
    if (rows_ > 0) complete(part);
  }
}

any_groups summaries::take(const std::vector<aggregate>& aggregates) && {
  any_groups result;
  result.values.resize(aggregates.size());
  std::vector<mutable_column> outputs(aggregates.size());
  for (const aggregate_part& part : parts_) {
    any_vector& values = result.values[part.column];
    const row_type type = result_type(part.kind, aggregates[part.column].values.type);
    const bool words_are_result =
        type == row_type_of<std::int64_t> && part.kind <= aggregation::count;
    if (words_are_result) {
      values = groups_->take_words(part.folded);
      continue;
    }
    if (part.element == 0) values = {stream_, groups_->size(), type};
    outputs[part.column] = values.view();
    part.finish(stream_, groups_->listing(), groups_->size(), outputs);
  }
  result.keys = std::move(*groups_).take_keys();
  return result;
}

bool summaries::sums_later(const aggregate_part& part) const {
  return reproducible_ && (needs_count(part.kind) ||
                           (part.kind == aggregation::sum && is_floating(part.values.element)));
}

bool summaries::folds_again(const aggregate_part& part) const {
  return sums_later(part) || part.kind == aggregation::variance ||
         (part.kind >= aggregation::argmin && part.groups.row_mask != UINT32_MAX);
}

term summaries::derived(fold_op op, lane_source source, const derive_word& job) {
  return {{op, source}, &derivations_.emplace_back(job)};
}

/// Reads the values where they lie if it can.
term summaries::reading(fold_op op, const numbers& values, bool as_real) {
  const bool floating = is_floating(values.element);
  const lane_source wide = floating || as_real ? lane_source::float64 : lane_source::bits64;
  const field& cells = values.cells;
  if (cells.stride != cells.bytes || cells.bytes < 4 || (as_real && !floating)) {
    return derived(op, wide, {as_real ? derive_word::as::real : derive_word::as::word, values});
  }
  if (cells.bytes == 8) return {{op, wide, cells.data}};
  if (floating) return {{op, lane_source::float32, cells.data}};
  return {{op, values.is_signed() ? lane_source::int32 : lane_source::uint32, cells.data}};
}

term summaries::first_term(aggregate_part& part) {
  const numbers& values = part.values;
  if (part.kind == aggregation::count) return {count_lane};
  if (part.kind == aggregation::first) return {first_row_lane};
  if (part.kind == aggregation::last) {
    part.groups.row_flip = last_row_lane.flip;
    return {last_row_lane};
  }
  if (sums_later(part)) return largest_magnitude(reading(fold_op::add_real, values, true));
  if (part.kind == aggregation::sum || needs_count(part.kind)) {
    const bool as_real = part.kind != aggregation::sum || is_floating(values.element);
    return reading(as_real ? fold_op::add_real : fold_op::add, values, as_real);
  }
  const bool greatest = seeks_greatest(part.kind);
  if (part.kind >= aggregation::argmin && values.cells.bytes <= 4 && rows_ <= UINT32_MAX) {
    part.groups.row_mask = UINT32_MAX;
    return derived(fold_op::least, lane_source::bits64,
                   {derive_word::as::rank_and_row, values, greatest});
  }
  term extreme = reading(fold_op::least, values, false);
  extreme.read.flip = values.flip(greatest);
  return extreme;
}

void summaries::complete(aggregate_part& part) {
  summary& groups = part.groups;
  groups.words = groups_->words(part.folded);
  if (!folds_again(part)) return;
  const auto fold_again = [&](const term& one) {
    return keep(std::move(groups_->fold_more({&one, 1})[0]));
  };
  if (part.kind >= aggregation::argmin) {
    groups.words = fold_again(derived(
        fold_op::least, lane_source::bits64,
        {derive_word::as::row_if_extreme, part.values, seeks_greatest(part.kind), groups.words}));
    return;
  }
  if (reproducible_) {
    groups.words = sum_digits({derive_word::as::digits, part.values}, groups.words,
                              part.folded.read.source == lane_source::uint32);
  }
  if (part.kind != aggregation::variance) return;

  any_vector means{stream_, groups_->size(), row_type_of<double>};
  each_row(stream_, means.size(),
           finish_aggregate{aggregation::mean, 0, {}, groups, {}, mutable_field{means.view()}});
  derive_word squares{derive_word::as::squared_deviation, part.values, false,
                      means.data<std::uint64_t>()};
  const term sum = derived(fold_op::add_real, lane_source::float64, squares);
  groups.more = fold_again(reproducible_ ? largest_magnitude(sum) : sum);
  if (!reproducible_) return;
  squares.what = derive_word::as::digits;
  squares.of_squares = true;
  groups.more = sum_digits(squares, groups.more, false);
}

const std::uint64_t* summaries::keep(any_vector words) {
  return kept_.emplace_back(std::move(words)).data<std::uint64_t>();
}

/// The reproducible sum of each group.
const std::uint64_t* summaries::sum_digits(derive_word job, const std::uint64_t* largest,
                                           bool of_floats) {
  job.format = {std::min(31, 62 - static_cast<int>(std::bit_width(rows_))), largest, of_floats};
  term digits[fixed_point::digits];
  for (std::uint32_t i = 0; i < fixed_point::digits; ++i) {
    digits[i] = {{fold_op::add, lane_source::int32}, &job, i};
  }
  const std::vector<any_vector> totals = groups_->fold_more(digits);

  any_vector sums{stream_, groups_->size(), row_type_of<double>};
  join_digits join{job.format, {}, sums.data<double>()};
  for (unsigned i = 0; i < fixed_point::digits; ++i) {
    join.digits[i] = totals[i].data<std::int64_t>();
  }
  each_row(stream_, groups_->size(), join);
  return keep(std::move(sums));
}

}  // namespace bykey::detail
