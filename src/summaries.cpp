#include "summaries.hpp"

#include <algorithm>
#include <bit>

namespace bykey::detail {
namespace {

using as = word_recipe::as;

bool needs_count(aggregation kind) {
  return kind == aggregation::mean || kind == aggregation::variance;
}

/// The term for a recipe of single values. It reads them where they lie if it can.
term term_for(const word_recipe& recipe) {
  const numbers& values = recipe.values;
  const bool floating = is_floating(values.element);
  const bool is_unsigned = !floating && values.element >= element_type::uint8;
  const bool wide = values.cells.bytes == 8;
  using enum lane_source;
  if (values.cells.bytes < 4 || recipe.what == as::rank_and_row ||
      (recipe.what == as::magnitude && !floating)) {
    return {{recipe.op(), recipe.what == as::real ? float64
                          : is_unsigned           ? uint64
                                                  : int64},
            &recipe};
  }
  lane read{recipe.op(), wide ? int64 : int32, values.cells.data};
  if (is_unsigned || recipe.what == as::magnitude) {
    read.source = wide ? uint64 : uint32;
  } else if (floating) {
    read.source = wide ? float64 : float32;
  }
  if (recipe.what == as::rank) read.flip = values.flip(recipe.greatest);
  if (recipe.what == as::magnitude) {
    read.flip = ~std::uint64_t{0};
    read.ignored = wide ? sign_bit<std::uint64_t> : sign_bit<std::uint32_t>;
  }
  return {read};
}

/// The CPU's loop for one word a group, with no branch on the kind.
template <aggregation Kind>
void finish_words(const finish_aggregate& body, std::size_t count) {
  cpu::parallel_ranges(count, 1 << 15, [&](std::size_t begin, std::size_t end) {
    finish_aggregate mine = body;
    mine.kind = Kind;
    for (std::size_t i = begin; i < end; ++i) {
      const std::size_t group = mine.order[i];
      store_as(mine.to.data + 8 * i, unaligned_word{mine.result(group, group)});
    }
  });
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

aggregate_part aggregate_part::of(const aggregate& given) {
  const auto& [kind, values, ddof] = given;
  if (kind == aggregation::count || picks_a_row(kind)) return {kind, ddof, {field{values}}};
  const std::size_t bytes = size_of(values.type.element);
  const field cells{static_cast<const std::byte*>(values.data), bytes, bytes};
  return {kind, ddof, {cells, values.type.element, values.type.width}};
}

void aggregate_part::finish(const stream& s, row_map order, std::size_t size,
                            const mutable_column& output) const {
  const std::size_t bytes = output.type.bytes() / values.width;
  const mutable_field to{static_cast<std::byte*>(output.data), bytes, bytes};
  const finish_aggregate body{kind, ddof, values, groups, order, to};
  if (s.device().is_cuda() || values.width > 1 || bytes != 8 || picks_a_row(kind)) {
    return each_row(s, size * values.width, body);
  }
  using enum aggregation;
  switch (kind) {
    case mean: return finish_words<mean>(body, size);
    case variance: return finish_words<variance>(body, size);
    case min: return finish_words<min>(body, size);
    case max: return finish_words<max>(body, size);
    case sum: return finish_words<sum>(body, size);
    default: return finish_words<argmin>(body, size);
  }
}

summaries::summaries(const stream& s, const key_columns& keys,
                     const std::vector<aggregate>& aggregates, const group_options& options,
                     bool counted)
    : stream_{s}, rows_{keys.rows()}, reproducible_{options.reproducible} {
  std::vector<term> terms;
  terms.reserve(most_lanes);
  const auto add = [&](const term& next) -> std::optional<term> {
    if (std::ranges::find(terms, next) != terms.end()) return next;
    // One lane is left for the first rows.
    if (terms.size() + 1 == most_lanes) return std::nullopt;
    return terms.emplace_back(next);
  };
  steps_.reserve(aggregates.size());
  for (const aggregate& each : aggregates) {
    step& next = steps_.emplace_back(step{aggregate_part::of(each)});
    counted |= needs_count(each.kind);
    if (each.kind == aggregation::count) next.folded = add({count_lane});
    if (each.kind == aggregation::first) next.folded = add({first_row_lane});
    if (each.kind == aggregation::last) next.folded = add({last_row_lane});
  }
  if (counted) add({count_lane});

  fold_wishes wishes{options.order};
  for (step& next : steps_) {
    if (next.folded) continue;
    next.recipe = first_recipe(next.part);
    if (next.part.values.width == 1) next.folded = add(term_for(next.recipe));
    if (!next.folded || folds_again(next.part)) wishes.numbering = index_type(rows_).element;
  }
  groups_.emplace(s, keys, terms, wishes, options.tuning);
  for (step& next : steps_) {
    if (counted) next.part.groups.counts = groups_->words({count_lane});
    if (rows_ == 0) continue;
    try {
      complete(next);
    } catch (const out_of_memory&) {
      groups_->forget_rows();
      complete(next);
    }
  }
  groups_->forget_rows();
}

any_groups summaries::take(const std::vector<aggregate>& aggregates) && {
  any_groups result;
  result.values.reserve(steps_.size());
  for (const auto& [part, recipe, folded] : steps_) {
    const row_type type = result_type(part.kind, aggregates[result.values.size()].values.type);
    if (folded && part.kind <= aggregation::count && type == folded->read.word_type()) {
      result.values.push_back(groups_->take_words(*folded));
    } else {
      any_vector& values = result.values.emplace_back(stream_, groups_->size(), type);
      part.finish(stream_, groups_->listing(), values.size(), values.view());
    }
  }
  result.keys = std::move(*groups_).take_keys();
  return result;
}

bool summaries::sums_later(const aggregate_part& part) const {
  return reproducible_ && adds_reals(part.kind, part.values.element);
}

bool summaries::folds_again(const aggregate_part& part) const {
  return sums_later(part) || part.kind == aggregation::variance ||
         (part.kind >= aggregation::argmin && part.groups.row_mask != UINT32_MAX);
}

word_recipe summaries::first_recipe(aggregate_part& part) const {
  const numbers& values = part.values;
  if (adds_reals(part.kind, values.element)) {
    return {reproducible_ ? as::magnitude : as::real, values};
  }
  if (part.kind == aggregation::sum) return {as::word, values};
  const bool has_row =
      part.kind >= aggregation::argmin && values.cells.bytes <= 4 && rows_ <= UINT32_MAX;
  if (has_row) part.groups.row_mask = UINT32_MAX;
  return {has_row ? as::rank_and_row : as::rank, values, seeks_greatest(part.kind)};
}

void summaries::complete(step& next) {
  aggregate_part& part = next.part;
  summary& groups = part.groups;
  groups.words = next.folded ? groups_->words(*next.folded) : fold(next.recipe);
  if (part.kind == aggregation::last) groups.row_flip = last_row_lane.flip;
  if (!folds_again(part)) return;
  word_recipe recipe = next.recipe;
  if (part.kind >= aggregation::argmin) {
    recipe.what = as::row_if_extreme;
    recipe.known = groups.words;
    groups.words = fold(recipe);
    return;
  }
  if (reproducible_) {
    const bool of_floats = next.folded && next.folded->read.source == lane_source::uint32;
    groups.words = sum_digits(recipe, groups.words, of_floats);
  }
  if (part.kind != aggregation::variance) return;

  any_vector means{stream_, groups_->size(), {element_type::float64, part.values.width}};
  aggregate_part{aggregation::mean, 0, part.values, groups}.finish(stream_, {}, means.size(),
                                                                   means.view());
  recipe.of_squares = true;
  recipe.known = means.data<std::uint64_t>();
  groups.more = fold(recipe);
  if (reproducible_) groups.more = sum_digits(recipe, groups.more, false);
}

const std::uint64_t* summaries::keep(any_vector words) {
  return kept_.emplace_back(std::move(words)).data<std::uint64_t>();
}

/// The reproducible sum of each cell.
const std::uint64_t* summaries::sum_digits(word_recipe recipe, const std::uint64_t* largest,
                                           bool of_floats) {
  recipe.what = as::digits;
  recipe.format = {std::min(31, 62 - static_cast<int>(std::bit_width(rows_))), largest, of_floats};
  const any_vector digits = groups_->fold_more(recipe);
  any_vector sums{stream_, groups_->size() * recipe.values.width, row_type_of<double>};
  each_row(stream_, sums.size(),
           join_digits{recipe.format, digits.data<std::int64_t>(), sums.data<double>()});
  return keep(std::move(sums));
}

}  // namespace bykey::detail
