// Erasing the type of an operator.
#pragma once

#include <cstring>
#include <type_traits>

#include <bykey/core/operators.hpp>
#include <bykey/core/table_engine.hpp>

namespace bykey::detail {

/// Room for a `T` whose bytes are about to be written. `T` needs no default constructor.
template <class T>
union raw_object {
  BYKEY_HOST_DEVICE raw_object() {}  // NOLINT(modernize-use-equals-default)
  T object;
};

template <class T>
BYKEY_INLINE T object_from(cell from) {
  raw_object<T> result;
  cell_of(result.object).assign({from.data, sizeof(T), from.alignment});
  return result.object;
}

template <class Operator>
Operator operator_of(const combiner& erased) {
  if constexpr (builtin_operator<Operator>) {
    return {};
  } else {
    return *static_cast<const Operator*>(erased.function);
  }
}

/// An exception would leave the table half changed, so it ends the program.
template <class T, class Operator>
void combine_on_cpu(const combiner& erased, std::byte* stored, const std::byte* value) noexcept {
  const auto function = operator_of<Operator>(erased);
  for (std::size_t at = 0; at < erased.width * sizeof(T); at += sizeof(T)) {
    raw_object<T> operands[2];
    std::memcpy(&operands[0].object, stored + at, sizeof(T));
    std::memcpy(&operands[1].object, value + at, sizeof(T));
    const T result = static_cast<T>(function(operands[0].object, operands[1].object));
    std::memcpy(stored + at, &result, sizeof(T));
  }
}

/// A built-in operator on each element of `type`. Throws for a type that has no such operator.
combiner builtin_combiner(const char* call, operation which, row_type type, bucket_shape shape);

/// Calls `visit(T{})` for the number type `T` that `element` names. Returns whether it is one.
template <class Visitor>
bool visit_number_type(element_type element, const Visitor& visit) {
  const auto is = [&]<class T>(T) {
    return row_type_of<T>.element == element && (visit(T{}), true);
  };
  return is(std::int8_t{}) || is(std::int16_t{}) || is(std::int32_t{}) || is(std::int64_t{}) ||
         is(std::uint8_t{}) || is(std::uint16_t{}) || is(std::uint32_t{}) || is(std::uint64_t{}) ||
         is(int128{}) || is(uint128{}) || is(half{}) || is(bfloat16{}) || is(float{}) ||
         is(double{});
}

template <class Visitor>
void visit_operator(operation which, const Visitor& visit) {
  if (which == operation::plus) return visit(plus{});
  if (which == operation::minimum) return visit(minimum{});
  visit(maximum{});
}

}  // namespace bykey::detail
