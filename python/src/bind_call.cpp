// A call's arguments and results. NumPy's and PyTorch's plain arrays are handled here, and all
// others by the `Library` classes of _libraries.py.
#include "borrow.hpp"

namespace bykey::python {
namespace {

/// A tuple of numbers is a list. Any other tuple holds the columns of row keys.
bool is_columns(nb::handle keys) {
  if (!nb::isinstance<nb::tuple>(keys)) return false;
  for (const nb::handle column : nb::borrow<nb::tuple>(keys)) {
    if (nb::hasattr(column, "__len__") || nb::hasattr(column, "__dlpack__")) return true;
  }
  return false;
}

/// pandas would read such a list as columns, and NumPy as rows.
bool is_list_of_arrays(nb::handle keys) {
  if (!nb::isinstance<nb::list>(keys) || nb::len(keys) == 0) return false;
  const nb::object first = keys[0];
  if (nb::isinstance<nb::list>(first) || nb::isinstance<nb::tuple>(first)) return false;
  return nb::hasattr(first, "__array__") && nb::len_hint(first) > 0;
}

/// A library's current stream on one device.
class call {
 public:
  call(nb::object of, nb::object on)
      : library{std::move(of)},
        stream{std::move(on)},
        queue_{nb::cast<const queue&>(stream)},
        exchange_{library.attr("exchanged_type")},
        gives_numpy_{nb::cast<bool>(library.attr("gives_numpy")) &&
                     queue_.stream.device().is_cpu()} {}

  array take(nb::handle source, const char* name) const {
    if (auto taken = try_borrow_numpy(queue_, name, source)) return std::move(*taken);
    if (auto taken = exchange_.try_borrow(queue_, name, source)) return std::move(*taken);
    return nb::cast<const array&>(library.attr("take_any")(stream, source, name));
  }

  /// An array whose first axis counts its rows. A scalar is one row.
  array take_rows(nb::handle source, const char* name) const {
    array rows = take(source, name);
    if (rows.dims.empty()) rows.dims = {1};
    return rows;
  }

  array take_flat(nb::handle source, const char* name) const {
    array elements = take(source, name);
    elements.dims = {elements.size()};
    return elements;
  }

  nb::list take_keys(nb::handle keys, const char* name) const {
    if (is_list_of_arrays(keys)) {
      fail<wrong_type>(name,
                       "is a list of arrays; pass a tuple of columns, or a 2-D array of rows");
    }
    return take_columns<&call::take_rows>(keys, name, is_columns(keys));
  }

  /// Keys of any shape. For a container of columns any tuple holds columns.
  nb::list take_batch(nb::handle keys, const char* name, bool has_columns) const {
    const bool as_columns = has_columns ? nb::isinstance<nb::tuple>(keys) : is_columns(keys);
    return take_columns<&call::take>(keys, name, as_columns);
  }

  nb::object give(nb::handle result) const {
    const auto& rows = nb::cast<const array&>(result);
    if (gives_numpy_ && rows.type.element() != element_type::bfloat16) return to_numpy(result);
    return exchange_ ? exchange_.give(rows) : library.attr("give")(stream, result);
  }

  nb::object give_all(const nb::list& results) const {
    nb::list given;
    for (const nb::handle each : results) given.append(give(each));
    return nb::tuple{given};
  }

  nb::object give_keys(const nb::list& columns, bool as_tuple) const {
    return as_tuple ? give_all(columns) : give(columns[0]);
  }

  const nb::object library;
  const nb::object stream;

 private:
  template <auto Take>
  nb::list take_columns(nb::handle keys, const char* name, bool as_columns) const {
    nb::list columns;
    if (as_columns) {
      for (const nb::handle column : nb::borrow<nb::tuple>(keys)) {
        columns.append((this->*Take)(column, name));
      }
    } else {
      columns.append((this->*Take)(keys, name));
    }
    return columns;
  }

  const queue& queue_;
  dlpack_exchange exchange_;
  bool gives_numpy_;
};

}  // namespace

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
      .def("take_keys", &call::take_keys, any, nb::arg())
      .def("take_batch", &call::take_batch, any, nb::arg(), nb::arg())
      .def("give", &call::give)
      .def("give_all", &call::give_all)
      .def("give_keys", &call::give_keys);
  m.def("is_columns", is_columns, any);
}

}  // namespace bykey::python
