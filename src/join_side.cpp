#include "join_side.hpp"

#include <bykey/scan.hpp>

#include "core/distinct_count.hpp"
#include "core/join_rows.hpp"
#include "core/slices.hpp"
#include "cpu/load_then_store.hpp"
#include "runtime/mailbox.hpp"

namespace bykey::detail {
namespace {

/// A counting sort on one CPU thread, of 32-bit matches that come by row.
void count_into_runs(key_runs& runs) {
  const std::size_t size = runs.rows.size();
  const auto* matches = runs.matches.data<std::int32_t>();
  auto* rows = runs.rows.data<std::int32_t>();
  auto* bounds = runs.bounds.data<std::int32_t>();
  const auto end_of = [&](std::size_t row) {
    return bounds + 2 * std::ptrdiff_t{matches[row]} + 1;
  };
  std::fill_n(bounds, 2 * size, 0);
  cpu::load_then_store(size, end_of, [](std::size_t, std::int32_t* end) { ++*end; });
  std::int32_t start = 0;
  for (std::size_t match = 0; match < size; ++match) {
    bounds[2 * match] = start;
    start += std::exchange(bounds[2 * match + 1], start);
  }
  cpu::load_then_store(size, end_of, [&](std::size_t row, std::int32_t* end) {
    rows[(*end)++] = static_cast<std::int32_t>(row);
  });
  runs.matches_by_row = true;
}

}  // namespace

void key_runs::use_on(const stream& s) const {
  for (const any_vector* array : {&rows, &matches, &bounds}) array->view().owner->use_on(s);
}

join_side::join_side(const stream& s, const key_columns& keys, finds wanted, lookup_hints hints)
    : size_{keys.rows()}, plan_{hints.plan}, keys_{std::in_place, s, keys} {
  const column& packed = keys_->rows;
  constexpr std::size_t many = 1 << 19;
  const bool is_word = packed.type.element != element_type::opaque;
  const bool forced = plan_ == plan::partitioned;
  // The CPU never sorts 64-bit keys here, and its table counts them only if it must.
  const bool may_sort = size_ > many && (s.device().is_cuda() || packed.type.bytes() == 4);
  if (wanted == finds::all_matches && is_word && (may_sort || forced) && size_ > 0 &&
      plan_ != plan::direct) {
    const double distinct = estimate_distinct(s, field{packed}, packed.type.element, size_);
    hints.mostly_distinct = distinct > 0.9 * static_cast<double>(size_);
    // Runs take a sort anyway. Sorting the keys themselves saves a table of all rows, but 64-bit
    // keys take twice the passes, which pays only where that table would miss the GPU's cache.
    const bool sort_pays = packed.type.bytes() == 4 || distinct > 4 * many;
    if (!hints.mostly_distinct && (sort_pays || forced)) {
      sort_into_runs(s, hints);
      return;
    }
  }
  using enum key_lookup::keys_are;
  lookup_.emplace(s, packed, wanted == finds::flags ? members : any, hints);
}

void join_side::sort_into_runs(const stream& s, const lookup_hints& hints) {
  const column& packed = keys_->rows;
  const row_type type = index_type(size_);
  auto runs = std::make_shared<key_runs>();
  any_vector sorted{s, size_, packed.type};
  runs->rows = {s, size_, type};
  sort_words(s, packed, sorted.data(), runs->rows.view());

  // The keys are numbered in order, and a key's number is its match.
  runs->matches = {s, size_, type};
  const mutable_column matches = runs->matches.view();
  each_row(s, size_, note_new_key{index_array{sorted.view()}, mutable_index_array{matches}});
  inclusive_scan(s, input_column{matches}, matches);
  std::uint64_t last = 0;
  copy_to_host(s, &last, slice_of(matches, size_ - 1, 1).data, type.bytes());

  any_vector distinct{s, last + 1, packed.type};
  runs->bounds = {s, 2 * distinct.size(), type};
  each_row(s, size_,
           note_run_bounds{index_array{matches}, size_, mutable_index_array{runs->bounds.view()},
                           index_array{sorted.view()}, mutable_index_array{distinct.view()}});
  sorted = {};
  lookup_.emplace(s, distinct.view(), key_lookup::keys_are::distinct, hints).copy_keys(s);
  runs_ = std::move(runs);
}

join_totals join_side::join_few(const stream& s, small_join job) {
  constexpr row_type type = row_type_of<std::int32_t>;
  key_runs runs{{s, size_, type}, {s, size_, type}, {s, 2 * size_, type}};
  job.run_rows = runs.rows.data<std::int32_t>();
  job.run_matches = runs.matches.data<std::int32_t>();
  job.bounds = runs.bounds.data<std::int32_t>();
  const small_job& keys = *lookup_->few();
  job.lookup = {keys.keys,          keys.key_count,         keys.key_bytes, keys.seed,
                job.lookup.queries, job.lookup.query_count, job.lookup.rows};
  mailbox<join_totals> totals{s};
  job.tally.totals = totals.data();
  if constexpr (has_cuda) gpu::join_small(s, job);
  const join_totals found = totals.get();
  if (found.repeats != 0) runs_ = std::make_shared<key_runs>(std::move(runs));
  return found;
}

void join_side::add_runs(const stream& s) {
  if (has_few_keys()) return static_cast<void>(join_few(s, {}));
  auto runs = std::make_shared<key_runs>();
  const mutable_column matches = (runs->matches = lookup_->find(s, keys_->rows)).view();
  runs->rows = {s, size_, matches.type};
  runs->bounds = {s, 2 * size_, matches.type};
  // Past this, a radix sort's passes cost less than the cache misses.
  if (s.device().is_cpu() && size_ <= 1 << 19 && matches.type.bytes() == 4) {
    count_into_runs(*runs);
  } else {
    sort_words(s, matches, matches.data, runs->rows.view());
    each_row(
        s, size_,
        note_run_bounds{index_array{matches}, size_, mutable_index_array{runs->bounds.view()}});
  }
  runs_ = std::move(runs);
}

void join_side::settle(const stream& s) {
  lookup_->copy_keys(s);
  if (has_few_keys() || (!runs_ && lookup_->repeats())) add_runs(s);
  lookup_->forget_repeats();
  keys_.reset();
  s.wait();
}

void join_side::contains(const stream& s, const key_columns& left, const mutable_column& flags,
                         bool adds) const {
  const auto slice = [&](std::size_t first, std::size_t count) {
    const packed_keys packed = lookup_->pack(s, slice_of(left, first, count));
    const mutable_column out = slice_of(flags, first, count);
    if (!adds) return lookup_->contains(s, packed.rows, out);
    auto more = new_output<flag>(s, count);
    lookup_->contains(s, packed.rows, more);
    each_row(s, count, add_flags{more.data(), static_cast<flag*>(out.data)});
  };
  in_slices(left.rows(), first_slice_rows(left.rows(), plan_), slice);
}

void join_side::count_each(const stream& s, const key_columns& left, const mutable_column& counts,
                           bool adds) const {
  if (runs_) runs_->use_on(s);
  const pair_counter counter{runs_ ? index_array{runs_->bounds.view()} : index_array{}};
  const auto slice = [&](std::size_t first, std::size_t count) {
    const any_vector matches =
        lookup_->find(s, lookup_->pack(s, slice_of(left, first, count)).rows);
    count_pairs(s, {index_array{matches.view()}, count, counter}, slice_of(counts, first, count),
                adds);
  };
  in_slices(left.rows(), first_slice_rows(left.rows(), plan_), slice);
}

void count_pairs(const stream& s, const match_tiles& job, const mutable_column& counts, bool adds) {
  const bool is_plain = s.device().is_cpu() && !adds && counts.type.bytes() == 8;
  if (is_plain && cpu::count_pairs(job, static_cast<std::int64_t*>(counts.data))) return;
  each_row(s, job.rows, count_matches{job.matches, job.count, mutable_index_array{counts}, adds});
}

void check_flag_output(const ordered_call& call, const column& flags, const key_columns& left) {
  call.flags("flags", flags);
  call.holds("flags", flags, left.rows());
  check_apart(call, "flags", flags, left);
}

void check_count_output(const ordered_call& call, const column& counts, const key_columns& left,
                        std::size_t highest) {
  call.indices("counts", counts, highest);
  call.holds("counts", counts, left.rows());
  check_apart(call, "counts", counts, left);
}

}  // namespace bykey::detail
