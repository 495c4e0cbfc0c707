// Aggregates for each distinct key of unsorted data. Every form waits.
#pragma once

#include <cstddef>
#include <tuple>
#include <vector>

#include <bykey/aggregates.hpp>
#include <bykey/key_columns.hpp>

namespace bykey {

struct group_options {
  bykey::order order = order::first_seen;
  /// Gives floating-point sums, means and variances the same bits on every run and back end.
  bool reproducible = false;
  group_tuning tuning = {};
};

/// One row for each group.
struct any_groups {
  /// One for each key column.
  std::vector<any_vector> keys;
  /// One for each aggregate, of its `result_type`.
  std::vector<any_vector> values;
};

[[nodiscard]] any_groups group_by(const stream& s, const key_columns& keys,
                                  const std::vector<aggregate>& aggregates,
                                  const group_options& options = {});

/// Writes the key columns and then the aggregates to `out`, and returns the number of groups. If an
/// output is too short, it throws and writes nothing.
std::size_t group_by(const stream& s, const key_columns& keys,
                     const std::vector<aggregate>& aggregates,
                     const std::vector<mutable_column>& out, const group_options& options = {});

// The same on typed arrays. The aggregates come last, since there may be any number of them.

/// The keys, and then a vector for each aggregate.
template <class Key, class... Result>
using groups = std::tuple<key_vectors<Key>, vector<Result>...>;

namespace detail {

template <class Key, class... Result>
groups<Key, Result...> adopt_groups(any_groups found) {
  [[maybe_unused]] auto next = found.values.begin();
  return groups<Key, Result...>{key_traits<Key>::adopt(std::move(found.keys)),
                                std::move(*next++).template as<Result>()...};
}

}  // namespace detail

template <keys_like Keys, class... Result>
[[nodiscard]] groups<key_of<Keys>, Result...> group_by(
    const stream& s, const Keys& keys, const group_options& options,
    const typed_aggregate<Result>&... aggregates) {
  return detail::adopt_groups<key_of<Keys>, Result...>(
      group_by(s, key_columns{keys}, std::vector<aggregate>{aggregates...}, options));
}

template <keys_like Keys, class... Result>
[[nodiscard]] groups<key_of<Keys>, Result...> group_by(
    const stream& s, const Keys& keys, const typed_aggregate<Result>&... aggregates) {
  return bykey::group_by(s, keys, group_options{}, aggregates...);
}

template <keys_like Keys, class... Output, class... Result>
std::size_t group_by(const stream& s, const Keys& keys, outputs<Output...> out,
                     const group_options& options, const typed_aggregate<Result>&... aggregates) {
  return group_by(s, key_columns{keys}, std::vector<aggregate>{aggregates...},
                  detail::columns_of(out), options);
}

}  // namespace bykey
