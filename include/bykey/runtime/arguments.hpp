// The checks that every call makes before it changes anything.
#pragma once

#include <cstddef>

#include <bykey/runtime/column.hpp>
#include <bykey/runtime/stream.hpp>

namespace bykey::detail {

/// Checks the arguments of one call. A failure throws `invalid_argument` with the names of the
/// call and the argument.
class argument_checker {
 public:
  argument_checker(const char* call, const stream& s) : call_{call}, stream_{s} {}

  /// The array is aligned and lies on the stream's device. Also notes the stream in its vector.
  void array(const char* name, const column& values) const;
  /// As above, and its rows are of `type`.
  void array(const char* name, const column& values, row_type type) const;
  /// As above, and its rows are one-byte flags.
  void flags(const char* name, const column& values) const;
  void same_size(const char* name, const column& values, const char* other_name,
                 const column& other) const;
  /// An output has room for `rows`.
  void holds(const char* name, const column& output, std::size_t rows) const;
  /// The two share no byte.
  void apart(const char* name, const column& values, const char* other_name,
             const column& other) const;

 private:
  const char* call_;
  const stream& stream_;
};

}  // namespace bykey::detail
