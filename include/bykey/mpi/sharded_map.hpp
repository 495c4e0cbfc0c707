// Maps and sets over many ranks, with the calls of `hash_map` and `hash_set`. `sharded_table` says
// what holds for all of them.
#pragma once

#include <cstddef>
#include <utility>

#include <bykey/hash_map.hpp>
#include <bykey/mpi/sharded_table.hpp>

namespace bykey::mpi {

/// The base of `sharded_map` and `sharded_set`.
template <class Key, class Value>
class basic_sharded_table {
  using types = bykey::detail::table_types<Key, Value, table_policy<>>;

 public:
  using key_type = Key;

  /// An empty table with room for about `capacity` keys in all.
  basic_sharded_table(const stream& s, const team& ranks, std::size_t capacity = 0,
                      table_options options = {})
      : table_{s, ranks, types::type(true), capacity, options} {}

  /// Whether each of this rank's keys is present.
  vector<flag> contains(const stream& s, span<const Key> keys) const {
    vector<flag> found;
    table_.ranks().together([&] { found = {s, keys.size(), uninitialized}; });
    contains(s, keys, into(found));
    return found;
  }
  template <class Flag>
  void contains(const stream& s, span<const Key> keys, outputs<Flag> out) const {
    table_.find(s, keys, {.found = std::get<0>(out.spans)});
  }

  /// How many of all ranks' keys are present, each copy counted.
  pending<std::size_t> count(const stream& s, span<const Key> keys) const {
    return table_.count(s, keys);
  }
  /// Returns how many keys it removed on all ranks.
  pending<std::size_t> erase(const stream& s, span<const Key> keys) {
    return table_.erase(s, keys);
  }
  /// The number of keys on all ranks.
  pending<std::size_t> size(const stream& s) const { return table_.size(s); }
  /// Removes all keys, and keeps the memory.
  void clear(const stream& s) { table_.clear(s); }
  /// Makes room for about `capacity` keys in all.
  void reserve(const stream& s, std::size_t capacity) { table_.reserve(s, capacity); }

  /// The same table with run-time types.
  sharded_table& untyped() { return table_; }
  const sharded_table& untyped() const { return table_; }

 private:
  sharded_table table_;
};

/// A set whose keys are spread over the ranks of a team.
template <class Key>
class sharded_set : public basic_sharded_table<Key, void> {
 public:
  using basic_sharded_table<Key, void>::basic_sharded_table;

  /// Adds the keys that are absent.
  pending<insert_counts> insert(const stream& s, span<const Key> keys) {
    return this->untyped().insert(s, column{keys});
  }

  /// The keys that this rank owns, in no set order. Not collective.
  vector<Key> items(const stream& s) const {
    const table& shard = this->untyped().shard();
    vector<Key> keys{s, shard.size(s).get(), uninitialized};
    shard.items(s, keys);
    return keys;
  }
};

/// A map whose keys are spread over the ranks of a team.
template <class Key, class Value>
class sharded_map : public basic_sharded_table<Key, Value> {
  using base = basic_sharded_table<Key, Value>;
  using keys_in = span<const Key>;
  using values_in = span<const Value>;
  using counts = pending<insert_counts>;

 public:
  using mapped_type = Value;
  using base::base;
  using base::untyped;

  struct find_result {
    vector<Value> values;
    vector<flag> found;
  };

  /// Adds the keys that are absent. Of equal keys, the first of the lowest rank wins.
  counts insert(const stream& s, keys_in keys, values_in values, duplicates rule = {}) {
    return untyped().insert(s, {keys, values}, rule);
  }
  /// As `insert`, but replaces values. Of equal keys, the last of the highest rank wins.
  counts insert_or_assign(const stream& s, keys_in keys, values_in values, duplicates rule = {}) {
    return untyped().insert_or_assign(s, {keys, values}, rule);
  }
  /// As `hash_map::insert_or_apply`. All ranks pass the same function.
  template <class Operator, class Compiler = bykey::detail::this_compiler>
  counts insert_or_apply(const stream& s, keys_in keys, values_in values,
                         const Operator& function) {
    if constexpr (bykey::detail::builtin_operator<Operator> &&
                  row_type_of<Value>.element > element_type::boolean) {
      return untyped().insert_or_apply(s, {keys, values}, Operator::code);
    } else {
      return untyped().insert_or_apply(s, {keys, values},
                                       bykey::detail::user_combiner<Value, Compiler>(function));
    }
  }

  /// The value of each of this rank's keys, or `fallback`, and whether it was found.
  find_result find(const stream& s, keys_in keys, const Value& fallback = {}) const {
    find_result result;
    untyped().ranks().together(
        [&] { result = {{s, keys.size(), uninitialized}, {s, keys.size(), uninitialized}}; });
    find(s, keys, into(result.values, result.found), fallback);
    return result;
  }
  /// `out` is `into(values, found)` or `into(values)`.
  template <class... Flag>
    requires(sizeof...(Flag) <= 1)
  void find(const stream& s, keys_in keys, outputs<Value, Flag...> out,
            const Value& fallback = {}) const {
    lookup_options options{.values = std::get<0>(out.spans), .fallback = &fallback};
    if constexpr (sizeof...(Flag) == 1) options.found = std::get<1>(out.spans);
    untyped().find(s, keys, options);
  }

  /// The keys that this rank owns and their values, in no set order. Not collective.
  std::pair<vector<Key>, vector<Value>> items(const stream& s) const {
    const table& shard = untyped().shard();
    const std::size_t size = shard.size(s).get();
    std::pair all{vector<Key>{s, size, uninitialized}, vector<Value>{s, size, uninitialized}};
    shard.items(s, all.first, mutable_column{all.second});
    return all;
  }
};

}  // namespace bykey::mpi
