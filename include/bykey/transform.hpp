// Element-wise functions. None waits. An output may be an input with rows of the same size, and
// must otherwise lie apart from the inputs. A function of your own is `BYKEY_HOST_DEVICE`, and on a
// CUDA stream it throws unless nvcc compiles the caller.
#pragma once

#include <concepts>
#include <initializer_list>
#include <type_traits>

#include <bykey/any_operator.hpp>
#include <bykey/runtime/into.hpp>
#include <bykey/runtime/vector.hpp>

namespace bykey {

/// Row i of `output` becomes `left[i]` combined with `right[i]`. All three have one type.
void transform(const stream& s, const input_column& left, const input_column& right,
               const mutable_column& output, operation op);

namespace detail {

/// Checks the one or two inputs of a transform and its output.
void check_transform(const char* call, const stream& s, std::initializer_list<input_column> inputs,
                     const mutable_column& output);

template <class Result, class Function, class Left, class... Right>
struct transform_row;

template <class Result, class Function, class Values>
struct transform_row<Result, Function, Values> {
  Result* results;
  Function function;
  Values values;

  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    results[i] = static_cast<Result>(function(values[i]));
  }
};

template <class Result, class Function, class Left, class Right>
struct transform_row<Result, Function, Left, Right> {
  Result* results;
  Function function;
  Left left;
  Right right;

  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    results[i] = static_cast<Result>(function(left[i], right[i]));
  }
};

template <class Compiler, class Result, class Function, class First, class... Rest>
void run_transform(const char* call, const stream& s, span<Result> output, const Function& function,
                   const First& first, const Rest&... rest) {
  check_transform(call, s, {first, rest...}, output);
  using body =
      transform_row<Result, Function, decltype(view_of(first)), decltype(view_of(rest))...>;
  run_for_each_index<Compiler>(call, s, std::size(first),
                               body{output.data(), function, view_of(first), view_of(rest)...});
}

template <class Function, class... Inputs>
using transformed =
    std::remove_cvref_t<std::invoke_result_t<const Function&, const input_value<Inputs>&...>>;

}  // namespace detail

/// Row i of the output becomes `function(values[i])`.
template <input_like Values, class Result, std::invocable<const input_value<Values>&> Function,
          class Compiler = detail::this_compiler>
void transform(const stream& s, const Values& values, outputs<Result> out,
               const Function& function) {
  detail::run_transform<Compiler>("transform", s, std::get<0>(out.spans), function, values);
}

template <input_like Values, class Function, class Result = detail::transformed<Function, Values>,
          class Compiler = detail::this_compiler>
[[nodiscard]] vector<Result> transform(const stream& s, const Values& values,
                                       const Function& function) {
  auto output = detail::new_output<Result>(s, std::size(values));
  bykey::transform(s, values, into(output), function);
  return output;
}

/// Row i of the output becomes `function(left[i], right[i])`. A built-in operator needs no nvcc.
template <input_like Left, input_like Right, class Result, class Function,
          class Compiler = detail::this_compiler>
void transform(const stream& s, const Left& left, const Right& right, outputs<Result> out,
               const Function& function) {
  if constexpr (detail::precompiled<Function, Result> && std::same_as<input_value<Left>, Result> &&
                std::same_as<input_value<Right>, Result>) {
    transform(s, input_column{left}, right, std::get<0>(out.spans), Function::code);
  } else {
    detail::run_transform<Compiler>("transform", s, std::get<0>(out.spans), function, left, right);
  }
}

template <input_like Left, input_like Right, class Function,
          class Result = detail::transformed<Function, Left, Right>,
          class Compiler = detail::this_compiler>
[[nodiscard]] vector<Result> transform(const stream& s, const Left& left, const Right& right,
                                       const Function& function) {
  auto output = detail::new_output<Result>(s, std::size(left));
  bykey::transform(s, left, right, into(output), function);
  return output;
}

}  // namespace bykey
