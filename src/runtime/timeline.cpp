#include "runtime/timeline.hpp"

#include <chrono>
#include <limits>

namespace bykey::detail {
namespace {

// An event takes a few microseconds to pass through an idle stream. Asking the stream itself would
// be quicker, but would break a capture that another thread begins at that moment.
constexpr std::chrono::microseconds idle_stream_delay{30};

}  // namespace

std::uint64_t this_thread_number() {
  static std::atomic<std::uint64_t> count{0};
  thread_local const std::uint64_t number = ++count;
  return number;
}

timeline::timeline(native_stream queue)
    : platform_{&cuda_platform()},
      queue_{queue},
      thread_{queue.handle == default_stream::per_thread ? this_thread_number() : 0} {}

bool timeline::is_reachable() const { return thread_ == 0 || thread_ == this_thread_number(); }

void timeline::pass(epoch e) {
  epoch known = passed_;
  while (known < e && !passed_.compare_exchange_weak(known, e)) {
  }
}

bool timeline::record() {
  if (closed_ || !is_reachable()) return false;
  const epoch ending = now_++;
  event mark = platform_->record(queue_, false);
  if (!mark) return false;
  mark_ = std::move(mark);
  marked_ = ending;
  return true;
}

void timeline::poll() {
  if (is_graph()) return;
  const std::scoped_lock lock{mutex_};
  if (!passed(marked_)) {
    if (!platform_->has_happened(mark_)) return;
    pass(marked_);
  }
  if (!record()) return;
  const auto deadline = std::chrono::steady_clock::now() + idle_stream_delay;
  do {
    if (platform_->has_happened(mark_)) return pass(marked_);
  } while (std::chrono::steady_clock::now() < deadline);
}

void timeline::finish(epoch e) {
  if (is_graph() || passed(e)) return;
  std::unique_lock lock{mutex_};
  if (marked_ >= e || record()) {
    const event mark = mark_;
    const epoch marked = marked_;
    lock.unlock();
    platform_->wait(mark);
    pass(marked);
  } else if (closed_ || !is_reachable()) {
    lock.unlock();
    platform_->wait_for_device(queue_.where);
    pass(e);
  }
}

void timeline::wait() {
  const epoch ending = now_++;
  platform_->wait(queue_);
  pass(ending);
}

bool timeline::can_hold_back(epoch e) {
  const std::scoped_lock lock{mutex_};
  return passed(e) || marked_ >= e || record();
}

void timeline::hold_back(const stream& s, epoch e) {
  if (s.device().is_cpu() || passed(e)) return finish(e);
  const std::scoped_lock lock{mutex_};
  platform_->order_after({s.device(), s.native()}, mark_);
}

std::shared_ptr<timeline> timeline::graph_of(std::uint64_t capture_id) {
  const std::scoped_lock lock{mutex_};
  if (capture_id != capture_id_) {
    auto graph = std::make_shared<timeline>();
    const auto end_of_life = [graph](void*) { graph->pass(std::numeric_limits<epoch>::max()); };
    platform_->give_to_graph(queue_, {nullptr, end_of_life});
    graph_ = std::move(graph);
    capture_id_ = capture_id;
  }
  return graph_;
}

void timeline::close() noexcept {
  const std::scoped_lock lock{mutex_};
  try {
    record();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // With no last event, only a wait for the whole device shows that the work is done.
  }
  closed_ = true;
}

}  // namespace bykey::detail
