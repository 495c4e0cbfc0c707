#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <vector>

#include <bykey/bykey.hpp>
#include <bykey/testing.hpp>

/// Runs the rest of the test through each plan, and gives a `group_tuning` for it.
#define EVERY_GROUP_PLAN()                                                                         \
  bykey::group_tuning {                                                                            \
    GENERATE(bykey::group_plan::automatic, bykey::group_plan::direct, bykey::group_plan::one_pass, \
             bykey::group_plan::two_passes, bykey::group_plan::sliced)                             \
  }

namespace bk = bykey;
namespace agg = bykey::agg;
using namespace bykey::testing;
using Catch::Matchers::ContainsSubstring;

using row_list = std::vector<std::int64_t>;

/// The rows of each distinct key, by a serial loop.
template <class Key>
struct reference_groups {
  std::vector<Key> keys;
  std::vector<row_list> rows;

  explicit reference_groups(const std::vector<Key>& all, bk::order order = bk::order::first_seen) {
    std::map<Key, row_list> by_key;
    for (std::size_t row = 0; row < all.size(); ++row) {
      row_list& mine = by_key[all[row]];
      if (mine.empty()) keys.push_back(all[row]);
      mine.push_back(static_cast<std::int64_t>(row));
    }
    if (order == bk::order::sorted) std::ranges::sort(keys, std::less<Key>{});
    for (const Key& key : keys) rows.push_back(std::move(by_key[key]));
  }

  /// `function(rows)` for each group.
  template <class Function>
  auto each(const Function& function) const {
    std::vector<decltype(function(row_list{}))> results;
    for (const row_list& mine : rows) results.push_back(function(mine));
    return results;
  }
  row_list counts() const {
    return each([](const row_list& mine) { return std::int64_t{std::ssize(mine)}; });
  }
  row_list first() const {
    return each([](const row_list& mine) { return mine.front(); });
  }
  row_list inverse() const {
    std::size_t total = 0;
    for (const row_list& mine : rows) total += mine.size();
    row_list groups(total);
    for (std::size_t group = 0; group < rows.size(); ++group) {
      for (const std::int64_t row : rows[group]) groups[row] = static_cast<std::int64_t>(group);
    }
    return groups;
  }
};

/// Sets the number of CPU threads for a scope.
struct cpu_thread_scope {
  explicit cpu_thread_scope(std::size_t count) { bk::set_cpu_threads(count); }
  cpu_thread_scope(const cpu_thread_scope&) = delete;
  cpu_thread_scope& operator=(const cpu_thread_scope&) = delete;
  ~cpu_thread_scope() { bk::set_cpu_threads(0); }
};
