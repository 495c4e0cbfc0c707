// What the runtime needs from each kind of device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <bykey/runtime/memory_resource.hpp>

struct CUevent_st;

namespace bykey::detail {

/// Whether this build has the CUDA back end. Calls into `gpu::` stand under `if constexpr` on it.
inline constexpr bool has_cuda = BYKEY_HAS_CUDA;

/// The size of a huge page on the host, and of a page on the GPU.
inline constexpr std::size_t huge_page = std::size_t{2} << 20;

/// Where a heap gets its memory.
class slab_source {
 public:
  virtual std::size_t total_bytes(device where) const = 0;
  /// Null where there is not enough.
  virtual void* take(device where, std::size_t bytes) const = 0;
  virtual void give_back(device where, void* slab, std::size_t bytes) const noexcept = 0;

 protected:
  ~slab_source() = default;
};

class platform {
 public:
  virtual const slab_source& slabs() const = 0;
  virtual memory_resource& system_memory() const = 0;

  virtual void copy(const stream& s, void* to, const void* from, std::size_t bytes) const = 0;
  /// As `copy`, but has read the source when it returns.
  virtual void copy_from_host(const stream& s, void* to, const void* from,
                              std::size_t bytes) const = 0;
  virtual void fill(const stream& s, void* to, int value, std::size_t bytes) const = 0;

 protected:
  ~platform() = default;
};

/// A CUDA stream with none of bykey's state.
struct native_stream {
  device where;
  CUstream_st* handle = nullptr;
};

/// The handles `cudaStreamLegacy` and `cudaStreamPerThread`.
enum class default_stream : std::uintptr_t { legacy = 1, per_thread = 2 };

inline bool operator==(const CUstream_st* handle, default_stream which) {
  return reinterpret_cast<std::uintptr_t>(handle) == static_cast<std::uintptr_t>(which);
}

using event = std::shared_ptr<CUevent_st>;

/// A platform whose streams run behind the host. None of this disturbs a capture on another stream,
/// but for `wait_for_device`.
class gpu_platform : public platform {
 public:
  virtual int device_count() const = 0;
  virtual int current_device() const = 0;
  /// Host memory that every GPU can write.
  virtual const slab_source& pinned_slabs() const = 0;

  virtual CUstream_st* create_stream(device where) const = 0;
  virtual void destroy_stream(native_stream s) const noexcept = 0;
  virtual void wait(native_stream s) const = 0;
  virtual void wait_for_device(device where) const = 0;
  /// Orders the later work of `s` after the present work of `other`, in a capture too.
  virtual void order_after(native_stream s, native_stream other) const = 0;

  /// An event behind the present work of `s`, or null while a capture rules that out.
  virtual event record(native_stream s, bool timed) const = 0;
  virtual bool has_happened(const event& mark) const = 0;
  virtual void wait(const event& mark) const = 0;
  virtual void order_after(native_stream s, const event& mark) const = 0;
  virtual double microseconds_between(const event& start, const event& end) const = 0;

  /// A number for the capture that `s` is in, or 0. Cheap where there is none.
  virtual std::uint64_t capture_id(native_stream s) const = 0;
  /// Has the graph that `s` is capturing own `object`, until the graph, its copies and their
  /// launches are gone. The object's destructor must not call CUDA.
  virtual void give_to_graph(native_stream s, std::shared_ptr<void> object) const = 0;

  /// Opens and closes an NVTX range on this thread.
  virtual void push_range(const char* name) const noexcept = 0;
  virtual void pop_range() const noexcept = 0;

 protected:
  ~gpu_platform() = default;
};

namespace cpu {
const platform& get_platform();
}
namespace gpu {
const gpu_platform& get_platform();
}

/// Both throw `device_error` for a back end that this build lacks.
const gpu_platform& cuda_platform();
const platform& platform_of(device_kind kind);

}  // namespace bykey::detail
