// Rows whose width is known at run time, read and written as 64-bit words.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include <bykey/runtime/column.hpp>
#include <bykey/runtime/loads.hpp>

namespace bykey::detail {

template <unsigned LaneBits, unsigned FractionBits, class Word>
BYKEY_INLINE Word canonical_lanes(Word bits) {
  constexpr Word sign = Word{1} << (LaneBits - 1);
  constexpr Word infinity = (sign - 1) >> FractionBits << FractionBits;
  constexpr Word quiet_nan = infinity | Word{1} << (FractionBits - 1);
  Word result = 0;
  BYKEY_UNROLL
  for (unsigned shift = 0; shift < 8 * sizeof(Word); shift += LaneBits) {
    const Word magnitude = bits >> shift & (sign - 1);
    const Word lane = magnitude | (magnitude != 0 ? bits >> shift & sign : 0);
    result |= (magnitude > infinity ? quiet_nan : lane) << shift;
  }
  return result;
}

/// Turns each -0.0 among the elements packed in `bits` into +0.0, and each NaN into the quiet NaN,
/// so that equal keys have equal bits. `Word` has 32 or 64 bits.
template <class Word>
BYKEY_INLINE Word canonical_bits(Word bits, element_type element) {
  if (!is_floating(element)) return bits;
  if (element == element_type::float16) return canonical_lanes<16, 10>(bits);
  if (element == element_type::bfloat16) return canonical_lanes<16, 7>(bits);
  if constexpr (sizeof(Word) == 8) {
    if (element == element_type::float64) return canonical_lanes<64, 52>(bits);
  }
  return canonical_lanes<32, 23>(bits);
}

/// The largest power of two, up to 16, that divides `bits`.
BYKEY_INLINE constexpr std::uint32_t alignment_in(std::uintptr_t bits) {
  return static_cast<std::uint32_t>((bits | 16) & (0 - (bits | 16)));
}

/// A CPU reads and writes these whole, wherever they lie.
struct __attribute__((packed)) unaligned_word {
  std::uint64_t bits;
};

template <class Piece>
BYKEY_INLINE std::uint64_t load_pieces(const std::byte* from, std::uint32_t bytes) {
  std::uint64_t word = load_as<Piece>(from);
  if (bytes == sizeof(Piece)) return word;
  BYKEY_UNROLL
  for (std::uint32_t at = sizeof(Piece); at < sizeof word; at += sizeof(Piece)) {
    if (at < bytes) word |= std::uint64_t{load_as<Piece>(from + at)} << (8 * at);
  }
  return word;
}

/// Reads 1 to 8 bytes into the low end of a word. `alignment` divides `from` and `bytes`.
BYKEY_INLINE std::uint64_t load_word(const std::byte* from, std::uint32_t bytes,
                                     std::uint32_t alignment) {
  if (alignment >= 8) return load_as<std::uint64_t>(from);
  if (!in_gpu_code && bytes == 8) return load_as<unaligned_word>(from).bits;
  if (alignment == 4) return load_pieces<std::uint32_t>(from, bytes);
  if (alignment == 2) return load_pieces<std::uint16_t>(from, bytes);
  return load_pieces<std::uint8_t>(from, bytes);
}

template <class Piece>
BYKEY_INLINE void store_pieces(std::byte* to, std::uint64_t word, std::uint32_t bytes) {
  BYKEY_UNROLL
  for (std::uint32_t at = 0; at < sizeof word; at += sizeof(Piece)) {
    if (at < bytes) store_as(to + at, static_cast<Piece>(word >> (8 * at)));
  }
}

/// The reverse of `load_word`.
BYKEY_INLINE void store_word(std::byte* to, std::uint64_t word, std::uint32_t bytes,
                             std::uint32_t alignment) {
  if (alignment >= 8) return store_as(to, word);
  if (!in_gpu_code && bytes == 8) return store_as(to, unaligned_word{word});
  if (alignment == 4) return store_pieces<std::uint32_t>(to, word, bytes);
  if (alignment == 2) return store_pieces<std::uint16_t>(to, word, bytes);
  store_pieces<std::uint8_t>(to, word, bytes);
}

/// One key or value in memory. `alignment` divides its address and its size.
template <class Byte>
struct basic_cell {
  Byte* data;
  std::uint32_t bytes;
  std::uint32_t alignment;

  BYKEY_INLINE std::uint32_t words() const { return (bytes + 7) / 8; }
  /// The last word is filled up with zeros.
  BYKEY_INLINE std::uint64_t word(std::uint32_t index) const {
    return load_word(data + 8 * index, bytes_in(index), alignment);
  }
  BYKEY_INLINE void set_word(std::uint32_t index, std::uint64_t word) const {
    store_word(data + 8 * index, word, bytes_in(index), alignment);
  }
  template <std::same_as<const Byte> Const>
    requires(!std::is_const_v<Byte>)
  BYKEY_INLINE operator basic_cell<Const>() const {
    return {data, bytes, alignment};
  }

  /// Copies a cell of the same size.
  BYKEY_INLINE void assign(basic_cell<const std::byte> from) const {
    if (!in_gpu_code && bytes > 32) {
      memcpy(data, from.data, bytes);
    } else if (alignment == 16 && from.alignment == 16) {
      for (std::uint32_t at = 0; at < bytes; at += 16) {
        store_as(data + at, load_as<sixteen_bytes>(from.data + at));
      }
    } else {
      for (std::uint32_t index = 0; index < words(); ++index) set_word(index, from.word(index));
    }
  }

 private:
  BYKEY_INLINE std::uint32_t bytes_in(std::uint32_t index) const {
    return bytes - 8 * index < 8 ? bytes - 8 * index : 8;
  }
};

using cell = basic_cell<const std::byte>;
using mutable_cell = basic_cell<std::byte>;

template <class T>
BYKEY_INLINE auto cell_of(T& object) {
  using byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  return basic_cell<byte>{reinterpret_cast<byte*>(&object), sizeof(T), alignment_in(alignof(T))};
}

/// Cells at even distances: a column, or one member of an array of structs.
template <class Byte>
struct basic_field {
  Byte* data = nullptr;
  std::uint32_t stride = 0;
  std::uint32_t bytes = 0;
  std::uint32_t alignment = 1;

  basic_field() = default;
  basic_field(Byte* first, std::size_t distance, std::size_t size)
      : data{first},
        stride{static_cast<std::uint32_t>(distance)},
        bytes{static_cast<std::uint32_t>(size)},
        alignment{alignment_in(reinterpret_cast<std::uintptr_t>(first) | distance | size)} {}
  template <class Void>
  explicit basic_field(const basic_column<Void>& rows)
      : basic_field{static_cast<Byte*>(rows.data), rows.type.bytes(), rows.type.bytes()} {}

  BYKEY_INLINE basic_cell<Byte> operator[](std::size_t row) const {
    return {data + row * stride, bytes, alignment};
  }
  /// Whether each cell is one aligned `Word`.
  template <class Word>
  BYKEY_INLINE bool holds() const {
    return bytes == sizeof(Word) && alignment == sizeof(Word);
  }
  /// The same field without its first `rows` cells.
  BYKEY_INLINE basic_field from(std::size_t rows) const {
    basic_field rest = *this;
    rest.skip(rows);
    return rest;
  }
  BYKEY_INLINE void skip(std::size_t rows) {
    if (data != nullptr) data += rows * stride;
  }
};

using field = basic_field<const std::byte>;
using mutable_field = basic_field<std::byte>;

}  // namespace bykey::detail
