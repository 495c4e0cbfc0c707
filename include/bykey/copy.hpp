// Calls that write or move rows. Outputs lie apart from inputs. Indices are 32- or 64-bit integers;
// one that is out of range moves nothing, and is thrown by the stream's next `wait()` or `get()`.
#pragma once

#include <cstdint>

#include <bykey/inputs.hpp>
#include <bykey/runtime/into.hpp>
#include <bykey/runtime/pending.hpp>
#include <bykey/runtime/vector.hpp>
#include <bykey/table_policy.hpp>
#include <bykey/transform.hpp>

namespace bykey {

/// Sets every row to the one in `row`, which lies on the host.
void fill(const stream& s, const mutable_column& output, const column& row);

/// Sets row i to `first + i * step`. The rows are integers, floats or doubles.
void iota(const stream& s, const mutable_column& output, std::int64_t first = 0,
          std::int64_t step = 1);

/// Copies to the front of `output`. On a CUDA stream one of the two may be on the host; such a copy
/// cannot be captured in a graph, and waits if it goes to the host or comes from pinned memory.
void copy(const stream& s, const input_column& values, const mutable_column& output);

/// Row i of `output` becomes `values[indices[i]]`.
void gather(const stream& s, const input_column& values, const column& indices,
            const mutable_column& output);

/// Row `indices[i]` of `output` becomes `values[i]`. Of equal indices the last wins. With
/// `duplicates::any`, which is faster, rows that meet may even mix.
void scatter(const stream& s, const input_column& values, const column& indices,
             const mutable_column& output, duplicates repeats = duplicates::ordered);

/// Copies the values whose flag is not 0, in order, and returns their number. If `output` is too
/// short it gets the first ones, and the stream's next `wait()` or `get()` throws.
pending<std::size_t> copy_if(const stream& s, const input_column& values, const column& flags,
                             const mutable_column& output);

// The same on typed arrays. Only the forms of `copy_if` that return a vector wait.

template <array_like Output>
void fill(const stream& s, Output&& output, const value_of<Output>& value) {
  fill(s, mutable_column{output}, column{&value, 1, row_type_of<value_of<Output>>, device::cpu()});
}

template <array_like Output, class First = value_of<Output>, class Step = int>
void iota(const stream& s, Output&& output, First first = {}, Step step = 1) {
  using numbers = counting<value_of<Output>>;
  const numbers all{static_cast<value_of<Output>>(first), std::size(output),
                    static_cast<typename numbers::step_type>(step)};
  copy(s, input_column{all}, mutable_column{output});
}

template <input_like Values>
void copy(const stream& s, const Values& values, outputs<input_value<Values>> out) {
  copy(s, input_column{values}, std::get<0>(out.spans));
}

template <input_like Values>
[[nodiscard]] vector<input_value<Values>> copy(const stream& s, const Values& values) {
  auto output = detail::new_output<input_value<Values>>(s, std::size(values));
  bykey::copy(s, values, into(output));
  return output;
}

template <input_like Values, array_like Indices>
void gather(const stream& s, const Values& values, const Indices& indices,
            outputs<input_value<Values>> out) {
  gather(s, input_column{values}, indices, std::get<0>(out.spans));
}

template <input_like Values, array_like Indices>
[[nodiscard]] vector<input_value<Values>> gather(const stream& s, const Values& values,
                                                 const Indices& indices) {
  auto output = detail::new_output<input_value<Values>>(s, std::size(indices));
  bykey::gather(s, values, indices, into(output));
  return output;
}

template <input_like Values, array_like Indices>
void scatter(const stream& s, const Values& values, const Indices& indices,
             outputs<input_value<Values>> out, duplicates repeats = duplicates::ordered) {
  scatter(s, input_column{values}, indices, std::get<0>(out.spans), repeats);
}

template <input_like Values, array_like Flags>
pending<std::size_t> copy_if(const stream& s, const Values& values, const Flags& flags,
                             outputs<input_value<Values>> out) {
  return copy_if(s, input_column{values}, flags, std::get<0>(out.spans));
}

namespace detail {

/// The number of flags that are set. Waits.
std::size_t count_flags(const stream& s, const column& flags);

template <class Compiler, class Values, class Predicate>
vector<bool> flags_of(const stream& s, const Values& values, const Predicate& keep) {
  auto flags = new_output<bool>(s, std::size(values));
  run_transform<Compiler>("copy_if", s, span{flags}, keep, values);
  return flags;
}

}  // namespace detail

/// Copies the values that satisfy a `BYKEY_HOST_DEVICE` predicate. On a CUDA stream it throws
/// unless nvcc compiles the caller.
template <input_like Values, std::predicate<const input_value<Values>&> Predicate,
          class Compiler = detail::this_compiler>
pending<std::size_t> copy_if(const stream& s, const Values& values, const Predicate& keep,
                             outputs<input_value<Values>> out) {
  return bykey::copy_if(s, values, detail::flags_of<Compiler>(s, values, keep), out);
}

/// `choice` is an array of flags or a predicate.
template <input_like Values, class Choice, class Compiler = detail::this_compiler>
[[nodiscard]] vector<input_value<Values>> copy_if(const stream& s, const Values& values,
                                                  const Choice& choice) {
  if constexpr (array_like<Choice>) {
    const auto collect = [&](std::size_t room) {
      auto output = detail::new_output<input_value<Values>>(s, room);
      const std::size_t count = bykey::copy_if(s, values, choice, into(output)).get();
      return detail::trimmed(s, std::move(output), count);
    };
    try {
      return collect(std::size(values));
    } catch (const out_of_memory&) {
      return collect(detail::count_flags(s, choice));
    }
  } else {
    return bykey::copy_if(s, values, detail::flags_of<Compiler>(s, values, choice));
  }
}

}  // namespace bykey
