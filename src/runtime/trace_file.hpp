// A trace in the Trace Event format: a JSON array with one event a line. Readers accept it without
// its closing bracket, so the trace of a program that crashed opens too.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "runtime/platform.hpp"

namespace bykey::detail {

/// One call. Times are in microseconds.
struct traced_call {
  std::string name;
  std::string plan;
  std::optional<std::string> error;
  device where;
  std::uint64_t stream_id = 0;
  std::uint64_t thread = 0;
  bool nested = false;
  bool captured = false;
  std::size_t items = 0;
  std::size_t scratch_bytes = 0;
  std::size_t kept_bytes = 0;
  double began = 0;
  double host_time = 0;
  /// Around the call's work on a GPU.
  event start;
  event end;
};

/// Microseconds on the clock of traces.
double trace_clock();

/// Thread-safe. A forked child leaves its parent's file alone.
class trace_file {
 public:
  explicit trace_file(const std::string& path);

  /// Writes the calls whose device time is known by now, and keeps the others. Never waits.
  void add(traced_call traced);
  /// Waits for the calls that are left and ends the array. Later calls are dropped.
  void close() noexcept;

 private:
  /// The last call on a stream, from which the next one's start on the device is measured.
  struct stream_track {
    event start;
    double began = 0;
  };

  void write_finished(bool wait);
  void write(const traced_call& traced, std::optional<double> device_time);
  double place_on_device(const traced_call& traced);
  std::ostream& begin_event(char phase, std::uint64_t track);

  pid_t process_;
  std::mutex mutex_;
  std::ofstream out_;
  const char* separator_ = "\n";
  std::list<traced_call> running_;
  std::map<std::uint64_t, stream_track> tracks_;
};

}  // namespace bykey::detail
