#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include <bykey/bykey.hpp>
#include <bykey/testing.hpp>

/// Runs the rest of the test through each plan.
#define EVERY_PLAN()                                                              \
  GENERATE(bykey::plan::automatic, bykey::plan::direct, bykey::plan::partitioned, \
           bykey::plan::sliced)

namespace bk = bykey;
using namespace bykey::testing;
using Catch::Matchers::ContainsSubstring;

using row_list = std::vector<std::int64_t>;
using triple = std::array<std::int32_t, 3>;
using pairs = std::pair<row_list, row_list>;
inline constexpr bk::join_kind all_kinds[]{bk::join_kind::inner, bk::join_kind::left,
                                           bk::join_kind::full, bk::join_kind::semi,
                                           bk::join_kind::anti};

template <class Key>
pairs reference_join(const std::vector<Key>& left, const std::vector<Key>& right,
                     bk::join_kind kind) {
  std::map<Key, row_list> rows_of;
  for (std::int64_t row = 0; row < std::ssize(right); ++row) rows_of[right[row]].push_back(row);
  pairs result;
  const auto add = [&](std::int64_t left_row, std::int64_t right_row) {
    result.first.push_back(left_row);
    if (kind < bk::join_kind::semi) result.second.push_back(right_row);
  };
  std::vector<bool> matched(right.size());
  for (std::int64_t row = 0; row < std::ssize(left); ++row) {
    const row_list& matches = rows_of[left[row]];
    if (matches.empty() ? kind != bk::join_kind::inner && kind != bk::join_kind::semi
                        : kind == bk::join_kind::semi) {
      add(row, -1);
    }
    if (kind >= bk::join_kind::semi) continue;
    for (const std::int64_t match : matches) {
      add(row, match);
      matched[match] = true;
    }
  }
  for (std::int64_t row = 0; kind == bk::join_kind::full && row < std::ssize(right); ++row) {
    if (!matched[row]) add(-1, row);
  }
  return result;
}
