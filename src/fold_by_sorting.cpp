#include "fold_by_sorting.hpp"

#include <algorithm>
#include <cmath>

#include <bykey/runs.hpp>
#include <bykey/scan.hpp>
#include <bykey/sort.hpp>

#include "core/grouping_rows.hpp"
#include "core/key_rows.hpp"
#include "core/scratch.hpp"
#include "cuda/ordered_kernels.hpp"
#include "packed_keys.hpp"
#include "runtime/mailbox.hpp"

namespace bykey::detail {
namespace {

column keys_of(const stream& s, const fold_rows& rows) {
  return {rows.keys, rows.count, rows.key_type, s.device()};
}

/// Sorts the keys, and lists their rows unless `order` is empty. False if there are too many ties.
bool sort_upper_bytes(const stream& s, const fold_rows& rows, std::uint32_t skipped_bytes,
                      any_vector& sorted, vector<std::int32_t>& order) {
  auto keys = new_output<std::uint64_t>(s, rows.count);
  auto from = new_output<std::int32_t>(s, order.size());
  if constexpr (has_cuda) {
    gpu::sort(s, {rows.count, key_format{rows.key_type.element}, rows.keys, keys.data(),
                  order.empty() ? 0U : 4U, nullptr, from.data(), skipped_bytes});
  }
  mailbox<std::uint32_t> crowded{s};
  each_row(s, rows.count,
           sort_ties{keys.data(), from.data(), static_cast<std::uint32_t>(rows.count),
                     (std::uint64_t{1} << 8 * skipped_bytes) - 1, sorted.data<std::uint64_t>(),
                     order.data(), crowded.data()});
  return crowded.get() == 0;
}

/// Writes the number of each row's run to `groups`, from the row of each of the sorted keys.
void number_rows(const stream& s, const column& sorted, const vector<std::int32_t>& order,
                 const mutable_column& groups) {
  auto runs = new_output<std::int32_t>(s, sorted.size);
  each_row(s, runs.size(), mark_run_starts{index_array{sorted}, runs.data()});
  inclusive_scan(s, runs, into(runs));
  // A GPU reads the rows a few times over sooner than it writes beyond its cache.
  const std::size_t wanted = divide_up(groups.bytes(), 20 << 20);
  const std::size_t each = divide_up(groups.size, s.device().is_cuda() && wanted <= 6 ? wanted : 1);
  for (std::size_t first = 0; first < groups.size; first += each) {
    each_row(
        s, runs.size(),
        scatter_index{row_map{runs}, row_map{order}, mutable_index_array{groups}, first, each});
  }
}

}  // namespace

sorting_plan sorting_plan::for_spread_keys(const stream& s, const fold_rows& rows) {
  if (s.device().is_cpu() || rows.key_bytes() < 8 || is_floating(rows.key_type.element)) return {};
  return {rows.count <= 1 << 24 ? 5U : 4U};
}

bool can_fold_by_sorting(const fold_rows& rows) {
  return rows.count > 0 && rows.count <= INT32_MAX &&
         std::ranges::all_of(std::span{rows.lanes, rows.lane_count}, [](const lane& each) {
           return each == count_lane || each == first_row_lane;
         });
}

std::optional<sorting_plan> sorting_that_pays(const stream& s, const fold_rows& rows,
                                              const fold_wishes& wishes) {
  // With fewer rows, the sample would cost more than sorting saves.
  if (wishes.listed != order::sorted || rows.count < 1 << 11) return {};
  if constexpr (has_cuda) {
    if (s.device().is_cuda() && rows.count <= gpu::most_resident_rows(s.device())) return {};
  }
  // The most rows to a group. On the GPU, a small sort is bound by its launches.
  const double most_each = s.device().is_cuda() && rows.count <= 1 << 21 ? 30 : 3;
  // Of d draws from n rows, d^2 / 2n repeat if all keys differ, and as many again for each other
  // row that has a row's key.
  const auto count = static_cast<double>(rows.count);
  const auto seem_distinct = [&](double wanted, double slack, sorting_plan plan = {}) {
    const auto draws = static_cast<std::size_t>(wanted);
    any_vector sample{s, draws, rows.key_type};
    each_row(s, draws,
             draw_sample{index_array{as_integers(keys_of(s, rows))}, rows.count,
                         mutable_index_array{as_integers(sample.view())}, 8 * plan.skipped_bytes});
    const auto repeats = static_cast<double>(draws - fold(s, {sample.view(), {}}, {}).size());
    return repeats <= wanted * wanted / (2 * count) * (1 + most_each) + slack;
  };
  // A small sample is enough to turn most inputs away.
  constexpr double few = 1024;
  const double enough = std::sqrt(32 * count / (1 + most_each));
  if (enough >= 4 * few && !seem_distinct(few, 3)) return {};
  const sorting_plan shorter = sorting_plan::for_spread_keys(s, rows);
  // It sees more repeats than there are, and its sort is cheaper.
  constexpr double more_repeats = 8;
  if (shorter.skipped_bytes > 0 && seem_distinct(enough, more_repeats, shorter)) return shorter;
  return seem_distinct(enough, 0) ? std::optional{sorting_plan{}} : std::nullopt;
}

fold_result fold_by_sorting(const stream& s, const fold_rows& rows, const fold_wishes& wishes,
                            sorting_plan plan) {
  const std::span lanes{rows.lanes, rows.lane_count};
  const auto index_of = [&](const lane& which) {
    return static_cast<std::size_t>(std::ranges::find(lanes, which) - lanes.begin());
  };
  const bool finds_first = index_of(first_row_lane) < lanes.size();
  const bool counts = index_of(count_lane) < lanes.size();

  any_vector sorted{s, rows.count, rows.key_type};
  auto order = new_output<std::int32_t>(s, finds_first || wishes.numbers_rows() ? rows.count : 0);
  if (plan.skipped_bytes == 0 || !sort_upper_bytes(s, rows, plan.skipped_bytes, sorted, order)) {
    if (order.size() > 0) {
      sort_words(s, keys_of(s, rows), sorted.data(), order);
    } else {
      copy_bytes(s, sorted.data(), rows.keys, sorted.view().bytes());
      sort(s, sorted.view());
    }
  }
  const column words = as_integers(sorted.view());

  fold_result groups{s, rows, rows.count};
  groups.listed = order::sorted;
  if (wishes.numbers_rows()) {
    groups.groups_of_rows = {s, rows.count, index_type(rows.count)};
    number_rows(s, words, order, groups.groups_of_rows.view());
  }
  const mutable_column keys = as_integers(groups.keys.view());
  auto narrow = new_output<std::int32_t>(s, finds_first || !counts ? rows.count : 0);
  const mutable_column lengths =
      counts ? groups.lanes[index_of(count_lane)].view() : mutable_column{narrow};
  const std::size_t size = run_length_encode(s, words, keys, lengths).get();
  if (finds_first) {
    unique_by_key(s, words, input_column{order}, keys, narrow);
    each_row(s, size,
             copy_index{index_array{narrow},
                        mutable_index_array{groups.lanes[index_of(first_row_lane)].view()}});
  }
  groups.resize(s, size);
  return groups;
}

}  // namespace bykey::detail
