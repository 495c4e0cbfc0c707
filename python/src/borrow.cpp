#include "borrow.hpp"

#include <bykey/core/key_order.hpp>

namespace bykey::python {
namespace {

element_type element_of(const char* name, nb::dlpack::dtype type) {
  using enum element_type;
  for (const element_type element : {int64, int32, float32, float64, uint64, uint32, int16, uint16,
                                     int8, uint8, boolean, float16, element_type::bfloat16}) {
    if (type == to_dlpack(element)) return element;
  }
  const bool is_complex = type.code == std::uint8_t(nb::dlpack::dtype_code::Complex);
  fail<wrong_type>(name, "has ", is_complex ? "complex " : "", "elements of ", +type.bits,
                   " bits, not bools, integers, or floats of 16 to 64 bits");
}

void check_device(const char* name, nb::dlpack::device source, device expected) {
  const auto [type, index] = source;
  device found = expected;
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) {
    found = device::cpu();
  } else if (type != nb::device::cuda::value && type != nb::device::cuda_managed::value) {
    fail(name, "is on DLPack device type ", type, ", not the CPU or CUDA");
  } else if (expected.is_cpu() || (type == nb::device::cuda::value && index != expected.index())) {
    found = device::cuda(index);
  }
  if (found != expected) fail(name, "is on ", found, ", but the call runs on ", expected);
}

bool is_dense(const nb::dlpack::dltensor& source) {
  if (source.strides == nullptr) return true;
  for (std::int64_t axis = source.ndim, step = 1; axis-- > 0; step *= source.shape[axis]) {
    if (source.shape[axis] != 1 && source.strides[axis] != step) return false;
  }
  return true;
}

}  // namespace

array borrow(const queue& q, const char* name, const nb::dlpack::dltensor& source,
             std::shared_ptr<const void> memory) {
  check_device(name, source.device, q.stream.device());
  array view{element_of(name, source.dtype),
             {source.shape, source.shape + source.ndim},
             static_cast<std::byte*>(source.data) + source.byte_offset,
             q.stream.device(),
             std::move(memory)};
  if (view.size() == 0) return array::empty(q, view.dims, {view.type});
  if (source.data == nullptr) fail(name, "has no memory for its elements");
  if (reinterpret_cast<std::uintptr_t>(view.data) % view.type.bytes() != 0) {
    fail(name, "is at ", view.data, ", which is not aligned for ", view.type.name());
  }
  if (is_dense(source)) return view;
  const std::vector<std::int64_t> strides{source.strides, source.strides + source.ndim};
  const nb::gil_scoped_release unlocked;
  array dense = array::empty(q, view.dims, {view.type});
  copy_strided(q, view.data, strides, dense);
  return dense;
}

nb::dlpack::dtype to_dlpack(element_type element) {
  using enum nb::dlpack::dtype_code;
  const nb::dlpack::dtype_code code = element == element_type::boolean     ? Bool
                                      : element == element_type::bfloat16  ? Bfloat
                                      : is_floating(element)               ? Float
                                      : detail::is_signed_integer(element) ? Int
                                                                           : UInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(element)), 1};
}

nb::dlpack::dtype dlpack_type_of(const array& result) {
  if (result.type.is_time()) {
    fail<wrong_type>("result", "has dtype ", result.type.name(), ", which only NumPy holds");
  }
  if (result.type.bytes() > 8) fail<does_not_fit>("result", "needs integers of 128 bits");
  return to_dlpack(result.type.element());
}

nb::dlpack::device to_dlpack(device where) {
  return {where.is_cpu() ? nb::device::cpu::value : nb::device::cuda::value, where.index()};
}

}  // namespace bykey::python
