#pragma once

#include <cstddef>
#include <utility>

#include <bykey/basic_table.hpp>

namespace bykey {

/// A set of keys. Use it as `hash_set` or `static_set`.
template <class Key, class Policy, bool Grows>
class basic_set : public basic_table<Key, void, Policy, Grows> {
  using base = basic_table<Key, void, Policy, Grows>;

 public:
  using base::base;
  using base::untyped;
  using typename base::counts;

  struct insert_and_find_result {
    vector<flag> inserted;
    pending<insert_counts> counts;
  };

  /// Adds the keys that are absent. A growing set waits if the batch might not fit.
  counts insert(const stream& s, span<const Key> keys) { return untyped().insert(s, column{keys}); }

  /// As `insert`, for the keys whose flag in `mask` is set.
  counts insert_if(const stream& s, span<const Key> keys, column mask) {
    return untyped().insert(s, column{keys}, {.mask = mask});
  }

  /// As `insert`. Also gives, for each row, whether it brought its key in: the first of its equals.
  [[nodiscard]] insert_and_find_result insert_and_find(const stream& s, span<const Key> keys) {
    vector<flag> inserted{s, keys.size(), uninitialized};
    counts totals = insert_and_find(s, keys, into(inserted));
    return {std::move(inserted), std::move(totals)};
  }
  template <class Flag>
  counts insert_and_find(const stream& s, span<const Key> keys, outputs<Flag> out) {
    return untyped().insert(s, column{keys}, {.inserted = std::get<0>(out.spans)});
  }

  /// All keys, in no set order. Waits for the size.
  vector<Key> items(const stream& s) const {
    vector<Key> keys{s, this->size(s).get(), uninitialized};
    items(s, into(keys));
    return keys;
  }
  /// Returns their number. An output that is too short makes the next `get` or `wait` throw.
  pending<std::size_t> items(const stream& s, outputs<Key> out) const {
    return untyped().items(s, std::get<0>(out.spans));
  }
};

/// A set that grows as needed.
template <class Key, class Policy = table_policy<>>
using hash_set = basic_set<Key, Policy, true>;

/// A set of fixed capacity; see `static_map`.
template <class Key, class Policy = table_policy<>>
using static_set = basic_set<Key, Policy, false>;

}  // namespace bykey
