#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>

#include <bykey/runtime/binned_heap.hpp>

#include "runtime/timeline.hpp"

namespace bykey::detail {

struct lane;
struct slab;

struct list_place {
  int bin = 0;
  int range = 0;
};

/// The record of a piece of a slab. It lies on the host; the heap never touches what it serves.
struct block {
  std::byte* address = nullptr;
  std::size_t size = 0;
  slab* home = nullptr;
  /// The neighbours in the slab.
  block* before = nullptr;
  block* after = nullptr;
  /// The neighbours in a free list. A taken block uses `next` for its chain in the address table.
  block* previous = nullptr;
  block* next = nullptr;
  list_place listed_at = {};
  /// Who may use a free block; null for a taken one.
  lane* owner = nullptr;
  /// A free block is idle once its owner's stream has passed this.
  timeline::epoch freed_in = 0;
  /// The graph in whose capture it was taken, if any.
  std::shared_ptr<timeline> graph;
};

/// Free blocks by size, as in TLSF: a bin for each power of two, cut into 16 equal ranges with a
/// list each. One mask marks the bins that hold a block and one for each bin marks its lists, so
/// two bit scans find a block that fits.
class free_lists {
 public:
  bool empty() const { return bin_mask_ == 0; }

  void insert(block* b) {
    const auto [bin, range] = b->listed_at = place_of(b->size);
    block*& head = heads_[bin][range];
    b->previous = nullptr;
    b->next = head;
    if (head != nullptr) head->previous = b;
    head = b;
    range_masks_[bin] |= 1U << range;
    bin_mask_ |= std::uint64_t{1} << bin;
  }

  void erase(block* b) {
    if (b->next != nullptr) b->next->previous = b->previous;
    if (b->previous != nullptr) {
      b->previous->next = b->next;
      return;
    }
    const auto [bin, range] = b->listed_at;
    heads_[bin][range] = b->next;
    if (b->next != nullptr) return;
    range_masks_[bin] &= ~(1U << range);
    if (range_masks_[bin] == 0) bin_mask_ &= ~(std::uint64_t{1} << bin);
  }

  /// One of the smallest blocks of at least `size` bytes, or null. Of the list for `size` itself,
  /// where some blocks are too small, it tries only the first.
  block* find(std::size_t size) const {
    auto [bin, range] = place_of(size);
    if (block* b = heads_[bin][range]; b != nullptr && b->size >= size) return b;
    std::uint32_t ranges = range_masks_[bin] & (~1U << range);
    if (ranges == 0) {
      const std::uint64_t bins = bin_mask_ & (~std::uint64_t{1} << bin);
      if (bins == 0) return nullptr;
      bin = std::countr_zero(bins);
      ranges = range_masks_[bin];
    }
    return heads_[bin][std::countr_zero(ranges)];
  }

  /// Visits the blocks from small to large. `visit` must not change the lists.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::uint64_t bins = bin_mask_; bins != 0; bins &= bins - 1) {
      for (block* head : heads_[std::countr_zero(bins)]) {
        for (block* b = head; b != nullptr; b = b->next) visit(b);
      }
    }
  }

 private:
  static constexpr int range_bits = 4;
  static constexpr int first_bin_bits = std::countr_zero(memory_resource::alignment);
  static constexpr std::size_t bin_count = *binned_heap::bin_of(~std::size_t{0}) + 1;
  static_assert(bin_count <= 64 && range_bits <= 5, "each mask is one word");
  static_assert(range_bits <= first_bin_bits, "place_of shifts by their difference");

  static list_place place_of(std::size_t size) {
    const int top_bit = 63 - __builtin_clzll(size);
    return {top_bit - first_bin_bits,
            static_cast<int>(size >> (top_bit - range_bits)) - (1 << range_bits)};
  }

  std::uint64_t bin_mask_ = 0;
  std::array<std::uint32_t, bin_count> range_masks_{};
  std::array<std::array<block*, 1 << range_bits>, bin_count> heads_{};
};

}  // namespace bykey::detail
