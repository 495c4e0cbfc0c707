// The operators that a table can apply to a whole value word by itself.
#pragma once

#include <cstdint>
#include <type_traits>

#include <bykey/runtime/portable.hpp>

namespace bykey::detail {

enum class word_operation : std::uint8_t {
  none,
  add,
  add_float,
  signed_minimum,
  signed_maximum,
  unsigned_minimum,
  unsigned_maximum,
};

/// The value that leaves any other as it is.
template <class Word>
BYKEY_INLINE Word identity_of(word_operation which) {
  constexpr Word sign = Word{1} << (8 * sizeof(Word) - 1);
  using enum word_operation;
  if (which == add_float || which == signed_maximum) return sign;
  if (which == signed_minimum) return sign - 1;
  return which == unsigned_minimum ? ~Word{0} : 0;
}

template <class Word>
BYKEY_INLINE Word combine_words(word_operation which, Word a, Word b) {
  using number = std::make_signed_t<Word>;
  using real = std::conditional_t<sizeof(Word) == 4, float, double>;
  using enum word_operation;
  if (which == add) return a + b;
  if (which == add_float) return bit_cast<Word>(bit_cast<real>(a) + bit_cast<real>(b));
  const bool is_signed = which == signed_minimum || which == signed_maximum;
  const bool less = is_signed ? static_cast<number>(a) < static_cast<number>(b) : a < b;
  return less == (which == signed_minimum || which == unsigned_minimum) ? a : b;
}

}  // namespace bykey::detail
