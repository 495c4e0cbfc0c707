#pragma once

#include <cstddef>
#include <utility>

#include <bykey/basic_table.hpp>

namespace bykey {

/// A map from keys to values. Use it as `hash_map` or `static_map`.
template <class Key, class Value, class Policy, bool Grows>
class basic_map : public basic_table<Key, Value, Policy, Grows> {
  using base = basic_table<Key, Value, Policy, Grows>;
  using keys_in = span<const Key>;
  using values_in = span<const Value>;
  using pairs_in = span<const std::pair<Key, Value>>;

 public:
  using mapped_type = Value;
  using base::base;
  using base::untyped;
  using typename base::counts;

  struct find_result {
    vector<Value> values;
    vector<flag> found;
  };
  struct insert_and_find_result {
    vector<Value> values;
    vector<flag> inserted;
    pending<insert_counts> counts;
  };

  /// Adds the keys that are absent; of equal keys in the batch the first wins. A growing map waits
  /// if the batch might not fit.
  counts insert(const stream& s, keys_in keys, values_in values, duplicates rule = {}) {
    return untyped().insert(s, {keys, values}, {rule});
  }
  counts insert(const stream& s, pairs_in pairs, duplicates rule = {}) {
    return untyped().insert(s, rows_of(pairs), {rule});
  }

  /// As `insert`, for the rows whose flag in `mask` is set.
  counts insert_if(const stream& s, keys_in keys, values_in values, column mask,
                   duplicates rule = {}) {
    return untyped().insert(s, {keys, values}, {rule, mask});
  }
  counts insert_if(const stream& s, pairs_in pairs, column mask, duplicates rule = {}) {
    return untyped().insert(s, rows_of(pairs), {rule, mask});
  }

  /// As `insert`, but replaces the values of keys that are present; the last of equal keys wins.
  counts insert_or_assign(const stream& s, keys_in keys, values_in values, duplicates rule = {}) {
    return untyped().insert_or_assign(s, {keys, values}, {rule});
  }
  counts insert_or_assign(const stream& s, pairs_in pairs, duplicates rule = {}) {
    return untyped().insert_or_assign(s, rows_of(pairs), {rule});
  }

  /// As `insert`, but a key that is present gets `function(stored, value)`, which must be
  /// associative and commutative. `plus`, `minimum` and `maximum` on numbers and rows of them reach
  /// the GPU from any file; anything else throws there unless nvcc compiles the caller.
  template <class Operator, class Compiler = detail::this_compiler>
  counts insert_or_apply(const stream& s, keys_in keys, values_in values,
                         const Operator& function) {
    return apply<Compiler>(s, {keys, values}, function);
  }
  template <class Operator, class Compiler = detail::this_compiler>
  counts insert_or_apply(const stream& s, pairs_in pairs, const Operator& function) {
    return apply<Compiler>(s, rows_of(pairs), function);
  }

  /// As `insert`. Also gives, for each row, the value that the map now has for its key (zeros if
  /// the key was rejected), and whether that row brought the key in.
  [[nodiscard]] insert_and_find_result insert_and_find(const stream& s, keys_in keys,
                                                       values_in values) {
    vector<Value> stored{s, keys.size(), uninitialized};
    vector<flag> inserted{s, keys.size(), uninitialized};
    counts totals = insert_and_find(s, keys, values, into(stored, inserted));
    return {std::move(stored), std::move(inserted), std::move(totals)};
  }
  template <class Flag>
  counts insert_and_find(const stream& s, keys_in keys, values_in values,
                         outputs<Value, Flag> out) {
    return untyped().insert_and_find(s, {keys, values}, std::get<0>(out.spans),
                                     {.inserted = std::get<1>(out.spans)});
  }
  template <class Flag>
  counts insert_and_find(const stream& s, pairs_in pairs, outputs<Value, Flag> out) {
    return untyped().insert_and_find(s, rows_of(pairs), std::get<0>(out.spans),
                                     {.inserted = std::get<1>(out.spans)});
  }

  /// Each key's value, or `fallback`, and whether it was found.
  find_result find(const stream& s, keys_in keys, const Value& fallback = {}) const {
    find_result result = results_for(s, keys);
    find(s, keys, into(result.values, result.found), fallback);
    return result;
  }
  /// `out` is `into(values, found)` or `into(values)`.
  template <class... Flag>
  void find(const stream& s, keys_in keys, outputs<Value, Flag...> out,
            const Value& fallback = {}) const {
    untyped().find(s, keys, options_for(out, fallback, {}));
  }

  /// As `find`, but a key whose flag in `mask` is clear counts as a miss.
  find_result find_if(const stream& s, keys_in keys, column mask,
                      const Value& fallback = {}) const {
    find_result result = results_for(s, keys);
    find_if(s, keys, mask, into(result.values, result.found), fallback);
    return result;
  }
  template <class... Flag>
  void find_if(const stream& s, keys_in keys, column mask, outputs<Value, Flag...> out,
               const Value& fallback = {}) const {
    untyped().find(s, keys, options_for(out, fallback, mask));
  }

  /// All keys and their values, in no set order. Waits for the size.
  std::pair<vector<Key>, vector<Value>> items(const stream& s) const {
    const std::size_t count = this->size(s).get();
    std::pair all{vector<Key>{s, count, uninitialized}, vector<Value>{s, count, uninitialized}};
    items(s, into(all.first, all.second));
    return all;
  }
  /// Returns their number. Outputs that are too short make the next `get` or `wait` throw.
  pending<std::size_t> items(const stream& s, outputs<Key, Value> out) const {
    return untyped().items(s, std::get<0>(out.spans), std::get<1>(out.spans));
  }

 private:
  static table_rows rows_of(pairs_in pairs) {
    return {pairs, (sizeof(Key) + alignof(Value) - 1) / alignof(Value) * alignof(Value)};
  }

  static find_result results_for(const stream& s, keys_in keys) {
    return {{s, keys.size(), uninitialized}, {s, keys.size(), uninitialized}};
  }

  template <class... Flag>
  static lookup_options options_for(outputs<Value, Flag...> out, const Value& fallback,
                                    std::optional<column> mask) {
    static_assert(sizeof...(Flag) <= 1, "find writes values, and flags if asked");
    lookup_options options{.values = std::get<0>(out.spans), .fallback = &fallback, .mask = mask};
    if constexpr (sizeof...(Flag) == 1) options.found = std::get<1>(out.spans);
    return options;
  }

  template <class Compiler, class Operator>
  counts apply(const stream& s, const table_rows& rows, const Operator& function) {
    if constexpr (detail::builtin_operator<Operator> &&
                  row_type_of<Value>.element > element_type::boolean) {
      return untyped().insert_or_apply(s, rows, Operator::code);
    } else {
      return untyped().insert_or_apply(s, rows, detail::user_combiner<Value, Compiler>(function));
    }
  }
};

/// A map that grows as needed.
template <class Key, class Value, class Policy = table_policy<>>
using hash_map = basic_map<Key, Value, Policy, true>;

/// A map of fixed capacity. It never grows or waits, so its `into` calls can be captured in a CUDA
/// graph. Once full it rejects new keys, and counts them.
template <class Key, class Value, class Policy = table_policy<>>
using static_map = basic_map<Key, Value, Policy, false>;

}  // namespace bykey
