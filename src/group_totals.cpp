#include "group_totals.hpp"

namespace bykey::detail {
namespace {

template <class Total, class Word>
basic_summary<Word> summary_of(Total& total, Word* counts) {
  if (picks_a_row(total.part.kind)) return {};
  return {total.words.template data<std::uint64_t>(),
          total.more ? total.more->template data<std::uint64_t>() : nullptr, counts};
}

template <class Counts, class Totals, class Visit>
void each_array(Counts& counts, Totals& totals, const Visit& visit) {
  visit(counts);
  for (auto& total : totals) {
    visit(total.words);
    if (total.more) visit(*total.more);
  }
}

}  // namespace

group_totals::group_totals(const stream& s, const key_columns& keys,
                           const std::vector<aggregate>& aggregates, const group_options& options)
    : options_{options}, ids_{s, keys.types()}, counts_{s, 0, row_type_of<std::uint64_t>} {
  for (const aggregate& each : aggregates) {
    const row_type result = result_type(each.kind, each.values.type);
    const row_type words{element_type::uint64, result.width};
    running_total& total = totals_.emplace_back(running_total{
        aggregate_part::of(each), result, {s, 0, picks_a_row(each.kind) ? result : words}});
    if (each.kind == aggregation::variance || each.kind >= aggregation::argmin) {
      total.more.emplace(s, 0, words);
    }
  }
}

void group_totals::add(const ordered_call& call, const key_columns& keys,
                       const std::vector<aggregate>& aggregates) {
  const stream& s = call.on;
  group_options options = options_;
  if (options.order == order::sorted) options.order = order::any;
  const summaries batch{s, keys, aggregates, options, true};
  const grouping& groups = batch.groups();
  const std::size_t known = size();
  std::vector<any_vector> distinct = new_columns(s, groups.size(), ids_.types());
  groups.write_keys(views_of(distinct));
  each_array(counts_, totals_, [&](any_vector& array) { array.reserve(s, known + groups.size()); });
  const vector<std::int64_t> all_ids = ids_.add(s, std::move(distinct));
  const std::int64_t* batch_ids = all_ids.data() + all_ids.size() - groups.size();

  // Nothing throws from here on.
  each_array(counts_, totals_, [&](any_vector& array) { array.resize(s, size()); });
  const auto merge = [&](const aggregate_part& part, basic_summary<std::uint64_t> into,
                         mutable_field picked) {
    each_row(s, groups.size() * part.values.width,
             merge_aggregate{part.kind, part.values, part.groups, groups.listing(), batch_ids,
                             known, rows_, into, picked});
  };
  auto* counts = counts_.data<std::uint64_t>();
  for (std::size_t i = 0; i < totals_.size(); ++i) {
    merge(batch.part(i), summary_of(totals_[i], counts), mutable_field{totals_[i].words.view()});
  }
  merge({aggregation::count, 0, {}, {groups.words({count_lane})}}, {counts}, {});
  rows_ += keys.rows();
}

any_groups group_totals::result(const ordered_call& call) const {
  const stream& s = call.on;
  each_array(counts_, totals_,
             [&](const any_vector& array) { call.array("a total", array.view()); });
  any_groups groups{ids_.keys(s), {}};
  any_vector listing;
  if (options_.order == order::sorted) {
    listing = sorted_order(s, packed_keys{s, columns_in(groups.keys)}.rows, ids_.types());
    groups.keys = ids_.keys(s, listing.view());
  }
  for (const running_total& total : totals_) {
    aggregate_part part = total.part;
    part.values.cells = field{total.words.view()};
    part.groups = summary_of(total, counts_.data<std::uint64_t>());
    any_vector& values = groups.values.emplace_back(s, size(), total.result);
    part.finish(s, row_map{listing.view()}, size(), values.view());
  }
  return groups;
}

}  // namespace bykey::detail
