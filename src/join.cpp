#include <bykey/join.hpp>

#include <algorithm>

#include <bykey/copy.hpp>
#include <bykey/scan.hpp>

#include "core/join_rows.hpp"
#include "core/scratch.hpp"
#include "key_lookup.hpp"
#include "packed_keys.hpp"

namespace bykey {
namespace detail {

/// core/join_rows.hpp shows the layout. The three arrays are empty if no key repeats.
struct join_side {
  join_side(const stream& s, const key_columns& keys, const column& packed, bool with_runs)
      : types{keys.types()},
        device{s.device()},
        size{keys.rows()},
        lookup{s, packed, key_lookup::keys_are::any} {
    if (!lookup.repeats() || !with_runs) return;
    matches = lookup.find(s, packed);
    any_vector sorted_matches{s, size, matches.type()};
    rows = {s, size, matches.type()};
    sort_words(s, matches.view(), sorted_matches.data(), rows.view());
    bounds = {s, 2 * size, matches.type()};
    each_row(s, size,
             note_run_bounds{index_array{sorted_matches.view()}, size,
                             mutable_index_array{bounds.view()}});
    s.wait();  // Any stream may probe from now on.
  }

  void check_stream(const ordered_call& call) const {
    check_device(call, "index", device);
    for (const any_vector* array : {&matches, &rows, &bounds}) {
      call.array("the index", array->view());
    }
  }

  void count(const stream& s, const column& left_matches, std::size_t without_match,
             const mutable_column& counts) const {
    each_row(s, left_matches.size,
             count_matches{index_array{left_matches}, index_array{bounds.view()}, without_match,
                           mutable_index_array{counts}});
  }

  any_vector unmatched_rows(const stream& s, const column& left_matches) const {
    vector<flag> unmatched{s, size, flag{1}};
    each_row(s, left_matches.size, clear_matched{index_array{left_matches}, unmatched.data()});
    if (lookup.repeats()) {
      auto by_row = new_output<flag>(s, size);
      permute(s, unmatched, matches.view(), by_row.data());
      unmatched = std::move(by_row);
    }
    return flagged_rows(s, unmatched);
  }

  std::vector<row_type> types;
  bykey::device device;
  std::size_t size;
  key_lookup lookup;
  any_vector matches;
  any_vector rows;
  any_vector bounds;
};

}  // namespace detail

using namespace detail;

namespace {

bool has_right_rows(join_kind kind) { return kind < join_kind::semi; }

const join_side& checked_side(const ordered_call& call,
                              const std::shared_ptr<const join_side>& side) {
  if (!side) fail(call.name, "the object has been moved from");
  side->check_stream(call);
  return *side;
}

}  // namespace

join_index::join_index(const stream& s, const key_columns& right)
    : join_index{"join_index", s, right, true} {}

join_index::join_index(const char* name, const stream& s, const key_columns& right,
                       bool with_runs) {
  const ordered_call call{name, s};
  check_keys(call, "right", right);
  call.run(right.rows(), [&] {
    side_ = std::make_shared<join_side>(s, right, packed_keys{s, right}.rows, with_runs);
  });
}

device join_index::device() const { return side_ ? side_->device : device::cpu(); }
std::size_t join_index::size() const { return side_ ? side_->size : 0; }

void join_index::contains(const stream& s, const key_columns& left,
                          const mutable_column& flags) const {
  const ordered_call call{"contains", s};
  const join_side& side = checked_side(call, side_);
  check_keys(call, "keys", left, side.types);
  call.flags("flags", flags);
  call.holds("flags", flags, left.rows());
  check_apart(call, "flags", flags, left);
  call.run(left.rows(), [&] { side.lookup.contains(s, packed_keys{s, left}.rows, flags); });
}

void join_index::count_each(const stream& s, const key_columns& left,
                            const mutable_column& counts) const {
  const ordered_call call{"count_each", s};
  const join_side& side = checked_side(call, side_);
  check_keys(call, "keys", left, side.types);
  call.indices("counts", counts, side.size);
  call.holds("counts", counts, left.rows());
  check_apart(call, "counts", counts, left);
  call.run(left.rows(), [&] {
    side.count(s, side.lookup.find(s, packed_keys{s, left}.rows).view(), 0, counts);
  });
}

join_matches join_index::probe(const stream& s, const key_columns& left, join_kind kind) const {
  const ordered_call call{"probe", s};
  const join_side& side = checked_side(call, side_);
  check_keys(call, "left", left, side.types);
  if (kind > join_kind::anti) fail(call.name, "kind ", static_cast<int>(kind), " is unknown");
  const std::size_t rows = left.rows();
  join_matches result;
  result.right_ = side_;
  result.kind_ = kind;
  result.size_ = rows;
  call.run(rows, [&] {
    result.matches_ = side.lookup.find(s, packed_keys{s, left}.rows);
    const column matches = result.matches_.view();
    const bool keeps_all = kind == join_kind::left || kind == join_kind::full;
    if (has_right_rows(kind) && side.lookup.repeats()) {
      any_vector& offsets = result.offsets_ = {s, rows + 1, row_type_of<std::int64_t>};
      std::int64_t* total = offsets.data<std::int64_t>() + rows;
      side.count(s, matches, keeps_all ? 1 : 0, offsets.view());
      fill_bytes(s, total, 0, sizeof *total);
      exclusive_scan(s, input_column{offsets.view()}, offsets.view(), constant<std::int64_t>{0, 1});
      copy_to_host(s, &result.size_, total, sizeof *total);
    } else if (keeps_all) {
      s.wait();
    } else {
      auto keep = new_output<flag>(s, rows);
      each_row(s, rows, flag_found{index_array{matches}, kind != join_kind::anti, keep.data()});
      any_vector kept = flagged_rows(s, keep);
      result.size_ = kept.size();
      if (kept.size() < rows) result.kept_ = std::move(kept);
    }
    if (kind == join_kind::full) result.unmatched_right_ = side.unmatched_rows(s, matches);
    result.size_ += result.unmatched_right_.size();
  });
  return result;
}

std::size_t join_matches::write(const stream& s, std::size_t first,
                                const std::optional<mutable_column>& left,
                                const std::optional<mutable_column>& right) const {
  const ordered_call call{"join_matches::write", s};
  const join_side& side = checked_side(call, right_);
  if (first > size_) fail(call.name, "first is ", first, ", but the size is ", size_);
  if (right && !has_right_rows(kind_)) fail(call.name, "a semi or anti join has no right rows");
  std::size_t count = left || right ? size_ - first : 0;
  const auto open = [&](const char* name, const std::optional<mutable_column>& output,
                        std::size_t rows) {
    if (!output) return mutable_index_array{};
    check_row_output(call, name, *output, 0, rows);
    count = std::min(count, output->size);
    return mutable_index_array{*output};
  };
  const pair_outputs out{open("left", left, matches_.size()), open("right", right, side.size)};
  if (left && right) call.apart("left", *left, "right", *right);
  for (const any_vector* array : {&matches_, &offsets_, &kept_, &unmatched_right_}) {
    call.array("the matches", array->view());
  }

  const std::size_t of_left_rows = size_ - unmatched_right_.size();
  const std::size_t pairs = std::min(count, of_left_rows - std::min(first, of_left_rows));
  call.run(count, [&] {
    const index_array matches{right ? matches_.view() : column{}};
    if (offsets_.size() == 0) {
      each_row(s, pairs, write_single_pair{row_map{kept_.view()}, matches, first, out});
    } else if (pairs > 0) {
      auto tile_rows = new_output<std::int64_t>(s, divide_up(pairs, pair_range::tile) + 1);
      const pair_range range{offsets_.data<std::int64_t>(), first, pairs, tile_rows.data()};
      constexpr std::size_t tiles_a_task = 64;
      each_row(s, tile_rows.size(), find_tile_row{range, std::ssize(matches_) - 1}, tiles_a_task);
      const std::size_t each = s.device().is_cpu() ? pair_range::tile : 1;
      each_row(s, divide_up(pairs, each),
               write_pairs{range, each, index_array{matches_.view()},
                           index_array{side.bounds.view()}, index_array{side.rows.view()}, out},
               tiles_a_task);
    }
    each_row(s, count - pairs,
             write_unmatched_right{index_array{unmatched_right_.view()},
                                   first + pairs - of_left_rows, pairs, out});
  });
  return count;
}

join_result join_matches::rows(const stream& s, std::size_t first, std::size_t most) const {
  const std::size_t count = std::min(most, size_ - std::min(first, size_));
  const bool both = has_right_rows(kind_);
  const auto side = [&](std::size_t rows) {
    return new_result("join", s, rows, row_type_of<std::int64_t>, both ? 2 : 1).as<std::int64_t>();
  };
  join_result result{side(count), side(both ? count : 0)};
  write(s, first, result.left, both ? std::optional<mutable_column>{result.right} : std::nullopt);
  return result;
}

join_matches match_rows(const stream& s, const key_columns& left, const key_columns& right,
                        join_kind kind) {
  const ordered_call call{"join", s};
  check_keys(call, "left", left);
  check_keys(call, "right", right, left.types());
  return join_index{call.name, s, right, has_right_rows(kind)}.probe(s, left, kind);
}

join_result join(const stream& s, const key_columns& left, const key_columns& right,
                 join_kind kind) {
  return match_rows(s, left, right, kind).rows(s);
}

std::size_t join_size(const stream& s, const key_columns& left, const key_columns& right,
                      join_kind kind) {
  return match_rows(s, left, right, kind).size();
}

}  // namespace bykey
