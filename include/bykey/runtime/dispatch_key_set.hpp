#pragma once

#include <bit>
#include <cstdint>

namespace bykey {

/// The back ends and layers, from low priority to high.
enum class dispatch_key : std::uint8_t { undefined, cpu, cuda, check, trace };

/// A set of dispatch keys in 64 bits.
class dispatch_key_set {
 public:
  constexpr dispatch_key_set() = default;
  constexpr explicit dispatch_key_set(dispatch_key key) : bits_{bit(key)} {}

  constexpr bool has(dispatch_key key) const { return (bits_ & bit(key)) != 0; }
  constexpr dispatch_key highest() const {
    return static_cast<dispatch_key>(std::bit_width(bits_ >> 1));
  }

 private:
  static constexpr std::uint64_t bit(dispatch_key key) {
    return std::uint64_t{1} << static_cast<int>(key) & ~std::uint64_t{1};
  }

  std::uint64_t bits_ = 0;
};

}  // namespace bykey
