#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <iterator>

#include <bykey/runtime/error.hpp>

namespace bykey {

/// The back ends and layers, from low priority to high. `register_layer` gives out the numbers
/// after `trace`.
enum class dispatch_key : std::uint8_t { undefined, cpu, cuda, check, trace };

/// How many key numbers there are, with `undefined`.
inline constexpr int dispatch_key_count = 64;

/// The key with this number. Throws unless it is from 0 to 63.
constexpr dispatch_key make_dispatch_key(int number) {
  if (number < 0 || number >= dispatch_key_count) {
    detail::fail("dispatch_key", "the number is ", number, ", not from 0 to ",
                 dispatch_key_count - 1);
  }
  return static_cast<dispatch_key>(number);
}

/// An immutable set of dispatch keys in 64 bits: key n is bit n. It never holds `undefined`. Each
/// function that takes a key throws if its number is out of range.
class dispatch_key_set {
 public:
  /// Visits the keys from low to high.
  class iterator {
   public:
    using iterator_concept = std::forward_iterator_tag;
    using iterator_category = std::forward_iterator_tag;
    using value_type = dispatch_key;
    using difference_type = std::ptrdiff_t;
    using reference = dispatch_key;
    using pointer = void;

    /// The end of every set.
    constexpr iterator() = default;
    /// At the first key of `keys` from number `position` on. 64 is the end; more throws.
    constexpr iterator(const dispatch_key_set& keys, int position) {
      if (position != dispatch_key_count) {
        rest_ = keys.bits_ >> static_cast<int>(make_dispatch_key(position)) << position;
      }
    }

    /// Both throw at the end.
    constexpr dispatch_key operator*() const { return make_dispatch_key(std::countr_zero(rest_)); }
    constexpr iterator& operator++() {
      rest_ ^= bit(**this);
      return *this;
    }
    constexpr iterator operator++(int) {
      const iterator before = *this;
      ++*this;
      return before;
    }

    friend constexpr bool operator==(iterator, iterator) = default;

   private:
    std::uint64_t rest_ = 0;
  };

  constexpr dispatch_key_set() = default;
  constexpr explicit dispatch_key_set(dispatch_key key) : bits_{bit(key)} {}
  constexpr dispatch_key_set(std::initializer_list<dispatch_key> keys) {
    for (const dispatch_key key : keys) bits_ |= bit(key);
  }

  /// The set whose `bits()` these are. Bit 0 is ignored.
  static constexpr dispatch_key_set from_bits(std::uint64_t bits) {
    dispatch_key_set keys;
    keys.bits_ = bits & ~undefined_bit;
    return keys;
  }
  /// Every key from 1 to 63.
  static constexpr dispatch_key_set full() { return from_bits(~std::uint64_t{0}); }

  constexpr std::uint64_t bits() const { return bits_; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr std::size_t size() const { return std::popcount(bits_); }
  constexpr bool has(dispatch_key key) const { return (bits_ & bit(key)) != 0; }
  /// `undefined` for the empty set.
  constexpr dispatch_key highest() const {
    return static_cast<dispatch_key>(std::bit_width(bits_ >> 1));
  }

  [[nodiscard]] constexpr dispatch_key_set add(dispatch_key key) const {
    return from_bits(bits_ | bit(key));
  }
  [[nodiscard]] constexpr dispatch_key_set remove(dispatch_key key) const {
    return from_bits(bits_ & ~bit(key));
  }

  constexpr iterator begin() const { return {*this, 0}; }
  constexpr iterator end() const { return {}; }

  /// Union, intersection and difference.
  friend constexpr dispatch_key_set operator|(dispatch_key_set a, dispatch_key_set b) {
    return from_bits(a.bits_ | b.bits_);
  }
  friend constexpr dispatch_key_set operator&(dispatch_key_set a, dispatch_key_set b) {
    return from_bits(a.bits_ & b.bits_);
  }
  friend constexpr dispatch_key_set operator-(dispatch_key_set a, dispatch_key_set b) {
    return from_bits(a.bits_ & ~b.bits_);
  }
  friend constexpr bool operator==(dispatch_key_set, dispatch_key_set) = default;

 private:
  static constexpr std::uint64_t undefined_bit = 1;

  static constexpr std::uint64_t bit(dispatch_key key) {
    const auto checked = make_dispatch_key(static_cast<int>(key));
    return (std::uint64_t{1} << static_cast<int>(checked)) & ~undefined_bit;
  }

  std::uint64_t bits_ = 0;
};

/// Prints the key's name, or its number if it has no layer.
std::ostream& operator<<(std::ostream& out, dispatch_key key);
/// Prints "{cpu, trace}".
std::ostream& operator<<(std::ostream& out, dispatch_key_set keys);

}  // namespace bykey
