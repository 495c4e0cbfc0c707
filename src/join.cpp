#include <bykey/join.hpp>

#include <algorithm>

#include "core/distinct_count.hpp"
#include "core/join_partitions.hpp"
#include "core/slices.hpp"
#include "mirrored_join.hpp"
#include "sliced_join.hpp"

namespace bykey {

using namespace detail;

struct join_index::state {
  state(const stream& s, const key_columns& keys, plan wanted)
      : types{keys.types()},
        device{s.device()},
        side{s, keys, join_side::finds::all_matches, {.plan = wanted}} {
    side.settle(s);
  }

  std::vector<row_type> types;
  bykey::device device;
  join_side side;
};

namespace {

void check_kind(const ordered_call& call, join_kind kind) {
  if (kind > join_kind::anti) fail(call.name, "kind ", static_cast<int>(kind), " is unknown");
}

void check_sides(const ordered_call& call, const key_columns& left, const key_columns& right,
                 join_kind kind) {
  check_keys(call, "left", left);
  check_keys_like(call, "right", right, left);
  check_kind(call, kind);
}

/// Keys that repeat within a short stretch would overflow partitions, and find a table in cache.
[[maybe_unused]] bool starts_with_repeats(const stream& s, const column& packed) {
  const std::size_t rows = std::min<std::size_t>(packed.size, 1 << 16);
  return estimate_distinct(s, field{packed}, packed.type.element, rows) <
         0.75 * static_cast<double>(rows);
}

std::optional<join_result> join_unordered(const stream& s, const key_columns& left,
                                          const key_columns& right, join_kind kind, plan wanted) {
  if constexpr (has_cuda) {
    const row_type type = packed_type("join", left.types());
    if (s.device().is_cuda() &&
        gpu::partitions_pay(type, left.rows(), right.rows(), kind, wanted)) {
      const packed_keys lefts{s, left};
      const packed_keys rights{s, right};
      if (wanted == plan::automatic &&
          (starts_with_repeats(s, lefts.rows) || starts_with_repeats(s, rights.rows)))
        return {};
      return gpu::join_by_partitions(s, lefts.rows, rights.rows, kind);
    }
  }
  return {};
}

/// Runs the fastest plan that there is memory for.
join_result run_join(call& what, const key_columns& left, const key_columns& right, join_kind kind,
                     const join_options& options) {
  const stream& s = what.on;
  std::optional<join_result> result;
  std::optional<std::size_t> size;
  try {
    if (options.order == order::any) result = join_unordered(s, left, right, kind, options.plan);
    if (result) {
      what.plan = "partitioned";
    } else if (mirroring_pays(s.device(), left.rows(), right.rows(), options.plan)) {
      result = join_mirrored(s, left, right, kind);
    }
  } catch (const out_of_memory&) {  // NOLINT(bugprone-empty-catch): the next plan takes less
  }
  try {
    if (!result && options.plan != plan::sliced) {
      const matched_rows matches{s, left, right, kind, options.plan, &result};
      size = matches.size();
      if (!result) result = matches.rows(s, 0, matches.size());
    }
    if (result) return std::move(*result);
  } catch (const out_of_memory&) {
    result.reset();
  }
  what.plan = "sliced";
  sliced_join slices{s, left, right, kind, options.plan};
  join_result rows = new_join_result(s, size ? *size : slices.size(), kind);
  slices.write(rows);
  return rows;
}

}  // namespace

join_index::join_index(const stream& s, const key_columns& right, plan wanted) {
  const ordered_call call{"join_index", s};
  check_keys(call, "right", right);
  call.run(right.rows(), [&] { state_ = std::make_shared<state>(s, right, wanted); });
}

device join_index::device() const { return state_ ? state_->device : device::cpu(); }
std::size_t join_index::size() const { return state_ ? state_->side.size() : 0; }

const join_side& join_index::side_for(const char* name, const stream& s,
                                      const key_columns& left) const {
  if (!state_) fail(name, "the index has been moved from");
  const ordered_call call{name, s};
  check_device(call, "index", state_->device);
  check_keys(call, "left", left, state_->types);
  return state_->side;
}

void join_index::contains(const stream& s, const key_columns& left,
                          const mutable_column& flags) const {
  const ordered_call call{"contains", s};
  const join_side& side = side_for(call.name, s, left);
  check_flag_output(call, flags, left);
  call.run(left.rows(), [&] { side.contains(s, left, flags); });
}

void join_index::count_each(const stream& s, const key_columns& left,
                            const mutable_column& counts) const {
  const ordered_call call{"count_each", s};
  const join_side& side = side_for(call.name, s, left);
  check_count_output(call, counts, left, side.size());
  call.run(left.rows(), [&] { side.count_each(s, left, counts); });
}

join_result join_index::join(const stream& s, const key_columns& left, join_kind kind) const {
  const ordered_call call{"join", s};
  const join_side& side = side_for(call.name, s, left);
  check_kind(call, kind);
  std::optional<join_result> result;
  call.run(left.rows(), [&] {
    const matched_rows matches{s, left, side, kind, &result};
    if (!result) result = matches.rows(s, 0, matches.size());
  });
  return std::move(*result);
}

join_matches join_index::probe(const stream& s, const key_columns& left, join_kind kind) const {
  const ordered_call call{"probe", s};
  const join_side& side = side_for(call.name, s, left);
  check_kind(call, kind);
  join_matches result;
  call.run(left.rows(),
           [&] { result.rows_ = std::make_shared<matched_rows>(s, left, side, kind); });
  return result;
}

std::size_t join_matches::size() const { return rows_ ? rows_->size() : 0; }

const matched_rows& join_matches::rows_for(const char* name, const stream& s,
                                           std::size_t first) const {
  if (!rows_) fail(name, "the matches have been moved from");
  check_device({name, s}, "join", rows_->device());
  if (first > size()) fail(name, "first is ", first, ", but the size is ", size());
  return *rows_;
}

std::size_t join_matches::write(const stream& s, std::size_t first,
                                const std::optional<mutable_column>& left,
                                const std::optional<mutable_column>& right) const {
  const ordered_call call{"join_matches::write", s};
  const matched_rows& matches = rows_for(call.name, s, first);
  if (right && !lists_matches(matches.kind())) {
    fail(call.name, "a semi or anti join has no right rows");
  }
  std::size_t count = left || right ? size() - first : 0;
  const auto open = [&](const char* name, const std::optional<mutable_column>& output,
                        std::size_t rows) {
    if (!output) return mutable_index_array{};
    check_row_output(call, name, *output, 0, rows);
    count = std::min(count, output->size);
    return mutable_index_array{*output};
  };
  const pair_outputs out{open("left", left, matches.left_rows()),
                         open("right", right, matches.right_rows())};
  if (left && right) call.apart("left", *left, "right", *right);
  call.run(count, [&] { matches.write(s, first, count, out); });
  return count;
}

join_result join_matches::rows(const stream& s, std::size_t first, std::size_t most) const {
  const ordered_call call{"join_matches::rows", s};
  const matched_rows& matches = rows_for(call.name, s, first);
  const std::size_t count = std::min(most, size() - first);
  join_result result;
  call.run(count, [&] { result = matches.rows(s, first, count); });
  return result;
}

join_matches match_rows(const stream& s, const key_columns& left, const key_columns& right,
                        join_kind kind) {
  const ordered_call call{"match_rows", s};
  check_sides(call, left, right, kind);
  join_matches result;
  call.run(left.rows() + right.rows(), [&] {
    result.rows_ = std::make_shared<matched_rows>(s, left, right, kind, plan::automatic);
  });
  return result;
}

join_result join(const stream& s, const key_columns& left, const key_columns& right, join_kind kind,
                 const join_options& options) {
  check_sides({"join", s}, left, right, kind);
  if (options.order != order::first_seen && options.order != order::any) {
    fail("join", "order is ", static_cast<int>(options.order), ", not first_seen or any");
  }
  join_result result;
  call what{"join", s, left.rows() + right.rows()};
  const auto work = [&] {
    // An inner join in no set order can swap its sides at no cost.
    const bool swaps =
        options.order == order::any && kind == join_kind::inner && left.rows() < right.rows() / 2;
    result = run_join(what, swaps ? right : left, swaps ? left : right, kind, options);
    if (swaps) std::swap(result.left, result.right);
  };
  dispatch(what, work, work);
  return result;
}

std::size_t join_size(const stream& s, const key_columns& left, const key_columns& right,
                      join_kind kind, plan wanted) {
  const ordered_call call{"join_size", s};
  check_sides(call, left, right, kind);
  std::optional<std::size_t> size;
  call.run(left.rows() + right.rows(), [&] {
    try {
      if (wanted != plan::sliced) size = matched_rows{s, left, right, kind, wanted}.size();
    } catch (const out_of_memory&) {  // NOLINT(bugprone-empty-catch): slices take less
    }
    if (!size) size = sliced_join{s, left, right, kind, wanted}.size();
  });
  return *size;
}

}  // namespace bykey
