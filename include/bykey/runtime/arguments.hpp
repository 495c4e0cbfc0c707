// The checks that every call makes before it changes anything.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/runtime/buffer.hpp>
#include <bykey/runtime/column.hpp>
#include <bykey/runtime/error.hpp>
#include <bykey/runtime/stream.hpp>

namespace bykey::detail {

/// Checks the arguments of one call. A failure throws `invalid_argument` with the names of the
/// call and the argument.
class argument_checker {
 public:
  argument_checker(const char* call, const stream& s) : call_{call}, stream_{s} {}

  /// The array is aligned and lies on the stream's device. Also notes the stream in its vector.
  void array(const char* name, const column& values) const {
    if (values.size == 0) return;
    if (values.device != stream_.device()) {
      fail(call_, name, " is on ", values.device, ", but the stream is on ", stream_.device());
    }
    if (values.data == nullptr) fail(call_, name, " is null, with size ", values.size);
    if ((address_of(values) & (size_of(values.type.element) - 1)) != 0) {
      fail(call_, name, " is at ", values.data, ", which is not aligned for ", values.type);
    }
    if (values.owner != nullptr) values.owner->use_on(stream_);
  }

  /// As above, and its rows are of `type`.
  void array(const char* name, const column& values, row_type type) const {
    if (values.type != type) fail(call_, name, " has type ", values.type, ", not ", type);
    array(name, values);
  }

  /// As above, and its rows are one-byte flags.
  void flags(const char* name, const column& values) const {
    if (values.type.bytes() != 1) {
      fail(call_, name, " has type ", values.type, ", but flags are one byte each");
    }
    array(name, values);
  }

  void same_size(const char* name, const column& values, const char* other_name,
                 const column& other) const {
    if (values.size == other.size) return;
    fail(call_, name, " has ", values.size, " rows, but ", other_name, " has ", other.size);
  }

  /// An output has room for `rows`.
  void holds(const char* name, const column& output, std::size_t rows) const {
    if (output.size < rows) fail(call_, name, " has ", output.size, " rows, but needs ", rows);
  }

  /// The two share no byte.
  void apart(const char* name, const column& values, const char* other_name,
             const column& other) const {
    const std::uintptr_t a = address_of(values), b = address_of(other);
    const bool meet = a < b ? b - a < values.bytes() && other.bytes() > 0
                            : a - b < other.bytes() && values.bytes() > 0;
    if (meet) fail(call_, name, " at ", values.data, " overlaps ", other_name, " at ", other.data);
  }

 private:
  static std::uintptr_t address_of(const column& values) {
    return reinterpret_cast<std::uintptr_t>(values.data);
  }

  const char* call_;
  const stream& stream_;
};

}  // namespace bykey::detail
