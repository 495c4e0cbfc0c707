// What is done for each row, or for each group, around the fold of a group-by.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <bykey/aggregates.hpp>

#include "core/each_row.hpp"
#include "core/fold_job.hpp"

namespace bykey::detail {

/// One element of each row of a column of numbers.
struct numbers {
  field cells;
  element_type element;

  BYKEY_INLINE bool is_signed() const {
    return element >= element_type::int8 && element <= element_type::int128;
  }
  /// An integer of 64 bits, or the bits of a double.
  BYKEY_INLINE std::uint64_t word(std::size_t row) const {
    const std::uint64_t bits = cells[row].word(0);
    const auto low = static_cast<std::uint16_t>(bits);
    switch (element) {
      case element_type::boolean: return bits != 0;
      case element_type::float16: return word_of(half::from_bits(low));
      case element_type::bfloat16: return word_of(bfloat16::from_bits(low));
      case element_type::float32: return word_of(bit_cast<float>(static_cast<std::uint32_t>(bits)));
      default: break;
    }
    const unsigned spare = 64 - 8 * cells.bytes;
    return is_signed() ? static_cast<std::int64_t>(bits << spare) >> spare : bits;
  }
  BYKEY_INLINE double real(std::size_t row) const {
    if (is_floating(element)) return real_of(word(row));
    if (is_signed()) return static_cast<double>(static_cast<std::int64_t>(word(row)));
    return static_cast<double>(word(row));
  }
  /// The `lane::flip` for a minimum or a maximum.
  BYKEY_INLINE std::uint64_t flip(bool greatest) const {
    return (is_signed() ? sign_bit<std::uint64_t> : 0) ^ (greatest ? ~std::uint64_t{0} : 0);
  }
  /// What a `least` lane reads.
  BYKEY_INLINE std::uint64_t rank(std::size_t row, bool greatest) const {
    return is_floating(element) ? rank_of(real(row), flip(greatest)) : word(row) ^ flip(greatest);
  }
  /// The same order in 32 bits, for elements of at most that many.
  BYKEY_INLINE std::uint32_t short_rank(std::size_t row, bool greatest) const {
    const std::uint32_t flip = greatest ? ~0U : 0U;
    constexpr std::uint32_t sign = sign_bit<std::uint32_t>;
    if (!is_floating(element)) {
      return static_cast<std::uint32_t>(word(row)) ^ (is_signed() ? sign : 0) ^ flip;
    }
    const auto value = static_cast<float>(real(row));
    const auto bits = bit_cast<std::uint32_t>(value);
    return value != value ? 0 : (bits < sign ? bits | sign : ~bits) ^ flip;
  }
};

/// Sums that have the same bits in any order. Each value becomes a fixed-point number of three
/// digits, scaled to its group's largest magnitude, and the digits add up as integers. In a group
/// with a value that is not finite, they count the two infinities and the NaNs.
struct fixed_point {
  static constexpr unsigned digits = 3;
  static constexpr int not_finite = 0x7ff;

  /// 31, or fewer where the digits of all rows might pass 62 bits.
  int digit_bits = 0;
  /// The complement of the bits of each group's largest magnitude, a float or else a double.
  const std::uint64_t* largest = nullptr;
  bool of_floats = false;

  /// As a double stores it, but at least 1.
  BYKEY_INLINE int exponent(std::size_t group) const {
    std::uint64_t bits = ~largest[group];
    if (of_floats) bits = word_of(bit_cast<float>(static_cast<std::uint32_t>(bits)));
    const auto stored = static_cast<int>(bits >> 52 & not_finite);
    return stored > 0 ? stored : 1;
  }
  BYKEY_INLINE static double two_to(int power) {
    return real_of(static_cast<std::uint64_t>(1023 + power) << 52);
  }

  /// Writes the digits `stride` apart.
  BYKEY_INLINE void split(double value, std::size_t group, std::int32_t* to,
                          std::size_t stride) const {
    const int stored = exponent(group);
    if (stored == not_finite) {
      to[0] = value > std::numeric_limits<double>::max();
      to[stride] = value < std::numeric_limits<double>::lowest();
      to[2 * stride] = value != value;
      return;
    }
    // Below 1. Each later step is exact, so it does not matter which of them a compiler fuses.
    double rest = value * two_to(1024 - stored) * 0.25;
    for (unsigned i = 0; i < digits; ++i) {
      rest *= two_to(digit_bits);
      const auto digit = static_cast<std::int32_t>(rest);
      to[i * stride] = digit;
      rest -= digit;
    }
  }
};

/// Works out a word for each of `count` rows, for a lane that cannot read the values where they
/// lie.
struct derive_word {
  enum class as : std::uint8_t {
    word,
    real,
    /// The least of these has the row of the extreme in its lower half.
    rank_and_row,
    /// The row number if the value is its group's extreme, which is `known`.
    row_if_extreme,
    /// From its group's mean, which is `known`.
    squared_deviation,
    /// Three arrays of `int32_t`, one after the other.
    digits,
  };

  as what;
  numbers values;
  bool greatest = false;
  const std::uint64_t* known = nullptr;
  fixed_point format = {};
  /// With `digits`: of the squared deviations, and not of the values.
  bool of_squares = false;

  std::size_t first_row = 0;
  std::size_t count = 0;
  /// From `first_row` on.
  index_array groups = {};
  void* words = nullptr;

  bool needs_groups() const { return what >= as::row_if_extreme; }
  std::size_t bytes_each() const { return what == as::digits ? 4 * fixed_point::digits : 8; }

  BYKEY_INLINE void operator()(std::size_t i) const {
    if (what != as::digits) {
      static_cast<std::uint64_t*>(words)[i] = word_for(i, first_row + i);
      return;
    }
    format.split(of_squares ? square(i) : values.real(first_row + i), groups[i],
                 static_cast<std::int32_t*>(words) + i, count);
  }

  BYKEY_INLINE std::uint64_t word_for(std::size_t i, std::size_t row) const {
    if (what == as::word) return values.word(row);
    if (what == as::real) return word_of(values.real(row));
    if (what == as::rank_and_row) {
      return std::uint64_t{values.short_rank(row, greatest)} << 32 | row;
    }
    if (what == as::squared_deviation) return word_of(square(i));
    return values.rank(row, greatest) == known[groups[i]] ? row : ~std::uint64_t{0};
  }

  BYKEY_INLINE double square(std::size_t i) const {
    const double deviation = values.real(first_row + i) - real_of(known[groups[i]]);
    return deviation * deviation;
  }
};

struct join_digits {
  fixed_point format;
  const std::int64_t* digits[fixed_point::digits];
  double* sums;

  BYKEY_INLINE void operator()(std::size_t group) const {
    const int stored = format.exponent(group);
    if (stored == fixed_point::not_finite) {
      constexpr double infinity = std::numeric_limits<double>::infinity();
      const bool high = digits[0][group] > 0;
      const bool is_nan = digits[2][group] > 0 || (high && digits[1][group] > 0);
      sums[group] = is_nan ? std::numeric_limits<double>::quiet_NaN() : high ? infinity : -infinity;
      return;
    }
    int128 total = 0;
    for (const std::int64_t* digit : digits) {
      total = total * (std::int64_t{1} << format.digit_bits) + digit[group];
    }
    const uint128 size = total < 0 ? -total : total;
    const double sum = static_cast<double>(static_cast<std::uint64_t>(size >> 64)) * 0x1p64 +
                       static_cast<double>(static_cast<std::uint64_t>(size));
    sums[group] =
        ::ldexp(total < 0 ? -sum : sum,
                stored - 1022 - static_cast<int>(fixed_point::digits) * format.digit_bits);
  }
};

/// What the groups have come to, for one element of one aggregate.
template <class Word>
struct basic_summary {
  /// A sum, a count, the rank of an extreme, or a row number.
  Word* words = nullptr;
  /// For a variance, the sum of squared deviations.
  Word* more = nullptr;
  Word* counts = nullptr;
  /// Turns a word into the row number that it holds.
  std::uint64_t row_flip = 0;
  std::uint64_t row_mask = ~std::uint64_t{0};

  BYKEY_INLINE std::uint64_t row(std::size_t group) const {
    return (words[group] ^ row_flip) & row_mask;
  }
  BYKEY_INLINE double count(std::size_t group) const { return static_cast<double>(counts[group]); }
};

using summary = basic_summary<const std::uint64_t>;

BYKEY_INLINE bool seeks_greatest(aggregation kind) {
  return kind == aggregation::max || kind == aggregation::argmax;
}
BYKEY_INLINE bool picks_a_row(aggregation kind) {
  return kind == aggregation::first || kind == aggregation::last;
}

/// Writes one element of an aggregate's result. `first` and `last` write the whole row.
struct finish_aggregate {
  aggregation kind;
  std::uint32_t ddof;
  numbers values;
  summary from;
  row_map order;
  mutable_field to;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::size_t group = order[i];
    if (picks_a_row(kind)) {
      // An accumulator keeps the values themselves, one for each group.
      return to[i].assign(values.cells[from.words != nullptr ? from.row(group) : group]);
    }
    to[i].set_word(0, result(group));
  }

  BYKEY_INLINE std::uint64_t result(std::size_t group) const {
    const std::uint64_t word = from.words[group];
    switch (kind) {
      case aggregation::sum: return is_floating(values.element) ? canonical(real_of(word)) : word;
      case aggregation::mean: return canonical(real_of(word) / from.count(group));
      case aggregation::variance:
        if (from.counts[group] <= ddof) return canonical(std::numeric_limits<double>::quiet_NaN());
        return canonical(real_of(from.more[group]) / (from.count(group) - ddof));
      case aggregation::min:
      case aggregation::max: return extreme(word);
      default: return from.row(group);
    }
  }

  /// Back ends differ in the NaNs that they make.
  BYKEY_INLINE static std::uint64_t canonical(double real) {
    return real != real ? canonical_bits(word_of(real), element_type::float64) : word_of(real);
  }

  BYKEY_INLINE std::uint64_t extreme(std::uint64_t rank) const {
    const std::uint64_t flip = values.flip(seeks_greatest(kind));
    if (!is_floating(values.element)) return rank ^ flip;
    if (rank == 0) return canonical_bits(~std::uint64_t{0}, values.element);
    const double real = real_of_rank(rank, flip);
    if (values.element == element_type::float16) return half{real}.bits();
    if (values.element == element_type::bfloat16) return bfloat16{real}.bits();
    if (values.element == element_type::float64) return word_of(real);
    return bit_cast<std::uint32_t>(static_cast<float>(real));
  }
};

/// Merges the groups of a batch into an accumulator's. Counts are merged last.
struct merge_aggregate {
  aggregation kind;
  numbers values;
  summary from;
  row_map order;
  /// The accumulator's number for each group. It has `known` groups, and the others are new.
  const std::int64_t* ids;
  std::size_t known;
  std::uint64_t rows_before;
  /// For `argmin` and `argmax`, `more` holds the rank of the extreme.
  basic_summary<std::uint64_t> into;
  mutable_field picked;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::size_t group = order[i];
    const std::size_t id = ids[i];
    const bool is_new = id >= known;
    if (picks_a_row(kind)) {
      if (is_new || kind == aggregation::last) picked[id].assign(values.cells[from.row(group)]);
    } else if (kind == aggregation::argmin || kind == aggregation::argmax) {
      const std::uint64_t rank = values.rank(from.row(group), seeks_greatest(kind));
      if (!is_new && into.more[id] <= rank) return;
      into.words[id] = rows_before + from.row(group);
      into.more[id] = rank;
    } else {
      if (kind == aggregation::variance) {
        into.more[id] = is_new ? from.more[group] : spread(group, id);
      }
      into.words[id] =
          is_new ? from.words[group] : combine(op(), into.words[id], from.words[group]);
    }
  }

  BYKEY_INLINE fold_op op() const {
    if (kind == aggregation::min || kind == aggregation::max) return fold_op::least;
    const bool whole =
        kind == aggregation::count || (kind == aggregation::sum && !is_floating(values.element));
    return whole ? fold_op::add : fold_op::add_real;
  }

  /// The squared deviations of two sets together, by the formula of Chan, Golub and LeVeque. No
  /// product feeds a sum, so no compiler can fuse the two.
  BYKEY_INLINE std::uint64_t spread(std::size_t group, std::size_t id) const {
    const double old_rows = into.count(id);
    const double new_rows = from.count(group);
    const double gap = real_of(from.words[group]) / new_rows - real_of(into.words[id]) / old_rows;
    return word_of(real_of(into.more[id]) + real_of(from.more[group]) +
                   gap * gap * old_rows * new_rows / (old_rows + new_rows));
  }
};

}  // namespace bykey::detail
