// Scans. None waits. An output may be the values themselves, and must otherwise lie apart from the
// inputs. Floating-point results have the same bits on every run on one device.
#pragma once

#include <bykey/any_operator.hpp>
#include <bykey/runtime/into.hpp>
#include <bykey/runtime/vector.hpp>

namespace bykey {

/// Row i of `output` becomes the fold of values 0 to i.
void inclusive_scan(const stream& s, const input_column& values, const mutable_column& output,
                    const any_operator& op = {});

/// Row i of `output` becomes the fold of `initial`, which has one row, and values 0 to i - 1.
void exclusive_scan(const stream& s, const input_column& values, const mutable_column& output,
                    const input_column& initial, const any_operator& op = {});

/// An inclusive scan that starts again with each run of equal keys.
void inclusive_scan_by_key(const stream& s, const column& keys, const input_column& values,
                           const mutable_column& output, const any_operator& op = {},
                           const any_equality& equal = {});

/// An exclusive scan that starts again from `initial` with each run of equal keys.
void exclusive_scan_by_key(const stream& s, const column& keys, const input_column& values,
                           const mutable_column& output, const input_column& initial,
                           const any_operator& op = {}, const any_equality& equal = {});

// The same on typed arrays. Each call writes `into` an output, or else returns a new vector.

template <input_like Values, class T = input_value<Values>, operator_for<T> Operator = plus,
          class Compiler = detail::this_compiler>
void inclusive_scan(const stream& s, const Values& values, outputs<input_value<Values>> out,
                    const Operator& op = {}) {
  inclusive_scan(s, input_column{values}, std::get<0>(out.spans),
                 detail::erase_operator<T, Compiler>(op));
}

template <input_like Values, class T = input_value<Values>, operator_for<T> Operator = plus,
          class Compiler = detail::this_compiler>
[[nodiscard]] vector<T> inclusive_scan(const stream& s, const Values& values,
                                       const Operator& op = {}) {
  auto output = detail::new_output<T>(s, std::size(values));
  bykey::inclusive_scan(s, values, into(output), op);
  return output;
}

template <input_like Values, class T = input_value<Values>, operator_for<T> Operator = plus,
          class Compiler = detail::this_compiler>
void exclusive_scan(const stream& s, const Values& values, outputs<input_value<Values>> out,
                    const input_value<Values>& initial = {}, const Operator& op = {}) {
  exclusive_scan(s, input_column{values}, std::get<0>(out.spans), constant{initial, 1},
                 detail::erase_operator<T, Compiler>(op));
}

template <input_like Values, class T = input_value<Values>, operator_for<T> Operator = plus,
          class Compiler = detail::this_compiler>
[[nodiscard]] vector<T> exclusive_scan(const stream& s, const Values& values,
                                       const input_value<Values>& initial = {},
                                       const Operator& op = {}) {
  auto output = detail::new_output<T>(s, std::size(values));
  bykey::exclusive_scan(s, values, into(output), initial, op);
  return output;
}

template <array_like Keys, input_like Values, class T = input_value<Values>,
          operator_for<T> Operator = plus, equality_for<value_of<Keys>> Equal = default_equal,
          class Compiler = detail::this_compiler>
void inclusive_scan_by_key(const stream& s, const Keys& keys, const Values& values,
                           outputs<input_value<Values>> out, const Operator& op = {},
                           const Equal& equal = {}) {
  inclusive_scan_by_key(s, column{keys}, values, std::get<0>(out.spans),
                        detail::erase_operator<T, Compiler>(op),
                        detail::erase_equality<value_of<Keys>, Compiler>(equal));
}

template <array_like Keys, input_like Values, class T = input_value<Values>,
          operator_for<T> Operator = plus, equality_for<value_of<Keys>> Equal = default_equal,
          class Compiler = detail::this_compiler>
[[nodiscard]] vector<T> inclusive_scan_by_key(const stream& s, const Keys& keys,
                                              const Values& values, const Operator& op = {},
                                              const Equal& equal = {}) {
  auto output = detail::new_output<T>(s, std::size(values));
  bykey::inclusive_scan_by_key(s, keys, values, into(output), op, equal);
  return output;
}

template <array_like Keys, input_like Values, class T = input_value<Values>,
          operator_for<T> Operator = plus, equality_for<value_of<Keys>> Equal = default_equal,
          class Compiler = detail::this_compiler>
void exclusive_scan_by_key(const stream& s, const Keys& keys, const Values& values,
                           outputs<input_value<Values>> out,
                           const input_value<Values>& initial = {}, const Operator& op = {},
                           const Equal& equal = {}) {
  exclusive_scan_by_key(s, column{keys}, values, std::get<0>(out.spans), constant{initial, 1},
                        detail::erase_operator<T, Compiler>(op),
                        detail::erase_equality<value_of<Keys>, Compiler>(equal));
}

template <array_like Keys, input_like Values, class T = input_value<Values>,
          operator_for<T> Operator = plus, equality_for<value_of<Keys>> Equal = default_equal,
          class Compiler = detail::this_compiler>
[[nodiscard]] vector<T> exclusive_scan_by_key(const stream& s, const Keys& keys,
                                              const Values& values,
                                              const input_value<Values>& initial = {},
                                              const Operator& op = {}, const Equal& equal = {}) {
  auto output = detail::new_output<T>(s, std::size(values));
  bykey::exclusive_scan_by_key(s, keys, values, into(output), initial, op, equal);
  return output;
}

}  // namespace bykey
