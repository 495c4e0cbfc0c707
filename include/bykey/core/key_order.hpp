// The order of keys, as unsigned words. Code that sorts or compares keys is thus compiled for each
// width and not for each type.
#pragma once

#include <cstdint>

#include <bykey/core/field.hpp>

namespace bykey {

/// Descending is the exact reverse, so there NaN comes first. Equal keys keep their order in both.
enum class sort_order : std::uint8_t { ascending, descending };

namespace detail {

template <class Word>
inline constexpr Word sign_bit = Word{1} << (8 * sizeof(Word) - 1);

/// Maps a key's bits to a word that compares as the key does.
template <class Word, bool Floating>
struct key_order {
  using word = Word;
  static constexpr bool floating = Floating;

  Word infinity;
  /// The bits that a sign or a descending order turns over.
  Word flip;

  /// Both zeros give one word, and every NaN gives the largest. So does a key of all ones.
  BYKEY_INLINE Word before_flip(Word bits) const {
    if constexpr (Floating) {
      constexpr Word sign = sign_bit<Word>;
      const Word magnitude = bits & (sign - 1);
      const Word number = bits < sign ? sign + magnitude : sign - magnitude;
      return magnitude > infinity ? Word(~Word{0}) : number;
    } else {
      return bits;
    }
  }
  BYKEY_INLINE Word operator()(Word bits) const { return before_flip(bits) ^ flip; }
};

constexpr bool is_signed_integer(element_type element) {
  return element >= element_type::int8 && element <= element_type::int128;
}

/// Whether keys of this type have a `key_format`; the others have a `row_order`.
constexpr bool is_one_word(row_type type) { return type.width == 1 && type.bytes() <= 8; }

/// 0 for an integer.
constexpr std::uint64_t infinity_bits(element_type element) {
  switch (element) {
    case element_type::float16: return half::infinity_bits;
    case element_type::bfloat16: return bfloat16::infinity_bits;
    case element_type::float32: return std::uint64_t{0xff} << 23;
    case element_type::float64: return std::uint64_t{0x7ff} << 52;
    default: return 0;
  }
}

/// Calls `function` with a zero of the unsigned type of `bytes` bytes, from 1 to `Most`.
template <std::size_t Most = 8, class Function>
constexpr auto visit_word(std::size_t bytes, const Function& function) {
  if constexpr (Most == 16) {
    if (bytes == 16) return function(uint128{});
  }
  if (bytes == 4) return function(std::uint32_t{});
  if (bytes == 8) return function(std::uint64_t{});
  if (bytes == 2) return function(std::uint16_t{});
  return function(std::uint8_t{});
}

/// A `key_order` as a run-time value, for a key of 1, 2, 4 or 8 bytes.
struct key_format {
  std::uint32_t bytes = 0;
  std::uint64_t infinity = 0;
  std::uint64_t flip = 0;

  key_format() = default;
  /// For 128-bit elements this describes the upper half.
  explicit key_format(element_type element, sort_order order = sort_order::ascending)
      : bytes{static_cast<std::uint32_t>(size_of(element) < 8 ? size_of(element) : 8)},
        infinity{infinity_bits(element)} {
    if (is_signed_integer(element)) flip = std::uint64_t{1} << (8 * bytes - 1);
    if (order == sort_order::descending) flip = ~flip;
  }

  /// Calls `function` with the `key_order`.
  template <class Function>
  constexpr auto visit(const Function& function) const {
    return visit_word(bytes, [&]<class Word>(Word) {
      if constexpr (sizeof(Word) > 1) {
        if (infinity != 0) return function(key_order<Word, true>{Word(infinity), Word(flip)});
      }
      return function(key_order<Word, false>{0, Word(flip)});
    });
  }
};

/// The order of keys that are no single word: 128-bit integers, and rows, whose first element
/// counts most. Such keys compare as their words do, from word 0 on.
class row_order {
 public:
  row_order(row_type type, sort_order order)
      : element_{type.element, order},
        halves_{size_of(type.element) == 16},
        lower_flip_{order == sort_order::descending ? ~std::uint64_t{0} : 0} {}

  BYKEY_INLINE std::uint64_t word(cell key, std::uint32_t index) const {
    if (halves_) return key.word(index ^ 1) ^ (index % 2 == 0 ? element_.flip : lower_flip_);
    const std::uint64_t elements = key.word(index);
    const std::uint32_t bytes = key.bytes - 8 * index < 8 ? key.bytes - 8 * index : 8;
    return element_.visit([&]<class Order>(Order order) {
      using element = typename Order::word;
      std::uint64_t packed = 0;
      for (std::uint32_t at = 0; at < bytes; at += sizeof(element)) {
        const std::uint64_t ordered = order(static_cast<element>(elements >> (8 * at)));
        packed |= ordered << (8 * (bytes - at - sizeof(element)));
      }
      return packed;
    });
  }

 private:
  key_format element_;
  bool halves_;
  std::uint64_t lower_flip_;
};

}  // namespace detail
}  // namespace bykey
