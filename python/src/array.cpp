#include "array.hpp"

#include <algorithm>

#include <bykey/copy.hpp>

#include "errors.hpp"

namespace bykey::python {

array array::empty(const queue& q, shape batch, const row_format& format) {
  batch.insert(batch.end(), format.dims.begin(), format.dims.end());
  const std::size_t bytes = detail::checked_bytes(product(batch), format.type.bytes());
  // Some consumers refuse a null pointer, even for no elements.
  vector<std::byte> memory{q.stream, std::max<std::size_t>(bytes, 1), uninitialized};
  return adopt(q, std::move(memory), format.type, std::move(batch));
}

array array::of_rows(const queue& q, any_vector rows, const row_format& format) {
  if (rows.size() == 0) return empty(q, {0}, format);
  shape dims{rows.size()};
  dims.insert(dims.end(), format.dims.begin(), format.dims.end());
  return adopt(q, std::move(rows), format.type, std::move(dims));
}

array array::of_indices(const queue& q, vector<std::int64_t> indices) {
  const std::size_t count = indices.size();
  return count == 0 ? empty(q, {0}, {element_type::int64})
                    : adopt(q, std::move(indices), element_type::int64, {count});
}

shape array::batch_of(const char* call, const char* name, const row_format& format) const {
  const auto [last, unmatched] =
      std::mismatch(dims.rbegin(), dims.rend(), format.dims.rbegin(), format.dims.rend());
  if (unmatched != format.dims.rend()) {
    fail(call, name, " has shape ", to_string(dims), ", which does not end in ",
         to_string(format.dims));
  }
  return {dims.begin(), last.base()};
}

array array::reshaped(shape new_dims) const {
  if (product(new_dims) != size()) {
    fail("reshape", to_string(dims), " and ", to_string(new_dims), " differ in size");
  }
  return {type, std::move(new_dims), data, where, memory};
}

array copy_of(const queue& q, const array& source) {
  array result = array::empty(q, source.dims, {source.type});
  copy(q, input_column{source.elements()}, result.elements());
  return result;
}

array on_host(const queue& q, const array& source) {
  if (source.where.is_cpu()) return source;
  array result = array::empty({{}, stream{device::cpu()}}, source.dims, {source.type});
  copy(q, input_column{source.elements()}, result.elements());
  return result;
}

array trimmed(const queue& q, array source, std::size_t length) {
  constexpr std::size_t too_few_to_free = 4096;
  const bool mostly_unused = length < source.length() / 2 && source.bytes() > too_few_to_free;
  source.dims[0] = length;
  return mostly_unused ? copy_of(q, source) : source;
}

array gathered(const queue& q, const array& source, const array& indices) {
  array result = array::empty(q, indices.dims, source.format());
  gather(q, input_column{source.rows()}, column{indices.elements()},
         result.rows_of(source.format().row()));
  return result;
}

}  // namespace bykey::python
