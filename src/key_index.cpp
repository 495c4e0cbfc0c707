#include <bykey/key_index.hpp>

#include <bykey/copy.hpp>
#include <bykey/unique.hpp>

#include "core/key_rows.hpp"
#include "packed_keys.hpp"

namespace bykey {
namespace {

using namespace detail;

constexpr row_type id_type = row_type_of<std::int64_t>;
constexpr std::int64_t no_id = -1;

/// Has `work` write 64-bit ids: to `ids` itself if it holds such.
void write_ids(const stream& s, const mutable_column& ids, std::size_t count,
               function_ref<void(const mutable_column&)> work) {
  if (ids.type == id_type) return work(ids);
  any_vector wide{s, count, id_type};
  work(wide.view());
  each_row(s, count, copy_index{index_array{wide.view()}, mutable_index_array{ids}});
}

/// The keys that have no id, in order. Waits.
any_vector missing_keys(const stream& s, const column& keys, const column& ids) {
  auto missing = new_output<flag>(s, keys.size);
  each_row(s, keys.size, flag_found{index_array{ids}, false, missing.data()});
  any_vector kept{s, keys.size, keys.type};
  kept.resize(s, copy_if(s, input_column{keys}, missing, kept.view()).get());
  return kept;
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
    const packed_keys packed{s, keys};
    write_ids(s, ids, keys.rows(), [&](const mutable_column& wide) {
      const std::size_t known = size();
      any_vector missing;
      if (known > 0) {
        ids_.find(s, packed.rows, {.values = wide, .fallback = &no_id});
        missing = missing_keys(s, packed.rows, wide);
        if (missing.size() == 0) return;
      }
      const any_vector fresh =
          std::move(unique(s, key_columns{known > 0 ? missing.view() : packed.rows}).keys[0]);
      call.indices("ids", ids, known + fresh.size());
      any_vector fresh_ids{s, fresh.size(), id_type};
      iota(s, fresh_ids.view(), static_cast<std::int64_t>(known));
      keys_.reserve(s, known + fresh.size());
      static_cast<void>(ids_.insert(s, {fresh.view(), fresh_ids.view()}, {duplicates::any}));

      // Nothing throws from here on, so the table and the list always agree.
      keys_.resize(s, known + fresh.size());
      copy_bytes(s, keys_.data<std::byte>() + known * keys_.type().bytes(), fresh.data(),
                 fresh.view().bytes());
      ids_.find(s, packed.rows, {.values = wide});
    });
  });
}

void any_key_index::lookup(const stream& s, const key_columns& keys,
                           const mutable_column& ids) const {
  const ordered_call call{"lookup", s};
  check_device(call, "index", device());
  check_keys(call, "keys", keys, types_);
  check_row_output(call, "ids", ids, keys.rows(), size());
  check_apart(call, "ids", ids, keys);
  call.run(keys.rows(), [&] {
    write_ids(s, ids, keys.rows(), [&](const mutable_column& wide) {
      ids_.find(s, packed_keys{s, keys}.rows, {.values = wide, .fallback = &no_id});
    });
  });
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
