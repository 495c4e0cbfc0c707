#include <bykey/core/combiner.hpp>

#include "core/table_backends.hpp"
#include "runtime/platform.hpp"

namespace bykey::detail {
namespace {

/// A value lies in the low bytes of its word. A sum of integers carries only upwards, so it works
/// on any width; the other operators need the value to fill the word.
word_operation native_form(operation which, row_type type, std::size_t word_bytes) {
  using enum word_operation;
  if (type.width != 1 || type.bytes() > word_bytes) return none;
  const bool floating = is_floating(type.element);
  if (which == operation::plus && !floating) return add;
  if (type.bytes() != word_bytes) return none;
  if (floating) return which == operation::plus ? add_float : none;
  const bool is_signed = type.element <= element_type::int128;
  if (which == operation::minimum) return is_signed ? signed_minimum : unsigned_minimum;
  return is_signed ? signed_maximum : unsigned_maximum;
}

}  // namespace

combiner builtin_combiner(const char* call, operation which, row_type type, bucket_shape shape) {
  combiner erased{.width = type.width};
  const bool is_number = visit_number_type(type.element, [&]<class T>(T) {
    visit_operator(which,
                   [&]<class Operator>(Operator) { erased.on_cpu = combine_on_cpu<T, Operator>; });
  });
  if (!is_number) fail(call, "values of type ", type, " have no built-in operator");
  if (shape.has_value_words) erased.native = native_form(which, type, shape.word_bytes);
  if constexpr (has_cuda) gpu::complete_combiner(erased, which, type.element);
  return erased;
}

}  // namespace bykey::detail
