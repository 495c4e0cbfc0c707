#include "ordered_call.hpp"

namespace bykey::detail {

void ordered_call::input(const char* what, const input_column& rows) const {
  if (rows.type().width == 0) fail(name, what, " has rows of no elements");
  array(what, rows.stored());
}

void ordered_call::input(const char* what, const input_column& rows, const char* other,
                         std::size_t size) const {
  input(what, rows);
  same_size(what, {nullptr, rows.size(), {}, {}}, other, {nullptr, size, {}, {}});
}

void ordered_call::typed(const char* what, const input_column& rows, row_type type) const {
  array(what, rows.stored(), type);
}

void ordered_call::output(const char* what, const column& rows, row_type type,
                          std::size_t size) const {
  array(what, rows, type);
  holds(what, rows, size);
}

void ordered_call::indices(const char* what, const column& rows, std::size_t highest) const {
  const element_type element = rows.type.element;
  const std::size_t bits = 8 * size_of(element);
  if (rows.type.width != 1 || is_floating(element) || (bits != 32 && bits != 64)) {
    fail(name, what, " has type ", rows.type, ", but needs integers of 32 or 64 bits");
  }
  if (bits == 32 && highest >> (is_signed_integer(element) ? 31 : 32) != 0) {
    fail(name, what, " has type ", rows.type, ", which cannot hold ", highest);
  }
  array(what, rows);
}

void ordered_call::numbers(const char* what, row_type type) const {
  if (type.element == element_type::opaque) fail(name, what, " has type ", type, ", not numbers");
}

void ordered_call::same_or_apart(const column& output, const char* what,
                                 const column& input) const {
  if (output.data == input.data && output.type.bytes() == input.type.bytes()) return;
  apart("output", output, what, input);
}

}  // namespace bykey::detail
