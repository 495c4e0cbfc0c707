#include "runtime/platform.hpp"

#include <cstring>

#include <bykey/cuda/launch.cuh>

namespace bykey::detail::gpu {
namespace {

class device_memory final : public memory_resource {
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

class cuda_platform final : public platform {
 public:
  int device_count() const override {
    int count = 0;
    if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
    cudaGetLastError();
    return 0;
  }

  int current_device() const override {
    int index = 0;
    check(cudaGetDevice(&index), "stream");
    return index;
  }

  CUstream_st* create_stream(device where) const override {
    const device_guard guard{where};
    cudaStream_t native = nullptr;
    check(cudaStreamCreateWithFlags(&native, cudaStreamNonBlocking), "stream");
    return native;
  }

  void destroy_stream(device, CUstream_st* native) const noexcept override {
    cudaStreamDestroy(native);
  }

  void wait(const stream& s) const override {
    const device_guard guard{s.device()};
    check(cudaStreamSynchronize(s.native()), "stream::wait");
  }

  void order_after(const stream& s, const stream& other) const override {
    const device_guard guard{other.device()};
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "stream::wait_for");
    const std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)> owner{event, cudaEventDestroy};
    check(cudaEventRecord(event, other.native()), "stream::wait_for");
    const device_guard waiter{s.device()};
    check(cudaStreamWaitEvent(s.native(), event), "stream::wait_for");
  }

  fault_record* allocate_fault_records(device where, std::size_t count) const override {
    const device_guard guard{where};
    fault_record* records = nullptr;
    check(cudaHostAlloc(&records, count * sizeof *records,
                        cudaHostAllocPortable | cudaHostAllocMapped),
          "stream");
    std::memset(records, 0, count * sizeof *records);
    return records;
  }

  memory_resource& system_memory() const override {
    static auto* memory = new device_memory;
    return *memory;
  }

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
    if (source.type != cudaMemoryTypeUnregistered) wait(s);
  }

  void fill(const stream& s, void* to, int value, std::size_t bytes) const override {
    const device_guard guard{s.device()};
    check(cudaMemsetAsync(to, value, bytes, s.native()), "fill");
  }
};

}  // namespace

const platform& get_platform() {
  static const cuda_platform instance;
  return instance;
}

}  // namespace bykey::detail::gpu
