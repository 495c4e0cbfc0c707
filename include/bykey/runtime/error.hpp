#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace bykey {

/// The base of everything that bykey throws.
class error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A call was given something it cannot take. The message names the call, argument and value.
class invalid_argument : public error {
 public:
  using error::error;
};

/// Memory ran out. Containers still hold what they held.
class out_of_memory : public error {
 public:
  using error::error;
};

/// A device is missing, or its driver reported a failure.
class device_error : public error {
 public:
  using error::error;
};

namespace detail {

template <class Error, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_message(std::string_view call, Parts... parts) {
  std::ostringstream message;
  message << call << ": ";
  (message << ... << parts);
  throw Error{message.str()};
}

/// Small parts go by value. If their addresses were taken, a check that passes would have to keep
/// them in memory.
template <class Part, class Copy = std::decay_t<const Part>>
using message_part =
    std::conditional_t<std::is_trivially_copy_constructible_v<Copy>, Copy, const Part&>;

/// Throws `Error` with the message "call: parts...".
template <class Error = invalid_argument, class... Parts>
[[noreturn, gnu::always_inline]] inline void fail(std::string_view call, const Parts&... parts) {
  throw_message<Error, message_part<Parts>...>(call, parts...);
}

}  // namespace detail
}  // namespace bykey
