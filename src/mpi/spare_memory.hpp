#pragma once

#include <cstddef>
#include <functional>
#include <mutex>

#include <bykey/runtime/any_vector.hpp>
#include <bykey/runtime/memory_resource.hpp>

namespace bykey::mpi::detail {

/// The stream's memory, and a block that was put by for when that runs out.
///
/// Once one rank has changed its shard, no other may fail. A table that does not grow works in
/// whatever scratch it can get, down to a few kilobytes, so on this memory its calls cannot.
class spare_memory final : public memory_resource {
 public:
  static constexpr std::size_t least_bytes = 256 << 10;

  /// Also has room for `more` bytes that cannot be done without.
  explicit spare_memory(const stream& s, std::size_t more = 0)
      : upstream_{s.memory()}, block_{s, least_bytes + 2 * more, row_type_of<std::uint8_t>} {}

  /// Makes the whole block spare again. All that was taken from it must have come back.
  void start_over() { used_ = 0; }

  void* allocate(const stream& s, std::size_t bytes) override {
    try {
      return upstream_.allocate(s, bytes);
    } catch (const out_of_memory&) {
      const std::scoped_lock lock{mutex_};
      // No one request takes all that is left.
      if (bytes > (block_.size() - used_) / 2) throw;
      std::byte* part = block_.data<std::byte>() + used_;
      used_ += (bytes + alignment - 1) / alignment * alignment;
      return part;
    }
  }

  void deallocate(const stream& s, void* pointer) override {
    const std::byte* first = block_.data<std::byte>();
    const std::less<const void*> below;
    if (below(pointer, first) || !below(pointer, first + block_.size())) {
      upstream_.deallocate(s, pointer);
    }
  }

  void after_wait() override { upstream_.after_wait(); }

 private:
  memory_resource& upstream_;
  any_vector block_;
  std::mutex mutex_;
  std::size_t used_ = 0;
};

}  // namespace bykey::mpi::detail
