// Bringing arrays to the type and shape that a call needs.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <bykey/core/operators.hpp>

#include "array.hpp"

namespace bykey::python {

/// An argument of a call, for messages.
struct argument {
  const char* call;
  const char* name;
};

/// One flag for each row of `batch`, all set.
array all_flags(const queue& q, const shape& batch);
/// Combines two arrays of one dtype and size element by element.
array combined(const queue& q, const array& left, const array& right, operation op);
/// The position of the first flag that is clear. Waits.
std::optional<std::size_t> first_clear(const queue& q, const array& flags);
/// The `width` elements of a row as text. Waits.
std::string describe_row(const queue& q, const array& source, std::size_t row, std::size_t width);

/// `source` as `type`. For each of its rows that this changes, it clears a flag in `fits`.
array converted(const queue& q, argument what, const array& source, const dtype& type,
                const array* fits = nullptr);
/// `source` as `type`. Floats are rounded; an integer or time that would change throws
/// `does_not_fit`. Waits unless every value is sure to fit.
array checked_cast(const queue& q, argument what, const array& source, const dtype& type);
/// `source` as one value of `format` for each row of `batch`, by `checked_cast` and NumPy's
/// broadcasting. It may lie on the host, where the cast needs no wait.
array as_values(const queue& q, argument what, const array& source, const shape& batch,
                const row_format& format);

/// NaT is the lowest count of a time, but sorts last. One less than each count has that order.
/// Both give any other dtype back as it is.
array with_nat_last(const queue& q, const array& source);
array with_nat_restored(const queue& q, const array& source);

/// Reads "sum", "min" or "max", to be used on values of `type`.
operation parse_operation(const char* call, std::string_view name, const dtype& type);

}  // namespace bykey::python
