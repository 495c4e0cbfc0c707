// How far a CUDA stream has got, learnt without an event for each question.
//
// Time is cut into epochs. Whoever needs to know later that the stream's present work is done
// notes `now()`, which is one load. An epoch ends when someone waits for the stream or records an
// event on it, and has passed once that wait or event is over. So freeing a block costs no CUDA
// event, and one event, recorded when another stream runs short, answers for all blocks before it.
//
// A timeline outlives its stream: the stream's last act is to record an event. A graph has a
// timeline too, with one epoch, which passes when the graph is gone.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include <bykey/runtime/error.hpp>

#include "runtime/platform.hpp"

namespace bykey::detail {

class timeline {
 public:
  using epoch = std::uint64_t;

  /// The timeline of a graph.
  timeline() = default;
  explicit timeline(native_stream queue);

  epoch now() const { return now_; }
  /// Whether `e` is known to have passed. Asks CUDA nothing.
  bool passed(epoch e) const { return passed_ >= e; }
  /// Learns what it can without blocking, and records an event for the next time.
  void poll();
  /// Blocks until `e` has passed, unless it waits on a capture or a graph.
  void finish(epoch e);
  /// Blocks until the stream is idle.
  void wait();

  /// Whether `hold_back` can order another stream after `e`.
  bool can_hold_back(epoch e);
  /// Orders the later work of `s` after `e`. Blocks if `s` is a CPU stream.
  void hold_back(const stream& s, epoch e);

  bool is_capturing() const { return platform_->capture_id(queue_) != 0; }
  /// The timeline of the graph that the stream is capturing, or null.
  std::shared_ptr<timeline> capture() {
    const std::uint64_t id = platform_->capture_id(queue_);
    return id == 0 ? nullptr : graph_of(id);
  }
  /// False for the `cudaStreamPerThread` of another thread, which has no name here.
  bool is_reachable() const;
  /// Called just before the stream goes away.
  void close() noexcept;

 private:
  bool is_graph() const { return platform_ == nullptr; }
  std::shared_ptr<timeline> graph_of(std::uint64_t capture_id);
  void pass(epoch e);
  bool record();

  const gpu_platform* platform_ = nullptr;
  native_stream queue_;
  std::uint64_t thread_ = 0;
  std::atomic<epoch> now_{1};
  std::atomic<epoch> passed_{0};

  std::mutex mutex_;
  bool closed_ = false;
  event mark_;
  epoch marked_ = 0;  // The last epoch that `mark_` stands behind.
  std::uint64_t capture_id_ = 0;
  std::shared_ptr<timeline> graph_;
};

/// The present work of a stream, or the life of a graph.
struct milestone {
  explicit milestone(std::shared_ptr<timeline> of) : line{std::move(of)}, epoch{line->now()} {}

  bool passed() const { return line->passed(epoch); }
  bool poll() const {
    if (!passed()) line->poll();
    return passed();
  }

  std::shared_ptr<timeline> line;
  timeline::epoch epoch;
};

/// Whether work queued on `s` now goes into a graph.
inline bool is_capturing(const stream& s) {
  return s.device().is_cuda() && timeline_of(s)->is_capturing();
}

/// Whether `s` is the `cudaStreamPerThread` of another thread.
inline bool is_foreign(const stream& s) {
  return s.native() == default_stream::per_thread && !timeline_of(s)->is_reachable();
}

inline void check_thread(const char* call, const stream& s) {
  if (is_foreign(s)) fail(call, "the stream is the cudaStreamPerThread of another thread");
}

/// Whether this thread can queue work on `s` that runs now, and not in a graph.
inline bool takes_work_now(const stream& s) { return !is_foreign(s) && !is_capturing(s); }

inline void check_takes_work_now(const char* call, const stream& s) {
  check_thread(call, s);
  if (is_capturing(s)) fail(call, "the stream is capturing a graph, so its work has not begun");
}

/// Numbers threads from 1, and never uses a number twice.
std::uint64_t this_thread_number();

}  // namespace bykey::detail
