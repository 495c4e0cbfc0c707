#include <bykey/runtime/arguments.hpp>

#include <cstdint>

#include <bykey/runtime/buffer.hpp>

namespace bykey::detail {

void argument_checker::array(const char* name, const column& values) const {
  if (values.size == 0) return;
  if (values.device != stream_.device()) {
    fail(call_, name, " is on ", values.device, ", but the stream is on ", stream_.device());
  }
  if (values.data == nullptr) fail(call_, name, " is null, with size ", values.size);
  if (reinterpret_cast<std::uintptr_t>(values.data) % size_of(values.type.element) != 0) {
    fail(call_, name, " is at ", values.data, ", which is not aligned for ", values.type);
  }
  if (values.owner != nullptr) values.owner->use_on(stream_);
}

void argument_checker::array(const char* name, const column& values, row_type type) const {
  if (values.type != type) fail(call_, name, " has type ", values.type, ", not ", type);
  array(name, values);
}

void argument_checker::flags(const char* name, const column& values) const {
  if (values.type.bytes() != 1) {
    fail(call_, name, " has type ", values.type, ", but flags are one byte each");
  }
  array(name, values);
}

void argument_checker::same_size(const char* name, const column& values, const char* other_name,
                                 const column& other) const {
  if (values.size == other.size) return;
  fail(call_, name, " has ", values.size, " rows, but ", other_name, " has ", other.size);
}

void argument_checker::holds(const char* name, const column& output, std::size_t rows) const {
  if (output.size < rows) fail(call_, name, " has ", output.size, " rows, but needs ", rows);
}

void argument_checker::apart(const char* name, const column& values, const char* other_name,
                             const column& other) const {
  const auto a = reinterpret_cast<std::uintptr_t>(values.data);
  const auto b = reinterpret_cast<std::uintptr_t>(other.data);
  if (values.bytes() > 0 && other.bytes() > 0 && a < b + other.bytes() && b < a + values.bytes()) {
    fail(call_, name, " at ", values.data, " overlaps ", other_name, " at ", other.data);
  }
}

}  // namespace bykey::detail
