#include <bykey/key_index.hpp>

#include <algorithm>

#include <bykey/copy.hpp>

#include "core/key_rows.hpp"
#include "core/row_sizes.hpp"
#include "core/slices.hpp"
#include "core/small_lookup.hpp"
#include "core/spare_memory.hpp"
#include "cpu/load_then_store.hpp"
#include "grouping.hpp"
#include "runtime/mailbox.hpp"

namespace bykey {
namespace {

using namespace detail;

constexpr row_type id_type = row_type_of<std::int64_t>;
constexpr std::int64_t no_id = -1;

/// Writes the id of each key, or -1, in slices if memory is short.
void find_ids(const stream& s, const table& known, const key_columns& keys,
              const mutable_column& ids) {
  const auto slice = [&](std::size_t first, std::size_t count) {
    const packed_keys packed{s, slice_of(keys, first, count)};
    const mutable_column out = slice_of(ids, first, count);
    if (ids.type == id_type) return known.find(s, packed.rows, {.values = out, .fallback = &no_id});
    any_vector wide{s, count, id_type};
    known.find(s, packed.rows, {.values = wide.view(), .fallback = &no_id});
    each_row(s, count, copy_index{index_array{wide.view()}, mutable_index_array{out}});
  };
  in_slices(keys.rows(), keys.rows(), slice);
}

/// Each key once, in order. Waits.
any_vector distinct_of(const stream& s, const column& keys) {
  return std::move(grouping{s, keys, {}, {order::first_seen}, {}}.take_keys()[0]);
}

/// Appends to `fresh` each key that is not there and whose id is -1, in order. Waits.
void add_missing(const stream& s, any_vector& fresh, const column& keys, const column& ids) {
  auto missing = new_output<flag>(s, keys.size);
  each_row(s, keys.size, flag_found{index_array{ids}, false, missing.data()});
  any_vector all{s, fresh.size() + keys.size, keys.type};
  const mutable_column rest = slice_of(all.view(), fresh.size(), keys.size);
  const std::size_t count = copy_if(s, input_column{keys}, missing, rest).get();
  if (count == 0) return;
  copy_bytes(s, all.data(), fresh.data(), fresh.view().bytes());
  fresh = distinct_of(s, slice_of(all.view(), 0, fresh.size() + count));
}

/// Fills `fresh` with the keys whose ids, from `known` on, are seen for the first time. Its last
/// row is spare.
template <class Id>
void pick_new(const column& keys, const Id* ids, std::size_t known, const mutable_column& fresh) {
  visit_size(keys.type.bytes(), [&](auto bytes) {
    constexpr std::size_t step = 256;
    const auto* from = static_cast<const std::byte*>(keys.data);
    auto* to = static_cast<std::byte*>(fresh.data);
    for (std::size_t first = 0, next = 0; next + 1 < fresh.size; first += step) {
      cpu::load_then_store(
          std::min(step, keys.size - first), [&](std::size_t i) { return ids[first + i] - known; },
          [&](std::size_t i, std::size_t place) {
            std::memcpy(to + next * bytes, from + (first + i) * bytes, bytes);
            next += place == next;
          });
    }
  });
}

}  // namespace

any_key_index::any_key_index(const stream& s, std::vector<row_type> types)
    : types_{std::move(types)},
      ids_{s, {packed_type("key_index", types_), id_type}},
      keys_{new_columns(s, 0, types_)} {}

void any_key_index::encode(const stream& s, const key_columns& keys, const mutable_column& ids) {
  const ordered_call call{"encode", s};
  check_device(call, "index", device());
  check_keys(call, "keys", keys, types_);
  call.indices("ids", ids, size());
  call.holds("ids", ids, keys.rows());
  check_apart(call, "ids", ids, keys);
  call.run(keys.rows(), [&] {
    const std::size_t known = size();
    // Taking new keys out again needs a slice of them packed, and a count.
    const std::size_t slice_rows = std::min(keys.rows(), fewest_slice_rows);
    spare_memory spare{s, slice_rows * ids_.type().key.bytes() + 2 * spare_memory::alignment};
    try {
      number_keys(s, keys, slice_of(ids, 0, keys.rows()));
    } catch (const error&) {
      const stream safe = s.with_memory(spare);
      in_slices(size() - known, slice_rows, [&](std::size_t first, std::size_t count) {
        ids_.erase(safe, packed_keys{safe, slice_of(columns_in(keys_), known + first, count)}.rows);
      });
      for (any_vector& each : keys_) each.resize(s, known);
      throw;
    }
  });
}

void any_key_index::number_keys(const stream& s, const key_columns& keys, mutable_column ids) {
  const bool is_wide = ids.type.bytes() == id_type.bytes();
  if (is_wide) ids.type = id_type;
  const bool is_word = ids_.type().key.element != element_type::opaque;
  if (s.device().is_cuda() && is_word && keys.rows() <= most_small_keys)
    return number_few(s, packed_keys{s, keys}.rows, ids);
  // With enough threads, the passes of `number_together` beat one thread's single pass.
  const bool many_threads = keys.rows() > 1 << 20 && cpu_threads() > 4;
  // It also numbers narrow keys with no hash.
  const bool starts_narrow = size() == 0 && keys.rows() > 1 << 15 && is_narrow_integer(keys);
  const bool may_overflow = !is_wide && size() + keys.rows() > INT32_MAX;
  if (s.device().is_cuda() || many_threads || starts_narrow || may_overflow)
    return number_together(s, keys, ids);

  // The first rows may well bring all keys.
  constexpr std::size_t lead = 1 << 15;
  in_slices(keys.rows(), keys.rows(), [&](std::size_t first, std::size_t count) {
    const packed_keys packed{s, slice_of(keys, first, count)};
    const std::size_t split = count > 4 * lead ? lead : count;
    const std::size_t before = size();
    number_in_order(s, slice_of(packed.rows, 0, split), slice_of(ids, first, split));
    if (split == count) return;
    // If nearly all were new, room for all is not far too much, and the table need not count them.
    if (size() - before > lead / 8 * 7 && count <= 8 * lead && before == 0) ids_.reserve(s, count);
    const column rest = slice_of(packed.rows, split, count - split);
    const mutable_column rest_ids = slice_of(ids, first + split, rest.size);
    constexpr std::size_t sample = 256;
    if (ids_.count(s, slice_of(rest, 0, sample)).get() < sample - 2)
      return number_in_order(s, rest, rest_ids);

    // All threads can look up, and that leaves few rows.
    find_ids(s, ids_, rest, rest_ids);
    auto missing = new_output<flag>(s, rest.size);
    each_row(s, rest.size, flag_found{index_array{rest_ids}, false, missing.data()});
    const any_vector rows = flagged_rows(s, missing);
    any_vector new_keys{s, rows.size(), rest.type};
    any_vector new_ids{s, rows.size(), ids.type};
    permute(s, rest, rows.view(), new_keys.data());
    number_in_order(s, new_keys.view(), new_ids.view());
    scatter(s, input_column{new_ids.view()}, rows.view(), rest_ids);
  });
}

void any_key_index::number_in_order(const stream& s, const column& keys,
                                    const mutable_column& ids) {
  const std::size_t known = size();
  const std::size_t added = ids_.number_keys(s, keys, ids);
  if (added == 0) return;
  any_vector fresh;
  try {
    reserve_list(s, added);
    if (added < keys.size) fresh = {s, added + 1, keys.type};
  } catch (const out_of_memory&) {
    const index_array given{ids};
    for (std::size_t row = 0; row < keys.size; ++row) {
      if (std::cmp_greater_equal(given[row], known)) ids_.erase(s, slice_of(keys, row, 1));
    }
    throw;
  }
  if (added == keys.size) return append_to_list(s, keys);
  if (ids.type == id_type) {
    pick_new(keys, static_cast<const std::int64_t*>(ids.data), known, fresh.view());
  } else {
    pick_new(keys, static_cast<const std::int32_t*>(ids.data), known, fresh.view());
  }
  append_to_list(s, slice_of(fresh.view(), 0, added));
}

void any_key_index::number_few(const stream& s, const column& keys, const mutable_column& ids) {
  if (keys.size == 0) return;
  if (size() > 0) find_ids(s, ids_, keys, ids);
  any_vector fresh{s, keys.size, keys.type};
  any_vector fresh_ids{s, keys.size, id_type};
  mailbox<std::uint64_t> count{s};
  const small_job job{.keys = keys.data,
                      .key_count = static_cast<std::uint32_t>(keys.size),
                      .key_bytes = static_cast<std::uint32_t>(keys.type.bytes()),
                      .seed = draw_seed(),
                      .rows = mutable_index_array{ids}};
  const small_numbering numbering{job, size(), fresh.data(), fresh_ids.data<std::int64_t>(),
                                  count.data()};
  if constexpr (has_cuda) gpu::number_small(s, numbering);
  const std::size_t added = count.get();
  if (added == 0) return;
  ordered_call{"encode", s}.indices("ids", ids, size() + added);
  add_keys(s, slice_of(fresh.view(), 0, added), slice_of(fresh_ids.view(), 0, added));
}

void any_key_index::number_together(const stream& s, const key_columns& keys,
                                    const mutable_column& ids) {
  const std::size_t known = size();
  any_vector fresh;
  bool has_ids = false;
  in_slices(keys.rows(), keys.rows(), [&](std::size_t first, std::size_t count) {
    const packed_keys packed{s, slice_of(keys, first, count)};
    has_ids = false;
    if (known > 0 || first > 0) {
      const mutable_column some = slice_of(ids, first, count);
      find_ids(s, ids_, packed.rows, some);
      return add_missing(s, fresh, packed.rows, some);
    }
    // The ids of a first batch are its groups' numbers, which the fold may know.
    const element_type numbering =
        count == keys.rows() ? index_type(count).element : element_type::opaque;
    grouping groups{s, packed.rows, {}, {order::first_seen, numbering}, {}};
    has_ids = count == keys.rows() && groups.has_numbers() && groups.size() < count;
    if (has_ids) groups.write_inverse(ids);
    fresh = std::move(std::move(groups).take_keys()[0]);
  });
  if (fresh.size() == 0) return;
  ordered_call{"encode", s}.indices("ids", ids, known + fresh.size());
  any_vector fresh_ids{s, fresh.size(), id_type};
  iota(s, fresh_ids.view(), static_cast<std::int64_t>(known));
  add_keys(s, fresh.view(), fresh_ids.view());
  if (has_ids) return;
  fresh = {};
  fresh_ids = {};
  if (size() - known == keys.rows()) return iota(s, ids, static_cast<std::int64_t>(known));
  find_ids(s, ids_, keys, ids);
}

void any_key_index::add_keys(const stream& s, const column& fresh, const column& fresh_ids) {
  reserve_list(s, fresh.size);
  // All are new, so the table need not estimate how many are.
  const std::size_t room = ids_.capacity();
  if (size() + fresh.size > room) ids_.reserve(s, std::max(size() + fresh.size, 2 * room));
  static_cast<void>(ids_.insert(s, {fresh, fresh_ids}, {duplicates::any}));
  append_to_list(s, fresh);
}

void any_key_index::reserve_list(const stream& s, std::size_t more) {
  for (any_vector& each : keys_) each.reserve(s, size() + more);
}

/// There is room, so it does not throw, and the table and the list always agree.
void any_key_index::append_to_list(const stream& s, const column& fresh) {
  const std::size_t known = size();
  std::size_t offset = 0;
  for (any_vector& each : keys_) {
    each.resize(s, known + fresh.size);
    unpack_column(s, fresh, offset, {}, slice_of(each.view(), known, fresh.size));
    offset += each.type().bytes();
  }
}

void any_key_index::lookup(const stream& s, const key_columns& keys,
                           const mutable_column& ids) const {
  const ordered_call call{"lookup", s};
  check_device(call, "index", device());
  check_keys(call, "keys", keys, types_);
  check_row_output(call, "ids", ids, keys.rows(), size());
  check_apart(call, "ids", ids, keys);
  call.run(keys.rows(), [&] { find_ids(s, ids_, keys, ids); });
}

void any_key_index::decode(const stream& s, const column& ids,
                           const std::vector<mutable_column>& keys) const {
  const ordered_call call{"decode", s};
  check_device(call, "index", device());
  call.indices("ids", ids);
  if (keys.size() != types_.size()) {
    fail(call.name, "there are ", keys.size(), " outputs for ", types_.size(), " key columns");
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    call.output("keys", keys[i], types_[i], ids.size);
    call.apart("keys", keys[i], "ids", ids);
  }
  check_all_apart(call, keys);
  call.run(ids.size, [&] {
    for (std::size_t i = 0; i < keys.size(); ++i)
      gather(s, input_column{keys_[i].view()}, ids, keys[i]);
  });
}

std::vector<any_vector> any_key_index::decode(const stream& s, const column& ids) const {
  std::vector<any_vector> columns = new_columns(s, ids.size, types_);
  decode(s, ids, views_of(columns));
  return columns;
}

std::vector<any_vector> any_key_index::keys(const stream& s) const {
  const ordered_call call{"keys", s};
  check_device(call, "index", device());
  std::vector<any_vector> columns = new_columns(s, size(), types_);
  call.run(size(), [&] {
    for (std::size_t i = 0; i < columns.size(); ++i)
      copy(s, input_column{keys_[i].view()}, columns[i].view());
  });
  return columns;
}

void any_key_index::clear(const stream& s) {
  ids_.clear(s);
  for (any_vector& each : keys_) each.resize(s, 0);
}

}  // namespace bykey
