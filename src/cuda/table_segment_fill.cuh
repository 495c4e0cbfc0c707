// Putting a partition's rows into its segment, in shared memory.
//
// Rows are first dealt to their home buckets by a counter for each bucket, with no search and no
// retry. One thread a bucket then merges equal keys. Only the rows that found their home full go
// on, by the counters if they cannot have a twin and otherwise by probing. Where too many find
// their home full, or erasing has left holes, all rows probe.
#pragma once

#include "cuda/table_build.cuh"
#include "cuda/table_shared_segment.cuh"
#include "cuda/word_operations.cuh"

namespace bykey::detail::gpu {

enum class fill_result : std::uint8_t { done, out_of_slots, needs_order };

template <class Layout, bool Tagged>
class segment_filler {
  using word = typename Layout::word;
  using item = entry_of<Layout>;
  static constexpr unsigned slots = Layout::slots;
  static constexpr word empty = ~word{0};
  static constexpr unsigned most_buckets = shared_segment<Layout>::most_buckets;
  /// Enough at load 0.95, and what leaves room for three blocks on a multiprocessor.
  static constexpr unsigned most_spilled = 2048;
  /// A bucket's tally counts from this bit up. Dealing stops before it could wrap.
  static constexpr unsigned count_shift = Layout::has_value_words ? slots : 0;
  static constexpr unsigned old_slot_bits = (1U << count_shift) - 1;
  static_assert(slots + most_spilled + tile_threads < 1U << (16 - count_shift));

 public:
  struct storage {
    shared_segment<Layout> segment;
    /// The items dealt to each bucket. Below that, in a map, is a bit for each slot that was in use
    /// before, and that no row has assigned to since.
    bucket_fields<std::uint16_t, most_buckets> tallies;
    /// The items that found their home bucket full.
    std::uint16_t spilled[most_spilled];
    std::uint32_t spilled_count, doubtful_count, inserted, empty_slots;
    /// In the tagged run: the best claim to each slot's value. Lower is better.
    std::uint32_t claims[Tagged ? most_buckets * slots : 1];
  };

  __device__ segment_filler(const build_job& job, storage& shared, std::uint32_t segment)
      : job_{job},
        shared_{shared},
        table_{shared.segment},
        segment_{segment},
        mask_{job.table.segment_mask},
        count_{job.fine.sizes[segment]},
        items_{static_cast<const item*>(job.fine.entries) + job.fine.start(segment)} {}

  /// The whole block calls it.
  __device__ fill_result fill(bool was_empty, bool crowded) {
    constexpr unsigned line_items = 128 / sizeof(item);
    if (threadIdx.x * line_items < count_) prefetch(items_ + threadIdx.x * line_items);
    if (Tagged && threadIdx.x * 32 < count_) prefetch(tags() + threadIdx.x * 32);

    has_holes_ = job_.table.state->has_holes != 0 && !was_empty;
    load(was_empty);
    probing_count_ = count_;
    all_probe_ = __syncthreads_or(crowded) != 0 || has_holes_ || count_ > (mask_ + 1) * slots;
    if (!all_probe_ && !deal()) {
      if (threadIdx.x == 0) job_.flags->crowded = 1;
      all_probe_ = true;
      inserted_ = 0;
      __syncthreads();
      load(was_empty);
      __syncthreads();
    }
    probe_items();

    const std::uint32_t warp_inserted = __reduce_add_sync(all_lanes, inserted_);
    if (threadIdx.x % warp_size == 0) atomicAdd(&shared_.inserted, warp_inserted);
    if (__syncthreads_or(out_of_slots_ || saw_duplicate_) == 0) return fill_result::done;
    return __syncthreads_or(out_of_slots_) != 0 ? fill_result::out_of_slots
                                                : fill_result::needs_order;
  }

  /// Ends a tagged fill: the items that probed have only made their claims so far.
  __device__ void write_winners() const {
    for (std::uint32_t n = threadIdx.x; n < probing_count_; n += tile_threads) {
      const item one = items_[probing_index(n)];
      const std::uint32_t claim = claim_of(probing_index(n));
      probe at = start(one.words[0]);
      std::uint32_t matches = 0;
      while ((matches = table_.scan(at.bucket, one.words[0]).matches) == 0) advance(at);
      const unsigned slot = lowest_bit(matches);
      if (claim_at(at.bucket, slot) == claim) table_.value(at.bucket, slot) = one.words[1];
    }
  }

  template <class Visit>
  __device__ void for_my_buckets(const Visit& visit) const {
    for (std::uint32_t bucket = threadIdx.x; bucket <= mask_; bucket += tile_threads) visit(bucket);
  }

 private:
  __device__ std::uint32_t& claim_at(std::uint32_t bucket, unsigned slot) const {
    return shared_.claims[slot * most_buckets + bucket];
  }
  __device__ const std::uint32_t* tags() const {
    return job_.fine.tags + job_.fine.start(segment_);
  }
  __device__ std::uint32_t claim_of(std::uint32_t index) const {
    if (!Tagged) return 0;
    const std::uint32_t row = tags()[index];
    return job_.batch.action == on_present::keep ? row + 1 : ~row - 1;
  }

  __device__ void load(bool was_empty) const {
    table_.load(job_.table, segment_, was_empty);
    for (std::uint32_t i = threadIdx.x; i <= mask_ / 2; i += tile_threads) {
      shared_.tallies.words[i] = 0;
    }
    if (threadIdx.x == 0) {
      shared_.spilled_count = shared_.doubtful_count = shared_.inserted = shared_.empty_slots = 0;
    }
    if (was_empty && !Tagged && job_.batch.action != on_present::apply) return;
    __syncthreads();
    for_my_buckets([&](std::uint32_t bucket) {
      const std::uint32_t empties = was_empty ? (1U << slots) - 1 : table_.scan(bucket, 0).empties;
      shared_.tallies[bucket] =
          (slots - __popc(empties)) << count_shift | (~empties & old_slot_bits);
#pragma unroll
      for (unsigned slot = 0; slot < slots; ++slot) {
        if ((empties >> slot & 1) != 0) {
          reset_value(bucket, slot);
        } else if constexpr (Tagged) {
          claim_at(bucket, slot) = job_.batch.action == on_present::keep ? 0 : ~0U;
        }
      }
    });
  }

  /// Makes an empty slot ready for whichever of several equal keys comes first.
  __device__ void reset_value(std::uint32_t bucket, unsigned slot) const {
    if constexpr (Tagged) {
      claim_at(bucket, slot) = ~0U;
    } else if constexpr (Layout::has_value_words) {
      if (job_.batch.action != on_present::apply) return;
      table_.value(bucket, slot) = identity_of<word>(job_.batch.combine.native);
    }
  }

  struct probe {
    std::uint32_t hash, bucket, visited;
  };
  __device__ probe start(word key) const {
    const std::uint32_t hash = hash_word(key, job_.table.seed);
    return {hash, scale(hash, job_.table.bucket_count) & mask_, 0};
  }
  /// Returns whether the segment has a bucket left to visit.
  __device__ bool advance(probe& at) const {
    at.bucket = (at.bucket + probe_stride<typename Layout::probing>(at.hash)) & mask_;
    return ++at.visited <= mask_;
  }

  /// The bucket is full if this is `slots` or more.
  __device__ unsigned ask_for_slot(std::uint32_t bucket) const {
    return shared_.tallies.add(bucket, 1U << count_shift) >> count_shift;
  }
  __device__ void fill_slot(std::uint32_t bucket, unsigned slot, const item& one,
                            std::uint32_t claim) {
    ++inserted_;
    if constexpr (Layout::has_value_words) table_.value(bucket, slot) = one.words[1];
    if constexpr (Tagged) claim_at(bucket, slot) = claim;
  }

  /// Returns false, and leaves the segment in disorder, if too many items found their home full.
  __device__ bool deal() {
    constexpr unsigned at_once = 4;
    std::uint32_t end = count_;
    for (std::uint32_t first = threadIdx.x; first < end; first += at_once * tile_threads) {
      item mine[at_once];
      std::uint32_t claims[at_once];
#pragma unroll
      for (unsigned j = 0; j < at_once; ++j) {
        const std::uint32_t index = min(first + j * tile_threads, count_ - 1);
        mine[j] = items_[index];
        claims[j] = claim_of(index);
      }
#pragma unroll
      for (unsigned j = 0; j < at_once; ++j) {
        if (first + j * tile_threads >= end) break;
        const std::uint32_t bucket = start(mine[j].words[0]).bucket;
        if (const unsigned slot = ask_for_slot(bucket); slot < slots) {
          table_.key(bucket, slot) = mine[j].words[0];
          fill_slot(bucket, slot, mine[j], claims[j]);
        } else if (const unsigned n = atomicAdd(&shared_.spilled_count, 1); n < most_spilled) {
          shared_.spilled[n] = first + j * tile_threads;
        } else {
          end = 0;
        }
      }
    }
    if (__syncthreads_or(end == 0) != 0) return false;
    for_my_buckets([&](std::uint32_t bucket) {
      word keys[slots];
      table_.read_keys(bucket, keys);
      bool twins = false;
#pragma unroll
      for (unsigned j = 1; j < slots; ++j) {
        bool seen = false;
#pragma unroll
        for (unsigned i = 0; i < j; ++i) seen |= keys[i] == keys[j];
        twins |= seen && keys[j] != empty;
      }
      if (twins) merge_twins(bucket);
    });
    __syncthreads();
    probing_count_ = shared_.spilled_count;
    // A few are not worth another step.
    if (probing_count_ > tile_threads / 2) deal_spilled();
    return true;
  }

  /// An item is the first of its key to pass its home if its bit of that bucket's mark is still
  /// clear. Such items are dealt on with no search, and the others stay listed.
  __device__ void deal_spilled() {
    static_assert(most_spilled / tile_threads * 16 <= 64);
    std::uint64_t indexes = 0;
    unsigned left = 0;
    for (std::uint32_t n = threadIdx.x; n < probing_count_; n += tile_threads, ++left) {
      indexes = indexes << 16 | shared_.spilled[n];
    }
    item next = items_[indexes & 0xffff];
    __syncthreads();
    for (; left > 0; --left, indexes >>= 16) {
      const auto index = static_cast<std::uint16_t>(indexes);
      const item one = next;
      next = items_[indexes >> 16 & 0xffff];
      const std::uint32_t claim = claim_of(index);
      probe at = start(one.words[0]);
      const std::uint32_t bit = mark_bit(at.hash);
      const bucket_scan home = table_.scan(at.bucket, one.words[0]);
      if ((home.matches | home.empties) != 0 ||
          (table_.marks.set_bits(at.bucket, bit) & bit) != 0) {
        shared_.spilled[atomicAdd(&shared_.doubtful_count, 1)] = index;
        continue;
      }
      unsigned slot = slots;
      while (advance(at) && (slot = ask_for_slot(at.bucket)) >= slots) {
        table_.marks.set_bits(at.bucket, bit);
      }
      if (slot >= slots) {
        out_of_slots_ = true;
        break;
      }
      atomicExch(reinterpret_cast<cuda_word<word>*>(&table_.key(at.bucket, slot)), one.words[0]);
      fill_slot(at.bucket, slot, one, claim);
    }
    __syncthreads();
    probing_count_ = shared_.doubtful_count;
  }

  /// Folds each key of a bucket into its first copy, and closes the gaps.
  __device__ void merge_twins(std::uint32_t bucket) {
    unsigned kept = 1;
    for (unsigned slot = 1; slot < slots && table_.key(bucket, slot) != empty; ++slot) {
      const word key = table_.key(bucket, slot);
      unsigned target = 0;
      while (target < kept && table_.key(bucket, target) != key) ++target;
      const bool is_new = target == kept;
      if (is_new && kept++ == slot) continue;
      inserted_ -= is_new ? 0 : 1;
      table_.key(bucket, target) = key;
      table_.key(bucket, slot) = empty;
      if constexpr (Layout::has_value_words) {
        const std::uint32_t claim = Tagged ? claim_at(bucket, slot) : 0;
        if (Tagged && claim < claim_at(bucket, target)) {
          table_.value(bucket, target) = table_.value(bucket, slot);
        }
        take_value(bucket, target, is_new, table_.value(bucket, slot), claim);
        reset_value(bucket, slot);
      }
    }
    shared_.tallies[bucket] = kept << count_shift | (shared_.tallies[bucket] & old_slot_bits);
  }

  __device__ std::uint32_t probing_index(std::uint32_t n) const {
    return all_probe_ ? n : shared_.spilled[n];
  }

  /// Where erasing has left holes, a key may lie beyond a free slot. If so, start at its bucket.
  __device__ probe start_past_holes(word key) {
    const probe home = start(key);
    for (probe at = home; has_holes_;) {
      if (table_.scan(at.bucket, key).matches != 0) return at;
      if ((table_.marks.set_bits(at.bucket, 0) & mark_bit(at.hash)) == 0) break;
      if (advance(at)) continue;
      out_of_slots_ = true;
      break;
    }
    return home;
  }

  __device__ void probe_items() {
    if (threadIdx.x >= probing_count_) return;
    item next = items_[probing_index(threadIdx.x)];
    for (std::uint32_t n = threadIdx.x; n < probing_count_ && !out_of_slots_; n += tile_threads) {
      const item one = next;
      if (n + tile_threads < probing_count_) next = items_[probing_index(n + tile_threads)];
      probe_for(one, claim_of(probing_index(n)));
    }
  }

  __device__ void probe_for(const item& one, std::uint32_t claim) {
    const word key = one.words[0];
    for (probe at = start_past_holes(key);;) {
      bucket_scan seen = table_.scan(at.bucket, key);
      // A loop of its own, so that the lanes of a warp then make their claims together.
      for (; (seen.matches | seen.empties) == 0; seen = table_.scan(at.bucket, key)) {
        table_.marks.set_bits(at.bucket, mark_bit(at.hash));
        if (advance(at)) continue;
        out_of_slots_ = true;
        return;
      }
      const unsigned slot = lowest_bit(seen.matches != 0 ? seen.matches : seen.empties);
      const word before = seen.matches != 0
                              ? key
                              : atomic_compare_exchange(&table_.key(at.bucket, slot), empty, key);
      if (before != empty && before != key) continue;
      inserted_ += before == empty;
      if constexpr (Layout::has_value_words) {
        take_value(at.bucket, slot, before == empty, one.words[1], claim);
      }
      return;
    }
  }

  __device__ void take_value(std::uint32_t bucket, unsigned slot, bool is_new, word value,
                             std::uint32_t claim) {
    const on_present action = job_.batch.action;
    word& stored = table_.value(bucket, slot);
    if constexpr (Tagged) {
      atomicMin(&claim_at(bucket, slot), claim);
    } else if (action == on_present::apply) {
      apply_to_word(job_.batch.combine.native, &stored, value);
    } else if (action == on_present::keep) {
      if (is_new) stored = value;
      saw_duplicate_ |= job_.order_matters && !is_new && (shared_.tallies[bucket] >> slot & 1) == 0;
    } else {
      atomicExch(reinterpret_cast<cuda_word<word>*>(&stored), value);
      saw_duplicate_ |= job_.order_matters && !is_new &&
                        (shared_.tallies.clear_bits(bucket, 1U << slot) >> slot & 1) == 0;
    }
  }

  const build_job& job_;
  storage& shared_;
  shared_segment<Layout>& table_;
  std::uint32_t segment_, mask_, count_;
  const item* items_;
  std::uint32_t inserted_ = 0, probing_count_ = 0;
  bool has_holes_ = false, all_probe_ = false, out_of_slots_ = false, saw_duplicate_ = false;
};

}  // namespace bykey::detail::gpu
