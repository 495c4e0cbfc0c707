// The records of a heap: slabs, cut into blocks. It holds no policy and calls no device.
//
//   slab    | taken | free: A | free: idle | taken | free: B |
//
// The blocks of a slab tile it, linked in address order. A free block belongs to one lane: that of
// the stream which freed it, or the idle lane once no work can touch it. Neighbours of one lane are
// always merged. Neighbours of different lanes stay apart, so that a busy stream cannot spread its
// claim over idle memory; `find_run` sees across them. Taken blocks are found by their address.
#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <list>
#include <vector>

#include <bykey/runtime/function_ref.hpp>

#include "runtime/free_lists.hpp"

namespace bykey::detail {

/// Small blocks have slabs of their own, so that a long-lived one cannot pin a large slab.
enum class slab_class : std::uint8_t { small, large };

/// One allocation from the device.
struct slab {
  std::byte* address;
  std::size_t size;
  slab_class serves;
  block* first = nullptr;
  std::size_t taken_blocks = 0;
  /// Larger for slabs that became unused later.
  std::uint64_t last_use = 0;
};

/// The free blocks that one stream may use at once.
struct lane {
  free_lists& of(slab_class serves) { return lists[static_cast<std::size_t>(serves)]; }
  bool empty() const { return lists[0].empty() && lists[1].empty(); }
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const free_lists& each : lists) each.for_each(visit);
  }

  /// Null in the idle lane.
  std::shared_ptr<timeline> line;
  std::array<free_lists, 2> lists;
};

class block_map {
 public:
  lane& idle() { return idle_; }
  std::list<slab>& slabs() { return slabs_; }
  std::size_t reserved_bytes() const { return reserved_; }
  /// The bytes of slabs with no taken block.
  std::size_t unused_bytes() const { return unused_; }

  /// Gets the host memory for one `add_slab` and one `take` or `remember`, which then cannot fail.
  void prepare() {
    if (spare_count_ < 2 || live_count_ >= table_.size()) grow_records();
  }

  /// Returns the slab's one block, which is idle.
  block* add_slab(std::byte* address, std::size_t size, slab_class serves);
  /// The slab is one idle block.
  void remove_slab(const slab& unused);

  /// Takes `size` bytes of the free blocks from `first` on.
  block* take(block* first, std::size_t size);
  /// Makes a taken block free in `owner`, and returns what it merged into.
  block* release(block* b, lane& owner, timeline::epoch freed_in);
  /// Moves the blocks that the lane's stream has passed to the idle lane.
  void settle(lane& busy);

  /// Enters a taken block in the address table.
  void remember(block* b);
  /// The block that starts at `address` in the table, or null.
  block* find(const void* address) const;
  void forget(const block* b);

  /// The first of adjacent free blocks that are all `usable`, hold `size` bytes together and
  /// include one of `among`; or null. Takes time in proportion to the free blocks.
  static block* find_run(const lane& among, std::size_t size,
                         function_ref<bool(const block&)> usable);

 private:
  void grow_records();
  block* new_record();
  void recycle(block* b);
  void absorb_next(block* b);
  block* merge_into(lane& owner, block* b, timeline::epoch freed_in);
  std::size_t chain_of(const void* address) const;

  lane idle_;
  std::list<slab> slabs_;
  std::size_t reserved_ = 0;
  std::size_t unused_ = 0;
  std::uint64_t clock_ = 0;

  std::deque<block> records_;
  block* spare_ = nullptr;
  std::size_t spare_count_ = 0;

  // Chained through the records, because a node of std::unordered_map costs more to allocate than
  // all the rest of a call.
  std::vector<block*> table_ = std::vector<block*>(64);
  std::size_t live_count_ = 0;
};

}  // namespace bykey::detail
