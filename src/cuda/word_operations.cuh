// Applying a `word_operation` with one atomic.
#pragma once

#include <bykey/core/table_engine.hpp>

namespace bykey::detail::gpu {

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
