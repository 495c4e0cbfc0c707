#include <bykey/runtime/arguments.hpp>

namespace bykey::detail {

void argument_checker::flags(const char* name, const column& values) const {
  if (values.type.bytes() != 1) {
    fail(call_, name, " has type ", values.type, ", but flags are one byte each");
  }
  array(name, values);
}

void argument_checker::reject_array(const char* name, const column& values) const {
  if (values.device != stream_.device()) {
    fail(call_, name, " is on ", values.device, ", but the stream is on ", stream_.device());
  }
  if (values.data == nullptr) fail(call_, name, " is null, with size ", values.size);
  fail(call_, name, " is at ", values.data, ", which is not aligned for ", values.type);
}

}  // namespace bykey::detail
