// Streams, and arrays on their way in and out through DLPack.
#include <nanobind/ndarray.h>

#include <bykey/core/key_order.hpp>

#include "bindings.hpp"

namespace bykey::python {
namespace {

using tensor = nb::ndarray<nb::ro>;

nb::dlpack::dtype to_dlpack(element_type element) {
  using enum nb::dlpack::dtype_code;
  const nb::dlpack::dtype_code code = element == element_type::boolean     ? Bool
                                      : element == element_type::bfloat16  ? Bfloat
                                      : is_floating(element)               ? Float
                                      : detail::is_signed_integer(element) ? Int
                                                                           : UInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(element)), 1};
}

element_type element_of(const char* name, const tensor& source) {
  using enum element_type;
  for (const element_type element : {int64, int32, float32, float64, uint64, uint32, int16, uint16,
                                     int8, uint8, boolean, float16, element_type::bfloat16}) {
    if (source.dtype() == to_dlpack(element)) return element;
  }
  const bool is_complex = source.dtype().code == std::uint8_t(nb::dlpack::dtype_code::Complex);
  fail<wrong_type>(name, "has ", is_complex ? "complex " : "", "elements of ", +source.dtype().bits,
                   " bits, not bools, integers, or floats of 16 to 64 bits");
}

void check_device(const char* name, const tensor& source, device expected) {
  const int type = source.device_type();
  device found = expected;
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) {
    found = device::cpu();
  } else if (type != nb::device::cuda::value && type != nb::device::cuda_managed::value) {
    fail(name, "is on DLPack device type ", type, ", not the CPU or CUDA");
  } else if (expected.is_cpu() ||
             (type == nb::device::cuda::value && source.device_id() != expected.index())) {
    found = device::cuda(source.device_id());
  }
  if (found != expected) fail(name, "is on ", found, ", but the call runs on ", expected);
}

/// Memory whose library does not know our stream, and may reuse it as soon as we let go.
struct foreign_memory {
  tensor source;
  queue on;

  foreign_memory(tensor borrowed, queue q) : source{std::move(borrowed)}, on{std::move(q)} {}
  foreign_memory(const foreign_memory&) = delete;
  foreign_memory& operator=(const foreign_memory&) = delete;
  ~foreign_memory() {
    std::optional<nb::gil_scoped_release> unlocked;
    if (PyGILState_Check() != 0) unlocked.emplace();
    try {
      stream{device::cpu()}.wait_for(on);
    } catch (const error&) {  // NOLINT(bugprone-empty-catch)
      // The device has failed, so it reads no more.
    }
  }
};

array borrow(const queue& q, nb::handle object, const char* name, bool is_foreign) {
  tensor source;
  if (!nb::try_cast(object, source, false)) fail<wrong_type>(name, "gave no DLPack tensor");
  const device where = q.stream.device();
  check_device(name, source, where);
  array view{element_of(name, source),
             {source.shape_ptr(), source.shape_ptr() + source.ndim()},
             const_cast<void*>(source.data()),
             where,
             {}};
  if (view.size() == 0) return array::empty(q, view.dims, {view.type});
  if (reinterpret_cast<std::uintptr_t>(view.data) % view.type.bytes() != 0) {
    fail(name, "is at ", view.data, ", which is not aligned for ", view.type.name());
  }
  if (is_foreign && where.is_cuda()) {
    view.memory = std::make_shared<foreign_memory>(source, q);
  } else {
    view.memory = std::make_shared<tensor>(source);
  }

  bool is_dense = true;
  for (std::int64_t axis = source.ndim(), step = 1; axis-- > 0; step *= source.shape_ptr()[axis]) {
    is_dense &= source.shape(axis) == 1 || source.stride(axis) == step;
  }
  if (is_dense) return view;
  const nb::gil_scoped_release unlocked;
  array dense = array::empty(q, view.dims, {view.type});
  copy_strided(q, view.data, {source.stride_ptr(), source.stride_ptr() + source.ndim()}, dense);
  return dense;
}

template <class... Framework>
nb::ndarray<Framework...> lend(nb::pointer_and_handle<array> self) {
  const array& a = *self.p;
  if (a.type.is_time()) {
    fail<wrong_type>("result", "has dtype ", a.type.name(), ", which only NumPy holds");
  }
  if (a.type.bytes() > 8) fail<does_not_fit>("result", "needs integers of 128 bits");
  const int device_type = a.where.is_cpu() ? nb::device::cpu::value : nb::device::cuda::value;
  return {a.data,      a.dims.size(),  a.dims.data(), self.h, nullptr, to_dlpack(a.type.element()),
          device_type, a.where.index()};
}

/// The same bytes as another dtype. A wider one takes up the last axis.
array view_as(array source, std::string_view name) {
  const std::size_t bytes = source.bytes();
  const dtype type = dtype::parse(name);
  if (type.bytes() > source.type.bytes() && !source.dims.empty()) source.dims.pop_back();
  source.type = type;
  if (source.bytes() != bytes) fail("view", bytes, " bytes do not make that shape of ", name);
  return source;
}

array swap_first_axes(const queue& q, const array& source) {
  if (source.dims.size() != 3) fail("swap_first_axes", "the array does not have three axes");
  const auto inner = static_cast<std::int64_t>(source.dims[2]);
  array swapped = array::empty(q, {source.dims[1], source.dims[0], source.dims[2]}, {source.type});
  copy_strided(q, source.data, {inner, inner * static_cast<std::int64_t>(source.dims[1]), 1},
               swapped);
  return swapped;
}

}  // namespace

void bind_arrays(nb::module_& m) {
  nb::class_<queue>{m, "Stream"}
      .def(
          "__init__",
          [](queue* self, std::string_view name, std::uintptr_t handle, nb::handle owner) {
            const device where = device::parse(name);
            auto* native = reinterpret_cast<CUstream_st*>(handle);
            new (self)
                queue{keep_alive(owner), where.is_cpu() ? stream{where} : stream{where, native}};
          },
          "device"_a, "handle"_a = 0, "owner"_a = nb::none())
      .def_prop_ro("device", [](const queue& q) { return q.stream.device().name(); })
      .def_prop_ro(
          "handle",
          [](const queue& q) { return reinterpret_cast<std::uintptr_t>(q.stream.native()); })
      .def("wait", [](const queue& q) { q.stream.wait(); }, without_gil{});

  nb::class_<array>{m, "Array"}
      .def_prop_ro("dtype", [](const array& a) { return a.type.name(); })
      .def_prop_ro("itemsize", [](const array& a) { return a.type.bytes(); })
      .def_prop_ro("shape", [](const array& a) { return nb::tuple{nb::cast(a.dims)}; })
      .def_prop_ro("ndim", [](const array& a) { return a.dims.size(); })
      .def_prop_ro("size", &array::size)
      .def("reshape", &array::reshaped)
      .def("view", view_as)
      .def("to_capsule", lend<>)
      .def("to_dlpack_producer", lend<nb::array_api>);

  nb::class_<row_format>{m, "RowFormat"}
      .def("__init__",
           [](row_format* self, std::string_view type, shape dims) {
             new (self) row_format{dtype::parse(type), std::move(dims)};
           })
      .def_prop_ro("itemsize", [](const row_format& format) { return format.type.bytes(); })
      .def_prop_ro("name", &row_format::name);

  m.def("borrow", borrow);
  m.def("copy", copy_of, without_gil{});
  m.def("swap_first_axes", swap_first_axes, without_gil{});
  m.def("on_host", on_host, without_gil{});
  m.def(
      "cast",
      [](const queue& q, const array& source, std::string_view type, const char* call,
         const char* name) { return checked_cast(q, {call, name}, source, dtype::parse(type)); },
      without_gil{});
}

}  // namespace bykey::python
