// How row i of each generator is made. The same code runs on both back ends.
//
// A row is a line of lanes of 1 to 8 bytes. The keys of a type are numbered by rank: a rank is
// permuted, and written across the leading lanes as digits, so different ranks give different
// rows. Further lanes are noise that follows from the rank. A key generator only picks ranks.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <variant>

#include <bykey/testing/generators.hpp>

#include "testing/random.hpp"

namespace bykey::testing::detail {

struct lanes {
  explicit lanes(row_type type);

  /// The bits of legal value number `digit`: floating-point lanes pass over NaNs and -0.0.
  BYKEY_HOST_DEVICE std::uint64_t legal(std::uint64_t digit) const {
    return infinity == 0 || digit <= infinity ? digit : sign() | (digit - infinity);
  }
  BYKEY_HOST_DEVICE std::uint64_t sign() const { return std::uint64_t{1} << (8 * bytes - 1); }

  BYKEY_HOST_DEVICE void store(void* data, std::size_t lane, std::uint64_t bits) const {
    switch (bytes) {
      case 1: static_cast<std::uint8_t*>(data)[lane] = static_cast<std::uint8_t>(bits); break;
      case 2: static_cast<std::uint16_t*>(data)[lane] = static_cast<std::uint16_t>(bits); break;
      case 4: static_cast<std::uint32_t*>(data)[lane] = static_cast<std::uint32_t>(bits); break;
      default: static_cast<std::uint64_t*>(data)[lane] = bits;
    }
  }

  /// The bits of the floating-point lane nearest to `value`.
  BYKEY_HOST_DEVICE std::uint64_t round(double value) const {
    using bykey::detail::bit_cast;
    switch (element) {
      case element_type::float16: return half{value}.bits();
      case element_type::bfloat16: return bfloat16{value}.bits();
      case element_type::float32: return bit_cast<std::uint32_t>(static_cast<float>(value));
      default: return bit_cast<std::uint64_t>(value);
    }
  }

  element_type element;
  std::size_t bytes;
  std::size_t count;
  /// The bits of +infinity, or 0 for integers.
  std::uint64_t infinity;
  /// One less than the number of legal values of a lane.
  std::uint64_t last_digit;
  /// How many lanes hold the rank, and the highest rank that they can hold.
  std::size_t digits = 1;
  std::uint64_t last_rank;
};

// Recipes for numbers give the bits of lane `index`, counted over all rows.

struct any_bits {
  std::uint64_t seed;

  BYKEY_HOST_DEVICE std::uint64_t operator()(const lanes& shape, std::size_t index) const {
    const std::uint64_t bits = random_bits(seed, index);
    if (shape.infinity == 0) return bits & shape.last_digit;
    return scale_to(bits, shape.infinity - 1) | (mix(bits) & shape.sign());
  }
};

struct integers_between {
  std::uint64_t seed, low, high;

  BYKEY_HOST_DEVICE std::uint64_t operator()(const lanes&, std::size_t index) const {
    return low + scale_to(random_bits(seed, index), high - low);
  }
};

struct reals_between {
  std::uint64_t seed;
  double low, high;

  // The fused operations are spelled out, which leaves a compiler nothing to contract.
  BYKEY_HOST_DEVICE std::uint64_t operator()(const lanes& shape, std::size_t index) const {
    const double share = static_cast<double>(random_bits(seed, index) >> 11) * 0x1p-53;
    const double value = std::fma(share, high, std::fma(-share, low, low));
    return shape.round(value < low ? low : (value > high ? high : value));
  }
};

struct steps {
  std::uint64_t start, step;

  BYKEY_HOST_DEVICE std::uint64_t operator()(const lanes& shape, std::size_t index) const {
    const bool wide = shape.count == 2;
    const auto value = static_cast<std::int64_t>(start + (wide ? index / 2 : index) * step);
    if (shape.infinity != 0) return shape.round(static_cast<double>(value));
    return (wide && index % 2 == 1 ? value >> 63 : value) & shape.last_digit;
  }
};

// Recipes for keys give the rank of row `index`.

/// Each rank `repeats` times, from `first` on.
struct consecutive_ranks {
  std::uint64_t first, repeats;

  BYKEY_HOST_DEVICE std::uint64_t operator()(std::size_t index) const {
    return first + (repeats == 1 ? index : index / repeats);
  }
};

/// Which of the ascending `ends` is the first above `value`; the last one if none is.
BYKEY_INLINE std::size_t find_interval(span<const std::uint64_t> ends, std::uint64_t value) {
  std::size_t first = 0;
  for (std::size_t count = ends.size(); count > 1; count -= count / 2) {
    first += ends[first + count / 2 - 1] <= value ? count / 2 : 0;
  }
  return first;
}

struct run_ranks {
  span<const std::uint64_t> ends;

  BYKEY_HOST_DEVICE std::uint64_t operator()(std::size_t index) const {
    return find_interval(ends, index);
  }
};

/// Picks a bin by its weight, then any rank from `starts[bin]` to below `starts[bin + 1]`.
struct weighted_ranks {
  std::uint64_t seed;
  span<const std::uint64_t> cumulative_weights;
  span<const std::uint64_t> starts;

  BYKEY_HOST_DEVICE std::uint64_t operator()(std::size_t index) const {
    const std::uint64_t bits = random_bits(seed, index);
    const std::size_t bin = find_interval(cumulative_weights, bits >> 1);
    return starts[bin] + scale_to(mix(bits), starts[bin + 1] - starts[bin] - 1);
  }
};

struct query_ranks {
  permutation shuffle;
  permutation pick;
  std::uint64_t hits, keys, absent_keys;

  BYKEY_HOST_DEVICE std::uint64_t operator()(std::size_t index) const {
    const std::uint64_t place = shuffle(index);
    return place < hits ? pick(place % keys) : keys + (place - hits) % absent_keys;
  }
};

using number_recipe = std::variant<any_bits, integers_between, reals_between, steps>;
using key_recipe = std::variant<consecutive_ranks, run_ranks, weighted_ranks, query_ranks>;

void fill_numbers(const target& out, const number_recipe& recipe);
/// A rank beyond the type's last one wraps around.
void fill_keys(const target& out, std::uint64_t seed, const key_recipe& recipe);

}  // namespace bykey::testing::detail
