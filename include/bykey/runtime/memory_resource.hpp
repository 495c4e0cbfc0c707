#pragma once

#include <cstddef>
#include <span>

#include <bykey/runtime/stream.hpp>

namespace bykey {

/// A stream-ordered source of memory on one device. Implementations are thread-safe.
class memory_resource {
 public:
  /// What every block is aligned to.
  static constexpr std::size_t alignment = 128;

  memory_resource() = default;
  memory_resource(const memory_resource&) = delete;
  memory_resource& operator=(const memory_resource&) = delete;
  virtual ~memory_resource() = default;

  /// Memory that work queued on `s` from now on may use; null for 0 bytes. Throws `out_of_memory`.
  virtual void* allocate(const stream& s, std::size_t bytes) = 0;
  /// Takes a block back once `s` has finished the work that it holds now. Null is harmless.
  virtual void deallocate(const stream& s, void* pointer) = 0;

  /// As `deallocate`, for a block that `others` hold work on too. By default `s` waits for them.
  virtual void deallocate_shared(const stream& s, std::span<const stream> others, void* pointer);
  /// Called when `stream::wait` returns on a CUDA stream that this resource serves: a good time to
  /// give memory back to the device.
  virtual void after_wait() {}
};

/// The resource of streams on `where` that were given no other: `default_heap(where)`, unless
/// `set_default_memory` or the environment's `BYKEY_HEAP=0` chose another.
memory_resource& default_memory(device where);

/// Makes `resource` the default of `where` and returns the one before it. Memory always goes back
/// to the resource that gave it, which must live until then.
memory_resource& set_default_memory(device where, memory_resource& resource);

/// `posix_memalign` or `cudaMallocAsync`. Sanitizers see the bounds of each of its blocks.
memory_resource& system_memory(device where);

}  // namespace bykey
