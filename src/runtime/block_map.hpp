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
#include <utility>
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
  /// Removes the block that starts at `address` from the table. Null if there is none.
  block* forget(const void* address);

  /// The first of adjacent free blocks that are all `usable`, hold `size` bytes together and
  /// include one of `among`; or null. Takes time in proportion to the free blocks.
  static block* find_run(const lane& among, std::size_t size,
                         function_ref<bool(const block&)> usable);

 private:
  static void link(block* b) { b->owner->of(b->home->serves).insert(b); }
  static void unlink(block* b) { b->owner->of(b->home->serves).erase(b); }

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
  int table_shift_ = std::countl_zero(table_.size()) + 1;
  std::size_t live_count_ = 0;
};

// What every allocation and free runs is inline.

inline block* block_map::new_record() {
  --spare_count_;
  return std::exchange(spare_, spare_->next);
}

inline void block_map::recycle(block* b) {
  b->owner = nullptr;
  b->next = std::exchange(spare_, b);
  ++spare_count_;
}

inline void block_map::absorb_next(block* b) {
  block* next = b->after;
  b->size += next->size;
  b->after = next->after;
  if (b->after != nullptr) b->after->before = b;
  recycle(next);
}

inline block* block_map::take(block* first, std::size_t size) {
  unlink(first);
  while (first->size < size) {
    unlink(first->after);
    // What is left over comes from the last block of the run, and stays with its owner.
    first->owner = first->after->owner;
    first->freed_in = first->after->freed_in;
    absorb_next(first);
  }
  if (first->size > size) {
    block* rest = new_record();
    rest->address = first->address + size;
    rest->size = first->size - size;
    rest->home = first->home;
    rest->before = first;
    rest->after = first->after;
    rest->owner = first->owner;
    rest->freed_in = first->freed_in;
    if (rest->after != nullptr) rest->after->before = rest;
    first->after = rest;
    first->size = size;
    link(rest);
  }
  first->owner = nullptr;
  if (first->home->taken_blocks++ == 0) unused_ -= first->home->size;
  return first;
}

inline block* block_map::merge_into(lane& owner, block* b, timeline::epoch freed_in) {
  if (b->after != nullptr && b->after->owner == &owner) {
    freed_in = std::max(freed_in, b->after->freed_in);
    unlink(b->after);
    absorb_next(b);
  }
  if (b->before != nullptr && b->before->owner == &owner) {
    b = b->before;
    freed_in = std::max(freed_in, b->freed_in);
    unlink(b);
    absorb_next(b);
  }
  b->owner = &owner;
  b->freed_in = freed_in;
  link(b);
  return b;
}

inline block* block_map::release(block* b, lane& owner, timeline::epoch freed_in) {
  if (--b->home->taken_blocks == 0) {
    unused_ += b->home->size;
    b->home->last_use = ++clock_;
  }
  return merge_into(owner, b, freed_in);
}

inline std::size_t block_map::chain_of(const void* address) const {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const std::uint64_t hash = reinterpret_cast<std::uintptr_t>(address) * golden_ratio;
  return hash >> table_shift_;
}

inline void block_map::remember(block* b) {
  b->next = std::exchange(table_[chain_of(b->address)], b);
  ++live_count_;
}

inline block* block_map::forget(const void* address) {
  block** entry = &table_[chain_of(address)];
  while (*entry != nullptr && (*entry)->address != address) entry = &(*entry)->next;
  if (*entry == nullptr) return nullptr;
  --live_count_;
  return std::exchange(*entry, (*entry)->next);
}

}  // namespace bykey::detail
