// Launching kernels on a bykey stream.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>

#include <bykey/runtime/error.hpp>
#include <bykey/runtime/stream.hpp>

// Each binary has its own CUDA runtime, which knows only that binary's kernels. So the dynamic
// linker must not have one binary use another's copy of these functions.
#pragma GCC visibility push(hidden)

namespace bykey::detail::gpu {

inline constexpr unsigned warp_size = 32;
inline constexpr unsigned all_lanes = 0xffffffff;

/// Throws `out_of_memory` or `device_error` unless `status` is success.
inline void check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  if (status == cudaErrorMemoryAllocation) fail<out_of_memory>(what, cudaGetErrorString(status));
  fail<device_error>(what, cudaGetErrorString(status));
}

/// Makes a GPU current for a scope.
class device_guard {
 public:
  explicit device_guard(device where) : wanted_{where.index()} {
    check(cudaGetDevice(&before_), "cudaGetDevice");
    if (before_ != wanted_) check(cudaSetDevice(wanted_), "cudaSetDevice");
  }
  device_guard(const device_guard&) = delete;
  device_guard& operator=(const device_guard&) = delete;
  ~device_guard() {
    if (before_ != wanted_) cudaSetDevice(before_);
  }

 private:
  int wanted_;
  int before_ = 0;
};

inline std::size_t attribute(device where, cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, where.index()), "cudaDeviceGetAttribute");
  return static_cast<std::size_t>(value);
}

struct launch_shape {
  std::size_t blocks;
  unsigned threads;
  std::size_t shared_bytes = 0;
  /// The blocks synchronize with each other, so all must be resident at once.
  bool cooperative = false;
  /// The kernel starts with `wait_for_earlier_kernel`, so it may be set up while that one runs.
  bool early = false;
};

/// Shared memory that a kernel may use without asking.
inline constexpr std::size_t plain_shared_bytes = 32 << 10;

/// What has been asked of CUDA about a kernel on a GPU. Asking again would slow each launch.
struct kernel_facts {
  std::size_t allowed_shared_bytes = plain_shared_bytes;
  std::size_t resident_blocks = 0;
  std::pair<unsigned, std::size_t> resident_shape;
  int architecture = 0;
};

inline kernel_facts& facts_of(const void* kernel, device where) {
  thread_local std::map<std::pair<const void*, int>, kernel_facts> known;
  return known[{kernel, where.index()}];
}

/// The GPU is current.
template <class... Parameters>
void allow_shared_bytes(device where, void (*kernel)(Parameters...), std::size_t bytes) {
  if (bytes <= plain_shared_bytes) return;
  kernel_facts& facts = facts_of(reinterpret_cast<const void*>(kernel), where);
  if (bytes <= facts.allowed_shared_bytes) return;
  // All that there is, so that no thread can lower what another has asked for.
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "cudaFuncGetAttributes");
  const std::size_t most =
      attribute(where, cudaDevAttrMaxSharedMemoryPerBlockOptin) - attributes.sharedSizeBytes;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(most)),
        "cudaFuncSetAttribute");
  facts.allowed_shared_bytes = most;
}

/// How many blocks of `kernel` the stream's GPU runs at once.
template <class... Parameters>
std::size_t resident_blocks(const stream& s, void (*kernel)(Parameters...), unsigned threads,
                            std::size_t shared_bytes = 0) {
  kernel_facts& facts = facts_of(reinterpret_cast<const void*>(kernel), s.device());
  if (facts.resident_shape == std::pair{threads, shared_bytes}) return facts.resident_blocks;
  const device_guard guard{s.device()};
  allow_shared_bytes(s.device(), kernel, shared_bytes);
  int each = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, static_cast<int>(threads),
                                                      shared_bytes),
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor");
  facts.resident_shape = {threads, shared_bytes};
  return facts.resident_blocks =
             static_cast<std::size_t>(each) * attribute(s.device(), cudaDevAttrMultiProcessorCount);
}

/// Whether the code that the current GPU runs for `kernel` has `wait_for_earlier_kernel` in it.
template <class... Parameters>
bool can_start_early(device where, void (*kernel)(Parameters...)) {
  kernel_facts& facts = facts_of(reinterpret_cast<const void*>(kernel), where);
  if (facts.architecture == 0) {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel), "cudaFuncGetAttributes");
    facts.architecture = attributes.ptxVersion;
  }
  return facts.architecture >= 90;
}

/// Comes before any memory access of a kernel that is launched `early`.
__device__ inline void wait_for_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Queues `kernel`, unless there are no blocks.
template <class... Parameters, class... Arguments>
void launch(const stream& s, launch_shape shape, void (*kernel)(Parameters...),
            const Arguments&... arguments) {
  if (shape.blocks == 0) return;
  const device_guard guard{s.device()};
  allow_shared_bytes(s.device(), kernel, shape.shared_bytes);
  cudaLaunchAttribute options[2]{};
  cudaLaunchConfig_t config{dim3{static_cast<unsigned>(shape.blocks)},
                            dim3{shape.threads},
                            shape.shared_bytes,
                            s.native(),
                            options,
                            0};
  if (shape.cooperative) {
    options[config.numAttrs].id = cudaLaunchAttributeCooperative;
    options[config.numAttrs++].val.cooperative = 1;
  }
  if (shape.early && !shape.cooperative && can_start_early(s.device(), kernel)) {
    options[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    options[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
  }
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "kernel launch");
}

__device__ inline std::size_t thread_in_grid() {
  return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ inline std::size_t threads_in_grid() { return std::size_t{gridDim.x} * blockDim.x; }

template <class Body>
__global__ void for_each_index_kernel(std::size_t count, Body body) {
  for (std::size_t i = thread_in_grid(); i < count; i += threads_in_grid()) body(i);
}

/// Queues `body(i)` for each i below `count`.
template <class Body>
void for_each_index(const stream& s, std::size_t count, const Body& body) {
  constexpr unsigned threads = 256;
  constexpr std::size_t most_blocks = 1 << 16;
  launch(s, {std::min((count + threads - 1) / threads, most_blocks), threads},
         for_each_index_kernel<Body>, count, body);
}

}  // namespace bykey::detail::gpu

#pragma GCC visibility pop
