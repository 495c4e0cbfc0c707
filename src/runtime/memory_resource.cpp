#include <bykey/runtime/memory_resource.hpp>

#include <pthread.h>

#include <array>
#include <atomic>
#include <mutex>

#include <bykey/runtime/error.hpp>

#include "runtime/environment.hpp"
#include "runtime/heap_state.hpp"

namespace bykey {
namespace {

constexpr int most_gpus = 255;

/// Heaps are made on first use and never destroyed, since a static vector may outlive any of them.
struct device_defaults {
  std::atomic<binned_heap*> heap{nullptr};
  std::atomic<memory_resource*> resource{nullptr};
};

constinit std::array<device_defaults, 1 + most_gpus> all_defaults;
constinit std::mutex creation_mutex;
constinit detail::backoff_lock* cpu_heap_mutex = nullptr;

device_defaults& defaults_of(device where) {
  if (where.index() >= most_gpus) {
    detail::fail<device_error>("default_memory", where, " is past the first ", most_gpus, " GPUs");
  }
  return all_defaults[where.is_cpu() ? 0 : 1 + where.index()];
}

bool uses_heap() {
#ifdef __SANITIZE_ADDRESS__
  // The sanitizer would see only the bounds of slabs.
  return detail::environment("BYKEY_HEAP") == "1";
#else
  return detail::environment("BYKEY_HEAP") != "0";
#endif
}

// A forked child goes on with the CPU's heap, so no other thread may be inside it at the fork.
void lock_for_fork() {
  creation_mutex.lock();
  if (cpu_heap_mutex != nullptr) cpu_heap_mutex->lock();
}

void unlock_after_fork() {
  if (cpu_heap_mutex != nullptr) cpu_heap_mutex->unlock();
  creation_mutex.unlock();
}

[[maybe_unused]] const int fork_handlers =
    pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);

}  // namespace

void memory_resource::deallocate_shared(const stream& s, std::span<const stream> others,
                                        void* pointer) {
  for (const stream& other : others) s.wait_for(other);
  deallocate(s, pointer);
}

binned_heap& default_heap(device where) {
  std::atomic<binned_heap*>& heap = defaults_of(where).heap;
  if (heap == nullptr) {
    const std::scoped_lock lock{creation_mutex};
    if (heap == nullptr) heap = new binned_heap{where};
    if (where.is_cpu()) cpu_heap_mutex = &heap.load()->state_->mutex;
  }
  return *heap;
}

memory_resource& system_memory(device where) {
  return detail::platform_of(where.kind()).system_memory();
}

memory_resource& default_memory(device where) {
  std::atomic<memory_resource*>& resource = defaults_of(where).resource;
  if (memory_resource* chosen = resource) return *chosen;
  memory_resource& initial = uses_heap() ? default_heap(where) : system_memory(where);
  memory_resource* chosen = nullptr;
  return resource.compare_exchange_strong(chosen, &initial) ? initial : *chosen;
}

memory_resource& set_default_memory(device where, memory_resource& resource) {
  default_memory(where);
  return *defaults_of(where).resource.exchange(&resource);
}

}  // namespace bykey
