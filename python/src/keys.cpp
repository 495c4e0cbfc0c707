#include "keys.hpp"

#include <algorithm>

#include <bykey/copy.hpp>
#include <bykey/core/key_order.hpp>

#include "errors.hpp"

namespace bykey::python {
namespace {

bool needs_ordered_words(const std::vector<row_format>& fields) {
  if (fields.empty()) fail("keys", "the tuple has no columns");
  return std::ranges::any_of(fields, [&](const row_format& field) {
    return field.type.is_time() || field.type != fields.front().type;
  });
}

element_type narrowest_word(const std::vector<row_format>& fields) {
  std::size_t bytes = sizeof(std::uint64_t);
  for (const row_format& field : fields) bytes = std::min(bytes, field.type.bytes());
  return detail::visit_word(bytes, [](auto word) { return row_type_of<decltype(word)>.element; });
}

}  // namespace

std::optional<column> encoded_keys::mask() const {
  return fits ? std::optional<column>{fits->elements()} : std::nullopt;
}

array encoded_keys::fitting(const queue& q) const {
  array all = packed.reshaped({rows.size, rows.type.width});
  if (!fits) return all;
  array kept = array::empty(q, {rows.size}, all.format());
  kept.dims[0] = copy_if(q, input_column{rows}, column{fits->elements()}, kept.rows()).get();
  return kept;
}

key_type::key_type(std::vector<row_format> fields)
    : fields_{std::move(fields)},
      as_ordered_words_{needs_ordered_words(fields_)},
      packed_{fields_.front()} {
  if (is_plain()) return;
  if (as_ordered_words_) packed_.type = narrowest_word(fields_);
  std::size_t words = 0;
  for (const row_format& field : fields_) {
    places_.push_back({words, 0, field.row().width, as_ordered_words_});
    words += field.row().bytes() / packed_.type.bytes();
  }
  for (packed_field& place : places_) place.row_words = words;
  packed_.dims = {words};
}

key_type key_type::of(const key_arrays& keys) {
  std::vector<row_format> fields;
  for (const array& field : keys) fields.push_back(field.format());
  return key_type{std::move(fields)};
}

encoded_keys key_type::encode(const queue& q, argument what, const key_arrays& keys) const {
  if (keys.size() != fields_.size()) {
    fail(what.call, what.name, " has ", keys.size(), " columns, but a key has ", fields_.size());
  }
  shape batch = keys.front().batch_of(what.call, what.name, fields_.front());
  std::optional<array> fits;
  const auto field = [&](std::size_t i) {
    if (!fits && !keys[i].type.fits_in(fields_[i].type)) fits = all_flags(q, batch);
    return converted(q, what, keys[i], fields_[i].type, fits ? &*fits : nullptr);
  };
  array packed = is_plain() ? field(0) : array::empty(q, batch, packed_);
  for (std::size_t i = 0; i < places_.size(); ++i) {
    if (keys[i].batch_of(what.call, what.name, fields_[i]) != batch) {
      fail(what.call, what.name, " has columns of shapes ", to_string(keys.front().dims), " and ",
           to_string(keys[i].dims));
    }
    pack_field(q, field(i), packed, places_[i]);
  }
  const mutable_column rows = packed.rows_of(packed_.row());
  return {std::move(packed), std::move(batch), rows, std::move(fits)};
}

encoded_keys key_type::encode_all(const queue& q, argument what, const key_arrays& keys) const {
  encoded_keys encoded = encode(q, what, keys);
  if (const auto misfit = encoded.fits ? first_clear(q, *encoded.fits) : std::nullopt) {
    std::string name;
    for (const row_format& field : fields_) name += (name.empty() ? "" : ", ") + field.name();
    fail<does_not_fit>(what.call, what.name, " holds ", describe(q, keys, *misfit),
                       ", which is no ", name);
  }
  encoded.fits.reset();
  return encoded;
}

key_arrays key_type::decode(const queue& q, const array& packed) const {
  if (is_plain()) return {packed};
  const shape batch = packed.batch_of("decode", "keys", packed_);
  key_arrays keys;
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    keys.push_back(array::empty(q, batch, fields_[i]));
    unpack_field(q, keys.back(), packed, places_[i]);
  }
  return keys;
}

std::string key_type::describe(const queue& q, const key_arrays& keys, std::size_t row) const {
  std::string text;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    text += (i > 0 ? ", " : "") + describe_row(q, keys[i], row, fields_[i].row().width);
  }
  return keys.size() == 1 ? text : '(' + text + ')';
}

std::pair<encoded_keys, encoded_keys> comparable(const queue& q, argument left_name,
                                                 key_arrays left, argument right_name,
                                                 const key_arrays& right) {
  // The right side takes the left's types, unless widening the left is sure to lose nothing.
  for (std::size_t i = 0; i < std::min(left.size(), right.size()); ++i) {
    const bool widen = left[i].size() <= right[i].size() && left[i].type.fits_in(right[i].type);
    if (widen || left[i].size() == 0) left[i] = converted(q, left_name, left[i], right[i].type);
  }
  const key_type common = key_type::of(left);
  std::pair sides{common.encode(q, left_name, left), common.encode(q, right_name, right)};
  auto& [first, second] = sides;
  if (second.batch.size() != 1) {
    fail(right_name.call, right_name.name, " has shape ", to_string(right[0].dims), ", but ",
         left_name.name, " has ", to_string(left[0].dims));
  }
  if (!second.fits || !first_clear(q, *second.fits)) return sides;

  // A key that did not fit equals none on the left. A flag as one more field keeps it apart.
  const key_type flagged{{common.packed(), {element_type::boolean}}};
  return {flagged.encode(q, left_name, {first.packed, all_flags(q, first.batch)}),
          flagged.encode(q, right_name, {second.packed, *second.fits})};
}

}  // namespace bykey::python
