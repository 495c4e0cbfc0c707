#pragma once

#include <cstddef>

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
};

/// The resource of streams on `where` that were given no other.
memory_resource& default_memory(device where);

}  // namespace bykey
