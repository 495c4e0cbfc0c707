#include "report.hpp"

#include <algorithm>
#include <cstdio>

namespace sweep {
namespace {

constexpr double weak_ratio = 0.8;
/// Below this many rows, a call's fixed cost hides all else.
constexpr std::size_t many_rows = 100'000;

bool has_peer(const cell& each) { return !each.peer.starts_with('('); }

/// How much more a row costs than at a tenth of the size, or 0 if that was not measured.
double growth(const std::vector<cell>& cells, const cell& large) {
  const auto small = std::ranges::find_if(cells, [&](const cell& other) {
    return other.rows == large.rows / 10 && other.call == large.call &&
           other.variation == large.variation;
  });
  return small == cells.end() ? 0 : large.seconds / small->seconds / 10;
}

void print(const char* title, const std::vector<cell>& chosen, const std::vector<cell>& all) {
  std::printf("\n%s\n%6s %-12s %8s %11s %11s  %s\n", title, "ratio", "peer", "of limit", "us",
              "rows", "call");
  for (const cell& each : chosen) {
    std::printf("%6.2f %-12s %8.2f %11.2f %11zu  %s%s", each.ratio(), each.peer.c_str(),
                each.limit_seconds / each.seconds, 1e6 * each.seconds, each.rows, each.call.c_str(),
                each.variation.c_str());
    const double more = growth(all, each);
    if (more > 2) std::printf("  [%.1fx a row]", more);
    std::printf("\n");
  }
}

template <class Keep>
std::vector<cell> those(std::vector<cell> cells, const Keep& keep) {
  std::erase_if(cells, [&](const cell& each) { return !keep(each); });
  return cells;
}

std::vector<cell> worst_ten(std::vector<cell> cells) {
  std::ranges::sort(cells, {}, &cell::ratio);
  cells.resize(std::min<std::size_t>(cells.size(), 10));
  return cells;
}

std::ptrdiff_t count_weak(const std::vector<cell>& cells) {
  return std::ranges::count_if(cells, [](const cell& each) { return each.ratio() < weak_ratio; });
}

}  // namespace

void report(const std::vector<cell>& cells) {
  const std::vector<cell> with_peer = those(cells, has_peer);
  const std::vector<cell> without = those(cells, std::not_fn(has_peer));
  print("The worst ten beside a peer", worst_ten(with_peer), cells);
  print("The worst ten of 10^5 rows or more beside a peer",
        worst_ten(those(with_peer, [](const cell& each) { return each.rows >= many_rows; })),
        cells);
  print("The worst ten of 10^5 rows or more that have no peer, beside the hardware's limit",
        worst_ten(those(without, [](const cell& each) { return each.rows >= many_rows; })), cells);
  print("Cells where a row costs over twice as much as at a tenth of the size",
        those(cells, [&](const cell& each) { return growth(cells, each) > 2; }), cells);
  print("All cells", cells, cells);
  std::printf("\nUnder %.1fx: %td of %zu cells with a peer, and %td of %zu with none.\n",
              weak_ratio, count_weak(with_peer), with_peer.size(), count_weak(without),
              without.size());
}

}  // namespace sweep
