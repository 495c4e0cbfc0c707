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
  const Word* from;
  Word* to;
  std::size_t size;
  /// The elements of one body, which share a division.
  std::size_t each;
  std::size_t axes = 0;
  /// From the innermost axis outwards.
  std::size_t extents[shape::most_axes]{1};
  std::int64_t strides[shape::most_axes]{};

  void add_outer_axis(std::size_t extent, std::int64_t stride) {
    if (extent == 1) return;
    if (axes > 0 && stride == strides[axes - 1] * static_cast<std::int64_t>(extents[axes - 1])) {
      extents[axes - 1] *= extent;
      return;
    }
    extents[axes] = extent;
    strides[axes++] = stride;
  }

  /// The first element of a line along the innermost axis.
  BYKEY_INLINE const Word* line(std::size_t number) const {
    std::int64_t offset = 0;
    std::size_t axis = 1;
    for (; axis + 1 < axes; ++axis) {
      offset += static_cast<std::int64_t>(number % extents[axis]) * strides[axis];
      number /= extents[axis];
    }
    return from + offset + static_cast<std::int64_t>(number) * strides[axis];
  }

  BYKEY_INLINE void operator()(std::size_t part) const {
    const std::size_t width = extents[0];
    const std::int64_t stride = strides[0];
    std::size_t i = part * each;
    const std::size_t end = i + each < size ? i + each : size;
    std::size_t number = axes > 1 ? i / width : 0;
    for (std::size_t place = i - number * width; i < end; place = 0) {
      const Word* first = line(number++);
      for (; place < width && i < end; ++place) {
        to[i++] = first[static_cast<std::int64_t>(place) * stride];
      }
    }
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

  BYKEY_INLINE bool convert(std::size_t i) const {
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

/// A conversion between two types that the compiler knows, which is several times as fast.
template <element_type From, element_type To>
struct known_conversion {
  void* from;
  void* to;
  flag* fits;
  std::size_t width;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const bool kept = conversion{{from, From}, {to, To}, nullptr, 1}.convert(i);
    if (!kept && fits != nullptr) fits[i / width] = 0;
  }
};

template <element_type From, element_type... To>
bool try_convert(const stream& s, std::size_t count, const conversion& any) {
  const auto run = [&]<element_type Target>() {
    if (any.from.element != From || any.to.element != Target) return false;
    for_each_index(s, count,
                   known_conversion<From, Target>{any.from.data, any.to.data, any.fits, any.width});
    return true;
  };
  return (run.template operator()<To>() || ...);
}

struct found_flags {
  const std::int64_t* ids;
  flag* flags;

  BYKEY_HOST_DEVICE void operator()(std::size_t i) const { flags[i] = ids[i] >= 0; }
};

struct nat_filter {
  std::int64_t* times;

  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    if (times[i] != not_a_time) times[i] = ~not_a_time;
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

/// Moves each `Element` of a field to or from the `Word`s of packed rows.
template <class Element, class Word, bool Packs>
struct field_move {
  static constexpr unsigned bits = 8 * sizeof(Word);
  static constexpr unsigned parts = 8 * sizeof(Element) / bits;

  Element* field;
  Word* rows;
  element_order order;
  packed_field place;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::size_t row = place.width == 1 ? i : i / place.width;
    Word* words = rows + row * place.row_words + place.first_word + (i - row * place.width) * parts;
    if constexpr (Packs) {
      const std::uint64_t whole = place.as_ordered_words ? order.forward(field[i]) : field[i];
      for (unsigned part = 0; part < parts; ++part) {
        words[part] = static_cast<Word>(whole >> (parts - 1 - part) * bits);
      }
    } else {
      std::uint64_t whole = 0;
      for (unsigned part = 0; part < parts; ++part) {
        whole |= std::uint64_t{words[part]} << (parts - 1 - part) * bits;
      }
      field[i] = static_cast<Element>(place.as_ordered_words ? order.backward(whole) : whole);
    }
  }
};

template <bool Packs>
void move_field(const stream& s, const array& field, const array& rows, packed_field place) {
  if (field.type.bytes() > 8) fail<does_not_fit>("keys", "a column has integers above 64 bits");
  detail::visit_word(field.type.bytes(), [&]<class Element>(Element) {
    detail::visit_word(rows.type.bytes(), [&]<class Word>(Word) {
      if constexpr (sizeof(Word) <= sizeof(Element)) {
        for_each_index(s, field.size(),
                       field_move<Element, Word, Packs>{static_cast<Element*>(field.data),
                                                        static_cast<Word*>(rows.data),
                                                        element_order{field.type}, place});
      }
    });
  });
}

}  // namespace

void copy_strided(const stream& s, const void* first, const std::vector<std::int64_t>& strides,
                  const array& to) {
  const std::size_t each = s.device().is_cpu() ? 16 : 1;
  detail::visit_word<16>(to.type.bytes(), [&]<class Word>(Word) {
    strided_copy<Word> body{static_cast<const Word*>(first), static_cast<Word*>(to.data), to.size(),
                            each};
    for (std::size_t axis = strides.size(); axis-- > 0;) {
      body.add_outer_axis(to.dims[axis], strides[axis]);
    }
    for_each_index(s, (to.size() + each - 1) / each, body);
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
  using enum element_type;
  const std::size_t count = from.size();
  const bool is_done = try_convert<int32, int64>(s, count, body) ||
                       try_convert<uint32, int64, uint64>(s, count, body) ||
                       try_convert<int64, int32, uint32, uint64>(s, count, body) ||
                       try_convert<boolean, int64>(s, count, body) ||
                       try_convert<float32, float64>(s, count, body) ||
                       try_convert<float64, float32>(s, count, body);
  if (!is_done) for_each_index(s, count, body);
}

void flag_found(const stream& s, const array& ids, const array& flags) {
  for_each_index(
      s, ids.size(),
      found_flags{static_cast<const std::int64_t*>(ids.data), static_cast<flag*>(flags.data)});
}

void raise_all_but_nat(const stream& s, const array& times) {
  for_each_index(s, times.size(), nat_filter{static_cast<std::int64_t*>(times.data)});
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
