// Errors that only show on the device.
#pragma once

#include <cstdint>

#include <bykey/runtime/atomic.hpp>
#include <bykey/runtime/stream.hpp>

namespace bykey::detail {

/// One for each stream, in host memory that its device can write.
struct fault_record {
  std::uint32_t raised;
  const char* call;
  const char* problem;
  std::int64_t value;
  std::int64_t limit;
};

/// Lets a kernel raise `invalid_argument` from the stream's next `wait()` or `get()`, with the
/// message "call: problem (value, but the limit is limit)". Both texts are string literals.
class fault_reporter {
 public:
  fault_reporter() = default;
  fault_reporter(const stream& s, const char* call, const char* problem)
      : record_{&s.faults()}, call_{call}, problem_{problem} {}

  /// The first report stays.
  BYKEY_HOST_DEVICE void operator()(std::int64_t value, std::int64_t limit) const {
    if (atomic_load(&record_->raised) != 0) return;
    if (atomic_compare_exchange(&record_->raised, 0, 1) != 0) return;
    record_->call = call_;
    record_->problem = problem_;
    record_->value = value;
    record_->limit = limit;
  }

 private:
  fault_record* record_ = nullptr;
  const char* call_ = nullptr;
  const char* problem_ = nullptr;
};

}  // namespace bykey::detail
