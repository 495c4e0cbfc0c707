// Serial loops that say what the calls on ordered data must give.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include <bykey/bykey.hpp>
#include <bykey/testing.hpp>

namespace bk = bykey;
namespace bt = bykey::testing;

namespace reference {

template <class T>
inline constexpr bool is_float = bk::is_floating(bk::row_type_of<T>.element);

/// NaN is above every number, and rows compare from their first element.
template <class Key>
bool less(const Key& a, const Key& b) {
  if constexpr (requires { a.begin(); }) {
    return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(),
                                        less<typename Key::value_type>);
  } else if constexpr (is_float<Key>) {
    return a < b || (a <= a && !(b <= b));
  } else {
    return a < b;
  }
}

template <class Key>
bool equal(const Key& a, const Key& b) {
  return !less(a, b) && !less(b, a);
}

/// Where each run starts, and then the size.
template <class Key, class Equal = bool (*)(const Key&, const Key&)>
std::vector<std::int64_t> run_offsets(const std::vector<Key>& keys, Equal same = equal<Key>) {
  std::vector<std::int64_t> offsets;
  for (std::size_t i = 0; i <= keys.size(); ++i) {
    if (i == 0 || i == keys.size() || !same(keys[i - 1], keys[i])) offsets.push_back(i);
  }
  return offsets;
}

template <class T>
std::vector<T> pick(const std::vector<T>& values, const std::vector<std::int64_t>& rows) {
  std::vector<T> picked;
  picked.reserve(rows.size());
  for (const std::int64_t row : rows) picked.push_back(values[row]);
  return picked;
}

/// The first row of each run.
template <class T>
std::vector<T> firsts(const std::vector<T>& values, std::vector<std::int64_t> offsets) {
  offsets.pop_back();
  return pick(values, offsets);
}

template <class T>
struct folds {
  std::vector<T> inclusive, exclusive;
  /// For each segment that has rows; and for each segment, from the initial value.
  std::vector<T> totals, segments;
};

template <class T, class Operator>
folds<T> fold(const std::vector<T>& values, const std::vector<std::int64_t>& offsets,
              const T& initial, const Operator& op) {
  folds<T> all;
  for (std::size_t run = 0; run + 1 < offsets.size(); ++run) {
    T before = initial;
    for (std::int64_t i = offsets[run]; i < offsets[run + 1]; ++i) {
      all.inclusive.push_back(i == offsets[run] ? values[i] : op(all.inclusive.back(), values[i]));
      all.exclusive.push_back(before);
      before = op(before, values[i]);
    }
    if (offsets[run] < offsets[run + 1]) all.totals.push_back(all.inclusive.back());
    all.segments.push_back(before);
  }
  return all;
}

template <class Key>
std::vector<std::int64_t> argsort(const std::vector<Key>& keys, bk::sort_order order) {
  std::vector<std::int64_t> rows(keys.size());
  std::iota(rows.begin(), rows.end(), 0);
  const Key* key = keys.data();
  std::stable_sort(rows.data(), rows.data() + rows.size(), [=](std::int64_t a, std::int64_t b) {
    return order == bk::sort_order::ascending ? less(key[a], key[b]) : less(key[b], key[a]);
  });
  return rows;
}

}  // namespace reference

/// Each of `sizes`, with the size before it and the one after.
inline std::vector<std::size_t> around(const std::vector<std::size_t>& sizes) {
  std::vector<std::size_t> all;
  for (const std::size_t size : sizes) all.insert(all.end(), {size - 1, size, size + 1});
  return all;
}

/// Sets the number of CPU threads for a scope.
struct thread_count {
  explicit thread_count(std::size_t count) { bk::set_cpu_threads(count); }
  thread_count(const thread_count&) = delete;
  ~thread_count() { bk::set_cpu_threads(0); }
};

#define CHECK_REFUSED(call, text)                  \
  CHECK_THROWS_MATCHES(call, bk::invalid_argument, \
                       Catch::Matchers::MessageMatches(Catch::Matchers::ContainsSubstring(text)))
