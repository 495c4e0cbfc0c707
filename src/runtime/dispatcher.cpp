#include <bykey/runtime/dispatcher.hpp>

namespace bykey {

void dispatch(call& what, function_ref<void()> cpu_kernel, function_ref<void()> cuda_kernel) {
  const dispatch_key_set keys{what.on.device().is_cuda() ? dispatch_key::cuda : dispatch_key::cpu};
  (keys.highest() == dispatch_key::cuda ? cuda_kernel : cpu_kernel)();
}

}  // namespace bykey
