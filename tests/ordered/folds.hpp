// Runs every call of the scan family on one input, against the serial loops.
#pragma once

#include "reference.hpp"

// Each including file gets its own copy, as g++ and nvcc give these different meanings.
namespace {

template <class Key, class T, class Operator>
void check_folds(const bk::stream& s, bk::span<const Key> keys, bk::span<const T> values,
                 const T& initial, const Operator& op) {
  const std::vector<Key> host_keys = bk::to_host(s, keys);
  const std::vector<T> host = bk::to_host(s, values);

  const auto whole =
      reference::fold(host, {0, static_cast<std::int64_t>(host.size())}, initial, op);
  REQUIRE_THAT(bk::inclusive_scan(s, values, op), bt::bitwise_equals(s, whole.inclusive));
  REQUIRE_THAT(bk::exclusive_scan(s, values, initial, op), bt::bitwise_equals(s, whole.exclusive));
  REQUIRE_THAT(std::vector{bk::reduce(s, values, initial, op).get()},
               bt::bitwise_equals(s, whole.segments));

  const std::vector<std::int64_t> offsets = reference::run_offsets(host_keys);
  const auto runs = reference::fold(host, offsets, initial, op);
  REQUIRE_THAT(bk::inclusive_scan_by_key(s, keys, values, op),
               bt::bitwise_equals(s, runs.inclusive));
  REQUIRE_THAT(bk::exclusive_scan_by_key(s, keys, values, initial, op),
               bt::bitwise_equals(s, runs.exclusive));
  REQUIRE_THAT(bk::segmented_reduce(s, values, bk::vector{s, offsets}, initial, op),
               bt::bitwise_equals(s, runs.segments));
  const auto [run_keys, totals] = bk::reduce_by_key(s, keys, values, op);
  REQUIRE_THAT(run_keys, bt::bitwise_equals(s, reference::firsts(host_keys, offsets)));
  REQUIRE_THAT(totals, bt::bitwise_equals(s, runs.totals));
}

/// On the first `size` rows, for each of `sizes`, in runs of 1 to `longest` rows.
template <class T, class Operator>
void check_folds(const bk::stream& s, const bk::vector<T>& values,
                 const std::vector<std::size_t>& sizes, std::size_t longest, const Operator& op) {
  const auto keys = bt::runs<int>(s, values.size(), longest, 1, longest);
  const T initial = values.get(s, values.size() - 1);
  for (const std::size_t size : sizes) {
    CAPTURE(size, longest);
    check_folds(s, keys.slice(0, size), values.slice(0, size), initial, op);
  }
}

}  // namespace
