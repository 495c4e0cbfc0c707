#include "runtime/block_map.hpp"

#include <algorithm>
#include <utility>

namespace bykey::detail {

void block_map::grow_records() {
  while (spare_count_ < 2) recycle(&records_.emplace_back());
  if (live_count_ < table_.size()) return;
  const auto chains = std::exchange(table_, std::vector<block*>(4 * table_.size()));
  table_shift_ -= 2;
  live_count_ = 0;
  for (block* b : chains) {
    while (b != nullptr) remember(std::exchange(b, b->next));
  }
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
