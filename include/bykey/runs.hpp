// Calls that give one row for each run of adjacent equal keys, with the run's first key.
//
// The forms with outputs never wait, and return the number of runs. Outputs lie apart from the
// inputs, and may be shorter. If there are more runs than they hold, they get the first ones, and
// the stream's next `wait()` or `get()` throws. The forms that return vectors wait.
#pragma once

#include <cstdint>
#include <utility>

#include <bykey/any_operator.hpp>
#include <bykey/runtime/any_vector.hpp>
#include <bykey/runtime/function_ref.hpp>
#include <bykey/runtime/into.hpp>
#include <bykey/runtime/pending.hpp>

namespace bykey {

/// Folds the values of each run from left to right. Floating-point results have the same bits on
/// every run of the program on one device.
pending<std::size_t> reduce_by_key(const stream& s, const column& keys, const input_column& values,
                                   const mutable_column& run_keys, const mutable_column& run_values,
                                   const any_operator& op = {}, const any_equality& equal = {});

/// Counts the rows of each run. `lengths` has 64-bit integers, or 32-bit ones if `keys.size` fits.
pending<std::size_t> run_length_encode(const stream& s, const column& keys,
                                       const mutable_column& run_keys,
                                       const mutable_column& lengths,
                                       const any_equality& equal = {});

/// Keeps the first value of each run.
pending<std::size_t> unique_by_key(const stream& s, const column& keys, const input_column& values,
                                   const mutable_column& run_keys, const mutable_column& run_values,
                                   const any_equality& equal = {});

/// One of the calls above, with all but its two outputs given.
using run_writer = function_ref<pending<std::size_t>(const mutable_column&, const mutable_column&)>;

/// What `write` gives, in vectors: the key of each run, and a row of type `values`. They first have
/// room for any result, or, where memory is short, for the runs that one more pass counts.
[[nodiscard]] std::pair<any_vector, any_vector> collect_runs(const stream& s, const column& keys,
                                                             row_type values, run_writer write,
                                                             const any_equality& equal = {});

// The same on typed arrays.

namespace detail {

/// The number of runs. Waits.
std::size_t count_runs(const stream& s, const column& keys, const any_equality& equal);

/// Gives what `call(into(run_keys, run_values))` writes.
template <class Value, class Compiler, class Keys, class Equal, class Call>
auto collect_runs(const stream& s, const Keys& keys, const Equal& equal, const Call& call) {
  using key = value_of<Keys>;
  const auto write = [&](const mutable_column& left, const mutable_column& right) {
    return call(into(span<key>{static_cast<key*>(left.data), left.size, s.device()},
                     span<Value>{static_cast<Value*>(right.data), right.size, s.device()}));
  };
  auto [run_keys, run_values] =
      bykey::collect_runs(s, keys, row_type_of<Value>, write, erase_equality<key, Compiler>(equal));
  return std::pair{std::move(run_keys).template as<key>(),
                   std::move(run_values).template as<Value>()};
}

}  // namespace detail

template <array_like Keys, input_like Values, class T = input_value<Values>,
          operator_for<T> Operator = plus, equality_for<value_of<Keys>> Equal = default_equal,
          class Compiler = detail::this_compiler>
pending<std::size_t> reduce_by_key(const stream& s, const Keys& keys, const Values& values,
                                   outputs<value_of<Keys>, input_value<Values>> out,
                                   const Operator& op = {}, const Equal& equal = {}) {
  return reduce_by_key(s, column{keys}, values, std::get<0>(out.spans), std::get<1>(out.spans),
                       detail::erase_operator<T, Compiler>(op),
                       detail::erase_equality<value_of<Keys>, Compiler>(equal));
}

template <array_like Keys, input_like Values, class T = input_value<Values>,
          operator_for<T> Operator = plus, equality_for<value_of<Keys>> Equal = default_equal,
          class Compiler = detail::this_compiler>
[[nodiscard]] std::pair<vector<value_of<Keys>>, vector<T>> reduce_by_key(const stream& s,
                                                                         const Keys& keys,
                                                                         const Values& values,
                                                                         const Operator& op = {},
                                                                         const Equal& equal = {}) {
  return detail::collect_runs<T, Compiler>(s, keys, equal, [&](const auto& out) {
    return bykey::reduce_by_key(s, keys, values, out, op, equal);
  });
}

template <array_like Keys, std::integral Length, equality_for<value_of<Keys>> Equal = default_equal,
          class Compiler = detail::this_compiler>
pending<std::size_t> run_length_encode(const stream& s, const Keys& keys,
                                       outputs<value_of<Keys>, Length> out,
                                       const Equal& equal = {}) {
  return run_length_encode(s, column{keys}, std::get<0>(out.spans), std::get<1>(out.spans),
                           detail::erase_equality<value_of<Keys>, Compiler>(equal));
}

template <array_like Keys, equality_for<value_of<Keys>> Equal = default_equal,
          class Compiler = detail::this_compiler>
[[nodiscard]] std::pair<vector<value_of<Keys>>, vector<std::int64_t>> run_length_encode(
    const stream& s, const Keys& keys, const Equal& equal = {}) {
  return detail::collect_runs<std::int64_t, Compiler>(s, keys, equal, [&](const auto& out) {
    return bykey::run_length_encode(s, keys, out, equal);
  });
}

template <array_like Keys, input_like Values, equality_for<value_of<Keys>> Equal = default_equal,
          class Compiler = detail::this_compiler>
pending<std::size_t> unique_by_key(const stream& s, const Keys& keys, const Values& values,
                                   outputs<value_of<Keys>, input_value<Values>> out,
                                   const Equal& equal = {}) {
  return unique_by_key(s, column{keys}, values, std::get<0>(out.spans), std::get<1>(out.spans),
                       detail::erase_equality<value_of<Keys>, Compiler>(equal));
}

template <array_like Keys, input_like Values, equality_for<value_of<Keys>> Equal = default_equal,
          class Compiler = detail::this_compiler>
[[nodiscard]] std::pair<vector<value_of<Keys>>, vector<input_value<Values>>> unique_by_key(
    const stream& s, const Keys& keys, const Values& values, const Equal& equal = {}) {
  return detail::collect_runs<input_value<Values>, Compiler>(s, keys, equal, [&](const auto& out) {
    return bykey::unique_by_key(s, keys, values, out, equal);
  });
}

}  // namespace bykey
