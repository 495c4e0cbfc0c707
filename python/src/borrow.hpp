// A caller's arrays on their way in, and results on their way out.
#pragma once

#include <nanobind/ndarray.h>

#include "bindings.hpp"

namespace bykey::python {

/// `source` as a dense array for work on `q`: where it lies if it is dense, and else a copy.
/// `memory` keeps it alive. Throws if it is on another device.
array borrow(const queue& q, const char* name, const nb::dlpack::dltensor& source,
             std::shared_ptr<const void> memory);

nb::dlpack::dtype to_dlpack(element_type element);
/// Throws unless DLPack has the result's dtype.
nb::dlpack::dtype dlpack_type_of(const array& result);
nb::dlpack::device to_dlpack(device where);

/// Loads NumPy's C interface.
void import_numpy();
/// Nothing unless `source` is a plain `numpy.ndarray` of aligned, native numbers.
std::optional<array> try_borrow_numpy(const queue& q, const char* name, nb::handle source);
/// The `Array` `result`, which lies on the host, as NumPy's array or scalar of the same memory.
nb::object to_numpy(nb::handle result);

/// The table of C functions that DLPack 1.2 lets an array type offer. It takes a tenth of the time
/// of `__dlpack__` and `from_dlpack`, and orders no streams.
class dlpack_exchange {
 public:
  /// Takes and gives nothing unless `array_type` has a table of a version that we know.
  explicit dlpack_exchange(nb::handle array_type);

  explicit operator bool() const { return table_ != nullptr; }
  /// Nothing for another type, or for an array that its library cannot describe.
  std::optional<array> try_borrow(const queue& q, const char* name, nb::handle source) const;
  nb::object give(const array& result) const;

 private:
  struct table;

  nb::object type_;
  const table* table_ = nullptr;
};

}  // namespace bykey::python
