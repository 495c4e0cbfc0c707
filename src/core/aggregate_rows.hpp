// What is done for each cell of each group after the folds of a group-by.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <bykey/aggregates.hpp>

#include "core/value_words.hpp"

namespace bykey::detail {

struct join_digits {
  fixed_point format;
  const std::int64_t* totals;
  double* sums;

  BYKEY_INLINE void operator()(std::size_t cell) const {
    const std::int64_t* digits = totals + cell * fixed_point::digits;
    const int stored = format.exponent(cell);
    if (stored == fixed_point::not_finite) {
      constexpr double infinity = std::numeric_limits<double>::infinity();
      const bool high = digits[0] > 0;
      const bool is_nan = digits[2] > 0 || (high && digits[1] > 0);
      sums[cell] = is_nan ? std::numeric_limits<double>::quiet_NaN() : high ? infinity : -infinity;
      return;
    }
    int128 total = 0;
    for (unsigned i = 0; i < fixed_point::digits; ++i) {
      total = total * (std::int64_t{1} << format.digit_bits) + digits[i];
    }
    const uint128 size = total < 0 ? -total : total;
    const double sum = static_cast<double>(static_cast<std::uint64_t>(size >> 64)) * 0x1p64 +
                       static_cast<double>(static_cast<std::uint64_t>(size));
    sums[cell] = ::ldexp(total < 0 ? -sum : sum,
                         stored - 1022 - static_cast<int>(fixed_point::digits) * format.digit_bits);
  }
};

/// What the groups have come to, for one aggregate.
template <class Word>
struct basic_summary {
  /// By cell: a sum, a count, the rank of an extreme, or a row number.
  Word* words = nullptr;
  /// By cell: for a variance, the sum of squared deviations.
  Word* more = nullptr;
  /// By group.
  Word* counts = nullptr;
  /// Turns a word into the row number that it holds.
  std::uint64_t row_flip = 0;
  std::uint64_t row_mask = ~std::uint64_t{0};

  BYKEY_INLINE std::uint64_t row(std::size_t cell) const {
    return (words[cell] ^ row_flip) & row_mask;
  }
  BYKEY_INLINE double count(std::size_t group) const {
    return static_cast<double>(static_cast<std::int64_t>(counts[group]));
  }
};

using summary = basic_summary<const std::uint64_t>;

BYKEY_INLINE bool seeks_greatest(aggregation kind) {
  return kind == aggregation::max || kind == aggregation::argmax;
}
BYKEY_INLINE bool picks_a_row(aggregation kind) {
  return kind == aggregation::first || kind == aggregation::last;
}

BYKEY_INLINE bool adds_reals(aggregation kind, element_type values) {
  return kind == aggregation::mean || kind == aggregation::variance ||
         (kind == aggregation::sum && is_floating(values));
}

/// The i-th cell of the groups in a list.
struct listed_cell {
  std::size_t place;
  std::size_t element;
  std::size_t group;
  std::size_t cell;

  BYKEY_INLINE listed_cell(std::size_t i, std::uint32_t width, const row_map& order)
      : place{width == 1 ? i : i / width},
        element{i - place * width},
        group{static_cast<std::size_t>(order[place])},
        cell{group * width + element} {}
};

/// Writes one cell of an aggregate's result. For `first` and `last`, that is a whole row.
struct finish_aggregate {
  aggregation kind;
  std::uint32_t ddof;
  numbers values;
  summary from;
  row_map order;
  mutable_field to;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const listed_cell at{i, values.width, order};
    if (picks_a_row(kind)) {
      // An accumulator keeps the values themselves, one for each group.
      return to[i].assign(values.cells[from.words != nullptr ? from.row(at.group) : at.group]);
    }
    to[i].set_word(0, result(at.group, at.cell));
  }

  BYKEY_INLINE std::uint64_t result(std::size_t group, std::size_t cell) const {
    const std::uint64_t word = from.words[cell];
    switch (kind) {
      case aggregation::sum: return is_floating(values.element) ? canonical(real_of(word)) : word;
      case aggregation::mean: return canonical(real_of(word) / from.count(group));
      case aggregation::variance: {
        const double divisor = from.count(group) - ddof;
        const double none = std::numeric_limits<double>::quiet_NaN();
        return canonical(real_of(from.more[cell]) / (divisor > 0 ? divisor : none));
      }
      case aggregation::min:
      case aggregation::max: return extreme(word);
      default: return from.row(cell);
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
    const listed_cell at{i, values.width, order};
    const std::size_t id = ids[at.place];
    const std::size_t to = id * values.width + at.element;
    const bool is_new = id >= known;
    if (picks_a_row(kind)) {
      if (is_new || kind == aggregation::last) picked[id].assign(values.cells[from.row(at.group)]);
    } else if (kind == aggregation::argmin || kind == aggregation::argmax) {
      const std::uint64_t row = from.row(at.cell);
      const std::uint64_t rank =
          values.rank(values.bits(row * values.width + at.element), seeks_greatest(kind));
      if (!is_new && into.more[to] <= rank) return;
      into.words[to] = rows_before + row;
      into.more[to] = rank;
    } else {
      if (kind == aggregation::variance) {
        into.more[to] = is_new ? from.more[at.cell] : spread(at, id, to);
      }
      const std::uint64_t word = from.words[at.cell];
      into.words[to] = is_new ? word : combine(op(), into.words[to], word);
    }
  }

  BYKEY_INLINE fold_op op() const {
    if (kind == aggregation::min || kind == aggregation::max) return fold_op::least;
    return adds_reals(kind, values.element) ? fold_op::add_real : fold_op::add;
  }

  /// The squared deviations of two sets together, by the formula of Chan, Golub and LeVeque. No
  /// product feeds a sum, so no compiler can fuse the two.
  BYKEY_INLINE std::uint64_t spread(const listed_cell& at, std::size_t id, std::size_t to) const {
    const double old_rows = into.count(id);
    const double new_rows = from.count(at.group);
    const double gap = real_of(from.words[at.cell]) / new_rows - real_of(into.words[to]) / old_rows;
    return word_of(real_of(into.more[to]) + real_of(from.more[at.cell]) +
                   gap * gap * old_rows * new_rows / (old_rows + new_rows));
  }
};

/// Copies one row of each of several columns.
struct copy_columns {
  static constexpr unsigned most = 8;

  unsigned count = 0;
  field from[most];
  mutable_field to[most];

  BYKEY_INLINE void operator()(std::size_t i) const {
    BYKEY_UNROLL
    for (unsigned j = 0; j < most; ++j) {
      if (j < count) to[j][i].assign(from[j][i]);
    }
  }
};

}  // namespace bykey::detail
