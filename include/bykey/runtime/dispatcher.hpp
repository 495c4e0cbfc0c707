#pragma once

#include <cstddef>

#include <bykey/runtime/dispatch_key_set.hpp>
#include <bykey/runtime/function_ref.hpp>
#include <bykey/runtime/stream.hpp>

namespace bykey {

/// One batch call, as the dispatcher and its layers see it.
struct call {
  const char* name;
  const stream& on;
  std::size_t items = 0;
  /// Throws if the container that the call changed breaks an invariant. May wait, and may be empty.
  function_ref<void()> verify = {};
  /// The kernel sets this to the plan that it chose, as a string literal.
  const char* plan = "direct";
};

/// Runs the kernel of the call's highest dispatch key.
void dispatch(call& what, function_ref<void()> cpu_kernel, function_ref<void()> cuda_kernel);

}  // namespace bykey
