// The slow side of the heap: what it does when it has too little memory, or too much.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <bykey/runtime/error.hpp>

#include "runtime/heap_state.hpp"

namespace bykey {
namespace {

using detail::huge_page;
using detail::slab_class;

// Large enough that blocks of a few MiB share a trip to the driver.
constexpr std::size_t least_large_slab = 8 * huge_page;

const detail::slab_source& source_of(device where, const heap_options& options) {
  if (!options.pinned) return detail::platform_of(where.kind()).slabs();
  if (!where.is_cuda()) detail::fail("binned_heap", "pinned memory needs a GPU, not ", where);
  return detail::cuda_platform().pinned_slabs();
}

}  // namespace

binned_heap::state::state(device where, const heap_options& options)
    : where_{where},
      options_{options},
      source_{source_of(where, options)},
      device_bytes_{source_.total_bytes(where)},
      small_limit_{options.fixed || options.limit <= least_large_slab ? 0 : huge_page / 2} {
  if (options.limit < alignment) {
    detail::fail("binned_heap", "the size is ", options.limit, ", below one block of ", alignment);
  }
  set_idle_share(options.idle_share);
  options_.limit = std::min(options.limit, device_bytes_) / alignment * alignment;
  if (!options.fixed) return;
  blocks_.prepare();
  if (options.limit > device_bytes_ || add_slab(options_.limit, slab_class::large) == nullptr) {
    detail::fail<out_of_memory>("binned_heap", where, " cannot give ", options.limit, " bytes");
  }
}

binned_heap::state::~state() {
  try {
    finish_lanes();
    drain();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A device that has failed runs no more work.
  }
  for (const detail::slab& each : blocks_.slabs()) {
    source_.give_back(where_, each.address, each.size);
  }
}

void binned_heap::state::set_idle_share(double share) {
  if (std::isnan(share) || share < 0 || share > 1) {
    detail::fail("binned_heap", "idle_share is ", share, ", not from 0 to 1");
  }
  idle_limit_ = options_.fixed
                    ? std::numeric_limits<std::size_t>::max()
                    : static_cast<std::size_t>(share * static_cast<double>(device_bytes_));
}

/// Tries each way to find memory, from the cheapest to the one that blocks.
detail::block* binned_heap::state::find_slowly(const request& wanted) {
  poll(wanted.own);
  if (block* b = find_quickly(wanted)) return b;
  if (block* b = find_run(wanted, reach::own_blocks, fit::tidy)) return b;
  // Growing keeps streams independent, but must not pile up slabs behind busy ones.
  if (blocks_.unused_bytes() > 0 && blocks_.unused_bytes() + wanted.size > idle_limit_) {
    if (block* b = find_run(wanted, reach::busy_blocks, fit::tidy)) return b;
  }
  if (block* b = grow(wanted.size, wanted.serves)) return b;
  if (block* b = find_run(wanted, reach::own_blocks, fit::any)) return b;
  if (block* b = find_run(wanted, reach::busy_blocks, fit::any)) return b;

  // A graph cannot be ordered after work outside it, so the host waits in its place.
  if (wanted.capturing) finish_lanes();
  drain();
  if (block* b = find_run(wanted, reach::own_blocks, fit::any)) return b;
  return release_slabs(0) > 0 ? grow(wanted.size, wanted.serves) : nullptr;
}

/// Finds adjacent free blocks of any lanes in reach, and orders the stream after their owners.
detail::block* binned_heap::state::find_run(const request& wanted, reach how_far, fit how_well) {
  const auto is_own = [&](const block& b) {
    return b.owner == wanted.own || b.owner == &blocks_.idle();
  };
  const auto usable = [&](const block& b) {
    if (how_well == fit::tidy && (b.home->serves != wanted.serves || would_pin(b, wanted.size))) {
      return false;
    }
    return is_own(b) || (how_far == reach::busy_blocks && !wanted.capturing &&
                         b.owner->line->can_hold_back(b.freed_in));
  };
  block* first = detail::block_map::find_run(blocks_.idle(), wanted.size, usable);
  for (auto each = lanes_.begin(); first == nullptr && each != lanes_.end(); ++each) {
    first = detail::block_map::find_run(each->second, wanted.size, usable);
  }
  for (const block* b = first; b != nullptr && b->address < first->address + wanted.size;
       b = b->after) {
    if (!is_own(*b)) b->owner->line->hold_back(wanted.on, b->freed_in);
  }
  return first;
}

detail::block* binned_heap::state::grow(std::size_t size, slab_class serves) {
  const std::size_t room = options_.limit - blocks_.reserved_bytes();
  if (size > room) return nullptr;
  const std::size_t least = std::min((size + huge_page - 1) / huge_page * huge_page, room);
  const std::size_t ample =
      serves == slab_class::large ? std::min(std::max(least, least_large_slab), room) : least;
  block* b = add_slab(ample, serves);
  return b == nullptr && least < ample ? add_slab(least, serves) : b;
}

detail::block* binned_heap::state::add_slab(std::size_t size, slab_class serves) {
  void* address = source_.take(where_, size);
  if (address == nullptr) return nullptr;
  try {
    return blocks_.add_slab(static_cast<std::byte*>(address), size, serves);
  } catch (...) {
    source_.give_back(where_, address, size);
    throw;
  }
}

/// Asks the streams how far they are, and then settles.
void binned_heap::state::poll(const lane* except) {
  settle();
  for (const auto& [line, busy] : lanes_) {
    if (&busy != except && !busy.empty()) busy.line->poll();
  }
  for (const parked_block& parked : parked_) {
    // Graphs come first, so streams are asked only once those are gone.
    static_cast<void>(std::ranges::all_of(parked.until, &detail::milestone::poll));
  }
  settle();
}

/// Makes every block idle that is known to be out of use.
void binned_heap::state::settle() {
  for (auto& [line, busy] : lanes_) blocks_.settle(busy);
  std::erase_if(parked_, [&](const parked_block& parked) {
    if (!std::ranges::all_of(parked.until, &detail::milestone::passed)) return false;
    blocks_.release(parked.memory, blocks_.idle(), 0);
    return true;
  });
}

/// Waits for the work on every free block.
void binned_heap::state::finish_lanes() {
  for (const auto& [line, busy] : lanes_) {
    busy.for_each([](const block* b) { b->owner->line->finish(b->freed_in); });
  }
}

/// Waits for the work that keeps parked blocks and unused slabs from being idle.
void binned_heap::state::drain() {
  for (const parked_block& parked : parked_) {
    for (const detail::milestone& each : parked.until) {
      each.line->finish(each.epoch);
      if (!each.passed()) break;
    }
  }
  settle();
  for (const detail::slab& each : blocks_.slabs()) {
    if (each.taken_blocks > 0) continue;
    for (const block* b = each.first; b != nullptr; b = b->after) {
      if (b->owner->line) b->owner->line->finish(b->freed_in);
    }
  }
  settle();
}

void binned_heap::state::switch_lane(const std::shared_ptr<timeline>& line) {
  if (lanes_.size() >= lanes_before_cleaning_) drop_empty_lanes();
  last_lane_ = &lanes_[line.get()];
  last_lane_->line = line;
}

/// Keeps streams that come and go from leaving lanes behind, at a constant cost for each.
void binned_heap::state::drop_empty_lanes() {
  constexpr std::size_t few_lanes = 32;
  poll();
  std::erase_if(lanes_, [](const auto& entry) { return entry.second.empty(); });
  last_lane_ = &blocks_.idle();
  lanes_before_cleaning_ = 2 * lanes_.size() + few_lanes;
}

/// Gives idle slabs back until the unused ones hold at most `keep` bytes: first those that pass it
/// alone, then the longest unused.
std::size_t binned_heap::state::release_slabs(std::size_t keep) {
  if (options_.fixed) return 0;
  std::vector<const detail::slab*> idle;
  std::size_t excess = 0;  // Busy slabs that must go in any case are no reason to drop others.
  for (const detail::slab& each : blocks_.slabs()) {
    if (each.first->owner == &blocks_.idle() && each.first->size == each.size) {
      idle.push_back(&each);
    } else if (each.taken_blocks == 0 && each.size > keep) {
      excess += each.size;
    }
  }
  std::ranges::sort(idle, {}, [&](const detail::slab* each) {
    return std::pair{each->size <= keep, each->last_use};
  });
  const std::size_t before = blocks_.reserved_bytes();
  for (const detail::slab* each : idle) {
    if (blocks_.unused_bytes() - excess <= keep) break;
    source_.give_back(where_, each->address, each->size);
    blocks_.remove_slab(*each);
  }
  return before - blocks_.reserved_bytes();
}

void binned_heap::state::release_surplus() {
  if (!parked_.empty()) settle();
  if (blocks_.unused_bytes() <= idle_limit_) return;
  poll();
  release_slabs(idle_limit_);
}

std::size_t binned_heap::state::trim() {
  drain();
  return release_slabs(0);
}

void binned_heap::state::fail_to_allocate(std::size_t bytes) {
  detail::fail<out_of_memory>("binned_heap::allocate", "no room for ", bytes, " bytes on ", where_,
                              " (limit ", options_.limit, ", ", stats(), ")");
}

}  // namespace bykey
