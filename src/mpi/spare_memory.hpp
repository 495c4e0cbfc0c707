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
  explicit spare_memory(const stream& s)
      : upstream_{s.memory()}, block_{s, spare_bytes, row_type_of<std::uint8_t>} {}

  void* allocate(const stream& s, std::size_t bytes) override {
    try {
      return upstream_.allocate(s, bytes);
    } catch (const out_of_memory&) {
      const std::scoped_lock lock{mutex_};
      // No one request takes all that is left.
      if (bytes > (spare_bytes - used_) / 2) throw;
      std::byte* part = block_.data<std::byte>() + used_;
      used_ += (bytes + alignment - 1) / alignment * alignment;
      return part;
    }
  }

  void deallocate(const stream& s, void* pointer) override {
    const std::byte* first = block_.data<std::byte>();
    const std::less<const void*> below;
    if (below(pointer, first) || !below(pointer, first + spare_bytes)) {
      upstream_.deallocate(s, pointer);
    }
  }

  void after_wait() override { upstream_.after_wait(); }

 private:
  static constexpr std::size_t spare_bytes = 256 << 10;

  memory_resource& upstream_;
  any_vector block_;
  std::mutex mutex_;
  std::size_t used_ = 0;
};

}  // namespace bykey::mpi::detail
