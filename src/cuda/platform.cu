#include "runtime/platform.hpp"

#include <cuda.h>
#include <nvtx3/nvToolsExt.h>

#include <bykey/cuda/launch.cuh>

namespace bykey::detail::gpu {
namespace {

/// Lets this thread allocate, query and wait while some stream is being captured. CUDA forbids
/// that by default, in case the caller meant it to be part of the graph.
class outside_capture {
 public:
  outside_capture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  outside_capture(const outside_capture&) = delete;
  outside_capture& operator=(const outside_capture&) = delete;
  ~outside_capture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// Keeps a failure that needs no answer from showing up in the caller's `cudaGetLastError`.
bool succeeded(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

class cuda_slabs final : public slab_source {
 public:
  constexpr explicit cuda_slabs(bool pinned) : pinned_{pinned} {}

  std::size_t total_bytes(device where) const override {
    if (pinned_) return cpu::get_platform().slabs().total_bytes(device::cpu());
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, where.index()), "binned_heap");
    return properties.totalGlobalMem;
  }

  void* take(device where, std::size_t bytes) const override {
    const device_guard guard{where};
    const outside_capture scope;
    void* slab = nullptr;
    const cudaError_t status =
        pinned_ ? cudaHostAlloc(&slab, bytes, cudaHostAllocPortable | cudaHostAllocMapped)
                : cudaMalloc(&slab, bytes);
    if (status != cudaErrorMemoryAllocation) check(status, "allocate");
    return succeeded(status) ? slab : nullptr;
  }

  void give_back(device, void* slab, std::size_t) const noexcept override {
    const outside_capture scope;
    succeeded(pinned_ ? cudaFreeHost(slab) : cudaFree(slab));
  }

 private:
  bool pinned_;
};

class driver_pool final : public memory_resource {
 public:
  void* allocate(const stream& s, std::size_t bytes) override {
    if (bytes == 0) return nullptr;
    const device_guard guard{s.device()};
    void* block = nullptr;
    check(cudaMallocAsync(&block, bytes, s.native()), "allocate");
    return block;
  }

  void deallocate(const stream& s, void* pointer) override {
    if (pointer == nullptr) return;
    const device_guard guard{s.device()};
    check(cudaFreeAsync(pointer, s.native()), "deallocate");
  }
};

event make_event(unsigned flags) {
  cudaEvent_t made = nullptr;
  check(cudaEventCreateWithFlags(&made, flags), "cudaEventCreate");
  return {made, [](cudaEvent_t old) { succeeded(cudaEventDestroy(old)); }};
}

/// False during a capture of the stream, and for the legacy stream during that of a blocking one.
bool takes_events(cudaStream_t handle) {
  cudaStreamCaptureStatus status{};
  return succeeded(cudaStreamIsCapturing(handle, &status)) && status == cudaStreamCaptureStatusNone;
}

using capture_query = CUresult (*)(CUstream, CUstreamCaptureStatus*);

/// Null where there is no driver.
capture_query find_capture_query() {
  constexpr unsigned since_version = 10000;
  void* function = nullptr;
  succeeded(cudaGetDriverEntryPointByVersion("cuStreamIsCapturing", &function, since_version,
                                             cudaEnableLegacyStream));
  return reinterpret_cast<capture_query>(function);
}

[[gnu::noinline]] std::uint64_t active_capture_id(native_stream s) {
  const device_guard guard{s.where};
  cudaStreamCaptureStatus status{};
  unsigned long long id = 0;
  check(cudaStreamGetCaptureInfo(s.handle, &status, &id), "cudaStreamGetCaptureInfo");
  return status == cudaStreamCaptureStatusActive ? id + 1 : 0;
}

class cuda_runtime final : public gpu_platform {
 public:
  int device_count() const override {
    int count = 0;
    return succeeded(cudaGetDeviceCount(&count)) ? count : 0;
  }

  int current_device() const override {
    int index = 0;
    check(cudaGetDevice(&index), "stream");
    return index;
  }

  const slab_source& slabs() const override {
    static constexpr cuda_slabs source{false};
    return source;
  }

  const slab_source& pinned_slabs() const override {
    static constexpr cuda_slabs source{true};
    return source;
  }

  memory_resource& system_memory() const override {
    static auto* memory = new driver_pool;
    return *memory;
  }

  CUstream_st* create_stream(device where) const override {
    const device_guard guard{where};
    const outside_capture scope;
    cudaStream_t native = nullptr;
    check(cudaStreamCreateWithFlags(&native, cudaStreamNonBlocking), "stream");
    return native;
  }

  void destroy_stream(native_stream s) const noexcept override {
    const outside_capture scope;
    succeeded(cudaStreamDestroy(s.handle));
  }

  void wait(native_stream s) const override {
    const device_guard guard{s.where};
    const outside_capture scope;
    check(cudaStreamSynchronize(s.handle), "stream::wait");
  }

  void wait_for_device(device where) const override {
    const device_guard guard{where};
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  }

  void order_after(native_stream s, native_stream other) const override {
    const device_guard guard{other.where};
    const event mark = make_event(cudaEventDisableTiming);
    check(cudaEventRecord(mark.get(), other.handle), "stream::wait_for");
    order_after(s, mark);
  }

  event record(native_stream s, bool timed) const override {
    const device_guard guard{s.where};
    if (!takes_events(s.handle)) return nullptr;
    event mark = make_event(timed ? cudaEventDefault : cudaEventDisableTiming);
    check(cudaEventRecord(mark.get(), s.handle), "cudaEventRecord");
    // If another thread began a capture just now, the event is part of it, and must not be asked.
    return takes_events(s.handle) ? mark : nullptr;
  }

  bool has_happened(const event& mark) const override {
    const outside_capture scope;
    const cudaError_t status = cudaEventQuery(mark.get());
    if (status != cudaErrorNotReady) check(status, "cudaEventQuery");
    return status == cudaSuccess;
  }

  void wait(const event& mark) const override {
    const outside_capture scope;
    check(cudaEventSynchronize(mark.get()), "cudaEventSynchronize");
  }

  void order_after(native_stream s, const event& mark) const override {
    const device_guard guard{s.where};
    check(cudaStreamWaitEvent(s.handle, mark.get()), "stream::wait_for");
  }

  double microseconds_between(const event& start, const event& end) const override {
    const outside_capture scope;
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "cudaEventElapsedTime");
    return 1e3 * milliseconds;
  }

  std::uint64_t capture_id(native_stream s) const override {
    // The heap asks this on every call, so the usual answer comes straight from the driver.
    static const capture_query is_capturing = find_capture_query();
    CUstreamCaptureStatus status{};
    const bool surely_none =
        s.handle == cudaStreamLegacy ||
        (is_capturing != nullptr && is_capturing(s.handle, &status) == CUDA_SUCCESS &&
         status == CU_STREAM_CAPTURE_STATUS_NONE);
    return surely_none ? 0 : active_capture_id(s);
  }

  void give_to_graph(native_stream s, std::shared_ptr<void> object) const override {
    using owner = std::shared_ptr<void>;
    const device_guard guard{s.where};
    cudaStreamCaptureStatus status{};
    cudaGraph_t graph = nullptr;
    check(cudaStreamGetCaptureInfo(s.handle, &status, nullptr, &graph), "cudaStreamGetCaptureInfo");
    auto held = std::make_unique<owner>(std::move(object));
    const cudaHostFn_t destroy = [](void* pointer) { delete static_cast<owner*>(pointer); };
    cudaUserObject_t handle = nullptr;
    check(cudaUserObjectCreate(&handle, held.get(), destroy, 1, cudaUserObjectNoDestructorSync),
          "cudaUserObjectCreate");
    static_cast<void>(held.release());  // NOLINT(bugprone-unused-return-value)
    const cudaError_t retained = cudaGraphRetainUserObject(graph, handle);
    succeeded(cudaUserObjectRelease(handle));
    check(retained, "cudaGraphRetainUserObject");
  }

  void push_range(const char* name) const noexcept override { nvtxRangePushA(name); }
  void pop_range() const noexcept override { nvtxRangePop(); }

  void copy(const stream& s, void* to, const void* from, std::size_t bytes) const override {
    const device_guard guard{s.device()};
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, s.native()), "copy");
  }

  void copy_from_host(const stream& s, void* to, const void* from,
                      std::size_t bytes) const override {
    copy(s, to, from, bytes);
    // CUDA stages pageable memory before it returns, but reads pinned memory when the copy runs.
    cudaPointerAttributes source{};
    check(cudaPointerGetAttributes(&source, from), "copy");
    if (source.type != cudaMemoryTypeUnregistered) wait({s.device(), s.native()});
  }

  void fill(const stream& s, void* to, int value, std::size_t bytes) const override {
    const device_guard guard{s.device()};
    check(cudaMemsetAsync(to, value, bytes, s.native()), "fill");
  }
};

}  // namespace

const gpu_platform& get_platform() {
  static const cuda_runtime instance;
  return instance;
}

}  // namespace bykey::detail::gpu
