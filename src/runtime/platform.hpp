// What the runtime needs from each kind of device.
#pragma once

#include <cstddef>

#include <bykey/runtime/fault.hpp>
#include <bykey/runtime/memory_resource.hpp>

namespace bykey::detail {

/// Whether this build has the CUDA back end. Calls into `gpu::` stand under `if constexpr` on it.
inline constexpr bool has_cuda = BYKEY_HAS_CUDA;

class platform {
 public:
  virtual int device_count() const = 0;
  virtual int current_device() const = 0;

  virtual CUstream_st* create_stream(device where) const = 0;
  virtual void destroy_stream(device where, CUstream_st* native) const noexcept = 0;
  virtual void wait(const stream& s) const = 0;
  /// Orders the later work of `s` after the present work of `other`, both of this platform.
  virtual void order_after(const stream& s, const stream& other) const = 0;

  /// Zeroed host memory that the platform's devices can write. It is never given back.
  virtual fault_record* allocate_fault_records(device where, std::size_t count) const = 0;
  virtual memory_resource& system_memory() const = 0;

  virtual void copy(const stream& s, void* to, const void* from, std::size_t bytes) const = 0;
  /// As `copy`, but has read the source when it returns.
  virtual void copy_from_host(const stream& s, void* to, const void* from,
                              std::size_t bytes) const = 0;
  virtual void fill(const stream& s, void* to, int value, std::size_t bytes) const = 0;

 protected:
  ~platform() = default;
};

namespace cpu {
const platform& get_platform();
}
namespace gpu {
const platform& get_platform();
}

/// Throws `device_error` for a back end that this build lacks.
const platform& platform_of(device_kind kind);

}  // namespace bykey::detail
