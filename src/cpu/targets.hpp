// The instruction sets that vector loops are compiled for: on x86-64 AVX-512, AVX2 and the
// baseline, and on Arm64 NEON. The others gain nothing here, and each costs build time and size.
// Include this before any Highway header.
#pragma once

#if defined(__x86_64__) && defined(BYKEY_EVERY_CPU_TARGET)
// For tests: also SSE4, and the portable code that other processors get.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_EMU128 | HWY_SCALAR))
#elif defined(__x86_64__)
// Highway gives better targets lower bits, and its versions differ in which ones they know.
#define HWY_DISABLED_TARGETS ((HWY_AVX3 - 1) | HWY_SSE4 | HWY_SSSE3)
#elif defined(__aarch64__)
#define HWY_DISABLED_TARGETS (HWY_NEON - 1)
#endif
