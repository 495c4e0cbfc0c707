// Streams, arrays, and DLPack's capsules.
#include "borrow.hpp"

namespace bykey::python {
namespace {

using tensor = nb::ndarray<nb::ro>;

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

/// `object` is a capsule, or a NumPy array of aligned, native numbers.
array borrow_object(const queue& q, nb::handle object, const char* name, bool is_foreign) {
  if (auto taken = try_borrow_numpy(q, name, object)) return std::move(*taken);
  tensor source;
  if (!nb::try_cast(object, source, false)) fail<wrong_type>(name, "gave no DLPack tensor");
  const nb::dlpack::dltensor view{const_cast<void*>(source.data()),
                                  {source.device_type(), source.device_id()},
                                  static_cast<std::int32_t>(source.ndim()),
                                  source.dtype(),
                                  const_cast<std::int64_t*>(source.shape_ptr()),
                                  const_cast<std::int64_t*>(source.stride_ptr())};
  if (is_foreign && q.stream.device().is_cuda()) {
    return borrow(q, name, view, std::make_shared<foreign_memory>(source, q));
  }
  return borrow(q, name, view, std::make_shared<tensor>(source));
}

template <class... Framework>
nb::ndarray<Framework...> lend(nb::pointer_and_handle<array> self) {
  const array& a = *self.p;
  const auto [kind, index] = to_dlpack(a.where);
  return {a.data, a.dims.size(), a.dims.begin(), self.h, nullptr, dlpack_type_of(a), kind, index};
}

shape shape_of(const std::vector<std::size_t>& dims) {
  return {dims.data(), dims.data() + dims.size()};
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
      .def_prop_ro("shape",
                   [](const array& a) {
                     return nb::tuple{nb::cast(std::vector(a.dims.begin(), a.dims.end()))};
                   })
      .def_prop_ro("ndim", [](const array& a) { return a.dims.size(); })
      .def_prop_ro("size", &array::size)
      .def("reshape",
           [](const array& a, const std::vector<std::size_t>& dims) {
             return a.reshaped(shape_of(dims));
           })
      .def("view", view_as)
      .def("to_numpy", to_numpy)
      .def("to_capsule", lend<>)
      .def("to_dlpack_producer", lend<nb::array_api>);

  nb::class_<row_format>{m, "RowFormat"}
      .def("__init__",
           [](row_format* self, std::string_view type, const std::vector<std::size_t>& dims) {
             new (self) row_format{dtype::parse(type), shape_of(dims)};
           })
      .def_prop_ro("itemsize", [](const row_format& format) { return format.type.bytes(); })
      .def_prop_ro("name", &row_format::name);

  m.def("borrow", borrow_object);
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
