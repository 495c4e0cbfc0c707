#include <bykey/transform.hpp>

#include "core/elementwise.hpp"
#include "core/ordered_kernels.hpp"
#include "ordered_call.hpp"

namespace bykey {

void detail::check_transform(const char* name, const stream& s,
                             std::initializer_list<input_column> inputs,
                             const mutable_column& output) {
  const ordered_call call{name, s};
  const std::size_t rows = inputs.begin()->size();
  call.output("output", output, output.type, rows);
  const char* what = inputs.size() == 1 ? "values" : "left";
  for (const input_column& input : inputs) {
    call.input(what, input, "left", rows);
    call.same_or_apart(output, what, input.stored());
    what = "right";
  }
}

void transform(const stream& s, const input_column& left, const input_column& right,
               const mutable_column& output, operation op) {
  const detail::ordered_call call{"transform", s};
  const row_type type = left.type();
  call.numbers("left", type);
  call.typed("right", right, type);
  call.typed("output", output, type);
  detail::check_transform(call.name, s, {left, right}, output);
  call.run(left.size(), [&] {
    const detail::open_input a{s, left, size_of(type.element)};
    const detail::open_input b{s, right, size_of(type.element)};
    detail::run_elementwise(
        s, detail::combine_job{left.size(), type, op, a.rows, b.rows, output.data});
  });
}

}  // namespace bykey
