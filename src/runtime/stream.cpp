#include <bykey/runtime/stream.hpp>

#include <atomic>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include <bykey/runtime/error.hpp>

#include "runtime/platform.hpp"

namespace bykey {
namespace detail {
namespace {

/// Pinned memory is slow to get and freeing it stalls the GPU, so records are recycled.
class fault_pool {
 public:
  fault_record* take(device where) {
    const std::scoped_lock lock{mutex_};
    if (spare_.empty()) {
      constexpr std::size_t batch = 128;
      spare_.reserve(spare_.capacity() + batch);
      fault_record* records = platform_of(where.kind()).allocate_fault_records(where, batch);
      for (std::size_t i = 0; i < batch; ++i) spare_.push_back(records + i);
    }
    fault_record* record = spare_.back();
    spare_.pop_back();
    *record = {};
    return record;
  }

  void give_back(fault_record* record) {
    const std::scoped_lock lock{mutex_};
    spare_.push_back(record);
  }

 private:
  std::mutex mutex_;
  std::vector<fault_record*> spare_;
};

// Never destroyed: a stream with static lifetime may outlive any other static.
fault_pool& gpu_faults() {
  static auto* pool = new fault_pool;
  return *pool;
}

std::uint64_t next_stream_id() {
  static std::atomic<std::uint64_t> count{0};
  return ++count;
}

}  // namespace

struct stream_state {
  stream_state(device on, CUstream_st* handle, bool owned)
      : where{on},
        native{handle},
        owns_native{owned},
        faults{on.is_cpu() ? &host_faults : gpu_faults().take(on)} {}
  stream_state(const stream_state&) = delete;
  stream_state& operator=(const stream_state&) = delete;

  ~stream_state() {
    if (where.is_cpu()) return;
    // Work that can still report a fault must not write to a record that another stream has.
    if (!faults_possible) gpu_faults().give_back(faults);
    if (owns_native) platform_of(where.kind()).destroy_stream(where, native);
  }

  device where;
  CUstream_st* native;
  bool owns_native;
  std::uint64_t id = next_stream_id();
  fault_record host_faults{};
  fault_record* faults;
  std::atomic<bool> faults_possible{false};
};

namespace {

/// Wrappers of one `cudaStream_t` share their state, and so their identity and their faults.
std::shared_ptr<stream_state> wrap(device where, CUstream_st* native) {
  if (!where.is_cuda()) fail("stream", "a cudaStream_t needs a CUDA device, not ", where);
  static std::mutex mutex;
  static auto* known = new std::map<std::pair<int, CUstream_st*>, std::weak_ptr<stream_state>>;
  const std::scoped_lock lock{mutex};
  if (auto state = (*known)[{where.index(), native}].lock()) return state;
  std::erase_if(*known, [](const auto& entry) { return entry.second.expired(); });
  auto state = std::make_shared<stream_state>(where, native, false);
  (*known)[{where.index(), native}] = state;
  return state;
}

}  // namespace
}  // namespace detail

stream::stream(std::shared_ptr<detail::stream_state> state)
    : state_{std::move(state)}, device_{state_->where}, native_{state_->native}, id_{state_->id} {}

stream::stream(bykey::device where)
    : stream{std::make_shared<detail::stream_state>(
          where, detail::platform_of(where.kind()).create_stream(where), true)} {}

stream::stream(CUstream_st* native)
    : stream{device::cuda(detail::platform_of(device_kind::cuda).current_device()), native} {}

stream::stream(bykey::device where, CUstream_st* native) : stream{detail::wrap(where, native)} {}

void stream::wait() const {
  detail::platform_of(device_.kind()).wait(*this);
  if (detail::atomic_load(&state_->faults->raised) == 0) return;
  const detail::fault_record fault = std::exchange(*state_->faults, {});
  detail::fail(fault.call, fault.problem, " (", fault.value, ", but the limit is ", fault.limit,
               ")");
}

void stream::wait_for(const stream& other) const {
  if (other == *this || other.device_.is_cpu()) return;
  const detail::platform& platform = detail::platform_of(other.device_.kind());
  if (device_.is_cpu()) {
    platform.wait(other);
  } else {
    platform.order_after(*this, other);
  }
}

stream stream::with_memory(memory_resource& resource) const {
  stream copy = *this;
  copy.resource_ = &resource;
  return copy;
}

memory_resource& stream::memory() const {
  return resource_ != nullptr ? *resource_ : default_memory(device_);
}

detail::fault_record& stream::faults() const {
  state_->faults_possible.store(true, std::memory_order_relaxed);
  return *state_->faults;
}

}  // namespace bykey
