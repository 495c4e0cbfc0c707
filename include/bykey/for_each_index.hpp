#pragma once

#include <cstddef>
#include <type_traits>

#include <bykey/cpu/parallel.hpp>
#include <bykey/runtime/dispatcher.hpp>
#include <bykey/runtime/error.hpp>
#include <bykey/runtime/portable.hpp>

#ifdef __CUDACC__
#include <bykey/cuda/launch.cuh>
#endif

namespace bykey {
namespace detail {

[[noreturn]] inline void fail_without_nvcc(const char* call, const char* what) {
  fail(call, what, " reaches the GPU only from a file that nvcc compiles");
}

template <class Compiler, class Body>
void run_for_each_index(const char* name, const stream& s, std::size_t count, const Body& body) {
  constexpr std::size_t grain = 1 << 13;
  call what{name, s, count};
  dispatch(
      what,
      [&] {
        cpu::parallel_ranges(count, grain, [&](std::size_t begin, std::size_t end) {
          for (std::size_t i = begin; i < end; ++i) body(i);
        });
      },
      [&] {
#ifdef __CUDACC__
        gpu::for_each_index(s, count, body);
#else
        fail_without_nvcc(name, "a function of your own");
#endif
      });
}

}  // namespace detail

/// Calls `body(i)` for each i below `count`, in parallel on the stream's device. `body` is
/// `BYKEY_HOST_DEVICE`. On a CUDA stream it throws unless nvcc compiles the caller. Never waits.
template <class Body, class Compiler = detail::this_compiler>
void for_each_index(const stream& s, std::size_t count, const Body& body) {
  detail::run_for_each_index<Compiler>("for_each_index", s, count, body);
}

}  // namespace bykey
