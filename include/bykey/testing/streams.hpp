// Streams for tests: one on each back end, and a way to hold one back.
#pragma once

#include <chrono>
#include <cstdint>

#include <catch2/generators/catch_generators.hpp>

#include <bykey/runtime/stream.hpp>

/// Runs the rest of the test on the CPU and on each GPU, and gives a new `stream` there. A failure
/// shows the device. In the environment, BYKEY_DEVICE names the only device to use, and
/// BYKEY_REQUIRE_GPU=1 makes a missing GPU a failure.
#define BYKEY_STREAM() \
  ::bykey::testing::detail::open_stream(GENERATE(::bykey::testing::detail::all_devices()))

/// As `BYKEY_STREAM`, on GPUs alone. Where there is none, the test is skipped.
#define BYKEY_GPU_STREAM() \
  ::bykey::testing::detail::open_stream(GENERATE(::bykey::testing::detail::gpu_devices()))

namespace bykey::testing {

/// Holds back the work queued on a CUDA stream from now on, until it is released or destroyed.
/// On a CPU stream it does nothing. Where a tool runs kernels one at a time, it skips the test.
class stall {
 public:
  /// After `patience` the stream goes on by itself and the test fails, so a call that waits when
  /// it should not is a failure and not a hang.
  explicit stall(const stream& s, std::chrono::milliseconds patience = std::chrono::seconds{5});
  stall(const stall&) = delete;
  stall& operator=(const stall&) = delete;
  ~stall() { release(); }

  /// Lets the stream go on. Does not wait for it.
  void release();

 private:
  std::uint32_t* gate_ = nullptr;
};

namespace detail {

Catch::Generators::GeneratorWrapper<device> all_devices();
Catch::Generators::GeneratorWrapper<device> gpu_devices();
stream open_stream(device where);

}  // namespace detail
}  // namespace bykey::testing
