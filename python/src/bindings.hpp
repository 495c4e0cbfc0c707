// What the files that define `bykey._core` share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "array.hpp"
#include "errors.hpp"
#include "keys.hpp"

namespace bykey {
class table;
}

namespace bykey::python {

namespace nb = nanobind;
using namespace nb::literals;

/// For functions that touch no Python object.
using without_gil = nb::call_guard<nb::gil_scoped_release>;

/// All that a container holds: its keys, and any values.
using contents = std::pair<key_arrays, std::optional<array>>;

contents items_of(const queue& q, const table& source, const key_packing& packing,
                  const std::optional<row_format>& value);

/// A reference to `object` that may be copied and dropped without the GIL.
std::shared_ptr<const void> keep_alive(nb::handle object);

void bind_arrays(nb::module_& m);
void bind_call(nb::module_& m);
void bind_runtime(nb::module_& m);
void bind_table(nb::module_& m);
void bind_indexes(nb::module_& m);
void bind_ordered(nb::module_& m);
void bind_groups(nb::module_& m);
void bind_joins(nb::module_& m);
void bind_sharded(nb::module_& m);
void bind_sketches(nb::module_& m);

}  // namespace bykey::python
