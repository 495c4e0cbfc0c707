#include <bykey/transform.hpp>

#include <utility>

#include "core/elementwise.hpp"
#include "core/ordered_kernels.hpp"
#include "ordered_call.hpp"

namespace bykey {
namespace {

/// Checks one input of a transform of `rows` rows.
void check_input(const detail::ordered_call& call, const char* what, const input_column& input,
                 std::size_t rows, const column& output) {
  call.input(what, input, "left", rows);
  call.same_or_apart(output, what, input.stored());
}

}  // namespace

void detail::check_transform(const char* name, const stream& s,
                             std::initializer_list<input_column> inputs,
                             const mutable_column& output) {
  const ordered_call call{name, s};
  const std::size_t rows = inputs.begin()->size();
  call.output("output", output, output.type, rows);
  const char* what = inputs.size() == 1 ? "values" : "left";
  for (const input_column& input : inputs) {
    check_input(call, std::exchange(what, "right"), input, rows, output);
  }
}

[[gnu::flatten]] void transform(const stream& s, const input_column& left,
                                const input_column& right, const mutable_column& output,
                                operation op) {
  const detail::ordered_call call{"transform", s};
  const row_type type = left.type();
  call.numbers("left", type);
  call.has_type("right", right, type);
  call.output("output", output, type, left.size());
  check_input(call, "left", left, left.size(), output);
  check_input(call, "right", right, left.size(), output);
  call.run(left.size(), [&] {
    detail::combine_job job{left.size(), type, op, {}, {}, output.data};
    const detail::open_input a{s, left, size_of(type.element), job.left};
    const detail::open_input b{s, right, size_of(type.element), job.right};
    if (s.device().is_cpu()) return detail::cpu::combine(s, job);
    if constexpr (detail::has_cuda) detail::gpu::run_elementwise(s, job);
  });
}

}  // namespace bykey
