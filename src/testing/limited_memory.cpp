#include <bykey/testing/limited_memory.hpp>

#include <algorithm>

#include <catch2/catch_test_macros.hpp>

#include <bykey/runtime/error.hpp>

namespace bykey::testing {

using bykey::detail::fail;

limited_memory::~limited_memory() {
  if (!blocks_.empty()) {
    FAIL_CHECK("limited_memory: leaked " << stats_.bytes_in_use << " bytes in " << blocks_.size()
                                         << " of " << stats_.allocations << " blocks");
  }
  // A destructor that frees twice swallows the exception, so it is reported here too.
  if (bad_frees_ > 0) FAIL_CHECK("limited_memory: frees of blocks not held: " << bad_frees_);
}

memory_resource& limited_memory::upstream(const stream& s) const {
  return upstream_ != nullptr ? *upstream_ : default_memory(s.device());
}

void* limited_memory::allocate(const stream& s, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const std::scoped_lock lock{mutex_};
  if (until_failure_ > 0 && --until_failure_ == 0) {
    ++stats_.refusals;
    fail<out_of_memory>("limited_memory", "this allocation of ", bytes, " bytes was set to fail");
  }
  if (bytes > limit_ - std::min(limit_, stats_.bytes_in_use)) {
    ++stats_.refusals;
    fail<out_of_memory>("limited_memory", bytes, " bytes were asked for, with ",
                        stats_.bytes_in_use, " in use and a limit of ", limit_);
  }
  void* block = upstream(s).allocate(s, bytes);
  blocks_.emplace(block, bytes);
  ++stats_.allocations;
  ++stats_.blocks_in_use;
  stats_.bytes_in_use += bytes;
  stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.bytes_in_use);
  return block;
}

void limited_memory::deallocate(const stream& s, void* pointer) {
  if (pointer == nullptr) return;
  const std::scoped_lock lock{mutex_};
  const auto block = blocks_.extract(pointer);
  if (block.empty()) {
    ++bad_frees_;
    fail("limited_memory", "pointer is ", pointer, ", which is not a block that it holds");
  }
  --stats_.blocks_in_use;
  stats_.bytes_in_use -= block.mapped();
  upstream(s).deallocate(s, pointer);
}

void limited_memory::set_limit(std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  limit_ = bytes;
}

void limited_memory::fail_allocation(std::size_t n) {
  const std::scoped_lock lock{mutex_};
  until_failure_ = n;
}

limited_memory::statistics limited_memory::stats() const {
  const std::scoped_lock lock{mutex_};
  return stats_;
}

void limited_memory::reset_peak() {
  const std::scoped_lock lock{mutex_};
  stats_.peak_bytes = stats_.bytes_in_use;
}

}  // namespace bykey::testing
