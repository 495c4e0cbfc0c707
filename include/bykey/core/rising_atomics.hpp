// Atomic operations that only ever raise a word, so that their order does not matter. As in
// runtime/atomic.hpp, they are relaxed and return the value that was there.
#pragma once

#include <bykey/runtime/atomic.hpp>

namespace bykey::detail {

template <class Word>
BYKEY_INLINE Word atomic_or(Word* word, std::type_identity_t<Word> bits) {
#ifdef __CUDA_ARCH__
  return atomicOr(reinterpret_cast<cuda_word<Word>*>(word), cuda_word<Word>{bits});
#else
  return __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
#endif
}

/// Makes an unsigned word at least `value`.
template <class Word>
BYKEY_INLINE Word atomic_raise(Word* word, std::type_identity_t<Word> value) {
#ifdef __CUDA_ARCH__
  return atomicMax(reinterpret_cast<cuda_word<Word>*>(word), cuda_word<Word>{value});
#else
  Word seen = atomic_load(word);
  while (seen < value && !__atomic_compare_exchange_n(word, &seen, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
  return seen;
#endif
}

}  // namespace bykey::detail
