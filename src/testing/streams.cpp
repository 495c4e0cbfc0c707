#include <bykey/testing/streams.hpp>

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "testing/gpu.hpp"
#include "testing/session.hpp"

namespace bykey::testing {
namespace detail {
namespace {

std::vector<device> chosen_devices() {
  const auto only = setting("BYKEY_DEVICE");
  std::vector<device> devices = only ? std::vector{device::parse(*only)} : device::all();
  if (std::ranges::none_of(devices, &device::is_cuda)) {
    if (setting("BYKEY_REQUIRE_GPU").value_or("0") != "0") {
      FAIL("BYKEY_REQUIRE_GPU is set, but there is no GPU to test on");
    }
    note_skipped_gpu();
  }
  return devices;
}

bool open_in_time(std::uint32_t& gate) {
  return std::atomic_ref{gate}.exchange(gpu::open) != gpu::expired;
}

/// Whether one kernel can finish while another waits at a gate.
bool kernels_overlap(device where) {
  const stream held{where};
  const stream other{where};
  std::uint32_t* gate = gpu::close_gate(held, std::chrono::seconds{1});
  gpu::close_gate(other, {});
  other.wait();
  return open_in_time(*gate);
}

}  // namespace

Catch::Generators::GeneratorWrapper<device> all_devices() {
  return Catch::Generators::from_range(chosen_devices());
}

Catch::Generators::GeneratorWrapper<device> gpu_devices() {
  std::vector<device> devices = chosen_devices();
  std::erase(devices, device::cpu());
  if (devices.empty()) SKIP("this test needs a GPU");
  return Catch::Generators::from_range(devices);
}

stream open_stream(device where) {
  note("BYKEY_DEVICE=" + where.name());
  return stream{where};
}

}  // namespace detail

stall::stall(const stream& s, std::chrono::milliseconds patience) {
  if (s.device().is_cpu()) return;
  static const bool possible = detail::kernels_overlap(s.device());
  if (!possible) SKIP("stall: kernels run one at a time here, as under a sanitizer or a profiler");
  gate_ = detail::gpu::close_gate(s, patience);
}

void stall::release() {
  if (gate_ != nullptr && !detail::open_in_time(*std::exchange(gate_, nullptr))) {
    FAIL_CHECK("stall: not released in time. Did a call wait for the stalled stream?");
  }
}

}  // namespace bykey::testing
