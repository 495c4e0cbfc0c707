#pragma once

#include "keys.hpp"

namespace bykey::python {

/// Has `query(key_columns, output)` write one element for each key. Keys that are not wanted get
/// `absent`.
template <class Query>
array answer(const queue& q, const fitted_keys& keys, element_type element, std::int64_t absent,
             const Query& query) {
  array output = array::empty(q, keys.batch, {element});
  query(columns_of(keys.fields), output.elements());
  if (keys.wanted) fill_where_clear(q, *keys.wanted, output, absent);
  return output;
}

}  // namespace bykey::python
