// Atomic operations on plain 32- and 64-bit words, for code that runs on both back ends.
// They are relaxed unless the name says otherwise, and return the value that was there.
#pragma once

#include <cstdint>
#include <type_traits>

#include <bykey/runtime/portable.hpp>

namespace bykey::detail {

/// The type under which CUDA declares its atomics for `Word`.
template <class Word>
using cuda_word = std::conditional_t<sizeof(Word) == 4, unsigned, unsigned long long>;

template <class Word>
BYKEY_INLINE Word atomic_load(const Word* word) {
#ifdef __CUDA_ARCH__
  return *static_cast<const volatile Word*>(word);
#else
  return __atomic_load_n(word, __ATOMIC_RELAXED);
#endif
}

template <class Word>
BYKEY_INLINE void atomic_store(Word* word, std::type_identity_t<Word> value) {
#ifdef __CUDA_ARCH__
  *static_cast<volatile Word*>(word) = value;
#else
  __atomic_store_n(word, value, __ATOMIC_RELAXED);
#endif
}

template <class Word>
BYKEY_INLINE Word atomic_load_acquire(const Word* word) {
#ifdef __CUDA_ARCH__
  Word value;
  if constexpr (sizeof(Word) == 4) {
    asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
  } else {
    asm volatile("ld.acquire.gpu.b64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
  }
  return value;
#else
  return __atomic_load_n(word, __ATOMIC_ACQUIRE);
#endif
}

template <class Word>
BYKEY_INLINE void atomic_store_release(Word* word, std::type_identity_t<Word> value) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Word) == 4) {
    asm volatile("st.release.gpu.b32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
  } else {
    asm volatile("st.release.gpu.b64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
  }
#else
  __atomic_store_n(word, value, __ATOMIC_RELEASE);
#endif
}

template <class Word>
BYKEY_INLINE Word atomic_compare_exchange(Word* word, std::type_identity_t<Word> expected,
                                          std::type_identity_t<Word> desired) {
#ifdef __CUDA_ARCH__
  return atomicCAS(reinterpret_cast<cuda_word<Word>*>(word), expected, desired);
#else
  __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
#endif
}

template <class Word>
BYKEY_INLINE Word atomic_add(Word* word, std::type_identity_t<Word> value) {
#ifdef __CUDA_ARCH__
  return atomicAdd(reinterpret_cast<cuda_word<Word>*>(word), cuda_word<Word>{value});
#else
  return __atomic_fetch_add(word, value, __ATOMIC_RELAXED);
#endif
}

template <class Word>
BYKEY_INLINE Word atomic_add_release(Word* word, std::type_identity_t<Word> value) {
#ifdef __CUDA_ARCH__
  __threadfence();
  return atomic_add(word, value);
#else
  return __atomic_fetch_add(word, value, __ATOMIC_RELEASE);
#endif
}

template <class Word>
BYKEY_INLINE Word atomic_subtract(Word* word, std::type_identity_t<Word> value) {
  return atomic_add(word, Word{0} - value);
}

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

/// Sets bits in one byte. On the GPU the whole aligned word around it must be allocated.
BYKEY_INLINE void atomic_set_bits(std::uint8_t* byte, std::uint8_t bits) {
#ifdef __CUDA_ARCH__
  const unsigned offset = reinterpret_cast<std::uintptr_t>(byte) % 4;
  atomicOr(reinterpret_cast<unsigned*>(byte - offset), unsigned{bits} << (8 * offset));
#else
  __atomic_fetch_or(byte, bits, __ATOMIC_RELAXED);
#endif
}

}  // namespace bykey::detail
