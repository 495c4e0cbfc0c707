// The kit as nvcc compiles it, with CUDA's own types.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cuda/std/utility>

#include <bykey/for_each_index.hpp>
#include <bykey/testing.hpp>

#include "child_process.hpp"

namespace bk = bykey;
using namespace bykey::testing;

namespace {

__global__ void check_thread_below(kernel_checker check, unsigned bound) {
  BYKEY_KERNEL_CHECK(check.at(threadIdx.x), threadIdx.x < bound);
}

}  // namespace

BYKEY_TEST_LIST("CUDA's numbers and vectors are generated and compared", "[nvcc]",
                type_list<__half, __nv_bfloat16, float2, uchar3, int4>) {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(1);
  const auto values = uniform<TestType>(s, 1000, seed);
  CHECK_THAT(values, equals(s, values));
  CHECK_THAT(values, !equals(s, uniform<TestType>(s, 1000, seed + 1)));
}

BYKEY_TEST("CUDA's types are seen as numbers", "[nvcc]") {
  CHECK_THAT(__float2half(1.5F), equals(bk::half{1.5}) && !equals(1));
  CHECK_THAT(__floats2half2_rn(1, 2), equals(make_float2(1, 2)));
  CHECK_THAT(make_float2(-0.0F, NAN), nan_equals(make_float2(0, NAN)));
  CHECK_THAT(make_float2(-0.0F, NAN), !bitwise_equals(make_float2(0, NAN)));
  CHECK_THAT(cuda::std::make_pair(1, 2.0), equals(std::pair{1, 2}));

  using Catch::Detail::stringify;
  CHECK(stringify(__float2bfloat16(-2.5F)) == "-2.5");
  CHECK(stringify(make_uchar3(65, 0, 255)) == "(65, 0, 255)");
  CHECK(stringify(cudaErrorInvalidValue) == "cudaErrorInvalidValue (invalid argument)");
}

BYKEY_TEST("a lambda checks a custom type on every back end", "[nvcc]", value_list<3, 64>) {
  using T = custom_type<get<0, TestType>::value, with_equality, with_order, with_addition>;
  const bk::stream s = BYKEY_STREAM();
  kernel_checks checks{s};
  const kernel_checker check = checks.checker();
  bk::for_each_index(s, 100'000, [=] BYKEY_HOST_DEVICE(std::size_t i) {
    BYKEY_KERNEL_CHECK(check.at(i), T::from(i) + T::from(1) == T::from(i + 1));
    BYKEY_KERNEL_CHECK(check.at(i), T::from(i) < T::from(i + 1));
  });
}

BYKEY_TEST("child: fail in a kernel", "[.][fail_in_kernel]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  for (const unsigned bound : {255, 0}) {
    kernel_checks checks{s};
    check_thread_below<<<1, 256, 0, s.native()>>>(checks.checker(), bound);
  }
}

BYKEY_TEST("a check in a kernel fails the test, and leaves the GPU usable", "[nvcc]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  CHECK_THAT(failure_of("[fail_in_kernel]", s.device()),
             contains("1 failed, among them at index 255") && contains("threadIdx.x < bound") &&
                 contains("256 failed"));
}
