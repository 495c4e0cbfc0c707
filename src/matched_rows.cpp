#include "matched_rows.hpp"

#include <algorithm>

#include <bykey/scan.hpp>

#include "core/slices.hpp"
#include "runtime/mailbox.hpp"

namespace bykey::detail {

join_result new_join_result(const stream& s, std::size_t rows, join_kind kind) {
  const bool both = lists_matches(kind);
  const auto side = [&](std::size_t size) {
    return new_result("join", s, size, row_type_of<std::int64_t>, both ? 2 : 1).as<std::int64_t>();
  };
  vector<std::int64_t> left = side(rows);
  return {std::move(left), side(both ? rows : 0)};
}

void mark_matches(const stream& s, const column& matches, vector<flag>& flags, flag mark) {
  // Threads would take the cache lines of a few flags from each other until most are set.
  constexpr std::size_t repeats = 16;
  const std::size_t grain = flags.size() < 1 << 22 ? repeats * flags.size() : 0;
  const bool looks_first = s.device().is_cuda() || matches.size > repeats * flags.size();
  each_row(s, matches.size, mark_matched{index_array{matches}, flags.data(), mark, looks_first},
           std::max<std::size_t>(grain, 1 << 15));
}

matched_rows::matched_rows(const stream& s, const key_columns& left, const join_side& right,
                           join_kind kind, std::optional<join_result>* early)
    : kind_{kind}, right_rows_{right.size()} {
  finish(s, match(s, left, right, early).size, early);
}

matched_rows::matched_rows(const stream& s, const key_columns& left, const key_columns& right,
                           join_kind kind, plan wanted, std::optional<join_result>* early)
    : kind_{kind}, right_rows_{right.rows()} {
  using enum join_side::finds;
  join_side side{s, right, lists_matches(kind) ? all_matches : any_match, {left.rows(), wanted}};
  if (side.has_few_keys() && lists_matches(kind) && left.rows() > 0 &&
      left.rows() <= join_tile_rows) {
    finish(s, match_few(s, left, side, early), early);
    return;
  }
  join_totals found = match(s, left, side, early);
  if (found.repeats != 0 && lists_matches(kind) && !runs_) {
    if (early != nullptr) early->reset();
    side.add_runs(s);
    runs_ = side.runs();
    mailbox<join_totals> totals{s};
    tally_matches(s, {tiles(), totals.data()});
    found = totals.get();
  }
  finish(s, found.size, early);
}

void matched_rows::allocate(const stream& s, std::size_t left_rows, const join_side& right) {
  matches_ = {s, left_rows, right.lookup().found_type()};
  if (left_rows <= (s.device().is_cpu() ? join_tile_rows : 0)) return;
  offsets_ = {s, (tiles().tiles() + 1) * sizeof(std::uint64_t)};
}

/// Where the GPU may write up to `room` pairs before the host knows their number.
pair_outputs matched_rows::guess(const stream& s, std::size_t room,
                                 std::optional<join_result>* early) const {
  if (early == nullptr || s.device().is_cpu() || kind_ == join_kind::full) return {};
  try {
    return outputs_of(early->emplace(new_join_result(s, room, kind_)));
  } catch (const out_of_memory&) {
    return {};  // The result may be shorter.
  }
}

join_totals matched_rows::match(const stream& s, const key_columns& left, const join_side& right,
                                std::optional<join_result>* early) {
  if (lists_matches(kind_)) runs_ = right.runs();
  if (runs_) runs_->use_on(s);
  allocate(s, left.rows(), right);
  mailbox<join_totals> totals{s};
  if (left.rows() == 0) return totals.get();
  const packed_keys queries = right.lookup().pack(s, left);
  tally_job job{tiles(), totals.data()};
  // Unless keys repeat, the result has no more rows than the left side.
  if (left.rows() <= most_early_rows && !runs_ && matches_.type().bytes() == 4) {
    job.out = guess(s, left.rows(), early);
  }
  right.lookup().find_and_tally(s, queries.rows, matches_.view(), job);
  return totals.get();
}

std::uint64_t matched_rows::match_few(const stream& s, const key_columns& left, join_side& right,
                                      std::optional<join_result>* early) {
  allocate(s, left.rows(), right);
  const packed_keys queries{s, left};
  small_join job{.lookup = {}, .tally = {tiles()}};
  job.lookup.queries = queries.rows.data;
  job.lookup.query_count = left.rows();
  job.lookup.rows = mutable_index_array{matches_.view()};
  const std::size_t room = std::min(2 * (left.rows() + right.size()), join_piece_pairs);
  job.tally.out = guess(s, room, early);
  if (job.tally.out.left.data != nullptr) job.room = room;
  const std::uint64_t pairs = right.join_few(s, job).size;
  runs_ = right.runs();
  return pairs;
}

void matched_rows::finish(const stream& s, std::uint64_t pairs, std::optional<join_result>* early) {
  if (pairs == most_pairs) fail<out_of_memory>("join", "the result has 2^63 rows or more");
  pairs_ = pairs;
  if (kind_ == join_kind::full) add_unmatched_right(s);
  if (early == nullptr || !*early) return;
  if (pairs > (*early)->left.size()) return early->reset();
  for (vector<std::int64_t>* side : {&(*early)->left, &(*early)->right}) {
    constexpr std::size_t spare_rows = 1 << 16;
    side->resize(s, std::min(pairs_, side->size()), uninitialized);
    if (side->capacity() > 2 * pairs + spare_rows) side->shrink_to_fit(s);
  }
}

void matched_rows::add_unmatched_right(const stream& s) {
  vector<flag> unmatched{s, runs_ ? runs_->bounds.size() / 2 : right_rows_, flag{1}};
  mark_matches(s, matches_.view(), unmatched, 0);
  if (runs_) {
    auto by_row = new_output<flag>(s, right_rows_);
    each_row(s, right_rows_,
             spread_flags{index_array{runs_->matches.view()},
                          runs_->matches_by_row ? row_map{} : row_map{runs_->rows.view()},
                          unmatched.data(), by_row.data()});
    unmatched = std::move(by_row);
  }
  unmatched_right_ = flagged_rows(s, unmatched);
}

match_tiles matched_rows::tiles() const {
  pair_counter count = counter_for(kind_);
  if (runs_) count.bounds = index_array{runs_->bounds.view()};
  return {index_array{matches_.view()}, left_rows(), count,
          offsets_.size() > 0 ? offsets_.data<std::uint64_t>() : lone_offsets_};
}

void matched_rows::write_pairs(const stream& s, std::size_t first, std::size_t count,
                               const pair_outputs& out) const {
  if (count == 0) return;
  const write_job job{tiles(), runs_ ? index_array{runs_->rows.view()} : index_array{}, first,
                      first + count, out};
  if (s.device().is_cpu()) return cpu::write_pairs(job);
  if constexpr (has_cuda) gpu::write_pairs(s, job);
}

void matched_rows::write(const stream& s, std::size_t first, std::size_t count,
                         const pair_outputs& out) const {
  if (runs_) runs_->use_on(s);
  for (const allocation* memory :
       {matches_.view().owner, offsets_.owner(), unmatched_right_.view().owner}) {
    if (memory != nullptr) memory->use_on(s);
  }
  const std::size_t pairs = std::min(count, pairs_ - std::min(first, pairs_));
  write_pairs(s, first, pairs, out);
  each_row(s, count - pairs,
           write_unmatched_right{index_array{unmatched_right_.view()}, first + pairs - pairs_,
                                 pairs, out});
}

join_result matched_rows::rows(const stream& s, std::size_t first, std::size_t count) const {
  join_result result = new_join_result(s, count, kind_);
  write(s, first, count, outputs_of(result));
  return result;
}

void matched_rows::count_each(const stream& s, std::int64_t* counts, bool adds) const {
  count_pairs(s, tiles(), {counts, left_rows(), row_type_of<std::int64_t>, s.device()}, adds);
}

void matched_rows::place(const stream& s, const pair_places& to) const {
  if (pairs_ == 0) return;
  vector<std::int64_t> starts{s, left_rows()};
  count_each(s, starts.data(), false);
  exclusive_scan(s, starts, into(starts));
  constexpr std::size_t most_at_once = 1 << 24;
  in_slices(pairs_, most_at_once, [&](std::size_t first, std::size_t count) {
    join_result some = new_join_result(s, count, join_kind::inner);
    write_pairs(s, first, count, outputs_of(some));
    each_row(s, count, place_pair{some.left.data(), some.right.data(), first, starts.data(), to});
  });
  count_each(s, to.cursors, true);
}

}  // namespace bykey::detail
