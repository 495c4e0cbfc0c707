#pragma once

#include <bykey/runtime/function_ref.hpp>

namespace bykey::detail::cpu {

/// Runs `work`, and keeps all of its tasks on the calling thread.
void run_alone(function_ref<void()> work);

}  // namespace bykey::detail::cpu
