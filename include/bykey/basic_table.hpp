// The typed calls that maps and sets share.
#pragma once

#include <cstddef>
#include <type_traits>

#include <bykey/core/table_slots.hpp>
#include <bykey/runtime/into.hpp>
#include <bykey/runtime/vector.hpp>
#include <bykey/table_view.hpp>

namespace bykey {

/// The counts of a static table's insert, which may have rejected keys.
struct [[nodiscard]] static_insert_counts : pending<insert_counts> {
  static_insert_counts(pending<insert_counts>&& counts) : pending{std::move(counts)} {}
};

namespace detail {

template <class Key, class Value, class Function>
struct visit_bucket {
  BYKEY_HOST_DEVICE void operator()(std::size_t index) const {
    const std::size_t bucket = slots.listed(index);
    for (std::uint32_t used = slots.occupied(bucket); used != 0; used &= used - 1) {
      raw_object<Key> key;
      slots.read_key(bucket, lowest_bit(used), cell_of(key.object));
      if constexpr (std::is_void_v<Value>) {
        function(key.object);
      } else {
        raw_object<Value> value;
        cell_of(value.object).assign(slots.value_at(bucket, lowest_bit(used)));
        function(key.object, value.object);
      }
    }
  }

  slot_reader slots;
  Function function;
};

}  // namespace detail

/// The base of `hash_map`, `hash_set`, `static_map` and `static_set`. `table` says what holds for
/// all calls. None of these waits, unless it says so.
template <class Key, class Value, class Policy, bool Grows>
class basic_table {
  using types = detail::table_types<Key, Value, Policy>;

 public:
  using key_type = Key;
  /// What inserts return. `.get()` waits and gives the `insert_counts`.
  using counts = std::conditional_t<Grows, pending<insert_counts>, static_insert_counts>;
  using view_type = table_view<Key, Value, Policy, true>;
  using const_view_type = table_view<Key, Value, Policy, false>;

  /// An empty table on the stream's device, which takes any `capacity` keys.
  template <class Compiler = detail::this_compiler>
  basic_table(const stream& s, std::size_t capacity, table_options options = {})
      : table_{s, types::type(Grows), capacity, options,
               types::template policy_on<Compiler>(s.device())} {}
  template <class Compiler = detail::this_compiler>
    requires Grows
  explicit basic_table(const stream& s)
      : table_{s, types::type(Grows), 0, {}, types::template policy_on<Compiler>(s.device())} {}

  /// Whether each key is present.
  vector<flag> contains(const stream& s, span<const Key> keys) const {
    vector<flag> found{s, keys.size(), uninitialized};
    contains(s, keys, into(found));
    return found;
  }
  template <class Flag>
  void contains(const stream& s, span<const Key> keys, outputs<Flag> out) const {
    table_.find(s, keys, {.found = std::get<0>(out.spans)});
  }

  /// As `contains`, but false for each key whose flag in `mask` is clear.
  vector<flag> contains_if(const stream& s, span<const Key> keys, column mask) const {
    vector<flag> found{s, keys.size(), uninitialized};
    contains_if(s, keys, mask, into(found));
    return found;
  }
  template <class Flag>
  void contains_if(const stream& s, span<const Key> keys, column mask, outputs<Flag> out) const {
    table_.find(s, keys, {.found = std::get<0>(out.spans), .mask = mask});
  }

  /// How many of `keys` are present, each copy counted.
  pending<std::size_t> count(const stream& s, span<const Key> keys) const {
    return table_.count(s, keys);
  }
  /// Returns how many keys it removed.
  pending<std::size_t> erase(const stream& s, span<const Key> keys) {
    return table_.erase(s, keys);
  }

  /// Calls `function(key, value)`, or `function(key)` for a set, for each item, in parallel. It is
  /// compiled as the body of `for_each_index` is.
  template <class Function, class Compiler = detail::this_compiler>
  void for_each(const stream& s, const Function& function) const {
    const detail::slot_reader slots{table_.ref_for_reading(s)};
    detail::run_for_each_index<Compiler>(
        "for_each", s, slots.buckets(),
        detail::visit_bucket<Key, Value, Function>{slots, function});
  }

  pending<std::size_t> size(const stream& s) const { return table_.size(s); }
  /// The rows that an empty table takes without growing or rejecting one.
  std::size_t capacity() const { return table_.capacity(); }
  /// The memory that the table takes on its device.
  std::size_t bytes() const { return table_.bytes(); }
  bykey::device device() const { return table_.device(); }

  /// Removes all keys, and keeps the memory.
  void clear(const stream& s) { table_.clear(s); }
  /// Raises the capacity to at least `capacity`.
  void reserve(const stream& s, std::size_t capacity) { table_.reserve(s, capacity); }
  /// Rebuilds the table for `capacity` keys or its size, whichever is larger. Waits.
  void rehash(const stream& s, std::size_t capacity = 0) { table_.rehash(s, capacity); }

  /// For a kernel on `s`, or for CPU threads.
  view_type view(const stream& s) { return view_type{table_.ref_for_writing(s)}; }
  const_view_type view(const stream& s) const { return const_view_type{table_.ref_for_reading(s)}; }

  /// The same table with run-time types.
  table& untyped() { return table_; }
  const table& untyped() const { return table_; }

 private:
  table table_;
};

}  // namespace bykey
