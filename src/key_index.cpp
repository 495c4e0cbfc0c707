#include <bykey/key_index.hpp>

#include <algorithm>

#include <bykey/copy.hpp>
#include <bykey/unique.hpp>

#include "core/key_rows.hpp"
#include "core/slices.hpp"
#include "core/small_lookup.hpp"
#include "cpu/heads.hpp"
#include "packed_keys.hpp"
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

constexpr std::size_t many_keys = 1 << 20;

/// Each key once, in order. There is at least one. Waits.
any_vector distinct_of(const stream& s, const column& keys) {
  // `unique` partitions, which pays only for many keys of one word.
  if (keys.size > many_keys && keys.type.element != element_type::opaque) {
    return std::move(unique(s, key_columns{keys}).keys[0]);
  }
  auto is_first = new_output<flag>(s, keys.size);
  const bool grows = keys.size > many_keys;
  table seen{s, {.key = keys.type, .grows = grows}, grows ? 0 : keys.size};
  any_vector distinct{s, seen.insert(s, keys, {.inserted = is_first}).get().inserted, keys.type};
  if (distinct.size() == keys.size) {
    copy_bytes(s, distinct.data(), keys.data, keys.bytes());
  } else {
    static_cast<void>(copy_if(s, input_column{keys}, is_first, distinct.view()));
  }
  return distinct;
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

/// Writes the keys whose ids, from `known` on, are seen for the first time. It has room for them.
template <class Id>
void append_new(const column& keys, const Id* ids, std::size_t known, const mutable_column& all) {
  const auto append = [&](auto bytes) {
    const auto* from = static_cast<const std::byte*>(keys.data);
    auto* to = static_cast<std::byte*>(all.data);
    for (std::size_t row = 0, next = known; next < all.size; ++row) {
      std::memcpy(to + next * bytes, from + row * bytes, bytes);
      next += static_cast<std::size_t>(ids[row]) == next;
    }
  };
  cpu::visit_size(keys.type.bytes(), append);
}

}  // namespace

any_key_index::any_key_index(const stream& s, std::vector<row_type> types)
    : types_{std::move(types)},
      ids_{s, {packed_type("key_index", types_), id_type}},
      keys_{s, 0, ids_.type().key} {}

void any_key_index::encode(const stream& s, const key_columns& keys, const mutable_column& ids) {
  const ordered_call call{"encode", s};
  check_device(call, "index", device());
  check_keys(call, "keys", keys, types_);
  call.indices("ids", ids, size());
  call.holds("ids", ids, keys.rows());
  check_apart(call, "ids", ids, keys);
  call.run(keys.rows(), [&] {
    const std::size_t known = size();
    try {
      number_keys(s, keys, slice_of(ids, 0, keys.rows()));
    } catch (const error&) {
      if (size() > known) ids_.erase(s, slice_of(keys_.view(), known, size() - known));
      keys_.resize(s, known);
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
  const bool many_threads = keys.rows() > many_keys && cpu_threads() > 4;
  if (s.device().is_cuda() || many_threads || !(is_wide || size() + keys.rows() <= INT32_MAX))
    return number_together(s, keys, ids);

  // The first rows may well bring all keys.
  constexpr std::size_t lead = 1 << 15;
  in_slices(keys.rows(), keys.rows(), [&](std::size_t first, std::size_t count) {
    const packed_keys packed{s, slice_of(keys, first, count)};
    const std::size_t split = count > 4 * lead ? lead : count;
    number_in_order(s, slice_of(packed.rows, 0, split), slice_of(ids, first, split));
    if (split == count) return;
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
  try {
    keys_.resize(s, known + added);
  } catch (const out_of_memory&) {
    const index_array given{ids};
    for (std::size_t row = 0; row < keys.size; ++row) {
      if (std::cmp_greater_equal(given[row], known)) ids_.erase(s, slice_of(keys, row, 1));
    }
    throw;
  }
  if (added == keys.size) {
    copy_bytes(s, slice_of(keys_.view(), known, 0).data, keys.data, keys.bytes());
  } else if (ids.type == id_type) {
    append_new(keys, static_cast<const std::int64_t*>(ids.data), known, keys_.view());
  } else {
    append_new(keys, static_cast<const std::int32_t*>(ids.data), known, keys_.view());
  }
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
  in_slices(keys.rows(), keys.rows(), [&](std::size_t first, std::size_t count) {
    const packed_keys packed{s, slice_of(keys, first, count)};
    if (size() == 0 && first == 0) {
      fresh = distinct_of(s, packed.rows);
      return;
    }
    const mutable_column some = slice_of(ids, first, count);
    find_ids(s, ids_, packed.rows, some);
    add_missing(s, fresh, packed.rows, some);
  });
  if (fresh.size() == 0) return;
  ordered_call{"encode", s}.indices("ids", ids, size() + fresh.size());
  any_vector fresh_ids{s, fresh.size(), id_type};
  iota(s, fresh_ids.view(), static_cast<std::int64_t>(known));
  add_keys(s, fresh.view(), fresh_ids.view());
  fresh = {};
  fresh_ids = {};
  if (size() - known == keys.rows()) return iota(s, ids, static_cast<std::int64_t>(known));
  find_ids(s, ids_, keys, ids);
}

void any_key_index::add_keys(const stream& s, const column& fresh, const column& fresh_ids) {
  const std::size_t known = size();
  keys_.reserve(s, known + fresh.size);
  // All are new, so the table need not estimate how many are.
  const std::size_t room = ids_.capacity();
  if (known + fresh.size > room) ids_.reserve(s, std::max(known + fresh.size, 2 * room));
  static_cast<void>(ids_.insert(s, {fresh, fresh_ids}, {duplicates::any}));

  // Nothing throws from here on, so the table and the list always agree.
  keys_.resize(s, known + fresh.size);
  copy_bytes(s, slice_of(keys_.view(), known, 0).data, fresh.data, fresh.bytes());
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
    column all = keys_.view();
    if (types_.size() == 1 && types_[0].bytes() == all.type.bytes()) {
      all.type = types_[0];
      return gather(s, input_column{all}, ids, keys[0]);
    }
    if (size() <= ids.size) {
      const std::vector<any_vector> columns = this->keys(s);
      for (std::size_t i = 0; i < keys.size(); ++i)
        gather(s, input_column{columns[i].view()}, ids, keys[i]);
      return;
    }
    any_vector packed{s, ids.size, all.type};
    gather(s, input_column{all}, ids, packed.view());
    unpack_keys(s, packed.view(), {}, ids.size, keys);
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
  call.array("the index", keys_.view());
  std::vector<any_vector> columns = new_columns(s, size(), types_);
  call.run(size(), [&] { unpack_keys(s, keys_.view(), {}, size(), views_of(columns)); });
  return columns;
}

void any_key_index::clear(const stream& s) {
  ids_.clear(s);
  keys_.resize(s, 0);
}

}  // namespace bykey
