#include "runtime/trace_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <iomanip>
#include <locale>
#include <system_error>
#include <utility>

#include <bykey/runtime/error.hpp>

#include "runtime/json.hpp"

namespace bykey::detail {
namespace {

// Threads and streams share one space of track numbers.
constexpr std::uint64_t first_stream_track = 1 << 30;

}  // namespace

double trace_clock() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>{now}.count();
}

trace_file::trace_file(const std::string& path) : process_{getpid()}, out_{path} {
  out_.imbue(std::locale::classic());
  if (!(out_ << std::fixed << std::setprecision(3) << '[' << std::flush)) {
    fail("trace", "cannot write ", std::quoted(path), ": ", std::generic_category().message(errno));
  }
}

void trace_file::add(traced_call traced) {
  if (getpid() != process_) return;
  const std::scoped_lock lock{mutex_};
  if (!out_.is_open()) return;
  if (traced.start && traced.end) {
    running_.push_back(std::move(traced));
  } else {
    write(traced, traced.where.is_cpu() ? std::optional{traced.host_time} : std::nullopt);
  }
  write_finished(false);
  out_.flush();
}

void trace_file::close() noexcept {
  if (getpid() != process_) return;
  const std::scoped_lock lock{mutex_};
  if (!out_.is_open()) return;
  write_finished(true);
  tracks_.clear();
  out_ << "\n]\n";
  out_.close();
}

void trace_file::write_finished(bool wait) {
  for (; !running_.empty(); running_.pop_front()) {
    traced_call& traced = running_.front();
    try {
      if (wait) cuda_platform().wait(traced.end);
      if (!cuda_platform().has_happened(traced.end)) return;
      write(traced, cuda_platform().microseconds_between(traced.start, traced.end));
    } catch (const device_error& failure) {
      if (!traced.error) traced.error = failure.what();
      write(traced, std::nullopt);
    }
  }
}

std::ostream& trace_file::begin_event(char phase, std::uint64_t track) {
  return out_ << std::exchange(separator_, ",\n") << R"({"ph":")" << phase << R"(","pid":)"
              << process_ << R"(,"tid":)" << track;
}

/// The device's clock gives the distance from the stream's last call, and the host's gives a bound:
/// work starts no sooner than it is queued.
double trace_file::place_on_device(const traced_call& traced) {
  stream_track& track = tracks_[traced.stream_id];
  if (track.start) {
    track.began += cuda_platform().microseconds_between(track.start, traced.start);
  } else {
    const std::string name = traced.where.name() + " stream " + std::to_string(traced.stream_id);
    begin_event('M', first_stream_track + traced.stream_id)
        << R"(,"name":"thread_name","args":{"name":)" << json_string(name) << "}}";
  }
  track = {traced.start, std::max(track.began, traced.began)};
  return track.began;
}

void trace_file::write(const traced_call& traced, std::optional<double> device_time) {
  const auto slice = [&](const char* category, std::uint64_t track, double began, double time) {
    begin_event('X', track) << R"(,"cat":")" << category << R"(","name":)"
                            << json_string(traced.name) << R"(,"ts":)" << began << R"(,"dur":)"
                            << time << R"(,"args":{"device":")" << traced.where << R"(","stream":)"
                            << traced.stream_id << R"(,"items":)" << traced.items << R"(,"plan":)"
                            << json_string(traced.plan) << R"(,"scratch_bytes":)"
                            << traced.scratch_bytes << R"(,"kept_bytes":)" << traced.kept_bytes;
    if (device_time) out_ << R"(,"device_us":)" << *device_time;
    if (traced.captured) out_ << R"(,"captured":true)";
    if (traced.error) out_ << R"(,"error":)" << json_string(*traced.error);
    out_ << "}}";
  };
  if (device_time && traced.where.is_cuda() && !traced.nested) {
    slice("device", first_stream_track + traced.stream_id, place_on_device(traced), *device_time);
  }
  slice("call", traced.thread, traced.began, traced.host_time);
}

}  // namespace bykey::detail
