#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include <bykey/runtime/stream.hpp>

namespace bykey::detail {

/// A block of device memory and the streams that used it. It goes back to its resource only
/// behind all of them.
class allocation {
 public:
  allocation(const stream& s, std::size_t bytes);
  allocation(const allocation&) = delete;
  allocation& operator=(const allocation&) = delete;
  ~allocation() { give_back(); }

  std::byte* data() const { return data_; }
  std::size_t size() const { return bytes_; }

  /// Notes that `s` is given work on this memory. Thread-safe.
  void use_on(const stream& s) const {
    if (s.device().is_cuda() && s != home_) add_user(s);
  }

 private:
  void add_user(const stream& s) const;
  void give_back() noexcept;

  stream home_;
  memory_resource* resource_;
  std::size_t bytes_;
  std::byte* data_;
  bool poisoned_ = false;
  mutable std::mutex mutex_;
  mutable std::vector<stream> other_users_;
};

/// Owns uninitialized bytes on a stream's device.
class buffer {
 public:
  buffer() = default;
  buffer(const stream& s, std::size_t bytes)
      : block_{bytes > 0 ? std::make_unique<allocation>(s, bytes) : nullptr} {}

  template <class T = std::byte>
  T* data() const {
    return block_ ? reinterpret_cast<T*>(block_->data()) : nullptr;
  }
  std::size_t size() const { return block_ ? block_->size() : 0; }
  /// Stays the same when the buffer is moved.
  const allocation* owner() const { return block_.get(); }

 private:
  std::unique_ptr<allocation> block_;
};

/// Room for `rows` rows of `each` bytes, and for half as many again as `old_rows` if memory allows.
buffer buffer_to_grow_into(const stream& s, std::size_t rows, std::size_t old_rows,
                           std::size_t each);

/// `count * each`. Throws `out_of_memory` where that overflows.
std::size_t checked_bytes(std::size_t count, std::size_t each);

/// Queues a copy within the stream's device. The ranges must not overlap.
void copy_bytes(const stream& s, void* to, const void* from, std::size_t bytes);
/// Queues a copy from the host. The source may change as soon as this returns.
void copy_from_host(const stream& s, void* to, const void* from, std::size_t bytes);
/// Copies to the host and waits, as `stream::wait` does.
void copy_to_host(const stream& s, void* to, const void* from, std::size_t bytes);
/// Queues setting each byte to `value`.
void fill_bytes(const stream& s, void* to, int value, std::size_t bytes);

}  // namespace bykey::detail
