#include "key_lookup.hpp"

#include <algorithm>

#include <bykey/copy.hpp>
#include <bykey/reduce.hpp>

#include "packed_keys.hpp"

namespace bykey::detail {
namespace {

struct key_range {
  std::uint64_t low;
  /// The highest key less the lowest.
  std::uint64_t extent;
};

template <class Key>
key_range range_of(const stream& s, const column& keys, std::size_t count) {
  using limits = std::numeric_limits<Key>;
  const span<const Key> some{static_cast<const Key*>(keys.data), count, s.device()};
  auto ends = new_output<Key>(s, 2);
  reduce(s, some, into(ends.slice(0, 1)), limits::max(), minimum{});
  reduce(s, some, into(ends.slice(1, 1)), limits::min(), maximum{});
  const std::vector<Key> host = ends.to_host(s);
  const auto low = static_cast<std::uint64_t>(host[0]);
  return {low, static_cast<std::uint64_t>(host[1]) - low};
}

/// An array of this many slots is smaller than the table would be, or small outright. On the GPU it
/// must also fit the L2 cache: past that, a table's partitioned passes win.
std::size_t most_dense_slots(device where, std::size_t keys) {
  const std::size_t slots =
      std::max<std::size_t>(4 * keys, std::min<std::size_t>(64 * keys, 1 << 16));
  return where.is_cuda() ? std::min<std::size_t>(slots, 1 << 23) : slots;
}

}  // namespace

key_lookup::key_lookup(const stream& s, const column& keys, keys_are kind)
    : found_type_{index_type(keys.size)} {
  if (index_densely(s, keys, kind)) return;
  const bool distinct = kind == keys_are::distinct;
  table_type type{.key = keys.type, .grows = !distinct};
  table_rows rows{keys};
  any_vector numbers;
  if (kind != keys_are::members) {
    numbers = {s, keys.size, found_type_};
    iota(s, numbers.view());
    type.value = found_type_;
    rows.values = numbers.view();
  }
  table_.emplace(s, type, distinct ? keys.size : 0);
  const pending<insert_counts> counts = table_->insert(s, rows, {duplicates::any});
  if (kind == keys_are::any) repeats_ = counts.get().present > 0;
}

bool key_lookup::index_densely(const stream& s, const column& keys, keys_are kind) {
  if (keys.type.element == element_type::opaque || keys.size == 0 || keys.size > INT32_MAX) {
    return false;
  }
  const std::size_t most = most_dense_slots(s.device(), keys.size);
  const auto measure = keys.type.bytes() == 4 ? range_of<std::int32_t> : range_of<std::int64_t>;
  // The first few keys mostly show that the range is too wide.
  constexpr std::size_t few = 1024;
  const bool large = keys.size > (s.device().is_cuda() ? std::size_t{1} << 22 : 16 * few);
  if (large && measure(s, keys, few).extent >= most) return false;
  const key_range range = measure(s, keys, keys.size);
  if (range.extent >= most) return false;

  slots_ = {s, range.extent + 2, -1};
  dense_ = {slots_.data(), range.low, range.extent + 1};
  each_row(s, keys.size, dense_insert{dense_, index_array{keys}});
  repeats_ = keys.size > dense_.range;
  if (kind == keys_are::any && !repeats_) {
    vector<std::uint32_t> repeats{s, 1};
    each_row(s, keys.size, dense_find_repeat{dense_, index_array{keys}, repeats.data()});
    repeats_ = repeats.get(s, 0) != 0;
  }
  return true;
}

template <class Result>
void key_lookup::find_densely(const stream& s, const column& queries, void* results) const {
  slots_.owner()->use_on(s);
  const auto run = [&]<class Key>(Key) {
    each_row(s, queries.size,
             dense_find<Key, Result>{dense_, static_cast<const Key*>(queries.data),
                                     static_cast<Result*>(results)});
  };
  queries.type.bytes() == 4 ? run(std::int32_t{}) : run(std::int64_t{});
}

void key_lookup::find(const stream& s, const column& queries, const mutable_column& rows) const {
  if (!table_) {
    if (rows.type.bytes() == 4) return find_densely<std::int32_t>(s, queries, rows.data);
    return find_densely<std::int64_t>(s, queries, rows.data);
  }
  if (rows.type != found_type_) {
    const any_vector narrow = find(s, queries);
    return each_row(s, queries.size,
                    copy_index{index_array{narrow.view()}, mutable_index_array{rows}});
  }
  constexpr std::int64_t no_row = -1;
  table_->find(s, queries, {.values = rows, .fallback = &no_row});
}

any_vector key_lookup::find(const stream& s, const column& queries) const {
  any_vector rows{s, queries.size, found_type_};
  find(s, queries, rows.view());
  return rows;
}

void key_lookup::contains(const stream& s, const column& queries,
                          const mutable_column& flags) const {
  if (!table_) return find_densely<flag>(s, queries, flags.data);
  table_->find(s, queries, {.found = flags});
}

}  // namespace bykey::detail
