// The policy of `binned_heap`: who may take which block, and when slabs come and go.
#pragma once

#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/backoff_lock.hpp"
#include "runtime/block_map.hpp"

namespace bykey {

class binned_heap::state {
 public:
  state(device where, const heap_options& options);
  state(const state&) = delete;
  state& operator=(const state&) = delete;
  ~state();

  void* allocate(const stream& s, std::size_t bytes);
  void deallocate(const stream& s, std::span<const stream> others, void* pointer);
  void release_surplus();
  std::size_t trim();
  void set_idle_share(double share);
  heap_stats stats();

  /// Guards all of the above.
  detail::backoff_lock mutex;

 private:
  using block = detail::block;
  using lane = detail::lane;
  using timeline = detail::timeline;

  /// A block that was freed, but that a graph may still use.
  struct parked_block {
    block* memory;
    std::vector<detail::milestone> until;
  };

  /// What one allocation wants, and the lane that it may use besides the idle one.
  struct request {
    const stream& on;
    std::size_t size;
    detail::slab_class serves;
    lane* own;
    bool capturing;
  };

  enum class reach : std::uint8_t { own_blocks, busy_blocks };
  enum class fit : std::uint8_t { tidy, any };

  // binned_heap.cpp: the calls that take constant time.
  void check_stream(const char* call, const stream& s) const;
  lane& lane_of(const std::shared_ptr<timeline>& line);
  block* find_quickly(const request& wanted);
  bool would_pin(const block& b, std::size_t size) const;

  // heap_graphs.cpp
  block* unpark(const timeline& graph, std::size_t size);
  void park(block* b, const stream& s, std::span<const stream> others);

  // heap_slabs.cpp: what happens when there is too little memory, or too much.
  block* find_slowly(const request& wanted);
  block* find_run(const request& wanted, reach how_far, fit how_well);
  block* grow(std::size_t size, detail::slab_class serves);
  block* add_slab(std::size_t size, detail::slab_class serves);
  void poll(const lane* except = nullptr);
  void settle();
  void finish_lanes();
  void drain();
  void switch_lane(const std::shared_ptr<timeline>& line);
  void drop_empty_lanes();
  std::size_t release_slabs(std::size_t keep);
  [[noreturn]] void fail_to_allocate(std::size_t bytes);

  device where_;
  heap_options options_;
  const detail::slab_source& source_;
  std::size_t device_bytes_;
  std::size_t idle_limit_ = 0;
  /// Requests up to this size go to small slabs.
  std::size_t small_limit_;

  detail::block_map blocks_;
  std::unordered_map<const timeline*, lane> lanes_;
  lane* last_lane_ = &blocks_.idle();
  std::size_t lanes_before_cleaning_ = 1;
  std::vector<parked_block> parked_;
  std::size_t in_use_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace bykey
