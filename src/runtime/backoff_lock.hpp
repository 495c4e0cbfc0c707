#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace bykey::detail {

/// A lock for sections of a few nanoseconds that now and then take far longer. Unlocking is a plain
/// store, where `std::mutex` needs a second atomic instruction to learn of sleepers. In return,
/// waiters poll: they spin, then yield, then sleep.
class backoff_lock {
 public:
  bool try_lock() { return !taken_.exchange(true, std::memory_order_acquire); }
  void lock() {
    if (!try_lock()) wait_and_lock();
  }
  void unlock() { taken_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait_and_lock() {
    constexpr unsigned spins = 1000;
    constexpr unsigned yields = 50;
    for (unsigned tries = 0; taken_.load(std::memory_order_relaxed) || !try_lock(); ++tries) {
      if (tries > spins + yields) {
        std::this_thread::sleep_for(std::chrono::microseconds{50});
      } else if (tries > spins) {
        std::this_thread::yield();
      }
    }
  }

  std::atomic<bool> taken_{false};
};

}  // namespace bykey::detail
