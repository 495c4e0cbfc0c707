// An accumulator groups each batch on its own, finds the id of each of the batch's groups, and
// merges them into its totals. No two of them meet there, so the merge needs no atomics.
#include <bykey/group_accumulator.hpp>

#include "group_ids.hpp"
#include "summaries.hpp"

namespace bykey {

using namespace detail;

namespace {

constexpr row_type word_type = row_type_of<std::uint64_t>;

/// What one part of an aggregate has come to, by the id of each group.
struct running_total {
  aggregate_part part;
  /// For `first` and `last`, the values.
  any_vector words;
  std::optional<any_vector> more;

  running_total(const stream& s, const aggregate_part& shape, row_type values)
      : part{shape}, words{s, 0, picks_a_row(shape.kind) ? values : word_type} {
    if (part.kind == aggregation::variance || part.kind >= aggregation::argmin) {
      more.emplace(s, 0, word_type);
    }
  }

  template <class Self, class Word>
  static basic_summary<Word> summary_of(Self& self, Word* counts) {
    if (picks_a_row(self.part.kind)) return {};
    return {self.words.template data<std::uint64_t>(),
            self.more ? self.more->template data<std::uint64_t>() : nullptr, counts};
  }
};

}  // namespace

struct any_group_accumulator::state {
  group_options options;
  /// Only their kinds and types count.
  std::vector<aggregate> aggregates;
  std::vector<row_type> result_types;
  group_ids ids;
  any_vector counts;
  std::vector<running_total> totals = {};
  std::uint64_t rows = 0;

  void check_aggregates(const ordered_call& call, const std::vector<aggregate>& given) const {
    if (given.size() != aggregates.size()) {
      fail(call.name, "there are ", given.size(), " aggregates, not ", aggregates.size());
    }
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (given[i].kind != aggregates[i].kind || given[i].ddof != aggregates[i].ddof) {
        fail(call.name, "aggregate ", i, " differs from that of the first batch");
      }
      if (given[i].kind == aggregation::count) continue;
      call.array("values", given[i].values, aggregates[i].values.type);
    }
  }

  template <class Visit>
  void each_array(const Visit& visit) {
    visit(counts);
    for (running_total& total : totals) {
      visit(total.words);
      if (total.more) visit(*total.more);
    }
  }

  void merge(const stream& s, const summaries& batch) {
    const grouping& groups = batch.groups();
    const std::size_t known = ids.size();
    for (std::size_t i = totals.size(); i < batch.parts().size(); ++i) {
      const aggregate_part& part = batch.parts()[i];
      totals.emplace_back(s, part, aggregates[part.column].values.type);
    }
    std::vector<any_vector> keys = new_columns(s, groups.size(), ids.types());
    groups.write_keys(views_of(keys));
    each_array([&](any_vector& array) { array.reserve(s, known + groups.size()); });
    const vector<std::int64_t> all_ids = ids.add(s, std::move(keys));
    const std::int64_t* batch_ids = all_ids.data() + all_ids.size() - groups.size();

    // Nothing throws from here on.
    each_array([&](any_vector& array) { array.resize(s, ids.size()); });
    const auto merge_part = [&](const aggregate_part& part, basic_summary<std::uint64_t> into,
                                mutable_field picked) {
      each_row(s, groups.size(),
               merge_aggregate{part.kind, part.values, part.groups, groups.listing(), batch_ids,
                               known, rows, into, picked});
    };
    auto* all_counts = counts.data<std::uint64_t>();
    for (std::size_t i = 0; i < totals.size(); ++i) {
      merge_part(batch.parts()[i], running_total::summary_of(totals[i], all_counts),
                 mutable_field{totals[i].words.view()});
    }
    merge_part({0, 0, aggregation::count, 0, {}, {groups.words({count_lane})}}, {all_counts}, {});
  }
};

any_group_accumulator::any_group_accumulator(const stream& s, const key_columns& keys,
                                             const std::vector<aggregate>& aggregates,
                                             const group_options& options)
    : state_{new state{options, aggregates, output_types(keys, aggregates),
                       group_ids{s, keys.types()}, any_vector{s, 0, word_type}}} {
  add(s, keys, aggregates);
}

any_group_accumulator::any_group_accumulator(any_group_accumulator&&) noexcept = default;
any_group_accumulator& any_group_accumulator::operator=(any_group_accumulator&&) noexcept = default;
any_group_accumulator::~any_group_accumulator() = default;

std::size_t any_group_accumulator::size() const { return state_ ? state_->ids.size() : 0; }

void any_group_accumulator::add(const stream& s, const key_columns& keys,
                                const std::vector<aggregate>& aggregates) {
  const ordered_call call{"group_accumulator::add", s};
  if (!state_) fail(call.name, "the accumulator has been moved from");
  check_device(call, "accumulator", state_->ids.device());
  check_keys(call, "keys", keys, state_->ids.types());
  state_->check_aggregates(call, aggregates);
  group_options options = state_->options;
  check_group_by(call, keys, aggregates, options.order);
  if (options.order == order::sorted) options.order = order::any;
  call.run(keys.rows(), [&] { state_->merge(s, summaries{s, keys, aggregates, options, true}); });
  state_->rows += keys.rows();
}

any_groups any_group_accumulator::result(const stream& s) const {
  const ordered_call call{"group_accumulator::result", s};
  if (!state_) fail(call.name, "the accumulator has been moved from");
  check_device(call, "accumulator", state_->ids.device());
  state_->each_array([&](const any_vector& array) { call.array("a total", array.view()); });
  const std::vector<row_type>& key_types = state_->ids.types();
  const auto value_types = state_->result_types.begin() + std::ssize(key_types);
  any_groups groups{{}, new_columns(s, size(), {value_types, state_->result_types.end()})};
  call.run(size(), [&] {
    groups.keys = state_->ids.keys(s);
    any_vector listing;
    if (state_->options.order == order::sorted) {
      listing = sorted_order(s, packed_keys{s, columns_in(groups.keys)}.rows, key_types);
      groups.keys = state_->ids.keys(s, listing.view());
    }
    for (const running_total& total : state_->totals) {
      aggregate_part part = total.part;
      part.values.cells = field{total.words.view()};
      part.groups =
          running_total::summary_of(total, std::as_const(state_->counts).data<std::uint64_t>());
      part.finish(s, row_map{listing.view()}, size(), views_of(groups.values));
    }
  });
  return groups;
}

}  // namespace bykey
