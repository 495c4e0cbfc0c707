// Unique, group-by and join over the batches of all ranks, laid end to end in rank order. Row
// numbers count through all batches. Each rank gets those groups or pairs of one process's result
// whose keys it owns, in the same order. All are collective, and wait.
#pragma once

#include <utility>
#include <vector>

#include <bykey/group_by.hpp>
#include <bykey/join.hpp>
#include <bykey/mpi/team.hpp>
#include <bykey/unique.hpp>

namespace bykey::mpi {

/// `inverse` is for this rank's rows, and counts through the `keys` of all ranks in rank order.
[[nodiscard]] any_unique_result unique(const stream& s, const team& ranks, const key_columns& keys,
                                       const unique_options& options = {});

[[nodiscard]] any_groups group_by(const stream& s, const team& ranks, const key_columns& keys,
                                  const std::vector<aggregate>& aggregates,
                                  const group_options& options = {});

[[nodiscard]] join_result inner_join(const stream& s, const team& ranks, const key_columns& left,
                                     const key_columns& right);

// The same on typed arrays.

template <keys_like Keys>
[[nodiscard]] unique_result<key_of<Keys>> unique(const stream& s, const team& ranks,
                                                 const Keys& keys,
                                                 const unique_options& options = {}) {
  any_unique_result found = mpi::unique(s, ranks, key_columns{keys}, options);
  return {bykey::detail::key_traits<key_of<Keys>>::adopt(std::move(found.keys)),
          std::move(found.first), std::move(found.inverse), std::move(found.counts)};
}

template <keys_like Keys, class... Result>
[[nodiscard]] groups<key_of<Keys>, Result...> group_by(
    const stream& s, const team& ranks, const Keys& keys, const group_options& options,
    const typed_aggregate<Result>&... aggregates) {
  return bykey::detail::adopt_groups<key_of<Keys>, Result...>(
      mpi::group_by(s, ranks, key_columns{keys}, std::vector<aggregate>{aggregates...}, options));
}

template <keys_like Keys, class... Result>
[[nodiscard]] groups<key_of<Keys>, Result...> group_by(
    const stream& s, const team& ranks, const Keys& keys,
    const typed_aggregate<Result>&... aggregates) {
  return mpi::group_by(s, ranks, keys, group_options{}, aggregates...);
}

}  // namespace bykey::mpi
