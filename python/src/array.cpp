#include "array.hpp"

#include <algorithm>

#include <bykey/copy.hpp>

#include "errors.hpp"

namespace bykey::python {

array array::empty(const queue& q, const shape& batch, const row_format& format) {
  shape dims = batch;
  dims.append(format.dims);
  const std::size_t bytes = detail::checked_bytes(product(dims), format.type.bytes());
  // Some consumers refuse a null pointer, even for no elements.
  vector<std::byte> memory{q.stream, std::max<std::size_t>(bytes, 1), uninitialized};
  return adopt(q, std::move(memory), format.type, dims);
}

array array::of_rows(const queue& q, any_vector rows, const row_format& format) {
  if (rows.size() == 0) return empty(q, {0}, format);
  shape dims{rows.size()};
  dims.append(format.dims);
  return adopt(q, std::move(rows), format.type, dims);
}

array array::of_indices(const queue& q, vector<std::int64_t> indices) {
  const std::size_t count = indices.size();
  return count == 0 ? empty(q, {0}, {element_type::int64})
                    : adopt(q, std::move(indices), element_type::int64, {count});
}

shape array::batch_of(const char* call, const char* name, const row_format& format) const {
  const std::size_t* last = dims.end() - std::min(dims.size(), format.dims.size());
  if (!std::equal(last, dims.end(), format.dims.begin(), format.dims.end())) {
    fail(call, name, " has shape ", to_string(dims), ", which does not end in ",
         to_string(format.dims));
  }
  return {dims.begin(), last};
}

array array::reshaped(const shape& new_dims) const {
  if (product(new_dims) != size()) {
    fail("reshape", to_string(dims), " and ", to_string(new_dims), " differ in size");
  }
  return {type, new_dims, data, where, memory, block};
}

array copy_of(const queue& q, const array& source) {
  array result = array::empty(q, source.dims, {source.type});
  copy(q, input_column{source.elements()}, result.elements());
  return result;
}

array on_host(const queue& q, const array& source) {
  if (source.where.is_cpu()) return source;
  array result = array::empty(host_queue(), source.dims, {source.type});
  copy(q, input_column{source.elements()}, result.elements());
  return result;
}

array gathered(const queue& q, const array& source, const array& indices) {
  array result = array::empty(q, indices.dims, source.format());
  gather(q, input_column{source.rows()}, column{indices.elements()},
         result.rows_of(source.format().row()));
  return result;
}

}  // namespace bykey::python
