#include "runtime/fault_pool.hpp"

#include <algorithm>
#include <mutex>

#include <bykey/runtime/error.hpp>

namespace bykey::detail {
namespace {

constexpr std::size_t records_per_batch = 128;

struct retired_record {
  fault_record* record;
  std::vector<milestone> writers;
};

// Both lists have room for every record, so that giving one back cannot fail.
struct fault_pool {
  void reclaim() {
    std::erase_if(retired, [&](const retired_record& each) {
      if (!std::ranges::all_of(each.writers, &milestone::poll)) return false;
      spare.push_back(each.record);
      return true;
    });
  }

  void grow(device where) {
    spare.reserve(total + records_per_batch);
    retired.reserve(total + records_per_batch);
    auto* records = static_cast<fault_record*>(
        cuda_platform().pinned_slabs().take(where, records_per_batch * sizeof(fault_record)));
    if (records == nullptr) fail<out_of_memory>("stream", "the host has no pinned memory left");
    for (std::size_t i = 0; i < records_per_batch; ++i) spare.push_back(records + i);
    total += records_per_batch;
  }

  std::mutex mutex;
  std::vector<fault_record*> spare;
  std::vector<retired_record> retired;
  std::size_t total = 0;
};

// Never destroyed: a stream with static lifetime may outlive any other static.
fault_pool& the_pool() {
  static auto* pool = new fault_pool;
  return *pool;
}

}  // namespace

fault_record* take_fault_record(device where) {
  fault_pool& pool = the_pool();
  const std::scoped_lock lock{pool.mutex};
  if (pool.spare.empty()) {
    pool.reclaim();
    // With few reclaimed, the next streams would each ask about all the rest again.
    if (pool.spare.size() <= pool.retired.size()) pool.grow(where);
  }
  fault_record* record = pool.spare.back();
  pool.spare.pop_back();
  *record = {};
  return record;
}

void give_back_fault_record(fault_record* record, std::vector<milestone> writers) noexcept {
  fault_pool& pool = the_pool();
  const std::scoped_lock lock{pool.mutex};
  if (writers.empty()) {
    pool.spare.push_back(record);
  } else {
    pool.retired.push_back({record, std::move(writers)});
  }
}

}  // namespace bykey::detail
