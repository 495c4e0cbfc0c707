// Part of every test program. BYKEY_CPU_TARGET=AVX2, SSE4 or portable keeps the library from using
// better instructions than those, so that one machine can test the code that others run.
#include <hwy/targets.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

[[gnu::constructor]] void limit_targets() {
  const char* setting = std::getenv("BYKEY_CPU_TARGET");
  if (setting == nullptr) return;
  const std::string_view name = setting;
  const std::int64_t best = name == "AVX2"       ? HWY_AVX2
                            : name == "SSE4"     ? HWY_SSE4
                            : name == "portable" ? HWY_EMU128
                                                 : 0;
  if (best == 0) {
    std::fprintf(stderr, "BYKEY_CPU_TARGET is \"%s\", not AVX2, SSE4 or portable\n", setting);
    std::abort();
  }
  // Better targets have lower bits.
  hwy::DisableTargets(best - 1);
}

}  // namespace
