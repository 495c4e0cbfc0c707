#include "grouping.hpp"

#include <algorithm>

#include <bykey/copy.hpp>
#include <bykey/sort.hpp>

#include "key_lookup.hpp"

namespace bykey::detail {
namespace {

any_vector gathered(const stream& s, const column& values, const column& rows) {
  any_vector result{s, rows.size, values.type};
  permute(s, values, rows, result.data());
  return result;
}

}  // namespace

grouping::grouping(const stream& s, const key_columns& keys, std::vector<lane> lanes, order wanted,
                   const group_tuning& tuning)
    : stream_{s}, tuning_{tuning}, packed_{s, keys} {
  if (wanted == order::first_seen) lanes.push_back(first_row_lane);
  for (const lane& each : lanes) {
    if (std::ranges::find(lanes_, each) == lanes_.end()) lanes_.push_back(each);
  }
  if (is_wide()) {
    stand_ins_ = key_lookup{s, packed_.rows, key_lookup::keys_are::any}.find(s, packed_.rows);
  }
  const auto lanes_from = [&](std::size_t first) {
    return std::span{lanes_}.subspan(first, std::min(most_lanes, lanes_.size() - first));
  };
  groups_ = fold(s, row_words(), lanes_from(0), tuning);
  while (groups_.lanes.size() < lanes_.size()) {
    std::ranges::move(fold_more(lanes_from(groups_.lanes.size())),
                      std::back_inserter(groups_.lanes));
  }
  if (is_wide()) wide_keys_ = gathered(s, packed_.rows, groups_.keys.view());

  if (size() > 1 && wanted == order::first_seen) list_by_first_row();
  if (size() > 1 && wanted == order::sorted) list_by_key(keys.types());
}

void grouping::list_by_key(const std::vector<row_type>& types) {
  const row_type type = types[0];
  if (lanes_.empty() && !is_wide() && types.size() == 1 && type.width == 1 &&
      type.bytes() == groups_.keys.type().bytes()) {
    // With nothing else to move, the groups can be numbered in order.
    sort(stream_, mutable_column{groups_.keys.data(), size(), type, stream_.device()});
  } else {
    listing_ = sorted_order(stream_, group_keys(), types);
  }
}

void grouping::list_by_first_row() {
  any_vector first_rows{stream_, size(), index_type(packed_.rows.size)};
  write_words(first_row_lane, first_rows.view());
  listing_ = {stream_, size(), index_type(size())};
  sort_words(stream_, first_rows.view(), first_rows.data(), listing_.view());
}

const std::uint64_t* grouping::words(const lane& which) const {
  return groups_.lanes.at(std::ranges::find(lanes_, which) - lanes_.begin()).data<std::uint64_t>();
}

index_array grouping::groups_of_rows() {
  if (groups_of_rows_.size() == 0) {
    groups_of_rows_ = key_lookup{stream_, groups_.keys.view(), key_lookup::keys_are::distinct}.find(
        stream_, row_words());
  }
  return index_array{groups_of_rows_.view()};
}

std::vector<any_vector> grouping::fold_more(std::span<const lane> lanes) {
  groups_of_rows();
  group_tuning tuning = tuning_;
  tuning.expected_groups = tuning.expected_groups.value_or(size());
  const fold_result folded = fold(stream_, groups_of_rows_.view(), lanes, tuning);
  std::vector<any_vector> by_group;
  for (const any_vector& words : folded.lanes) {
    scatter(stream_, input_column{words.view()}, folded.keys.view(),
            by_group.emplace_back(stream_, size(), words.type()).view(), duplicates::any);
  }
  return by_group;
}

void grouping::write_keys(const std::vector<mutable_column>& columns) const {
  unpack_keys(stream_, group_keys(), listing(), size(), columns);
}

void grouping::write_words(const lane& which, const mutable_column& output) const {
  const column all{words(which), size(), row_type_of<std::int64_t>, stream_.device()};
  each_row(stream_, size(), copy_index{index_array{all}, mutable_index_array{output}, listing()});
}

void grouping::write_inverse(const mutable_column& output) const {
  const any_vector listed = gathered(stream_, groups_.keys.view(), listing_.view());
  const column keys = listing_.size() > 0 ? listed.view() : groups_.keys.view();
  key_lookup{stream_, keys, key_lookup::keys_are::distinct}.find(stream_, row_words(), output);
}

}  // namespace bykey::detail
