// Pairs off the rows of two sides by key. A multiset's key is its whole row.
//
// Both sides are sorted by the hash of their keys, which brings candidates together without asking
// for an order on the user's types. Rows are paired only where their keys really are equal.
#include <algorithm>
#include <utility>
#include <vector>

#include "testing/mismatches.hpp"

namespace bykey::testing::detail {
namespace {

struct hashed_row {
  std::uint64_t hash;
  std::size_t row;

  friend auto operator<=>(const hashed_row&, const hashed_row&) = default;
};

std::vector<hashed_row> sorted_by_hash(host_rows& side, std::size_t key_fields) {
  side.load(0, side.size());
  std::vector<hashed_row> sorted(side.size());
  for (std::size_t row = 0; row < sorted.size(); ++row) {
    sorted[row] = {hash_row(side, row, key_fields), row};
  }
  std::sort(sorted.begin(), sorted.end());
  return sorted;
}

std::size_t count_key_fields(const sides& both) {
  const std::size_t actual = both.actual.key_fields();
  const std::size_t expected = both.expected.key_fields();
  if (both.how == comparison::multiset) {
    return std::max(both.actual.fields().size(), both.expected.fields().size());
  }
  if (actual == 0 || (!both.expected.fields().empty() && expected != actual)) {
    bykey::detail::fail("equals_as_map", "each side must hold keys of one shape, with values");
  }
  return actual;
}

struct pairing {
  /// For each actual row, its expected row or `no_row`.
  std::vector<std::size_t> partner;
  std::vector<bool> expected_is_paired;
  /// For each actual row of a map, whether an earlier one has its key.
  std::vector<bool> repeats;
};

pairing pair_off(sides& both, std::size_t key_fields) {
  const std::vector<hashed_row> actual = sorted_by_hash(both.actual, key_fields);
  std::vector<hashed_row> expected = sorted_by_hash(both.expected, key_fields);
  pairing pairs{std::vector(actual.size(), no_row), std::vector<bool>(expected.size()),
                std::vector<bool>(actual.size())};

  // Of the expected rows with the present hash, [group, unpaired) have a partner.
  auto group = expected.begin();
  auto unpaired = group;
  for (const auto& [hash, row] : actual) {
    if (group != expected.end() && group->hash != hash) {
      while (group != expected.end() && group->hash < hash) ++group;
      unpaired = group;
    }
    const auto same_key = [&, row = row](const hashed_row& other) {
      return both.equal(row, other.row, 0, key_fields);
    };
    if (both.how == comparison::map && std::any_of(group, unpaired, same_key)) {
      pairs.repeats[row] = true;
      continue;
    }
    for (auto other = unpaired; other != expected.end() && other->hash == hash; ++other) {
      if (!same_key(*other)) continue;
      pairs.partner[row] = other->row;
      pairs.expected_is_paired[other->row] = true;
      std::iter_swap(other, unpaired++);
      break;
    }
  }
  return pairs;
}

}  // namespace

std::string compare_unordered(sides& both) {
  const std::size_t key_fields = count_key_fields(both);
  const pairing pairs = pair_off(both, key_fields);
  mismatches found;
  for (std::size_t row = 0; row < both.actual.size(); ++row) {
    const std::size_t partner = pairs.partner[row];
    if (partner == no_row || !both.equal(row, partner, key_fields, both.actual.fields().size())) {
      found.add({row, partner, pairs.repeats[row]});
    }
  }
  std::size_t compared = both.actual.size();
  for (std::size_t row = 0; row < both.expected.size(); ++row) {
    if (pairs.expected_is_paired[row]) continue;
    found.add({no_row, row});
    ++compared;
  }
  return found.empty() ? std::string{} : found.report(both, compared);
}

}  // namespace bykey::testing::detail
