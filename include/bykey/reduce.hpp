// Reductions of a whole input and of its segments. None waits. Floating-point results have the
// same bits on every run on one device.
#pragma once

#include <bykey/any_operator.hpp>
#include <bykey/runtime/into.hpp>
#include <bykey/runtime/pending.hpp>
#include <bykey/runtime/vector.hpp>

namespace bykey {

/// Row 0 of `output` becomes the fold of `initial`, which has one row, and all values.
void reduce(const stream& s, const input_column& values, const mutable_column& output,
            const input_column& initial, const any_operator& op = {});

/// Row i of `output` becomes the fold of `initial`, which has one row, and the values from
/// `offsets[i]` up to `offsets[i + 1]`. An offset that is out of order or past the values is
/// thrown by the stream's next `wait()` or `get()`.
void segmented_reduce(const stream& s, const input_column& values, const column& offsets,
                      const mutable_column& output, const input_column& initial,
                      const any_operator& op = {});

// The same on typed arrays.

template <input_like Values, class T = input_value<Values>, operator_for<T> Operator = plus,
          class Compiler = detail::this_compiler>
void reduce(const stream& s, const Values& values, outputs<input_value<Values>> out,
            const input_value<Values>& initial = {}, const Operator& op = {}) {
  reduce(s, input_column{values}, std::get<0>(out.spans), constant{initial, 1},
         detail::erase_operator<T, Compiler>(op));
}

template <input_like Values, class T = input_value<Values>, operator_for<T> Operator = plus,
          class Compiler = detail::this_compiler>
[[nodiscard]] pending<T> reduce(const stream& s, const Values& values,
                                const input_value<Values>& initial = {}, const Operator& op = {}) {
  pending<T> total{s};
  bykey::reduce(s, values, into(span<T>{total.data(), 1, s.device()}), initial, op);
  return total;
}

template <input_like Values, array_like Offsets, class T = input_value<Values>,
          operator_for<T> Operator = plus, class Compiler = detail::this_compiler>
void segmented_reduce(const stream& s, const Values& values, const Offsets& offsets,
                      outputs<input_value<Values>> out, const input_value<Values>& initial = {},
                      const Operator& op = {}) {
  segmented_reduce(s, input_column{values}, offsets, std::get<0>(out.spans), constant{initial, 1},
                   detail::erase_operator<T, Compiler>(op));
}

template <input_like Values, array_like Offsets, class T = input_value<Values>,
          operator_for<T> Operator = plus, class Compiler = detail::this_compiler>
[[nodiscard]] vector<T> segmented_reduce(const stream& s, const Values& values,
                                         const Offsets& offsets,
                                         const input_value<Values>& initial = {},
                                         const Operator& op = {}) {
  auto output = detail::new_output<T>(s, std::size(offsets) > 0 ? std::size(offsets) - 1 : 0);
  bykey::segmented_reduce(s, values, offsets, into(output), initial, op);
  return output;
}

}  // namespace bykey
