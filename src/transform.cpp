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
  call.input("left", left);
  call.typed("right", right, type);
  call.input("right", right, "left", left.size());
  call.output("output", output, type, left.size());
  call.same_or_apart(output, "left", left.stored());
  call.same_or_apart(output, "right", right.stored());
  call.run(left.size(), [&] {
    detail::combine_job job{left.size(), type, op, {}, {}, output.data};
    const detail::open_input a{s, left, size_of(type.element), job.left};
    const detail::open_input b{s, right, size_of(type.element), job.right};
    if (s.device().is_cuda() || !detail::cpu::combine_arrays(job)) detail::run_elementwise(s, job);
  });
}

}  // namespace bykey
