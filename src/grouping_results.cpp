// Listing the groups of a `grouping`, and writing them out.
#include <bykey/scan.hpp>
#include <bykey/sort.hpp>

#include "core/grouping_rows.hpp"
#include "core/slices.hpp"
#include "core/sort_job.hpp"
#include "grouping.hpp"

namespace bykey::detail {

void grouping::list_by_key() {
  if (!is_number()) {
    listing_ = sorted_order(stream_, group_keys(), keys_.types());
    return;
  }
  const mutable_column keys = groups_.keys.view();
  // With nothing else to move, the groups can be numbered in order.
  const bool in_place = terms_.empty() && !has_numbers();
  if (!in_place) {
    listing_ = {stream_, size(), index_type(size())};
    listed_keys_ = {stream_, size(), keys.type};
  }
  if constexpr (has_cuda) {
    if (stream_.device().is_cuda() && size() > small_sort_rows && !is_floating(keys.type.element) &&
        gpu::sort_distinct(stream_, keys, in_place ? keys.data : listed_keys_.data(),
                           listing_.data<std::int32_t>())) {
      return;
    }
  }
  in_place ? sort(stream_, keys) : sort_words(stream_, keys, listed_keys_.data(), listing_.view());
}

void grouping::list_by_first_row() {
  const std::uint64_t* first_rows = words({first_row_lane});
  any_vector listing{stream_, size(), index_type(size())};
  // On the GPU, fewer groups are sorted in one launch, and more miss the cache with their marks.
  const bool marks_pay = stream_.device().is_cuda() ? size() > small_sort_rows && size() <= 1 << 21
                                                    : size() > rows() / 256 && size() <= INT32_MAX;
  if (marks_pay) {
    vector<std::uint64_t> marks{stream_, row_marks::words_for(rows())};
    // An atomic costs a CPU as much as several threads gain.
    if (stream_.device().is_cpu() && cpu_threads() <= 4) {
      for (const std::uint64_t row : std::span{first_rows, size()})
        marks.data()[row / 32] += row_marks::word_of(row);
    } else {
      each_row(stream_, size(), mark_first_row{first_rows, {marks.data()}});
    }
    exclusive_scan(stream_, marks, into(marks));
    each_row(stream_, size(),
             list_by_marks{first_rows, {marks.data()}, listing.data<std::int32_t>()});
  } else {
    any_vector narrow{stream_, size(), index_type(rows())};
    write_words({first_row_lane}, narrow.view());
    sort_words(stream_, narrow.view(), narrow.data(), listing.view());
  }
  listing_ = std::move(listing);
}

void grouping::write_keys(const std::vector<mutable_column>& columns) const {
  if (listed_keys_.size() > 0)
    return unpack_keys(stream_, listed_keys_.view(), {}, size(), columns);
  unpack_keys(stream_, group_keys(), listing(), size(), columns);
}

void grouping::write_words(const term& which, const mutable_column& output) const {
  const column all{words(which), size(), row_type_of<std::int64_t>, stream_.device()};
  each_row(stream_, size(), copy_index{index_array{all}, mutable_index_array{output}, listing()});
}

void grouping::write_numbers(const column& renumbered, const mutable_column& output) {
  if constexpr (has_cuda) {
    if (groups_.moved) {
      return gpu::move_back(stream_, *std::exchange(groups_.moved, {}), renumbered, output);
    }
  }
  const column groups = groups_.groups_of_rows.view();
  const mutable_index_array to{output};
  each_row(stream_, rows(),
           renumbered.size > 0 ? copy_index{index_array{renumbered}, to, row_map{groups}}
                               : copy_index{index_array{groups}, to});
}

void grouping::write_inverse(const mutable_column& output) {
  if (rows() == 0) return;
  if (has_numbers()) {
    any_vector places{stream_, listing_.size(), listing_.type()};
    each_row(stream_, places.size(),
             scatter_index{{}, listing(), mutable_index_array{places.view()}});
    return write_numbers(places.view(), output);
  }

  any_vector listed;
  column keys = listed_keys_.size() > 0 ? listed_keys_.view() : groups_.keys.view();
  if (listing_.size() > 0 && listed_keys_.size() == 0) {
    listed = {stream_, size(), keys.type};
    permute(stream_, keys, listing_.view(), listed.data());
    keys = listed.view();
  }
  const key_lookup lookup{
      stream_,
      as_integers(keys),
      key_lookup::keys_are::distinct,
      {.queries = rows(), .wide_rows = keys.type.bytes() == 8 && output.type.bytes() == 8}};
  in_slices(rows(), slice_rows_, [&](std::size_t first, std::size_t count) {
    lookup.find(stream_, as_integers(row_words({first, count})), slice_of(output, first, count));
  });
}

bool grouping::is_snug() const { return groups_.room <= size() + size() / 4 + snug_groups; }

std::vector<any_vector> grouping::take_keys() && {
  std::vector<any_vector> columns;
  const bool are_the_callers = is_number() && groups_.keys.type() == keys_.columns()[0].type;
  if (are_the_callers && listed_keys_.size() > 0) {
    columns.push_back(std::move(listed_keys_));
  } else if (are_the_callers && listing_.size() == 0 && is_snug()) {
    columns.push_back(std::move(groups_.keys));
  } else {
    columns = new_columns(stream_, size(), keys_.types());
    write_keys(views_of(columns));
  }
  return columns;
}

any_vector grouping::take_words(const term& which) {
  any_vector& own = groups_.lanes[index_of(which)];
  if (listing_.size() == 0 && own.size() > 0 && is_snug()) return std::move(own);
  any_vector copy{stream_, size(), which.read.word_type()};
  write_words(which, copy.view());
  return copy;
}

any_vector grouping::take_inverse() {
  any_vector& own = groups_.groups_of_rows;
  if (own.size() > 0 && own.type() == row_type_of<std::int64_t>) {
    if (listing_.size() > 0) write_inverse(own.view());
    return std::move(own);
  }
  any_vector inverse{stream_, rows(), row_type_of<std::int64_t>};
  write_inverse(inverse.view());
  return inverse;
}

}  // namespace bykey::detail
