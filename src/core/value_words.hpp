// The words that a group-by folds for its values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "core/each_row.hpp"
#include "core/fold_job.hpp"

namespace bykey::detail {

/// A column of numbers, `width` to a row. A *cell* is one element of a row, or of a group.
struct numbers {
  field cells;
  element_type element = element_type::opaque;
  std::uint32_t width = 1;

  BYKEY_INLINE bool is_signed() const {
    return element >= element_type::int8 && element <= element_type::int128;
  }
  BYKEY_INLINE std::uint64_t bits(std::size_t cell) const {
    if (cells.bytes == 8) return load_as<std::uint64_t>(cells.data + 8 * cell);
    if (cells.bytes == 4) return load_as<std::uint32_t>(cells.data + 4 * cell);
    if (cells.bytes == 2) return load_as<std::uint16_t>(cells.data + 2 * cell);
    return load_as<std::uint8_t>(cells.data + cell);
  }

  // The others take the bits of one number.

  /// An integer of 64 bits, or the bits of a double.
  BYKEY_INLINE std::uint64_t word(std::uint64_t bits) const {
    if (cells.bytes == 8) return bits;
    const auto low = static_cast<std::uint16_t>(bits);
    if (element == element_type::float32) {
      return word_of(bit_cast<float>(static_cast<std::uint32_t>(bits)));
    }
    if (element == element_type::float16) return word_of(half::from_bits(low));
    if (element == element_type::bfloat16) return word_of(bfloat16::from_bits(low));
    if (element == element_type::boolean) return bits != 0;
    const unsigned spare = 64 - 8 * cells.bytes;
    return is_signed() ? static_cast<std::int64_t>(bits << spare) >> spare : bits;
  }
  BYKEY_INLINE double real(std::uint64_t bits) const {
    if (is_floating(element)) return real_of(word(bits));
    if (is_signed()) return static_cast<double>(static_cast<std::int64_t>(word(bits)));
    return to_real(word(bits));
  }
  /// The `lane::flip` for a minimum or a maximum.
  BYKEY_INLINE std::uint64_t flip(bool greatest) const {
    return (is_signed() ? sign_bit<std::uint64_t> : 0) ^ (greatest ? ~std::uint64_t{0} : 0);
  }
  /// What a `least` lane reads.
  BYKEY_INLINE std::uint64_t rank(std::uint64_t bits, bool greatest) const {
    return is_floating(element) ? rank_of(real(bits), flip(greatest)) : word(bits) ^ flip(greatest);
  }
  /// The same order in 32 bits, for elements of at most that many.
  BYKEY_INLINE std::uint32_t short_rank(std::uint64_t bits, bool greatest) const {
    const std::uint32_t flip = greatest ? ~0U : 0U;
    constexpr std::uint32_t sign = sign_bit<std::uint32_t>;
    if (!is_floating(element)) {
      return static_cast<std::uint32_t>(word(bits)) ^ (is_signed() ? sign : 0) ^ flip;
    }
    const auto value = static_cast<float>(real(bits));
    const auto narrow = bit_cast<std::uint32_t>(value);
    return value != value ? 0 : narrow ^ ((0 - (narrow >> 31)) | sign) ^ flip;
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
  BYKEY_INLINE int exponent(std::size_t cell) const {
    std::uint64_t bits = ~largest[cell];
    if (of_floats) bits = word_of(bit_cast<float>(static_cast<std::uint32_t>(bits)));
    const auto stored = static_cast<int>(bits >> 52 & not_finite);
    return stored > 0 ? stored : 1;
  }
  BYKEY_INLINE static double two_to(int power) {
    return real_of(static_cast<std::uint64_t>(1023 + power) << 52);
  }

  /// Calls `use(place, digit)` for each digit of a value that goes to `cell`.
  template <class Use>
  BYKEY_INLINE void split(double value, std::size_t cell, const Use& use) const {
    constexpr double most = std::numeric_limits<double>::max();
    const int stored = exponent(cell);
    const bool counts[digits]{value > most, value < -most, value != value};
    // Below 1. Each later step is exact, so it does not matter which of them a compiler fuses.
    double rest = stored == not_finite ? 0 : value * two_to(1024 - stored) * 0.25;
    BYKEY_UNROLL
    for (unsigned place = 0; place < digits; ++place) {
      rest *= two_to(digit_bits);
      const auto digit = static_cast<std::int32_t>(rest);
      rest -= digit;
      use(place, static_cast<std::uint64_t>(std::int64_t{digit + counts[place]}));
    }
  }
};

/// How to work out the words to fold from each value.
struct word_recipe {
  enum class as : std::uint8_t {
    word,
    real,
    rank,
    /// The least of these has the row of the extreme in its lower half.
    rank_and_row,
    /// The least of these is a `fixed_point::largest`.
    magnitude,
    /// The row number if the value is its group's extreme, which is `known`.
    row_if_extreme,
    /// Three words.
    digits,
  };

  as what;
  numbers values;
  bool greatest = false;
  /// A `real`, a `magnitude` or `digits` are of the squared deviation from the mean, which is
  /// `known`.
  bool of_squares = false;
  /// For each cell of each group.
  const std::uint64_t* known = nullptr;
  fixed_point format = {};

  BYKEY_INLINE static fold_op op_of(as what) {
    if (what == as::real) return fold_op::add_real;
    return what == as::word || what == as::digits ? fold_op::add : fold_op::least;
  }
  BYKEY_INLINE fold_op op() const { return op_of(what); }
  BYKEY_INLINE unsigned words_each() const { return what == as::digits ? fixed_point::digits : 1; }

  /// For a value with `bits`, in `row`, that goes to `cell`. Not for `digits`.
  BYKEY_INLINE std::uint64_t word(std::uint64_t bits, std::size_t row, std::size_t cell = 0) const {
    if (what == as::real) return word_of(real(bits, cell));
    if (what == as::word) return values.word(bits);
    if (what == as::magnitude) return ~word_of(real(bits, cell)) | sign_bit<std::uint64_t>;
    if (what == as::rank_and_row) {
      return std::uint64_t{values.short_rank(bits, greatest)} << 32 | row;
    }
    const std::uint64_t rank = values.rank(bits, greatest);
    if (what == as::rank) return rank;
    return row | (std::uint64_t{rank == known[cell]} - 1);
  }

  BYKEY_INLINE double real(std::uint64_t bits, std::size_t cell) const {
    if (!of_squares) return values.real(bits);
    const double deviation = values.real(bits) - real_of(known[cell]);
    return deviation * deviation;
  }
};

/// Writes a word for each row from `first_row` on, for a lane that cannot read the values where
/// they lie.
struct derive_word {
  word_recipe recipe;
  std::size_t first_row;
  std::uint64_t* words;

  BYKEY_INLINE void operator()(std::size_t i) const {
    words[i] = recipe.word(recipe.values.bits(first_row + i), first_row + i);
  }
};

/// Folds rows whose groups are known, with no keys and no table.
struct numbered_fold {
  word_recipe recipe;
  std::size_t first_row;
  std::size_t count;
  /// From `first_row` on.
  index_array groups;
  std::size_t group_count;
  /// `words_each()` for each group. Their contents count only if `first_row` is not 0.
  std::uint64_t* totals;
  /// As in `fold_result`.
  bool scattered;

  BYKEY_INLINE std::uint32_t words_each() const {
    return recipe.values.width * recipe.words_each();
  }
  /// Queues what the first rows need first.
  void clear(const stream& s) const {
    if (first_row > 0) return;
    fill_bytes(s, totals, static_cast<std::uint8_t>(identity_of(recipe.op())),
               group_count * words_each() * sizeof *totals);
  }
};

// Neither waits, and neither has changed the totals of earlier rows if it throws.
namespace cpu {
void fold_numbered(const stream& s, const numbered_fold& job);
}
namespace gpu {
void fold_numbered(const stream& s, const numbered_fold& job);
}

}  // namespace bykey::detail
