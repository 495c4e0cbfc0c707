// A build without CUDA compiles this file as C++.
#include <bykey/core/key_order.hpp>
#include <bykey/for_each_index.hpp>

#include "errors.hpp"
#include "kernels.hpp"
#include "number.hpp"

namespace bykey::python {
namespace {

template <class Word>
struct strided_copy {
  static constexpr std::size_t most_axes = 32;

  const Word* from;
  Word* to;
  std::size_t axes = 0;
  /// From the innermost axis outwards.
  std::size_t extents[most_axes]{};
  std::int64_t strides[most_axes]{};

  void add_outer_axis(std::size_t extent, std::int64_t stride) {
    if (extent == 1) return;
    if (axes > 0 && stride == strides[axes - 1] * static_cast<std::int64_t>(extents[axes - 1])) {
      extents[axes - 1] *= extent;
      return;
    }
    if (axes == most_axes) fail("array", "it has more than ", most_axes, " strided axes");
    extents[axes] = extent;
    strides[axes++] = stride;
  }

  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    std::int64_t offset = 0;
    std::size_t rest = i;
    std::size_t axis = 0;
    for (; axis + 1 < axes; ++axis) {
      offset += static_cast<std::int64_t>(rest % extents[axis]) * strides[axis];
      rest /= extents[axis];
    }
    to[i] = from[offset + static_cast<std::int64_t>(rest) * strides[axis]];
  }
};

struct conversion {
  numbers from;
  numbers to;
  flag* fits;
  std::size_t width;
  /// Between units of time, one of these is above 1.
  std::int64_t multiplier = 1;
  std::int64_t divisor = 1;

  BYKEY_HOST_DEVICE bool convert(std::size_t i) const {
    if (is_floating(from.element)) return to.write(i, from.real(i));
    const int128 value = from.integer(i);
    if (multiplier == divisor || value == not_a_time) return to.write(i, value);
    const auto ticks = static_cast<std::int64_t>(value);
    const int128 scaled = int128{ticks / divisor} * multiplier;
    return to.write(i, scaled) && ticks % divisor == 0 && scaled != not_a_time;
  }

  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    if (!convert(i) && fits != nullptr) fits[i / width] = 0;
  }
};

struct inversion {
  flag* flags;

  BYKEY_HOST_DEVICE void operator()(std::size_t i) const { flags[i] = flags[i] == 0; }
};

struct masked_fill {
  const flag* flags;
  numbers values;
  std::int64_t value;

  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    if (flags[i] == 0) values.write(i, int128{value});
  }
};

/// Maps an element's bits to an unsigned number of its size that compares as it does, and back.
/// As for any key, -0.0 becomes +0.0 and all NaNs one. NaT, like NaN, comes last.
class element_order {
 public:
  explicit element_order(const dtype& type)
      : unused_bits_{64 - 8 * static_cast<unsigned>(type.bytes())},
        infinity_{detail::infinity_bits(type.element()) << unused_bits_},
        flip_{detail::is_signed_integer(type.element()) ? sign : 0},
        rotation_{type.is_time() ? 1U : 0U} {}

  BYKEY_HOST_DEVICE std::uint64_t forward(std::uint64_t bits) const {
    bits <<= unused_bits_;
    if (infinity_ != 0) bits = detail::key_order<std::uint64_t, true>{infinity_, 0}(bits);
    return ((bits ^ flip_) - rotation_) >> unused_bits_;
  }

  BYKEY_HOST_DEVICE std::uint64_t backward(std::uint64_t word) const {
    std::uint64_t bits = ((word << unused_bits_) + rotation_) ^ flip_;
    if (infinity_ != 0) {
      const std::uint64_t quiet_nan = infinity_ | infinity_ >> 1;
      bits = bits < sign ? sign | (sign - bits) : bits - sign > infinity_ ? quiet_nan : bits - sign;
    }
    return bits >> unused_bits_;
  }

 private:
  static constexpr std::uint64_t sign = std::uint64_t{1} << 63;

  unsigned unused_bits_;
  std::uint64_t infinity_;
  std::uint64_t flip_;
  std::uint64_t rotation_;
};

/// Unsigned words of 1, 2, 4 or 8 bytes.
struct words {
  explicit words(const array& of)
      : all{of.data,
            detail::visit_word(of.type.bytes(),
                               [](auto word) { return row_type_of<decltype(word)>.element; })},
        bits{8 * static_cast<unsigned>(of.type.bytes())} {}

  BYKEY_HOST_DEVICE std::uint64_t get(std::size_t i) const {
    return static_cast<std::uint64_t>(all.integer(i));
  }
  BYKEY_HOST_DEVICE void set_low_bits(std::size_t i, std::uint64_t value) const {
    all.write(i, int128{value});
  }

  numbers all;
  unsigned bits;
};

template <bool Packs>
struct field_move {
  words field;
  words rows;
  element_order order;
  packed_field place;
  unsigned parts = field.bits / rows.bits;

  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    const std::size_t row = place.width == 1 ? i : i / place.width;
    const std::size_t first =
        row * place.row_words + place.first_word + (i - row * place.width) * parts;
    if constexpr (Packs) {
      const std::uint64_t word =
          place.as_ordered_words ? order.forward(field.get(i)) : field.get(i);
      for (unsigned part = 0; part < parts; ++part) {
        rows.set_low_bits(first + part, word >> (parts - 1 - part) * rows.bits);
      }
    } else {
      std::uint64_t word = 0;
      for (unsigned part = 0; part < parts; ++part) {
        word |= rows.get(first + part) << (parts - 1 - part) * rows.bits;
      }
      field.set_low_bits(i, place.as_ordered_words ? order.backward(word) : word);
    }
  }
};

template <bool Packs>
void move_field(const stream& s, const array& field, const array& rows, packed_field place) {
  if (field.type.bytes() > 8) fail<does_not_fit>("keys", "a column has integers above 64 bits");
  for_each_index(s, field.size(),
                 field_move<Packs>{words{field}, words{rows}, element_order{field.type}, place});
}

}  // namespace

void copy_strided(const stream& s, const void* first, const std::vector<std::int64_t>& strides,
                  const array& to) {
  detail::visit_word<16>(to.type.bytes(), [&]<class Word>(Word) {
    strided_copy<Word> body{static_cast<const Word*>(first), static_cast<Word*>(to.data)};
    for (std::size_t axis = strides.size(); axis-- > 0;) {
      body.add_outer_axis(to.dims[axis], strides[axis]);
    }
    for_each_index(s, to.size(), body);
  });
}

void convert_elements(const stream& s, const array& from, const array& to, flag* fits,
                      std::size_t width) {
  conversion body{{from.data, from.type.element()}, {to.data, to.type.element()}, fits, width};
  if (const std::int64_t old_unit = from.type.unit(), new_unit = to.type.unit();
      old_unit != 0 && new_unit != 0) {
    body.multiplier = std::max<std::int64_t>(old_unit / new_unit, 1);
    body.divisor = std::max<std::int64_t>(new_unit / old_unit, 1);
  }
  for_each_index(s, from.size(), body);
}

void invert_flags(const stream& s, const array& flags) {
  for_each_index(s, flags.size(), inversion{static_cast<flag*>(flags.data)});
}

void fill_where_clear(const stream& s, const array& flags, const array& values,
                      std::int64_t value) {
  const numbers targets{values.data, values.type.element()};
  for_each_index(s, flags.size(),
                 masked_fill{static_cast<const flag*>(flags.data), targets, value});
}

void pack_field(const stream& s, const array& field, const array& rows, packed_field place) {
  move_field<true>(s, field, rows, place);
}

void unpack_field(const stream& s, const array& field, const array& rows, packed_field place) {
  move_field<false>(s, field, rows, place);
}

}  // namespace bykey::python
