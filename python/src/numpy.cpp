// NumPy's arrays through its own C interface. DLPack would double the time of a small call.
#include "borrow.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

namespace bykey::python {
namespace {

struct numpy_number {
  int code;
  element_type element;
};

constexpr numpy_number numpy_numbers[]{
    {NPY_INT64, element_type::int64},     {NPY_INT32, element_type::int32},
    {NPY_FLOAT64, element_type::float64}, {NPY_FLOAT32, element_type::float32},
    {NPY_BOOL, element_type::boolean},    {NPY_UINT64, element_type::uint64},
    {NPY_UINT32, element_type::uint32},   {NPY_INT16, element_type::int16},
    {NPY_UINT16, element_type::uint16},   {NPY_INT8, element_type::int8},
    {NPY_UINT8, element_type::uint8},     {NPY_HALF, element_type::float16},
    {NPY_LONGLONG, element_type::int64},  {NPY_ULONGLONG, element_type::uint64}};

/// Returns a new reference.
PyArray_Descr* describe(const dtype& type) {
  const auto* number = std::ranges::find(numpy_numbers, type.element(), &numpy_number::element);
  if (!type.is_time() && number != std::end(numpy_numbers)) {
    return PyArray_DescrFromType(number->code);
  }
  if (type.bytes() > 8) fail<does_not_fit>("result", "needs integers of 128 bits");
  PyArray_Descr* named = nullptr;
  if (PyArray_DescrConverter(nb::cast(type.name()).ptr(), &named) == 0) nb::raise_python_error();
  return named;
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) nb::raise_python_error();
}

std::optional<array> try_borrow_numpy(const queue& q, const char* name, nb::handle source) {
  if (!PyArray_CheckExact(source.ptr())) return std::nullopt;
  auto* given = reinterpret_cast<PyArrayObject*>(source.ptr());
  const auto* number = std::ranges::find(numpy_numbers, PyArray_TYPE(given), &numpy_number::code);
  if (number == std::end(numpy_numbers) || !PyArray_ISBEHAVED_RO(given)) return std::nullopt;

  nb::dlpack::dltensor tensor{PyArray_DATA(given), to_dlpack(device::cpu()), PyArray_NDIM(given),
                              to_dlpack(number->element), PyArray_DIMS(given)};
  std::vector<std::int64_t> strides;
  if (!PyArray_IS_C_CONTIGUOUS(given)) {
    for (int axis = 0; axis < tensor.ndim; ++axis) {
      strides.push_back(PyArray_STRIDE(given, axis) / PyArray_ITEMSIZE(given));
    }
    tensor.strides = strides.data();
  }
  return borrow(q, name, tensor, keep_alive(source));
}

nb::object to_numpy(nb::handle result) {
  const auto& rows = nb::cast<const array&>(result);
  if (!rows.where.is_cpu()) fail("result", "is on ", rows.where, ", not the CPU");
  auto* made = reinterpret_cast<PyArrayObject*>(
      PyArray_NewFromDescr(&PyArray_Type, describe(rows.type), static_cast<int>(rows.dims.size()),
                           reinterpret_cast<const npy_intp*>(rows.dims.begin()), nullptr, rows.data,
                           NPY_ARRAY_CARRAY, nullptr));
  if (made == nullptr) nb::raise_python_error();
  PyArray_SetBaseObject(made, result.inc_ref().ptr());
  nb::object given = nb::steal(PyArray_Return(made));
  if (!given.is_valid()) nb::raise_python_error();
  return given;
}

}  // namespace bykey::python
