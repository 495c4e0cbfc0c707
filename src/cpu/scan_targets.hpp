// The instruction sets for which scans, sorts and moves are compiled. Include before Highway.
//
// Shuffles across a whole vector and cheap masks are what make a scan pay. SSE4 lacks them, the
// later AVX-512 levels add nothing that it uses, and it needs a vector length known when compiling.
#pragma once

#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | HWY_AVX3 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
