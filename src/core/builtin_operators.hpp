// The built-in operators on every element type, in 17 instances. A signed sum is the unsigned one,
// and the four of minimum and maximum, signed and unsigned, differ only in the bits they flip.
#pragma once

#include <bykey/core/key_order.hpp>
#include <bykey/core/operators.hpp>

namespace bykey::detail {

/// `minimum` or `maximum` on the bits of a number.
template <class Word, bool Floating>
struct extreme {
  Word infinity;
  Word flip;

  BYKEY_INLINE Word operator()(Word a, Word b) const {
    const bool b_wins = rank(b) < rank(a);
    if constexpr (Floating) return is_nan(b) || (b_wins && !is_nan(a)) ? b : a;
    return b_wins ? b : a;
  }

  BYKEY_INLINE bool is_nan(Word bits) const { return (bits & (sign_bit<Word> - 1)) > infinity; }

 private:
  /// Unlike `key_order`, this tells -0.0 from +0.0.
  BYKEY_INLINE Word rank(Word bits) const {
    if (Floating && bits >= sign_bit<Word>) bits ^= sign_bit<Word> - 1;
    return bits ^ flip;
  }
};

/// Calls `function(T{}, op)` with a type and an operator that act as `code` does on `element`.
template <class Function>
auto visit_operator(element_type element, operation code, const Function& function) {
  if (element == element_type::boolean && code == operation::plus) code = operation::maximum;
  if (code == operation::plus) {
    switch (element) {
      case element_type::float16: return function(half{}, plus{});
      case element_type::bfloat16: return function(bfloat16{}, plus{});
      case element_type::float32: return function(float{}, plus{});
      case element_type::float64: return function(double{}, plus{});
      default:
        return visit_word<16>(size_of(element), [&](auto word) { return function(word, plus{}); });
    }
  }
  return visit_word<16>(size_of(element), [&]<class Word>(Word word) {
    Word flip = is_signed_integer(element) || is_floating(element) ? sign_bit<Word> : 0;
    if (code == operation::maximum) flip = ~flip;
    if constexpr (sizeof(Word) > 1 && sizeof(Word) < 16) {
      const auto infinity = static_cast<Word>(infinity_bits(element));
      if (is_floating(element)) return function(word, extreme<Word, true>{infinity, flip});
    }
    return function(word, extreme<Word, false>{0, flip});
  });
}

}  // namespace bykey::detail
