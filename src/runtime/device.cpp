#include <bykey/runtime/device.hpp>

#include <charconv>
#include <ostream>

#include <bykey/runtime/error.hpp>

#include "runtime/platform.hpp"

namespace bykey {
namespace {

int gpu_count() { return detail::has_cuda ? detail::cuda_platform().device_count() : 0; }

}  // namespace

const detail::gpu_platform& detail::cuda_platform() {
  if constexpr (has_cuda) return gpu::get_platform();
  fail<device_error>("device::cuda", "bykey was built without the CUDA toolkit");
}

const detail::platform& detail::platform_of(device_kind kind) {
  if (kind == device_kind::cpu) return cpu::get_platform();
  return cuda_platform();
}

device device::cuda(int index) {
  const int count = detail::cuda_platform().device_count();
  if (index < 0 || index >= count) {
    detail::fail<device_error>("device::cuda", "index is ", index, ", but this machine has ", count,
                               " CUDA GPUs with a working driver");
  }
  return {device_kind::cuda, index};
}

device device::best() { return gpu_count() > 0 ? cuda(0) : cpu(); }

std::vector<device> device::all() {
  std::vector<device> devices{cpu()};
  for (int index = 0; index < gpu_count(); ++index) devices.push_back(cuda(index));
  return devices;
}

device device::parse(std::string_view name) {
  if (name == "cpu") return cpu();
  if (name == "best") return best();
  if (name == "cuda") return cuda(0);
  if (constexpr std::string_view prefix = "cuda:"; name.starts_with(prefix)) {
    int index = 0;
    const auto [end, status] = std::from_chars(name.begin() + prefix.size(), name.end(), index);
    if (status == std::errc{} && end == name.end()) return cuda(index);
  }
  detail::fail("device::parse", "name is \"", name, "\", not cpu, cuda, cuda:N or best");
}

std::string device::name() const { return is_cpu() ? "cpu" : "cuda:" + std::to_string(index_); }

std::ostream& operator<<(std::ostream& out, device where) { return out << where.name(); }

}  // namespace bykey
