#include "call.hpp"

namespace bykey::python {
namespace {

/// pandas would read such a list as columns, and NumPy as rows.
bool is_list_of_arrays(nb::handle keys) {
  if (!nb::isinstance<nb::list>(keys) || nb::len(keys) == 0) return false;
  const nb::object first = keys[0];
  if (nb::isinstance<nb::list>(first) || nb::isinstance<nb::tuple>(first)) return false;
  return nb::hasattr(first, "__array__") && nb::len_hint(first) > 0;
}

template <class Columns, class Take>
Columns take_columns(nb::handle keys, bool as_columns, const Take& take) {
  Columns columns;
  const auto add = [&](nb::handle column) {
    if constexpr (std::is_same_v<Columns, nb::list>) {
      columns.append(take(column));
    } else {
      columns.push_back(take(column));
    }
  };
  if (as_columns) {
    for (const nb::handle column : nb::borrow<nb::tuple>(keys)) add(column);
  } else {
    add(keys);
  }
  return columns;
}

}  // namespace

bool is_columns(nb::handle keys) {
  if (!nb::isinstance<nb::tuple>(keys)) return false;
  for (const nb::handle column : nb::borrow<nb::tuple>(keys)) {
    if (nb::hasattr(column, "__len__") || nb::hasattr(column, "__dlpack__")) return true;
  }
  return false;
}

call::call(nb::object of, nb::object on)
    : library{std::move(of)},
      stream{std::move(on)},
      queue_{nb::cast<const queue&>(stream)},
      exchange_{library.attr("exchanged_type")},
      gives_numpy_{nb::cast<bool>(library.attr("gives_numpy")) && queue_.stream.device().is_cpu()} {
}

array call::take(nb::handle source, const char* name) const {
  if (auto taken = try_borrow_numpy(queue_, name, source)) return std::move(*taken);
  if (auto taken = exchange_.try_borrow(queue_, name, source)) return std::move(*taken);
  return nb::cast<const array&>(library.attr("take_any")(stream, source, name));
}

array call::take_rows(nb::handle source, const char* name) const {
  array rows = take(source, name);
  if (rows.dims.empty()) rows.dims = {1};
  return rows;
}

array call::take_flat(nb::handle source, const char* name) const {
  array elements = take(source, name);
  elements.dims = {elements.size()};
  return elements;
}

template <class Columns>
Columns call::take_keys(nb::handle keys, const char* name) const {
  if (is_list_of_arrays(keys)) {
    fail<wrong_type>(name, "is a list of arrays; pass a tuple of columns, or a 2-D array of rows");
  }
  return take_columns<Columns>(keys, is_columns(keys),
                               [&](nb::handle column) { return take_rows(column, name); });
}

template <class Columns>
Columns call::take_batch(nb::handle keys, const char* name, bool has_columns) const {
  const bool as_columns = has_columns ? nb::isinstance<nb::tuple>(keys) : is_columns(keys);
  return take_columns<Columns>(keys, as_columns,
                               [&](nb::handle column) { return take(column, name); });
}

template key_arrays call::take_keys(nb::handle, const char*) const;
template key_arrays call::take_batch(nb::handle, const char*, bool) const;

nb::object call::give(nb::handle result) const {
  const auto& rows = nb::cast<const array&>(result);
  if (gives_numpy_ && rows.type.element() != element_type::bfloat16) return to_numpy(result);
  return exchange_ ? exchange_.give(rows) : library.attr("give")(stream, result);
}

nb::object call::give_arrays(std::vector<array> results, bool as_tuple) const {
  if (!as_tuple) return give_array(std::move(results[0]));
  return give_all(nb::borrow<nb::list>(nb::cast(std::move(results))));
}

nb::object call::give_all(const nb::list& results) const {
  nb::list given;
  for (const nb::handle each : results) given.append(give(each));
  return nb::tuple{given};
}

nb::object call::give_keys(const nb::list& columns, bool as_tuple) const {
  return as_tuple ? give_all(columns) : give(columns[0]);
}

void bind_call(nb::module_& m) {
  // None is let through, so that the error for it names the argument.
  const auto any = nb::arg().none();
  nb::class_<call>{m, "Call"}
      .def(nb::init<nb::object, nb::object>())
      .def_ro("library", &call::library)
      .def_ro("stream", &call::stream)
      .def("take", &call::take, any, nb::arg())
      .def("take_rows", &call::take_rows, any, nb::arg())
      .def("take_flat", &call::take_flat, any, nb::arg())
      .def("take_keys", &call::take_keys<nb::list>, any, nb::arg())
      .def("take_batch", &call::take_batch<nb::list>, any, nb::arg(), nb::arg())
      .def("give", &call::give)
      .def("give_all", &call::give_all)
      .def("give_keys", &call::give_keys);
  m.def("is_columns", is_columns, any);
}

}  // namespace bykey::python
