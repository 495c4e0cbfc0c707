#pragma once

#include <cstdint>
#include <memory>

#include <bykey/runtime/device.hpp>

struct CUstream_st;

namespace bykey {

class memory_resource;
class stream;

namespace detail {
struct fault_record;
struct stream_state;
class timeline;
/// Null for a CPU stream, which is never behind.
inline const std::shared_ptr<timeline>& timeline_of(const stream& s);
}  // namespace detail

/// An ordered queue of work on one device. Copies name the same queue. On the CPU a call has
/// finished when it returns.
class stream {
 public:
  /// Makes a new stream.
  explicit stream(bykey::device where);
  /// Wraps a `cudaStream_t` of the current GPU, or of `where`. The caller keeps it alive for as
  /// long as this stream, or a vector or container that it has touched, exists. Null is
  /// `cudaStreamLegacy`. A wrapped `cudaStreamPerThread` takes work from this thread alone.
  explicit stream(CUstream_st* native);
  stream(bykey::device where, CUstream_st* native);

  bykey::device device() const { return device_; }
  /// The `cudaStream_t`; null on the CPU.
  CUstream_st* native() const { return native_; }
  /// Never the same for two queues, even where CUDA reuses a handle.
  std::uint64_t id() const { return id_; }

  /// Blocks until the stream is idle, then throws any error that its work found on the device.
  /// Of threads that wait at once, one gets the error. Throws during the stream's capture.
  void wait() const;
  /// Orders later work on this stream after the work that `other` holds now. Blocks only if this
  /// is a CPU stream.
  void wait_for(const stream& other) const;

  /// The same queue, with `resource` serving its vectors, containers and scratch. The resource
  /// must outlive them.
  stream with_memory(memory_resource& resource) const;
  /// Where calls on this stream take memory: the device's default, unless `with_memory` set one.
  memory_resource& memory() const;

  /// Where kernels leave an error for `wait` to throw.
  detail::fault_record& faults() const;

  friend bool operator==(const stream& a, const stream& b) { return a.id_ == b.id_; }

 private:
  friend const std::shared_ptr<detail::timeline>& detail::timeline_of(const stream& s);

  explicit stream(std::shared_ptr<detail::stream_state> state);

  std::shared_ptr<detail::stream_state> state_;
  bykey::device device_;
  CUstream_st* native_;
  std::uint64_t id_;
  const std::shared_ptr<detail::timeline>* timeline_;  // Lies in `state_`.
  memory_resource* resource_ = nullptr;
};

inline const std::shared_ptr<detail::timeline>& detail::timeline_of(const stream& s) {
  return *s.timeline_;
}

}  // namespace bykey
