#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <iosfwd>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include <bykey/runtime/memory_resource.hpp>

namespace bykey {

/// How a `binned_heap` gets its memory.
struct heap_options {
  /// The most bytes that it holds at once.
  std::size_t limit = std::numeric_limits<std::size_t>::max();
  /// Takes all of `limit` at once and keeps it, in place of growing.
  bool fixed = false;
  /// Unused slabs go back to the device once they pass this share of its memory, from 0 to 1.
  double idle_share = 0.1;
  /// Serves page-locked host memory, to CPU streams and to those of the heap's GPU.
  bool pinned = false;
};

/// The free blocks of at least `size` bytes and less than twice that.
struct heap_bin {
  std::size_t size = 0;
  std::size_t free_blocks = 0;
  std::size_t free_bytes = 0;
};

/// A heap at one moment, in bytes.
struct heap_stats {
  /// Allocated and not yet freed, each block rounded up to the alignment.
  std::size_t in_use = 0;
  /// The most that `in_use` has been.
  std::size_t peak = 0;
  /// Taken from the device.
  std::size_t reserved = 0;
  /// Freed, but set aside for a CUDA graph.
  std::size_t held_by_graphs = 0;
  std::size_t largest_free = 0;
  /// From 128 bytes up to the bin of the largest slab.
  std::vector<heap_bin> bins;
};

/// Prints one line, with the bins that hold a block.
std::ostream& operator<<(std::ostream& out, const heap_stats& stats);

/// A thread-safe, stream-ordered heap that allocates and frees in constant time. A freed block is
/// reused at once on its own stream, and on another when that is safe. Memory taken or freed during
/// graph capture stays valid for the graph's life. Only a heap that is short of memory, or that
/// gives memory back, waits.
class binned_heap final : public memory_resource {
 public:
  /// A heap that starts empty and grows, unless `options` say otherwise.
  explicit binned_heap(device where, const heap_options& options = {});
  /// A heap of a fixed size, rounded down to the alignment.
  binned_heap(device where, std::size_t bytes)
      : binned_heap{where, heap_options{.limit = bytes, .fixed = true}} {}
  /// Waits for the work on freed blocks, then gives all memory back.
  ~binned_heap() override;

  /// The `out_of_memory` that it throws quotes `stats()`.
  void* allocate(const stream& s, std::size_t bytes) override;
  /// Throws `invalid_argument` for a pointer that is not the start of a live block.
  void deallocate(const stream& s, void* pointer) override;
  void deallocate_shared(const stream& s, std::span<const stream> others, void* pointer) override;
  void after_wait() override;

  /// Gives back every slab with no live block, and returns their bytes. Waits for the work on them.
  /// A fixed heap keeps its memory.
  std::size_t trim();
  /// Changes `heap_options::idle_share`.
  void set_idle_share(double share);
  heap_stats stats() const;

  /// The number of the bin for `bytes`: 0 up to 255, 1 up to 511, and so on. 0 bytes have none.
  static constexpr std::optional<std::size_t> bin_of(std::size_t bytes) {
    if (bytes == 0) return std::nullopt;
    return std::bit_width(std::max(bytes, alignment) / alignment) - 1;
  }

 private:
  friend binned_heap& default_heap(device where);

  class state;
  std::unique_ptr<state> state_;
};

/// The growing heap that serves `where` by default. It lives as long as the process.
binned_heap& default_heap(device where);

}  // namespace bykey
