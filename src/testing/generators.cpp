// Checks each generator's arguments, and chooses its recipe.
#include <bykey/testing/generators.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "testing/numbers.hpp"
#include "testing/recipes.hpp"

namespace bykey::testing::detail {
namespace {

using bykey::detail::fail;

constexpr std::uint64_t all_ones = std::numeric_limits<std::uint64_t>::max();

/// A seed for a generator's own choices, unrelated to the order of the keys.
std::uint64_t side_seed(std::uint64_t seed, std::uint64_t which = 0) {
  return random_bits(~seed, which);
}

void check_keys(const char* call, const target& out, std::size_t keys, bool drawn_from) {
  if (keys == 0 && drawn_from) fail(call, "keys is 0, so there is nothing to draw");
  if (keys > count_keys(out.type)) {
    fail(call, "keys is ", keys, ", but ", out.type, " has only ", count_keys(out.type));
  }
}

/// Rank `starts[i]` and those up to the next start have the weight `weights[i]` between them.
void fill_weighted(const target& out, std::uint64_t seed, const std::vector<double>& weights,
                   const std::vector<std::uint64_t>& starts) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<std::uint64_t> cumulative;
  double sum = 0;
  for (const double weight : weights) {
    sum += weight;
    cumulative.push_back(static_cast<std::uint64_t>(sum / total * 0x1p63));
  }
  const vector device_weights{out.on, cumulative};
  const vector device_starts{out.on, starts};
  fill_keys(out, seed, weighted_ranks{side_seed(seed), device_weights, device_starts});
}

void fill_run_ends(const target& out, std::uint64_t seed, const std::vector<std::uint64_t>& ends) {
  const vector device_ends{out.on, ends};
  fill_keys(out, seed, run_ranks{device_ends});
}

}  // namespace

lanes::lanes(row_type type)
    : element{type.element},
      bytes{std::min<std::size_t>(size_of(element), 8)},
      count{type.bytes() / bytes},
      infinity{is_floating(element) ? round(std::numeric_limits<double>::infinity()) : 0},
      last_digit{all_ones >> (64 - 8 * bytes)} {
  if (infinity != 0) last_digit = 2 * infinity;
  if (element == element_type::boolean) last_digit = 1;
  last_rank = last_digit;
  for (; digits < count; ++digits) {
    const uint128 more = (uint128{last_rank} + 1) * last_digit + last_rank;
    if (more > all_ones) break;
    last_rank = static_cast<std::uint64_t>(more);
  }
}

std::size_t count_keys(row_type type) { return std::min(lanes{type}.last_rank, all_ones - 1) + 1; }

void fill_uniform(const target& out, std::uint64_t seed) { fill_numbers(out, any_bits{seed}); }

void fill_between(const target& out, std::uint64_t seed, const void* low, const void* high) {
  const element_type type = out.type.element;
  if (is_floating(type)) {
    const reals_between recipe{seed, load_real(type, low), load_real(type, high)};
    if (!std::isfinite(recipe.low) || !std::isfinite(recipe.high) || recipe.low > recipe.high) {
      fail("uniform", "low is ", recipe.low, " and high is ", recipe.high,
           ", but they must be finite and in order");
    }
    return fill_numbers(out, recipe);
  }
  const integers_between recipe{seed, load_integer(type, low).wrapped(),
                                load_integer(type, high).wrapped()};
  const auto check_order = [](auto from, auto to) {
    if (from > to) fail("uniform", "low is ", from, ", above high, which is ", to);
  };
  if (is_signed_integer(type)) {
    check_order(static_cast<std::int64_t>(recipe.low), static_cast<std::int64_t>(recipe.high));
  } else {
    check_order(recipe.low, recipe.high);
  }
  fill_numbers(out, recipe);
}

void fill_sequence(const target& out, std::int64_t start, std::int64_t step) {
  fill_numbers(out, steps{static_cast<std::uint64_t>(start), static_cast<std::uint64_t>(step)});
}

void fill_distinct(const target& out, std::uint64_t seed, std::size_t skip) {
  const std::size_t keys = count_keys(out.type);
  if (skip > keys || out.size > keys - skip) {
    fail("distinct", "size is ", out.size, " and skip is ", skip, ", but ", out.type, " has only ",
         keys, " keys");
  }
  fill_keys(out, seed, consecutive_ranks{skip, 1});
}

void fill_sampled(const target& out, std::uint64_t seed, std::size_t keys) {
  check_keys("sampled", out, keys, out.size > 0);
  fill_weighted(out, seed, {1}, {0, keys});
}

void fill_zipf(const target& out, std::uint64_t seed, std::size_t keys, double exponent) {
  check_keys("zipf", out, keys, out.size > 0);
  if (!std::isfinite(exponent) || exponent < 0) {
    fail("zipf", "exponent is ", exponent, ", but it must be finite and not negative");
  }
  // `pow` differs between back ends, so the host tabulates it. The first 512 ranks get a bin each.
  // Later bins span 1/256 of their rank, which is off by at most 0.2% for each unit of exponent.
  std::vector<double> weights;
  std::vector<std::uint64_t> starts{0};
  for (std::uint64_t start = 0; start < keys; start = starts.back()) {
    const std::uint64_t width = std::clamp<std::uint64_t>(start / 256, 1, keys - start);
    const double middle = static_cast<double>(start) + (static_cast<double>(width) + 1) / 2;
    weights.push_back(static_cast<double>(width) * std::pow(middle, -exponent));
    starts.push_back(start + width);
  }
  fill_weighted(out, seed, weights, starts);
}

void fill_queries(const target& out, std::uint64_t seed, std::size_t keys, double hit_rate) {
  if (std::isnan(hit_rate) || hit_rate < 0 || hit_rate > 1) {
    fail("queries", "hit_rate is ", hit_rate, ", but it must be from 0 to 1");
  }
  const auto hits = static_cast<std::size_t>(std::round(hit_rate * static_cast<double>(out.size)));
  check_keys("queries", out, keys, hits > 0);
  const std::size_t absent_keys = count_keys(out.type) - keys;
  if (hits < out.size && absent_keys == 0) {
    fail("queries", "keys is ", keys, ", which leaves no ", out.type, " to miss with");
  }
  fill_keys(out, seed,
            query_ranks{permutation{side_seed(seed, 0), out.size - 1},
                        permutation{side_seed(seed, 1), keys - 1}, hits, keys, absent_keys});
}

std::size_t total_length(const std::vector<std::size_t>& lengths) {
  std::size_t total = 0;
  for (std::size_t run = 0; run < lengths.size(); ++run) {
    if (lengths[run] == 0) fail("runs", "lengths[", run, "] is 0");
    if (__builtin_add_overflow(total, lengths[run], &total)) {
      fail<out_of_memory>("runs", "the lengths up to lengths[", run, "] fit in no memory");
    }
  }
  return total;
}

void fill_runs(const target& out, std::uint64_t seed, const std::vector<std::size_t>& lengths) {
  std::vector<std::uint64_t> ends(lengths.size());
  std::partial_sum(lengths.begin(), lengths.end(), ends.begin());
  fill_run_ends(out, seed, ends);
}

void fill_random_runs(const target& out, std::uint64_t seed, std::size_t shortest,
                      std::size_t longest) {
  if (shortest == 0 || shortest > longest) {
    fail("runs", "shortest is ", shortest, ", but it must be from 1 to longest, ", longest);
  }
  if (shortest == longest) return fill_keys(out, seed, consecutive_ranks{0, shortest});
  std::vector<std::uint64_t> ends;
  for (std::uint64_t end = 0; end < out.size; ends.push_back(end)) {
    const std::uint64_t bits = random_bits(side_seed(seed), ends.size());
    end += std::min<std::uint64_t>(shortest + scale_to(bits, longest - shortest), out.size - end);
  }
  fill_run_ends(out, seed, ends);
}

}  // namespace bykey::testing::detail
