#include <bykey/runtime/trace.hpp>

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>
#include <vector>

#include "runtime/layers.hpp"
#include "runtime/memory_meter.hpp"
#include "runtime/timeline.hpp"
#include "runtime/trace_file.hpp"

namespace bykey {
namespace detail {
namespace {

class nvtx_range {
 public:
  explicit nvtx_range(const char* name) {
    if constexpr (has_cuda) cuda_platform().push_range(name);
  }
  nvtx_range(const nvtx_range&) = delete;
  nvtx_range& operator=(const nvtx_range&) = delete;
  ~nvtx_range() {
    if constexpr (has_cuda) cuda_platform().pop_range();
  }
};

// Never destroyed: calls may come from the destructors of statics.
constinit std::mutex files_mutex;
auto& guard_files = *new std::vector<std::shared_ptr<trace_file>>;
auto& environment_file = *new std::shared_ptr<trace_file>;
const bool environment_traces = is_switched_on("BYKEY_TRACE");

void unlock_files() { files_mutex.unlock(); }
[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { files_mutex.lock(); }, unlock_files, unlock_files);

std::string environment_path() {
  std::string path{environment("BYKEY_TRACE")};
  if (path == "1") return "bykey_trace.json";
  if (const auto at = path.find("%p"); at != std::string::npos) {
    path.replace(at, 2, std::to_string(getpid()));
  }
  return path;
}

std::shared_ptr<trace_file> current_file(device where) {
  const std::scoped_lock lock{files_mutex};
  if (!guard_files.empty()) return guard_files.back();
  if (!environment_traces) return nullptr;
  const auto close = [] { environment_file->close(); };
  if (!environment_file) {
    environment_file = std::make_shared<trace_file>(environment_path());
    std::atexit(close);
  }
  // Exit handlers run in reverse, and this one needs CUDA, whose own is registered by now.
  static bool closes_before_cuda = false;
  if (where.is_cuda() && !std::exchange(closes_before_cuda, true)) std::atexit(close);
  return environment_file;
}

/// Null on the CPU, in a capture, and on a device that has failed, which the call itself reports.
event timed_event(const stream& s) {
  try {
    return s.device().is_cuda() ? cuda_platform().record({s.device(), s.native()}, true) : nullptr;
  } catch (const device_error&) {
    return nullptr;
  }
}

}  // namespace

void trace_layer(call& what, const redispatch& next) {
  const nvtx_range range{what.name};
  const std::shared_ptr<trace_file> file = current_file(what.on.device());
  if (!file) return next();

  memory_meter meter;
  traced_call traced;
  traced.name = what.name;
  traced.where = what.on.device();
  traced.stream_id = what.on.id();
  traced.thread = this_thread_number();
  traced.nested = meter.is_nested();
  traced.captured = is_capturing(what.on);
  traced.began = trace_clock();
  traced.start = timed_event(what.on);
  const auto finish = [&] {
    traced.end = timed_event(what.on);
    traced.host_time = trace_clock() - traced.began;
    traced.items = what.items;
    traced.plan = what.plan;
    traced.scratch_bytes = meter.scratch_bytes();
    traced.kept_bytes = meter.kept_bytes();
    file->add(std::move(traced));
  };
  try {
    next();
  } catch (const std::exception& failure) {
    traced.error = failure.what();
    finish();
    throw;
  }
  finish();
}

}  // namespace detail

trace_guard::trace_guard(const std::string& path)
    : file_{std::make_shared<detail::trace_file>(path)} {
  const std::scoped_lock lock{detail::files_mutex};
  detail::guard_files.push_back(file_);
  detail::set_process_layer(dispatch_key::trace, true);
}

trace_guard::~trace_guard() {
  {
    const std::scoped_lock lock{detail::files_mutex};
    std::erase(detail::guard_files, file_);
    detail::set_process_layer(dispatch_key::trace,
                              detail::environment_traces || !detail::guard_files.empty());
  }
  file_->close();
}

}  // namespace bykey
