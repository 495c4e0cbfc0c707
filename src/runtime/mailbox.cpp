#include "runtime/mailbox.hpp"

#include <mutex>
#include <vector>

#include <bykey/runtime/error.hpp>

#include "runtime/timeline.hpp"

namespace bykey::detail {
namespace {

struct mailbox_pool {
  std::mutex mutex;
  /// Has room for all, so that giving one back cannot fail.
  std::vector<void*> spare;
  std::size_t total = 0;
};

// Never destroyed: a call may come from another static's destructor.
mailbox_pool& the_pool() {
  static auto* pool = new mailbox_pool;
  return *pool;
}

}  // namespace

void* take_mailbox(const stream& s) {
  // A graph would go on writing to it.
  check_takes_work_now("a call that waits", s);
  mailbox_pool& pool = the_pool();
  const std::scoped_lock lock{pool.mutex};
  if (pool.spare.empty()) {
    constexpr std::size_t batch = 32;
    pool.spare.reserve(pool.total + batch);
    auto* memory = static_cast<std::byte*>(
        cuda_platform().pinned_slabs().take(s.device(), batch * mailbox_bytes));
    if (memory == nullptr) fail<out_of_memory>("allocate", "the host has no pinned memory left");
    for (std::size_t i = 0; i < batch; ++i) pool.spare.push_back(memory + i * mailbox_bytes);
    pool.total += batch;
  }
  void* memory = pool.spare.back();
  pool.spare.pop_back();
  return memory;
}

void give_back_mailbox(const stream& s, void* memory, bool busy) noexcept {
  try {
    if (busy) cuda_platform().wait({s.device(), s.native()});
  } catch (const std::exception&) {
    return;  // It cannot be proved idle, so it stays taken.
  }
  mailbox_pool& pool = the_pool();
  const std::scoped_lock lock{pool.mutex};
  pool.spare.push_back(memory);
}

}  // namespace bykey::detail
