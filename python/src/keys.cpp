#include "keys.hpp"

#include <algorithm>

#include <bykey/copy.hpp>

#include "errors.hpp"

namespace bykey::python {
namespace {

void check_mask(argument what, const array& mask, const shape& batch) {
  if (mask.type != dtype{element_type::boolean}) {
    fail<wrong_type>(what.call, "mask has dtype ", mask.type.name(), ", not bool");
  }
  if (mask.dims != batch) {
    fail(what.call, "mask has shape ", to_string(mask.dims), ", but needs ", to_string(batch));
  }
}

bool have_one_type(const array& a, const array& b) {
  return a.type == b.type && a.format().dims == b.format().dims;
}

}  // namespace

key_columns columns_of(const key_arrays& keys) {
  if (keys.size() == 1) return keys[0].rows();
  std::vector<column> columns;
  columns.reserve(keys.size());
  for (const array& field : keys) columns.emplace_back(field.rows());
  return columns;
}

std::optional<column> fitted_keys::mask() const {
  return wanted ? std::optional<column>{wanted->elements()} : std::nullopt;
}

key_arrays fitted_keys::kept(const queue& q) const {
  if (!wanted) return fields;
  key_arrays all;
  for (const array& field : fields) {
    array& rest = all.emplace_back(array::empty(q, {field.length()}, field.format()));
    rest.dims[0] = copy_if(q, input_column{field.rows()}, *mask(), rest.rows()).get();
  }
  return all;
}

key_type::key_type(std::vector<row_format> fields) : fields_{std::move(fields)} {
  if (fields_.empty()) fail("keys", "the tuple has no columns");
}

key_type key_type::of(const key_arrays& keys) {
  std::vector<row_format> fields;
  fields.reserve(keys.size());
  for (const array& field : keys) fields.push_back(field.format());
  return key_type{std::move(fields)};
}

std::vector<row_type> key_type::rows() const {
  std::vector<row_type> types;
  for (const row_format& field : fields_) types.push_back(field.row());
  return types;
}

fitted_keys key_type::fit(const queue& q, argument what, const key_arrays& keys,
                          const std::optional<array>& mask) const {
  if (keys.size() != fields_.size()) {
    fail(what.call, what.name, " has ", keys.size(), " columns, but a key has ", fields_.size());
  }
  fitted_keys fitted{{}, keys.front().batch_of(what.call, what.name, fields_.front()), {}};
  if (mask) check_mask(what, *mask, fitted.batch);
  std::optional<array>& fits = fitted.wanted;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const row_format& field = fields_[i];
    if (i > 0 && keys[i].batch_of(what.call, what.name, field) != fitted.batch) {
      fail(what.call, what.name, " has columns of shapes ", to_string(keys.front().dims), " and ",
           to_string(keys[i].dims));
    }
    if (!fits && !keys[i].type.fits_in(field.type)) {
      fits = mask ? copy_of(q, *mask) : all_flags(q, fitted.batch);
    }
    array& rows = fitted.fields.emplace_back(
        converted(q, what, keys[i], field.type, fits ? &*fits : nullptr));
    rows.dims = {product(fitted.batch)};
    rows.dims.append(field.dims);
  }
  if (!fits) fits = mask;
  return fitted;
}

fitted_keys key_type::fit_all(const queue& q, argument what, const key_arrays& keys,
                              const std::optional<array>& mask) const {
  fitted_keys fitted = fit(q, what, keys, mask);
  if (!fitted.wanted || (mask && fitted.wanted->data == mask->data)) return fitted;
  array is_fine = *fitted.wanted;
  if (mask) {
    const array left_out = copy_of(q, *mask);
    invert_flags(q, left_out);
    is_fine = combined(q, is_fine, left_out, operation::maximum);
  }
  if (const auto misfit = first_clear(q, is_fine)) {
    std::string name;
    for (const row_format& field : fields_) name += (name.empty() ? "" : ", ") + field.name();
    fail<does_not_fit>(what.call, what.name, " holds ", describe(q, keys, *misfit),
                       ", which is no ", name);
  }
  fitted.wanted = mask;
  return fitted;
}

key_arrays key_type::adopt(const queue& q, std::vector<any_vector> columns) const {
  key_arrays keys;
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    keys.push_back(array::of_rows(q, std::move(columns[i]), fields_[i]));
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

std::pair<key_arrays, key_arrays> comparable(const queue& q, argument left_name, key_arrays left,
                                             argument right_name, key_arrays right,
                                             bool by_dtypes_alone) {
  if (std::ranges::equal(left, right, have_one_type)) return {std::move(left), std::move(right)};
  // The right side takes the left's types, unless widening the left is sure to lose nothing.
  for (std::size_t i = 0; i < std::min(left.size(), right.size()); ++i) {
    const bool is_cheaper = by_dtypes_alone || left[i].size() <= right[i].size();
    const bool is_empty = !by_dtypes_alone && left[i].size() == 0;
    if (is_empty || (is_cheaper && left[i].type.fits_in(right[i].type))) {
      left[i] = converted(q, left_name, left[i], right[i].type);
    }
  }
  fitted_keys fitted = key_type::of(left).fit(q, right_name, right);
  if (fitted.batch.size() != 1) {
    fail(right_name.call, right_name.name, " has shape ", to_string(right[0].dims), ", but ",
         left_name.name, " has ", to_string(left[0].dims));
  }
  if (fitted.wanted && (by_dtypes_alone || first_clear(q, *fitted.wanted))) {
    // A key that did not fit equals none on the left. A flag as one more field keeps it apart.
    left.push_back(all_flags(q, {left[0].length()}));
    fitted.fields.push_back(*fitted.wanted);
  }
  return {std::move(left), std::move(fitted.fields)};
}

}  // namespace bykey::python
