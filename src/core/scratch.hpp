#pragma once

#include <cstddef>

#include <bykey/runtime/buffer.hpp>
#include <bykey/runtime/error.hpp>

namespace bykey::detail {

/// Scratch memory for slices of `items` items. `items` is 0 if there is none.
struct slice_scratch {
  buffer memory;
  std::size_t items = 0;
};

/// Takes `bytes_for(items)` bytes. While memory is short it halves `items`, but not below `fewest`.
template <class BytesFor>
slice_scratch scratch_for_slices(const stream& s, std::size_t items, std::size_t fewest,
                                 const BytesFor& bytes_for) {
  for (;; items = (items + 1) / 2) {
    try {
      return {buffer{s, bytes_for(items)}, items};
    } catch (const out_of_memory&) {
      if (items / 2 < fewest || items < 2) return {};
    }
  }
}

/// Hands out aligned parts of one buffer. With a null buffer it only adds up their sizes.
class scratch_layout {
 public:
  explicit scratch_layout(std::byte* memory) : memory_{memory} {}

  template <class T>
  T* take(std::size_t count) {
    T* part = memory_ != nullptr ? reinterpret_cast<T*>(memory_ + bytes_) : nullptr;
    bytes_ += (count * sizeof(T) + 127) / 128 * 128;
    return part;
  }
  std::size_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  std::size_t bytes_ = 0;
};

constexpr std::size_t divide_up(std::size_t count, std::size_t each) {
  return (count + each - 1) / each;
}

}  // namespace bykey::detail
