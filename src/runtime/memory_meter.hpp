#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

namespace bykey::detail {

/// Measures the memory that this thread takes during one call, its nested calls included.
class memory_meter {
 public:
  memory_meter() : outer_{std::exchange(innermost, this)} {}
  memory_meter(const memory_meter&) = delete;
  memory_meter& operator=(const memory_meter&) = delete;
  ~memory_meter() { innermost = outer_; }

  bool is_nested() const { return outer_ != nullptr; }

  /// Count a block towards every meter of this thread. With none they cost one test.
  static void taken(const void* block, std::size_t bytes) {
    for (memory_meter* meter = innermost; meter != nullptr; meter = meter->outer_) {
      meter->blocks_.push_back({block, bytes, ++meter->clock_});
    }
  }

  static void given_back(const void* block) noexcept {
    for (memory_meter* meter = innermost; meter != nullptr; meter = meter->outer_) {
      auto& blocks = meter->blocks_;
      const auto entry = std::ranges::find(blocks.rbegin(), blocks.rend(), block, &life::block);
      if (entry != blocks.rend() && entry->ended == 0) entry->ended = ++meter->clock_;
    }
  }

  /// The most that the call held at once of what it gave back.
  std::size_t scratch_bytes() const {
    std::vector<std::ptrdiff_t> changes(clock_ + 1);
    for (const life& each : blocks_) {
      if (each.ended == 0) continue;
      changes[each.began] = static_cast<std::ptrdiff_t>(each.bytes);
      changes[each.ended] = -changes[each.began];
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    return std::ranges::max(changes);
  }

  std::size_t kept_bytes() const {
    std::size_t kept = 0;
    for (const life& each : blocks_) kept += each.ended == 0 ? each.bytes : 0;
    return kept;
  }

 private:
  struct life {
    const void* block;
    std::size_t bytes;
    std::size_t began;
    std::size_t ended = 0;
  };

  static inline constinit thread_local memory_meter* innermost = nullptr;

  memory_meter* outer_;
  std::vector<life> blocks_;
  std::size_t clock_ = 0;
};

}  // namespace bykey::detail
