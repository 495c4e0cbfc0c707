#include <bykey/runtime/binned_heap.hpp>

#include <ostream>
#include <utility>

#include <bykey/runtime/error.hpp>

#include "runtime/heap_state.hpp"

namespace bykey {

using detail::slab_class;

void binned_heap::state::check_stream(const char* call, const stream& s) const {
  if (s.device() != where_ && !(options_.pinned && s.device().is_cpu())) {
    detail::fail(call, "the stream is on ", s.device(), ", but the heap is on ", where_);
  }
}

detail::lane& binned_heap::state::lane_of(const std::shared_ptr<timeline>& line) {
  if (!line) return blocks_.idle();
  if (last_lane_->line != line) switch_lane(line);
  return *last_lane_;
}

/// Whether `size` bytes would keep a far larger slab from its next use, or from going back.
bool binned_heap::state::would_pin(const block& b, std::size_t size) const {
  constexpr std::size_t harmless_slab = std::size_t{64} << 20;
  return b.home->size > harmless_slab && b.home->size / 8 > size && b.home->taken_blocks == 0 &&
         !options_.fixed;
}

detail::block* binned_heap::state::find_quickly(const request& wanted) {
  block* best = blocks_.idle().of(wanted.serves).find(wanted.size);
  if (wanted.own != &blocks_.idle()) {
    block* own = wanted.own->of(wanted.serves).find(wanted.size);
    if (own != nullptr && (best == nullptr || own->size <= best->size)) best = own;
  }
  return best != nullptr && would_pin(*best, wanted.size) ? nullptr : best;
}

void* binned_heap::state::allocate(const stream& s, std::size_t bytes) {
  check_stream("binned_heap::allocate", s);
  detail::check_thread("binned_heap::allocate", s);
  if (bytes == 0) return nullptr;
  if (bytes > options_.limit) fail_to_allocate(bytes);
  const std::size_t size = (bytes + alignment - 1) / alignment * alignment;
  const auto& line = detail::timeline_of(s);
  std::shared_ptr<timeline> graph = line ? line->capture() : nullptr;

  blocks_.prepare();
  block* b = graph ? unpark(*graph, size) : nullptr;
  if (b == nullptr) {
    // A graph may be launched on any stream, so it has no right to what this one freed.
    const request wanted{s, size, size <= small_limit_ ? slab_class::small : slab_class::large,
                         graph ? &blocks_.idle() : &lane_of(line), graph != nullptr};
    b = find_quickly(wanted);
    if (b == nullptr) b = find_slowly(wanted);
    if (b == nullptr) fail_to_allocate(bytes);
    b = blocks_.take(b, size);
  }
  if (graph) b->graph = std::move(graph);
  blocks_.remember(b);
  in_use_ += b->size;
  peak_ = std::max(peak_, in_use_);
  return b->address;
}

void binned_heap::state::deallocate(const stream& s, std::span<const stream> others,
                                    void* pointer) {
  check_stream("binned_heap::deallocate", s);
  if (pointer == nullptr) return;
  const auto& line = detail::timeline_of(s);
  const bool capturing = line && line->is_capturing();
  lane& owner = lane_of(line);
  block* b = blocks_.forget(pointer);
  if (b == nullptr) {
    detail::fail("binned_heap::deallocate", "pointer is ", pointer,
                 ", which was freed already or is no block of this heap");
  }
  in_use_ -= b->size;
  if (capturing || b->graph || !others.empty()) return park(b, s, others);
  const detail::slab& home = *blocks_.release(b, owner, line ? line->now() : 0)->home;
  if (home.taken_blocks == 0 && blocks_.unused_bytes() > idle_limit_) release_surplus();
}

heap_stats binned_heap::state::stats() {
  settle();
  heap_stats stats{.in_use = in_use_, .peak = peak_, .reserved = blocks_.reserved_bytes(), .bins{}};
  for (const detail::slab& each : blocks_.slabs()) {
    while ((alignment << stats.bins.size()) <= each.size) {
      stats.bins.push_back({.size = alignment << stats.bins.size()});
    }
  }
  const auto count = [&](const block* b) {
    heap_bin& bin = stats.bins[bin_of(b->size).value_or(0)];
    ++bin.free_blocks;
    bin.free_bytes += b->size;
    stats.largest_free = std::max(stats.largest_free, b->size);
  };
  blocks_.idle().for_each(count);
  for (const auto& [line, each] : lanes_) each.for_each(count);
  for (const parked_block& parked : parked_) stats.held_by_graphs += parked.memory->size;
  return stats;
}

std::ostream& operator<<(std::ostream& out, const heap_stats& stats) {
  out << "in use " << stats.in_use << ", peak " << stats.peak << ", reserved " << stats.reserved
      << ", held by graphs " << stats.held_by_graphs << ", largest free block "
      << stats.largest_free << ", free blocks by bin {";
  const char* separator = "";
  for (const heap_bin& bin : stats.bins) {
    if (bin.free_blocks == 0) continue;
    out << std::exchange(separator, ", ") << bin.size << ": " << bin.free_blocks;
  }
  return out << '}';
}

binned_heap::binned_heap(device where, const heap_options& options)
    : state_{std::make_unique<state>(where, options)} {}

binned_heap::~binned_heap() = default;

[[gnu::flatten]] void* binned_heap::allocate(const stream& s, std::size_t bytes) {
  const std::scoped_lock lock{state_->mutex};
  return state_->allocate(s, bytes);
}

[[gnu::flatten]] void binned_heap::deallocate(const stream& s, void* pointer) {
  const std::scoped_lock lock{state_->mutex};
  state_->deallocate(s, {}, pointer);
}

void binned_heap::deallocate_shared(const stream& s, std::span<const stream> others,
                                    void* pointer) {
  // One stream waiting for another would draw it into the other's capture.
  if (detail::takes_work_now(s) && std::ranges::all_of(others, detail::takes_work_now)) {
    return memory_resource::deallocate_shared(s, others, pointer);
  }
  const std::scoped_lock lock{state_->mutex};
  state_->deallocate(s, others, pointer);
}

void binned_heap::after_wait() {
  // Whoever holds the lock may be waiting for another stream.
  const std::unique_lock lock{state_->mutex, std::try_to_lock};
  if (lock) state_->release_surplus();
}

std::size_t binned_heap::trim() {
  const std::scoped_lock lock{state_->mutex};
  return state_->trim();
}

void binned_heap::set_idle_share(double share) {
  const std::scoped_lock lock{state_->mutex};
  state_->set_idle_share(share);
  state_->release_surplus();
}

heap_stats binned_heap::stats() const {
  const std::scoped_lock lock{state_->mutex};
  return state_->stats();
}

}  // namespace bykey
