// The structs here have the layouts of `DLManagedTensorVersioned` and `DLPackExchangeAPI` in
// DLPack 1.3, which nanobind does not declare.
#include "borrow.hpp"

namespace bykey::python {
namespace {

struct dlpack_version {
  std::uint32_t major = 1;
  std::uint32_t minor = 3;
};

struct managed_tensor {
  dlpack_version version;
  void* context = nullptr;
  void (*release)(managed_tensor*) = nullptr;
  std::uint64_t flags = 0;
  nb::dlpack::dltensor tensor;
};

using stream_getter = int (*)(std::int32_t device_type, std::int32_t index, CUstream_st** result);

/// A result that another library holds. It may let go on any thread, without the GIL.
struct lent_array {
  lent_array(const array& lent, stream_getter getter)
      : result{lent}, current_stream{getter}, strides{lent.dims} {
    const nb::dlpack::dtype type = dlpack_type_of(result);
    shape& dims = result.dims;
    for (std::size_t axis = dims.size(), step = 1; axis-- > 0; step *= dims[axis]) {
      strides[axis] = step;
    }
    managed.context = this;
    managed.release = [](managed_tensor* self) { delete static_cast<lent_array*>(self->context); };
    managed.tensor = {result.data,
                      to_dlpack(result.where),
                      static_cast<std::int32_t>(dims.size()),
                      type,
                      reinterpret_cast<std::int64_t*>(&dims[0]),
                      reinterpret_cast<std::int64_t*>(&strides[0])};
  }

  lent_array(const lent_array&) = delete;
  lent_array& operator=(const lent_array&) = delete;

  /// PyTorch's `record_stream` does not reach us. The stream that is current when a result is
  /// dropped has likely read it, so the memory waits for that one too.
  ~lent_array() {
    if (result.where.is_cpu() || result.block == nullptr) return;
    CUstream_st* native = nullptr;
    if (current_stream(nb::device::cuda::value, result.where.index(), &native) != 0) return;
    try {
      result.block->use_on(stream{result.where, native});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The device has failed, so it reads no more.
    }
  }

  array result;
  stream_getter current_stream;
  shape strides;
  managed_tensor managed;
};

/// DLPack cannot say that PyTorch has put off negating the imaginary part of a conjugate.
bool is_negated_view(nb::handle source, nb::dlpack::dtype type) {
  if (type.code != std::uint8_t(nb::dlpack::dtype_code::Float)) return false;
  return nb::hasattr(source, "is_neg") && nb::cast<bool>(source.attr("is_neg")());
}

}  // namespace

/// Each function returns 0, or else sets a Python error.
struct dlpack_exchange::table {
  dlpack_version version;
  const table* older;
  void (*allocate)();
  void (*export_owned)();
  int (*import_owned)(managed_tensor* source, PyObject** result);
  int (*view)(PyObject* source, nb::dlpack::dltensor* result);
  stream_getter current_stream;
};

dlpack_exchange::dlpack_exchange(nb::handle array_type) : type_{nb::borrow(array_type)} {
  constexpr const char* capsule_name = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type_, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), capsule_name) == 0) return;
  const auto* found = static_cast<const table*>(PyCapsule_GetPointer(capsule.ptr(), capsule_name));
  while (found != nullptr && found->version.major != dlpack_version{}.major) found = found->older;
  if (found != nullptr && found->view != nullptr) table_ = found;
}

std::optional<array> dlpack_exchange::try_borrow(const queue& q, const char* name,
                                                 nb::handle source) const {
  if (table_ == nullptr || !source.type().is(type_)) return std::nullopt;
  nb::dlpack::dltensor tensor;
  if (table_->view(source.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  // The view holds only until Python code runs, so it is read first.
  array borrowed = borrow(q, name, tensor, keep_alive(source));
  if (is_negated_view(source, tensor.dtype)) return std::nullopt;
  return borrowed;
}

nb::object dlpack_exchange::give(const array& result) const {
  PyObject* given = nullptr;
  if (table_->import_owned(&(new lent_array{result, table_->current_stream})->managed, &given) !=
      0) {
    nb::raise_python_error();
  }
  return nb::steal(given);
}

}  // namespace bykey::python
