// What differs between a host compiler and nvcc.
#pragma once

#ifdef __CUDACC__
/// Marks a function that runs on the CPU and, where nvcc compiles it, on the GPU.
#define BYKEY_HOST_DEVICE __host__ __device__
#else
#define BYKEY_HOST_DEVICE
#endif

#define BYKEY_INLINE BYKEY_HOST_DEVICE inline __attribute__((always_inline))

#ifdef __CUDA_ARCH__
#define BYKEY_UNROLL _Pragma("unroll")
#else
#define BYKEY_UNROLL
#endif

namespace bykey::detail {

struct host_compiler {};
struct cuda_compiler {};

// A template that compiles a user's code takes `class Compiler = this_compiler`. Its g++ and nvcc
// instances then have different symbols, and the linker cannot swap one for the other.
#ifdef __CUDACC__
using this_compiler = cuda_compiler;
#else
using this_compiler = host_compiler;
#endif

/// True in the pass that makes GPU code.
#ifdef __CUDA_ARCH__
constexpr bool in_gpu_code = true;
#else
constexpr bool in_gpu_code = false;
#endif

}  // namespace bykey::detail
