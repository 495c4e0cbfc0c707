// The element-wise work that turns a caller's arrays into columns. None of it waits.
#pragma once

#include <cstdint>
#include <vector>

#include "array.hpp"

namespace bykey::python {

/// Fills `to` from the elements at `first`, which lie `strides` elements apart along its axes.
void copy_strided(const stream& s, const void* first, const std::vector<std::int64_t>& strides,
                  const array& to);

/// Fills `to` with the values of `from`. Where element i changes its value, it clears
/// `fits[i / width]`, unless `fits` is null.
void convert_elements(const stream& s, const array& from, const array& to, flag* fits,
                      std::size_t width);

void invert_flags(const stream& s, const array& flags);
/// Flags each of the `int64` `ids` that is not -1.
void flag_found(const stream& s, const array& ids, const array& flags);
/// Keeps each NaT in `times`, and makes any other time the highest.
void raise_all_but_nat(const stream& s, const array& times);
/// Sets those of the integers in `values` whose flag is clear.
void fill_where_clear(const stream& s, const array& flags, const array& values, std::int64_t value);

/// Where one of several key columns lies in the rows that they are packed into.
struct packed_field {
  std::size_t first_word;
  std::size_t row_words;
  /// The column's elements in each row.
  std::size_t width;
  /// Elements become unsigned words that compare as they do, the most significant first.
  bool as_ordered_words;
};

void pack_field(const stream& s, const array& field, const array& rows, packed_field place);
void unpack_field(const stream& s, const array& field, const array& rows, packed_field place);

}  // namespace bykey::python
