#pragma once

#include <cstddef>
#include <limits>
#include <mutex>
#include <unordered_map>

#include <bykey/runtime/memory_resource.hpp>

namespace bykey::testing {

/// A memory resource that enforces a limit, fails a chosen allocation, and finds leaks. Give it to
/// `stream::with_memory`. It counts the bytes asked for, and a freed block at once.
class limited_memory final : public memory_resource {
 public:
  static constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

  /// Takes its memory from `upstream`, or else from the default resource of each stream's device.
  explicit limited_memory(std::size_t limit = no_limit, memory_resource* upstream = nullptr)
      : upstream_{upstream}, limit_{limit} {}
  /// Fails the test if a block is still held, or if one was freed that was not held.
  ~limited_memory() override;

  void* allocate(const stream& s, std::size_t bytes) override;
  /// Throws `invalid_argument` for a block that is not held.
  void deallocate(const stream& s, void* pointer) override;

  /// Refuses any allocation that would take the bytes in use above `bytes`.
  void set_limit(std::size_t bytes);
  /// Refuses the `n`-th allocation from now, once. 1 is the next, and 0 is none.
  void fail_allocation(std::size_t n);

  struct statistics {
    std::size_t bytes_in_use = 0;
    std::size_t peak_bytes = 0;
    std::size_t blocks_in_use = 0;
    std::size_t allocations = 0;  ///< Granted so far. Requests for 0 bytes do not count.
    std::size_t refusals = 0;
  };
  statistics stats() const;
  /// Starts `peak_bytes` again from the bytes in use.
  void reset_peak();

 private:
  memory_resource& upstream(const stream& s) const;

  memory_resource* upstream_;
  mutable std::mutex mutex_;
  std::size_t limit_;
  std::size_t until_failure_ = 0;
  std::size_t bad_frees_ = 0;
  statistics stats_;
  std::unordered_map<void*, std::size_t> blocks_;
};

}  // namespace bykey::testing
