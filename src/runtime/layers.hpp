// The built-in layers.
#pragma once

#include <string_view>

#include <bykey/runtime/dispatcher.hpp>

#include "runtime/environment.hpp"

namespace bykey::detail {

void check_layer(call& what, const redispatch& next);
void trace_layer(call& what, const redispatch& next);

/// Turns a layer on or off for every thread.
void set_process_layer(dispatch_key key, bool on);

/// Whether an environment variable is set, to anything but "0".
inline bool is_switched_on(const char* variable) {
  const std::string_view value = environment(variable);
  return !value.empty() && value != "0";
}

}  // namespace bykey::detail
