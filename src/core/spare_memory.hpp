// Memory that is taken ahead, for work that must not fail later.
#pragma once

#include <bykey/runtime/buffer.hpp>
#include <bykey/runtime/memory_resource.hpp>

#include "core/scratch.hpp"

namespace bykey::detail {

/// Hands out one block piece by piece, on one stream, and starts again once all are back. What
/// does not fit comes from the stream's own memory.
class spare_memory final : public memory_resource {
 public:
  spare_memory(const stream& s, std::size_t bytes) : upstream_{s.memory()}, block_{s, bytes} {}

  void* allocate(const stream& s, std::size_t bytes) override {
    if (used_ + bytes >= block_.size()) return upstream_.allocate(s, bytes);
    ++pieces_;
    return block_.data() + std::exchange(used_, used_ + divide_up(bytes, alignment) * alignment);
  }
  void deallocate(const stream& s, void* piece) override {
    if (piece < block_.data() || piece >= block_.data() + block_.size())
      return upstream_.deallocate(s, piece);
    if (--pieces_ == 0) used_ = 0;
  }

  static constexpr std::size_t alignment = 128;

 private:
  memory_resource& upstream_;
  buffer block_;
  std::size_t used_ = 0;
  std::size_t pieces_ = 0;
};

}  // namespace bykey::detail
