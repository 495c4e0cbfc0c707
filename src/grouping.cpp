// Folding the rows of a `grouping`, whole or in slices.
#include "grouping.hpp"

#include <algorithm>

#include "core/grouping_rows.hpp"
#include "core/slices.hpp"
#include "fold_by_sorting.hpp"
#include "runtime/mailbox.hpp"

namespace bykey::detail {
namespace {

/// A partition pass numbers rows in 32 bits.
constexpr std::size_t most_slice_rows = INT32_MAX;
/// Up to this many wide keys, a hash of 32 bits seldom joins two.
constexpr std::size_t most_short_hashes = 1 << 14;

/// The groups of slice after slice pile up, and are folded again when they have doubled.
class group_pile {
 public:
  group_pile(const stream& s, const fold_rows& shape, const group_tuning& tuning)
      : stream_{s}, shape_{shape}, tuning_{tuning}, groups_{s, shape, 0} {}

  /// Adds nothing if it throws.
  void add(const fold_rows& slice, std::size_t first_row) {
    if (size_ > 2 * merged_ + slice.count) merge();
    const fold_result part = fold(stream_, slice, tuning_);
    groups_.resize(stream_, size_ + part.size());
    copy_bytes(stream_, slice_of(groups_.keys.view(), size_, part.size()).data, part.keys.data(),
               part.keys.view().bytes());
    for (std::uint32_t i = 0; i < slice.lane_count; ++i) {
      each_row(stream_, part.size(),
               carry_words{slice.lanes[i], first_row, part.lanes[i].data<std::uint64_t>(),
                           groups_.lanes[i].data<std::uint64_t>() + size_});
    }
    size_ += part.size();
  }

  fold_result take() && {
    merge();
    groups_.listed = order::any;
    return std::move(groups_);
  }

 private:
  void merge() {
    groups_.resize(stream_, size_);
    groups_ = fold(stream_, groups_.as_rows(shape_), tuning_);
    size_ = merged_ = groups_.size();
  }

  const stream& stream_;
  fold_rows shape_;
  group_tuning tuning_;
  fold_result groups_;
  std::size_t size_ = 0;
  std::size_t merged_ = 0;
};

}  // namespace

/// The lanes for one slice, and the memory of those that are worked out.
class grouping::slice_lanes {
 public:
  slice_lanes(const grouping& groups, row_range range) : rows{groups.row_words(range), {}} {
    for (const term& each : groups.terms_) {
      lane& read = rows.lanes[rows.lane_count++] = each.read;
      if (read.bytes() == 0 || range.count == 0) continue;
      if (each.derived == nullptr) {
        read.data = static_cast<const std::byte*>(read.data) + range.first * read.bytes();
        continue;
      }
      const buffer& words = memory_.emplace_back(groups.stream_, range.count * read.bytes());
      each_row(groups.stream_, range.count,
               derive_word{*each.derived, range.first, words.data<std::uint64_t>()});
      read.data = words.data();
    }
  }

  fold_rows rows;

 private:
  std::vector<buffer> memory_;
};

grouping::grouping(const stream& s, const key_columns& keys, const std::vector<term>& terms,
                   fold_wishes wishes, const group_tuning& tuning)
    : stream_{s},
      keys_{keys},
      tuning_{tuning},
      packed_{s, keys},
      slice_rows_{std::min(rows(), most_slice_rows)} {
  if (tuning.plan == group_plan::sliced) slice_rows_ = divide_up(slice_rows_, 3);
  if (tuning.plan > group_plan::two_passes) tuning_.plan = group_plan::automatic;
  const order wanted = wishes.listed;
  const auto add = [&](const term& each) {
    if (index_of(each) == terms_.size()) terms_.push_back(each);
  };
  terms_.reserve(most_lanes);
  std::ranges::for_each(terms, add);
  if (is_wide()) add({first_row_lane});
  if (wanted == order::first_seen && index_of({first_row_lane}) == terms_.size()) {
    add({first_row_lane});
    wishes.last_lane_orders = true;
  }
  must_sort_ = tuning.plan == group_plan::sorting;
  if (wanted == order::sorted && !is_number()) wishes.listed = order::any;
  if (is_wide() && !wishes.numbers_rows()) wishes.numbering = index_type(rows()).element;

  if (is_wide()) {
    row_type hash_type{rows() <= most_short_hashes ? element_type::int32 : element_type::int64};
    while (!fold_hashes(wishes, hash_type)) hash_type = {element_type::int64};
  } else {
    fold_first(wishes);
  }
  for (std::size_t i = 0; i < groups_.lanes.size(); ++i)
    words_[i] = groups_.lanes[i].data<std::uint64_t>();

  if (groups_.listed == order::sorted && !is_number()) groups_.listed = order::any;
  if (size() < 2 || groups_.listed == wanted) return;
  if (wanted == order::first_seen) list_by_first_row();
  if (wanted == order::sorted) list_by_key();
}

bool grouping::is_number() const {
  const row_type type = keys_.columns()[0].type;
  return keys_.columns().size() == 1 && type.width == 1 && type.element != element_type::opaque &&
         !is_wide() && (type.bytes() >= 4 || is_narrow_integer(keys_));
}

column grouping::row_words(row_range range) const {
  column words = is_wide() ? hashes_.view() : packed_.rows;
  if (is_number() && !is_narrow_integer(keys_)) words.type = keys_.columns()[0].type;
  return slice_of(words, range.first, range.count);
}

std::size_t grouping::index_of(const term& which) const {
  return std::ranges::find(terms_, which) - terms_.begin();
}

void grouping::fold_first(const fold_wishes& wishes) {
  if (rows() == 0) groups_ = {stream_, slice_lanes{*this, {0, 0}}.rows, 0};
  std::optional<group_pile> pile;
  in_slices(rows(), slice_rows_, [&](std::size_t first, std::size_t count) {
    const slice_lanes slice{*this, {first, count}};
    if (count == rows()) {
      groups_ = fold_whole(slice.rows, wishes);
      return;
    }
    if (!pile) pile.emplace(stream_, slice.rows, tuning_);
    pile->add(slice.rows, first);
  });
  if (pile) groups_ = std::move(*pile).take();
}

fold_result grouping::fold_whole(const fold_rows& rows, const fold_wishes& wishes) const {
  const bool may_sort = tuning_.plan == group_plan::automatic && can_fold_by_sorting(rows);
  if (may_sort) {
    const std::optional<sorting_plan> plan = must_sort_
                                                 ? sorting_plan::for_spread_keys(stream_, rows)
                                                 : sorting_that_pays(stream_, rows, wishes);
    if (plan) return fold_by_sorting(stream_, rows, wishes, *plan);
  }
  return fold(stream_, rows, tuning_, wishes);
}

bool grouping::fold_hashes(const fold_wishes& wishes, row_type hash_type) {
  lookup_.reset();
  groups_ = {};
  hashes_ = {stream_, rows(), hash_type};
  each_row(stream_, rows(),
           hash_wide_key{field{packed_.rows}, draw_seed(), mutable_index_array{hashes_.view()}});
  fold_first(wishes);
  wide_keys_ = {stream_, size(), packed_.rows.type};
  permute(stream_, packed_.rows, groups_.lanes[index_of({first_row_lane})].view(),
          wide_keys_.data());
  if (size() == rows()) return true;
  mailbox<std::uint32_t> collides{stream_};
  in_slices(rows(), slice_rows_, [&](std::size_t first, std::size_t count) {
    each_row(
        stream_, count,
        find_collision{field{packed_.rows}.from(first), index_array{groups_of_rows({first, count})},
                       field{wide_keys_.view()}, collides.data()});
  });
  return collides.get() == 0;
}

/// Those of a slice last until the next call.
column grouping::groups_of_rows(row_range range) {
  // Slices mean that memory is short.
  if (range.count < rows()) {
    groups_.groups_of_rows = {};
    groups_.moved.reset();
  }
  if (groups_.moved) {
    any_vector numbers{stream_, rows(), index_type(rows())};
    write_numbers({}, numbers.view());
    groups_.groups_of_rows = std::move(numbers);
  }
  if (groups_.groups_of_rows.size() > 0) return groups_.groups_of_rows.view();
  if (!lookup_) {
    lookup_.emplace(stream_, as_integers(groups_.keys.view()), key_lookup::keys_are::distinct,
                    lookup_hints{.queries = rows()});
  }
  any_vector& groups = range.count == rows() ? groups_.groups_of_rows : groups_of_slice_;
  groups = {};
  groups = lookup_->find(stream_, as_integers(row_words(range)));
  if (range.count == rows()) lookup_.reset();
  return groups.view();
}

any_vector grouping::fold_more(const word_recipe& recipe) {
  any_vector totals{
      stream_, size(), {element_type::uint64, recipe.values.width * recipe.words_each()}};
  in_slices(rows(), slice_rows_, [&](std::size_t first, std::size_t count) {
    const index_array groups{groups_of_rows({first, count})};
    const numbered_fold job{
        recipe, first, count, groups, size(), totals.data<std::uint64_t>(), groups_.scattered};
    if (stream_.device().is_cpu()) return cpu::fold_numbered(stream_, job);
    if constexpr (has_cuda) gpu::fold_numbered(stream_, job);
  });
  groups_of_slice_ = {};
  return totals;
}

void grouping::forget_rows() {
  groups_.groups_of_rows = {};
  groups_.moved.reset();
  slice_rows_ = divide_up(slice_rows_, 2);
}

}  // namespace bykey::detail
