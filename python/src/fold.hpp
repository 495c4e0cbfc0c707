#pragma once

#include <bykey/runtime/vector.hpp>

#include "convert.hpp"
#include "errors.hpp"

namespace bykey::python {

/// Values made ready for "sum", "min" or "max". A sum of bools counts them, and NaT is passed on as
/// NaN is.
class fold {
 public:
  fold(const queue& q, const char* call, const array& values, std::string_view name)
      : q_{q},
        call_{call},
        op_{parse_operation(call, name, values.type)},
        format_{values.format()},
        values_{values} {
    if (op_ == operation::plus && values.type == dtype{element_type::boolean}) {
      format_.type = element_type::int64;
    }
    values_ = prepared(converted(q, {call, "values"}, values, format_.type));
  }

  operation op() const { return op_; }
  const array& values() const { return values_; }

  /// `initial` as one row like the values. It defaults to 0 for a sum.
  array initial_row(const std::optional<array>& initial) const {
    if (initial) return prepared(as_values(q_, {call_, "initial"}, *initial, {1}, format_));
    if (op_ != operation::plus) fail(call_, "'min' and 'max' need an initial value");
    const row_type row = format_.row();
    return array::adopt(q_, vector<std::byte>{q_.stream, row.bytes()}, format_.type,
                        {1, row.width});
  }

  array new_output(std::size_t length) const {
    return array::empty(q_, {length}, values_.format());
  }
  /// An output in the caller's type.
  array result(const array& output) const {
    return op_ == operation::maximum ? with_nat_restored(q_, output) : output;
  }

 private:
  array prepared(const array& rows) const {
    return op_ == operation::maximum ? with_nat_last(q_, rows) : rows;
  }

  const queue& q_;
  const char* call_;
  operation op_;
  row_format format_;
  array values_;
};

}  // namespace bykey::python
