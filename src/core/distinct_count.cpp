#include "core/distinct_count.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include <bykey/runtime/dispatcher.hpp>
#include <bykey/runtime/vector.hpp>

#include "runtime/platform.hpp"

namespace bykey::detail {
namespace {

/// The share of empty registers, corrected for what they hide.
double corrected_empty_share(double share) {
  double sum = share;
  for (double weight = 1, before = -1; sum != before; weight *= 2) {
    share *= share;
    before = sum;
    sum += share * weight;
  }
  return sum;
}

}  // namespace

// Ertl's improved estimator (arXiv:1702.01284), which is unbiased with no table of corrections.
// Its term for saturated registers is left out: with 64-bit hashes none saturates.
double estimate_of(std::span<const std::uint32_t> registers) {
  std::array<std::size_t, 66> with_rank{};
  for (const std::uint32_t rank : registers) ++with_rank.at(rank);
  if (with_rank[0] == registers.size()) return 0;
  const auto size = static_cast<double>(registers.size());
  double sum = 0;
  for (std::size_t rank = with_rank.size() - 1; rank > 0; --rank) {
    sum = (sum + static_cast<double>(with_rank[rank])) / 2;
  }
  sum += size * corrected_empty_share(static_cast<double>(with_rank[0]) / size);
  return size * size / (2 * std::numbers::ln2 * sum);
}

double estimate_distinct(const stream& s, field keys, element_type element, std::size_t count,
                         const flag* mask, const flag* skip) {
  constexpr unsigned precision = 13;
  const sketch_batch batch{keys, element, count, mask, skip, draw_seed(), precision};
  vector<std::uint32_t> registers{s, std::size_t{1} << precision};
  call what{"estimate_distinct", s, count};
  dispatch(
      what, [&] { cpu::add_to_sketch(batch, registers.data()); },
      [&] {
        if constexpr (has_cuda) gpu::add_to_sketch(s, batch, registers.data());
      });
  return estimate_of(registers.to_host(s));
}

}  // namespace bykey::detail
