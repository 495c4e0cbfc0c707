#pragma once

#include <bykey/runtime/buffer.hpp>

namespace bykey {

/// A small result, such as a count, that its stream may still be working on.
template <class T>
class pending {
 public:
  explicit pending(const stream& s)
      : stream_{s}, memory_{s, s.device().is_cuda() ? sizeof(T) : 0} {}

  /// Waits for the stream and throws as `stream::wait` does. For a call captured in a CUDA graph,
  /// it gives the result of the latest replay on that stream.
  T get() const {
    if (memory_.size() == 0) {
      stream_.wait();
      return value_;
    }
    T value;
    detail::copy_to_host(stream_, &value, data(), sizeof(T));
    return value;
  }

  /// The result in the memory of the stream's device, for later work on that stream. On the CPU
  /// it lies in this object.
  T* data() { return memory_.size() > 0 ? memory_.template data<T>() : &value_; }
  const T* data() const { return memory_.size() > 0 ? memory_.template data<T>() : &value_; }

 private:
  stream stream_;
  detail::buffer memory_;
  T value_{};
};

}  // namespace bykey
