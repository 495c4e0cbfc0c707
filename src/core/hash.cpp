#include <bykey/core/hash.hpp>

#include <atomic>
#include <random>

namespace bykey::detail {

std::uint64_t draw_seed() {
  static std::atomic<std::uint64_t> counter{[] {
    std::random_device source;
    return std::uint64_t{source()} << 32 | source();
  }()};
  return mix(++counter);
}

}  // namespace bykey::detail
