#include <bykey/runtime/stream.hpp>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include <bykey/runtime/error.hpp>
#include <bykey/runtime/fault.hpp>

#include "runtime/fault_pool.hpp"
#include "runtime/timeline.hpp"

namespace bykey {
namespace detail {

struct stream_state {
  explicit stream_state(device on) : where{on} {}
  stream_state(const stream_state&) = delete;
  stream_state& operator=(const stream_state&) = delete;

  ~stream_state() {
    if (faults != &host_faults) {
      if (faults_possible) fault_writers.emplace_back(line);
      give_back_fault_record(faults, std::move(fault_writers));
    }
    // Any other owner is a heap or the fault pool, which will ask about the work that is left.
    if (line.use_count() > 1) line->close();
    if (owns_native) cuda_platform().destroy_stream({where, native});
  }

  void attach(CUstream_st* handle, bool owned) {
    native = handle;
    owns_native = owned;
    line = std::make_shared<timeline>(native_stream{where, native});
    fault_writers.reserve(1);
    faults = take_fault_record(where);
  }

  std::optional<fault_record> take_fault() {
    if (atomic_load(&faults->state) != fault_record::raised) return std::nullopt;
    const std::scoped_lock lock{mutex};
    if (atomic_load_acquire(&faults->state) != fault_record::raised) return std::nullopt;
    const fault_record fault{{}, faults->call, faults->problem, faults->value, faults->limit};
    atomic_store_release(&faults->state, fault_record::clear);
    return fault;
  }

  /// A graph writes to the record for as long as it lives.
  void add_fault_writer(std::shared_ptr<timeline> graph) {
    const std::scoped_lock lock{mutex};
    std::erase_if(fault_writers,
                  [&](const milestone& each) { return each.passed() || each.line == graph; });
    fault_writers.reserve(fault_writers.size() + 2);  // The destructor adds one.
    fault_writers.emplace_back(std::move(graph));
  }

  static inline std::atomic<std::uint64_t> count{0};

  device where;
  CUstream_st* native = nullptr;
  bool owns_native = false;
  std::uint64_t id = ++count;
  std::shared_ptr<timeline> line;

  std::mutex mutex;
  fault_record host_faults{};
  fault_record* faults = &host_faults;
  std::atomic<bool> faults_possible{false};
  std::vector<milestone> fault_writers;
};

namespace {

std::shared_ptr<stream_state> create(device where) {
  auto state = std::make_shared<stream_state>(where);
  if (where.is_cuda()) state->attach(cuda_platform().create_stream(where), true);
  return state;
}

/// Wrappers of one queue share their state, and so their identity and their faults.
std::shared_ptr<stream_state> wrap(device where, CUstream_st* native) {
  if (!where.is_cuda()) fail("stream", "a cudaStream_t needs a CUDA device, not ", where);
  // Null would mean another stream in a file compiled with --default-stream per-thread.
  if (native == nullptr) native = reinterpret_cast<CUstream_st*>(default_stream::legacy);
  using queue = std::tuple<int, CUstream_st*, std::uint64_t>;
  const queue key{where.index(), native,
                  native == default_stream::per_thread ? this_thread_number() : 0};
  static std::mutex mutex;
  static auto& known = *new std::map<queue, std::weak_ptr<stream_state>>;
  const std::scoped_lock lock{mutex};
  if (auto state = known[key].lock()) return state;
  std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
  auto state = std::make_shared<stream_state>(where);
  state->attach(native, false);
  known[key] = state;
  return state;
}

}  // namespace

}  // namespace detail

stream::stream(std::shared_ptr<detail::stream_state> state)
    : state_{std::move(state)},
      device_{state_->where},
      native_{state_->native},
      id_{state_->id},
      timeline_{&state_->line} {}

stream::stream(bykey::device where) : stream{detail::create(where)} {}

stream::stream(CUstream_st* native)
    : stream{device::cuda(detail::cuda_platform().current_device()), native} {}

stream::stream(bykey::device where, CUstream_st* native) : stream{detail::wrap(where, native)} {}

void stream::wait() const {
  if (device_.is_cuda()) {
    detail::check_takes_work_now("stream::wait", *this);
    state_->line->wait();
    memory().after_wait();
  }
  if (const auto fault = state_->take_fault()) {
    detail::fail(fault->call, fault->problem, " (", fault->value, ", but the limit is ",
                 fault->limit, ")");
  }
}

void stream::wait_for(const stream& other) const {
  if (other == *this || other.device_.is_cpu()) return;
  detail::check_thread("stream::wait_for", *this);
  detail::check_thread("stream::wait_for", other);
  if (device_.is_cpu()) {
    detail::check_takes_work_now("stream::wait_for", other);
    return other.state_->line->wait();
  }
  detail::cuda_platform().order_after({device_, native_},
                                      detail::native_stream{other.device_, other.native_});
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
  if (device_.is_cpu()) return *state_->faults;
  if (auto graph = state_->line->capture()) {
    state_->add_fault_writer(std::move(graph));
  } else {
    state_->faults_possible.store(true, std::memory_order_relaxed);
  }
  return *state_->faults;
}

}  // namespace bykey
