#pragma once

#include <bykey/inputs.hpp>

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
      values_ = converted(q, {call, "values"}, values, format_.type);
    }
    if (op_ == operation::maximum) values_ = prepared(values_);
  }

  operation op() const { return op_; }
  const array& values() const { return values_; }

  /// `initial` as one row like the values, for as long as this lives. It defaults to 0 for a sum.
  input_column initial_row(const std::optional<array>& initial) {
    if (initial) {
      initial_ = prepared(as_values(q_, {call_, "initial"}, *initial, {1}, format_));
      return initial_->rows();
    }
    if (op_ != operation::plus) fail(call_, "'min' and 'max' need an initial value");
    const row_type row = format_.row();
    constexpr uint128 zero = 0;
    if (row.bytes() <= sizeof zero) return input_column::constant(row, &zero, 1);
    return input_column::constant(row, std::vector<std::byte>(row.bytes()).data(), 1);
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
  std::optional<array> initial_;
};

}  // namespace bykey::python
