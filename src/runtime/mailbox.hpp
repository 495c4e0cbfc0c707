// Small results that a kernel hands straight to the host.
#pragma once

#include <cstddef>
#include <new>
#include <type_traits>

#include <bykey/runtime/stream.hpp>

namespace bykey::detail {

inline constexpr std::size_t mailbox_bytes = 128;

/// Host memory that the stream's GPU can write. Throws during the stream's capture.
void* take_mailbox(const stream& s);
/// If `busy`, it first waits for the stream.
void give_back_mailbox(const stream& s, void* memory, bool busy) noexcept;

/// A `T{}` on the host that work on `s` may store to; atomics belong in device memory. For a call
/// that waits anyway, it saves the copy that a `pending` takes. `s` must outlive it.
template <class T>
class mailbox {
  static_assert(sizeof(T) <= mailbox_bytes && std::is_trivially_copyable_v<T>);

 public:
  explicit mailbox(const stream& s)
      : stream_{s}, letter_{s.device().is_cuda() ? new (take_mailbox(s)) T{} : &on_cpu_} {}
  mailbox(const mailbox&) = delete;
  mailbox& operator=(const mailbox&) = delete;
  ~mailbox() {
    if (letter_ != &on_cpu_) give_back_mailbox(stream_, letter_, busy_);
  }

  /// For work that is queued before the next `get`.
  T* data() {
    busy_ = true;
    return letter_;
  }
  /// Waits for the stream and throws as `stream::wait` does.
  T get() {
    stream_.wait();
    busy_ = false;
    return *letter_;
  }

 private:
  const stream& stream_;
  T on_cpu_{};
  T* letter_;
  bool busy_ = false;
};

}  // namespace bykey::detail
