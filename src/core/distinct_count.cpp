#include "core/distinct_count.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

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

// Ertl's improved estimator (arXiv:1702.01284), which needs no table of corrections. Its term for
// saturated registers is left out: with 64-bit hashes none saturates.
double estimate_from(const rank_counts& with_rank) {
  const double size = std::accumulate(with_rank.begin(), with_rank.end(), 0.0);
  const double empty_share = with_rank[0] / size;
  if (empty_share == 1) return 0;
  double sum = 0;
  for (std::size_t rank = with_rank.size() - 1; rank > 0; --rank) sum = (sum + with_rank[rank]) / 2;
  sum += size * corrected_empty_share(empty_share);
  // That estimator is unbiased for endless registers. With `size` of them it is too high: by
  // 1 / (2 size) of the count while nearly all are empty, and (3 ln 2 - 1) / size once none is.
  // The cube root fits what simulation shows in between.
  const double excess = std::lerp(3 * std::numbers::ln2 - 1, 0.5, std::cbrt(empty_share));
  return size * size / (2 * std::numbers::ln2 * sum * (1 + excess / (size - 1)));
}

void add_to_sketch(const char* name, const stream& s, const sketch_batch& batch) {
  call what{name, s, batch.count};
  dispatch(
      what, [&] { cpu::add_to_sketch(batch); },
      [&] {
        if constexpr (has_cuda) gpu::add_to_sketch(s, batch);
      });
}

pending<rank_counts> count_ranks(const char* name, const stream& s, const sketch_ref& sketch) {
  pending<rank_counts> with_rank{s};
  call what{name, s, sketch.size()};
  dispatch(
      what, [&] { cpu::count_ranks(sketch, with_rank.data()); },
      [&] {
        if constexpr (has_cuda) gpu::count_ranks(s, sketch, with_rank.data());
      });
  return with_rank;
}

double estimate_distinct(const stream& s, field keys, element_type element, std::size_t count,
                         const flag* mask, const flag* skip) {
  constexpr unsigned precision = 13;
  const char* name = "estimate_distinct";
  vector<std::uint32_t> registers{s, std::size_t{1} << precision};
  const sketch_ref sketch{registers.data(), precision, element, draw_seed()};
  add_to_sketch(name, s, {sketch, keys, count, mask, skip});
  return estimate_from(count_ranks(name, s, sketch).get());
}

}  // namespace bykey::detail
