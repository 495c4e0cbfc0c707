#include "borrow.hpp"

namespace bykey::python {
namespace {

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const wrong_type& e) {
    PyErr_SetString(PyExc_TypeError, e.what());
  } catch (const does_not_fit& e) {
    PyErr_SetString(PyExc_OverflowError, e.what());
  } catch (const absent_key& e) {
    PyErr_SetString(PyExc_KeyError, e.what());
  } catch (const invalid_argument& e) {
    PyErr_SetString(PyExc_ValueError, e.what());
  } catch (const out_of_memory& e) {
    PyErr_SetString(PyExc_MemoryError, e.what());
  }
}

}  // namespace

std::shared_ptr<const void> keep_alive(nb::handle object) {
  if (object.is_none()) return {};
  return {object.inc_ref().ptr(), [](PyObject* kept) {
            const nb::gil_scoped_acquire gil;
            Py_DECREF(kept);
          }};
}

}  // namespace bykey::python

NB_MODULE(_core, m) {
  using namespace bykey::python;
  // Other libraries may hold our results until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  const nb::exception<bykey::device_error> device_error{m, "DeviceError", PyExc_RuntimeError};
  m.attr("__version__") = BYKEY_VERSION;
  import_numpy();
  bind_arrays(m);
  bind_call(m);
  bind_runtime(m);
  bind_table(m);
  bind_indexes(m);
  bind_ordered(m);
  bind_groups(m);
  bind_joins(m);
  bind_sharded(m);
  bind_sketches(m);
}
