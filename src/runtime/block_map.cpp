#include "runtime/block_map.hpp"

#include <algorithm>
#include <utility>

namespace bykey::detail {
namespace {

void link(block* b) { b->owner->of(b->home->serves).insert(b); }
void unlink(block* b) { b->owner->of(b->home->serves).erase(b); }

}  // namespace

void block_map::grow_records() {
  while (spare_count_ < 2) recycle(&records_.emplace_back());
  if (live_count_ < table_.size()) return;
  const auto chains = std::exchange(table_, std::vector<block*>(4 * table_.size()));
  live_count_ = 0;
  for (block* b : chains) {
    while (b != nullptr) remember(std::exchange(b, b->next));
  }
}

block* block_map::new_record() {
  --spare_count_;
  return std::exchange(spare_, spare_->next);
}

void block_map::recycle(block* b) {
  b->owner = nullptr;
  b->next = std::exchange(spare_, b);
  ++spare_count_;
}

block* block_map::add_slab(std::byte* address, std::size_t size, slab_class serves) {
  slab& home = slabs_.emplace_back(slab{address, size, serves});
  home.first = new_record();
  *home.first = {.address = address, .size = size, .home = &home, .owner = &idle_, .graph = {}};
  link(home.first);
  reserved_ += size;
  unused_ += size;
  return home.first;
}

void block_map::remove_slab(const slab& unused) {
  unlink(unused.first);
  recycle(unused.first);
  reserved_ -= unused.size;
  unused_ -= unused.size;
  slabs_.erase(std::ranges::find(slabs_, unused.address, &slab::address));
}

void block_map::absorb_next(block* b) {
  block* next = b->after;
  b->size += next->size;
  b->after = next->after;
  if (b->after != nullptr) b->after->before = b;
  recycle(next);
}

block* block_map::take(block* first, std::size_t size) {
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

block* block_map::merge_into(lane& owner, block* b, timeline::epoch freed_in) {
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

block* block_map::release(block* b, lane& owner, timeline::epoch freed_in) {
  if (--b->home->taken_blocks == 0) {
    unused_ += b->home->size;
    b->home->last_use = ++clock_;
  }
  return merge_into(owner, b, freed_in);
}

void block_map::settle(lane& busy) {
  std::vector<block*> done;
  busy.for_each([&](block* b) {
    if (busy.line->passed(b->freed_in)) done.push_back(b);
  });
  for (block* b : done) {
    unlink(b);
    merge_into(idle_, b, 0);
  }
}

std::size_t block_map::chain_of(const void* address) const {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const std::uint64_t hash = reinterpret_cast<std::uintptr_t>(address) * golden_ratio;
  return hash >> (std::countl_zero(table_.size()) + 1);
}

void block_map::remember(block* b) {
  b->next = std::exchange(table_[chain_of(b->address)], b);
  ++live_count_;
}

block* block_map::find(const void* address) const {
  block* b = table_[chain_of(address)];
  while (b != nullptr && b->address != address) b = b->next;
  return b;
}

void block_map::forget(const block* b) {
  block** entry = &table_[chain_of(b->address)];
  while (*entry != b) entry = &(*entry)->next;
  *entry = b->next;
  --live_count_;
}

block* block_map::find_run(const lane& among, std::size_t size,
                           function_ref<bool(const block&)> usable) {
  const auto joins = [&](const block* b) {
    return b != nullptr && b->owner != nullptr && usable(*b);
  };
  block* found = nullptr;
  among.for_each([&](block* b) {
    if (found != nullptr || !joins(b)) return;
    // A run is measured once, from the first block of `among` in it.
    while (joins(b->before)) {
      b = b->before;
      if (b->owner == &among) return;
    }
    std::size_t total = 0;
    for (const block* next = b; total < size && joins(next); next = next->after)
      total += next->size;
    if (total >= size) found = b;
  });
  return found;
}

}  // namespace bykey::detail
