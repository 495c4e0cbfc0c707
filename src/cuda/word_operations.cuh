// The operators that work on a whole value word with one atomic.
#pragma once

#include <bykey/core/table_engine.hpp>

namespace bykey::detail::gpu {

/// The value that leaves any other as it is.
template <class Word>
__device__ Word identity_of(word_operation which) {
  constexpr Word sign = Word{1} << (8 * sizeof(Word) - 1);
  using enum word_operation;
  if (which == add_float || which == signed_maximum) return sign;
  if (which == signed_minimum) return sign - 1;
  return which == unsigned_minimum ? ~Word{0} : 0;
}

template <class Word>
__device__ Word combine_words(word_operation which, Word a, Word b) {
  using number = std::make_signed_t<Word>;
  using real = std::conditional_t<sizeof(Word) == 4, float, double>;
  using enum word_operation;
  if (which == add) return a + b;
  if (which == add_float) return bit_cast<Word>(bit_cast<real>(a) + bit_cast<real>(b));
  const bool is_signed = which == signed_minimum || which == signed_maximum;
  const bool less = is_signed ? static_cast<number>(a) < static_cast<number>(b) : a < b;
  return less == (which == signed_minimum || which == unsigned_minimum) ? a : b;
}

template <class Word>
__device__ void apply_to_word(word_operation which, Word* stored, Word value) {
  using bits = cuda_word<Word>;
  using number = std::make_signed_t<bits>;
  using real = std::conditional_t<sizeof(Word) == 4, float, double>;
  auto* as_bits = reinterpret_cast<bits*>(stored);
  auto* as_number = reinterpret_cast<number*>(stored);
  using enum word_operation;
  switch (which) {
    case add: atomicAdd(as_bits, value); break;
    case add_float: atomicAdd(reinterpret_cast<real*>(stored), bit_cast<real>(value)); break;
    case signed_minimum: atomicMin(as_number, static_cast<number>(value)); break;
    case signed_maximum: atomicMax(as_number, static_cast<number>(value)); break;
    case unsigned_minimum: atomicMin(as_bits, value); break;
    case unsigned_maximum: atomicMax(as_bits, value); break;
    case none: break;
  }
}

}  // namespace bykey::detail::gpu
