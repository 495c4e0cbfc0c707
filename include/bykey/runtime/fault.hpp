// Errors that only show on the device.
#pragma once

#include <cstdint>

#include <bykey/runtime/atomic.hpp>
#include <bykey/runtime/stream.hpp>

namespace bykey::detail {

/// One for each stream, in host memory that its device can write.
struct fault_record {
  /// A reporter claims the record, fills it in and then raises it; `stream::wait` clears it.
  enum : std::uint32_t { clear, claimed, raised };

  std::uint32_t state;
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
    if (!claim()) return;
    record_->call = call_;
    record_->problem = problem_;
    record_->value = value;
    record_->limit = limit;
#ifdef __CUDA_ARCH__
    __threadfence_system();  // Another thread's wait may read the record while this kernel runs.
#endif
    atomic_store_release(&record_->state, fault_record::raised);
  }

 private:
  BYKEY_HOST_DEVICE bool claim() const {
    std::uint32_t state = atomic_load(&record_->state);
    if (state != fault_record::clear) return false;
#ifdef __CUDA_ARCH__
    return atomic_compare_exchange(&record_->state, state, fault_record::claimed) == state;
#else
    return __atomic_compare_exchange_n(&record_->state, &state, fault_record::claimed, false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
#endif
  }

  fault_record* record_ = nullptr;
  const char* call_ = nullptr;
  const char* problem_ = nullptr;
};

}  // namespace bykey::detail
