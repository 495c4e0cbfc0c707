// Reading and writing untyped memory, for code that runs on both back ends.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <bykey/runtime/atomic.hpp>

namespace bykey::detail {

/// How the GPU reaches a `T` in untyped memory. nvcc often forgets the alignment in a `memcpy`, and
/// then moves byte by byte.
template <class T>
struct __attribute__((may_alias)) any_memory {
  T value;
};

/// `from` is aligned for `T`.
template <class T>
BYKEY_INLINE T load_as(const void* from) {
#ifdef __CUDA_ARCH__
  return static_cast<const any_memory<T>*>(from)->value;
#else
  T value;
  memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
#endif
}

/// `to` is aligned for `T`.
template <class T>
BYKEY_INLINE void store_as(void* to, T value) {
#ifdef __CUDA_ARCH__
  static_cast<any_memory<T>*>(to)->value = value;
#else
  memcpy(to, &value, sizeof value);
#endif
}

struct alignas(16) sixteen_bytes {
  std::uint64_t low, high;
};

/// Reads `Count` words that are aligned to their total size where that is a multiple of 16 bytes.
/// With `Racing`, each word is read atomically, but may be as old as the thread's last acquire: a
/// GPU then serves a hot key from its L1 caches. Without, none may change during the kernel.
template <bool Racing, class Word, unsigned Count>
BYKEY_INLINE void load_words(Word (&to)[Count], const Word* from) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof to % 16 == 0) {
    constexpr unsigned each = 16 / sizeof(Word);
#pragma unroll
    for (unsigned i = 0; i < Count; i += each) {
      if constexpr (each == 4 && Racing) {
        asm volatile("ld.relaxed.cta.global.v4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[i]), "=r"(to[i + 1]), "=r"(to[i + 2]), "=r"(to[i + 3])
                     : "l"(from + i)
                     : "memory");
      } else if constexpr (each == 4) {
        asm("ld.global.nc.v4.b32 {%0, %1, %2, %3}, [%4];"
            : "=r"(to[i]), "=r"(to[i + 1]), "=r"(to[i + 2]), "=r"(to[i + 3])
            : "l"(from + i));
      } else if constexpr (Racing) {
        // The hint fetches the whole 64-byte line, where an insert goes on to write its value.
        asm volatile("ld.relaxed.cta.global.L2::64B.v2.b64 {%0, %1}, [%2];"
                     : "=l"(to[i]), "=l"(to[i + 1])
                     : "l"(from + i)
                     : "memory");
      } else {
        asm("ld.global.nc.v2.b64 {%0, %1}, [%2];" : "=l"(to[i]), "=l"(to[i + 1]) : "l"(from + i));
      }
    }
  } else
#endif
  {
    BYKEY_UNROLL
    for (unsigned i = 0; i < Count; ++i) to[i] = Racing ? atomic_load(from + i) : from[i];
  }
}

/// Starts fetching the memory at `address` into the cache.
BYKEY_INLINE void prefetch(const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#else
  __builtin_prefetch(address);
#endif
}

/// The index of the lowest set bit; `bits` is not 0.
BYKEY_INLINE unsigned lowest_bit(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __ffs(static_cast<int>(bits)) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

/// The number of zeros above the highest set bit; `bits` is not 0.
BYKEY_INLINE unsigned leading_zeros(std::uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __clzll(static_cast<long long>(bits));
#else
  return __builtin_clzll(bits);
#endif
}

}  // namespace bykey::detail
