// Building one segment of a table in shared memory; see table_build.cuh.
//
// Rows are first dealt to their home buckets by a counter for each bucket, with no search and no
// retry. One thread a bucket then merges equal keys. Only the rows that found their home full go
// on to probe. Where too many do, or erasing has left holes, all rows probe.
#pragma once

#include "cuda/table_build.cuh"
#include "cuda/table_shared_segment.cuh"
#include "cuda/word_operations.cuh"

namespace bykey::detail::gpu {

template <class Layout, bool Tagged>
class segment_builder {
  using word = typename Layout::word;
  using item = entry_of<Layout>;
  static constexpr unsigned slots = Layout::slots;
  static constexpr word empty = ~word{0};
  static constexpr unsigned most_buckets = shared_segment<Layout>::most_buckets;
  /// Enough at load 0.95, and what leaves room for three blocks on a multiprocessor.
  static constexpr unsigned most_spilled = 2048;

 public:
  struct storage {
    shared_segment<Layout> segment;
    /// A bit for each slot that was in use before, and that no row has assigned to since.
    bucket_bytes<most_buckets> old_slots;
    bucket_bytes<most_buckets> dealt;
    /// The items that found their home bucket full.
    std::uint16_t spilled[most_spilled];
    std::uint32_t spilled_count, inserted, empty_slots;
    /// In the tagged run: the best claim to each slot's value. Lower is better.
    std::uint32_t claims[Tagged ? most_buckets * slots : 1];
  };

  __device__ segment_builder(const build_job& job, storage& shared, std::uint32_t segment)
      : job_{job},
        shared_{shared},
        table_{shared.segment},
        segment_{segment},
        mask_{job.table.segment_mask},
        count_{job.fine.sizes[segment]},
        items_{static_cast<const item*>(job.fine.entries) + job.fine.start(segment)} {}

  __device__ void run() {
    const build_flags flags = *job_.flags;
    const bool was_empty = flags.table_was_empty != 0;
    has_holes_ = job_.table.state->has_holes != 0 && !was_empty;
    if (job_.coarse.overflowed(segment_ >> job_.shift) || count_ > job_.fine.capacity) {
      return settle(segment_status::left);
    }
    // Once one segment needs the tagged run, most will, and a plain attempt is wasted.
    if (!Tagged && __syncthreads_or(flags.any_duplicates) != 0) {
      return settle(segment_status::has_duplicates);
    }
    if (count_ == 0) return settle(segment_status::built);
    constexpr unsigned line_items = 128 / sizeof(item);
    if (threadIdx.x * line_items < count_) prefetch(items_ + threadIdx.x * line_items);
    if (Tagged && threadIdx.x * 32 < count_) prefetch(tags() + threadIdx.x * 32);

    load(was_empty);
    all_probe_ = __syncthreads_or(flags.crowded) != 0 || has_holes_ || count_ > (mask_ + 1) * slots;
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
    if (__syncthreads_or(out_of_slots_ || saw_duplicate_) != 0) {
      const bool full = __syncthreads_or(out_of_slots_) != 0;
      return settle(full ? segment_status::left : segment_status::has_duplicates);
    }
    if (flags.has_room_for_all == 0 && !reserve(shared_.inserted)) {
      return settle(segment_status::left);
    }
    if constexpr (Tagged) {
      write_winners();
      __syncthreads();
    }
    table_.store(job_.table, segment_);
    if (threadIdx.x == 0) count(shared_.inserted, flags.has_room_for_all == 0);
    settle(segment_status::built);
  }

 private:
  template <class Visit>
  __device__ void for_my_buckets(const Visit& visit) const {
    for (std::uint32_t bucket = threadIdx.x; bucket <= mask_; bucket += tile_threads) visit(bucket);
  }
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
    if (threadIdx.x <= mask_ / 4) {
      shared_.old_slots.words[threadIdx.x] = shared_.dealt.words[threadIdx.x] = 0;
    }
    if (threadIdx.x == 0) shared_.spilled_count = shared_.inserted = shared_.empty_slots = 0;
    if (was_empty && !Tagged && job_.batch.action != on_present::apply) return;
    __syncthreads();
    for_my_buckets([&](std::uint32_t bucket) {
      const std::uint32_t empties = was_empty ? (1U << slots) - 1 : table_.scan(bucket, 0).empties;
      shared_.old_slots[bucket] = static_cast<std::uint8_t>(~empties);
      shared_.dealt[bucket] = slots - __popc(empties);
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

  /// Returns false, and leaves the segment in disorder, if too many items found their home full.
  __device__ bool deal() {
    constexpr unsigned at_once = 4;
    bool counter_may_wrap = false;
    for (std::uint32_t first = threadIdx.x; first < count_; first += at_once * tile_threads) {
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
        if (first + j * tile_threads >= count_) break;
        const std::uint32_t bucket = start(mine[j].words[0]).bucket;
        const unsigned slot = shared_.dealt.increment(bucket);
        if (slot < slots) {
          ++inserted_;
          table_.key(bucket, slot) = mine[j].words[0];
          if constexpr (Layout::has_value_words) table_.value(bucket, slot) = mine[j].words[1];
          if constexpr (Tagged) claim_at(bucket, slot) = claims[j];
        } else {
          counter_may_wrap |= slot >= 128;
          shared_.spilled[atomicAdd(&shared_.spilled_count, 1) % most_spilled] =
              first + j * tile_threads;
        }
      }
    }
    if (__syncthreads_or(counter_may_wrap) != 0 || shared_.spilled_count > most_spilled)
      return false;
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
    return true;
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
  }

  __device__ std::uint32_t probing_count() const {
    return all_probe_ ? count_ : shared_.spilled_count;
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

  /// One flat loop: a lane takes its next item at once, not when the warp's longest probe ends.
  __device__ void probe_items() {
    const std::uint32_t count = probing_count();
    if (threadIdx.x >= count) return;
    const auto fetch = [&](std::uint32_t n) { return items_[probing_index(min(n, count - 1))]; };
    item current = fetch(threadIdx.x);
    item next = fetch(threadIdx.x + tile_threads);
    probe at = start_past_holes(current.words[0]);
    for (std::uint32_t n = threadIdx.x; n < count && !out_of_slots_;) {
      const word key = current.words[0];
      const bucket_scan seen = table_.scan(at.bucket, key);
      const std::uint32_t candidates = seen.matches != 0 ? seen.matches : seen.empties;
      bool placed = false;
      if (candidates == 0) {
        table_.marks.set_bits(at.bucket, mark_bit(at.hash));
        if (!advance(at)) out_of_slots_ = true;
      } else {
        const unsigned slot = lowest_bit(candidates);
        const word before = seen.matches != 0
                                ? key
                                : atomic_compare_exchange(&table_.key(at.bucket, slot), empty, key);
        placed = before == empty || before == key;
        inserted_ += before == empty;
        if constexpr (Layout::has_value_words) {
          if (placed) {
            take_value(at.bucket, slot, before == empty, current.words[1],
                       claim_of(probing_index(n)));
          }
        }
      }
      if (placed) {
        n += tile_threads;
        current = next;
        next = fetch(n + tile_threads);
        at = start_past_holes(current.words[0]);
      }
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
      saw_duplicate_ |=
          job_.order_matters && !is_new && (shared_.old_slots[bucket] >> slot & 1) == 0;
    } else {
      atomicExch(reinterpret_cast<cuda_word<word>*>(&stored), value);
      saw_duplicate_ |= job_.order_matters && !is_new &&
                        (shared_.old_slots.clear_bits(bucket, 1U << slot) >> slot & 1) == 0;
    }
  }

  /// The items that probed have only made their claims so far.
  __device__ void write_winners() const {
    for (std::uint32_t n = threadIdx.x; n < probing_count(); n += tile_threads) {
      const item one = items_[probing_index(n)];
      const std::uint32_t claim = claim_of(probing_index(n));
      probe at = start(one.words[0]);
      std::uint32_t matches = 0;
      while ((matches = table_.scan(at.bucket, one.words[0]).matches) == 0) advance(at);
      const unsigned slot = lowest_bit(matches);
      if (claim_at(at.bucket, slot) == claim) table_.value(at.bucket, slot) = one.words[1];
    }
  }

  /// Takes room for the new keys, unless the segment would be far fuller than its share: a batch
  /// that overfills the table must not use up the room in a few segments. The whole block calls it.
  __device__ bool reserve(std::uint32_t keys) const {
    if (keys == 0) return true;
    std::uint32_t mine = 0;
    for_my_buckets([&](std::uint32_t bucket) { mine += __popc(table_.scan(bucket, 0).empties); });
    atomicAdd(&shared_.empty_slots, mine);
    __syncthreads();
    const auto granted = [&] {
      const table_ref& table = job_.table;
      const std::uint64_t spare = table.slot_count() - min(table.size_limit, table.slot_count());
      if (shared_.empty_slots < spare / table.segment_count() * 3 / 4) return false;
      if (atomic_add(&table.state->reserved, keys) + keys <= table.size_limit) return true;
      atomic_subtract(&table.state->reserved, keys);
      return false;
    };
    return __syncthreads_or(threadIdx.x == 0 && granted()) != 0;
  }

  __device__ void count(std::uint32_t inserted, bool already_reserved) const {
    table_state& state = *job_.table.state;
    if (!already_reserved) atomic_add(&state.reserved, inserted);
    atomic_add(&state.size, inserted);
    atomic_add(&state.work.built_inserted, inserted);
    if (inserted != count_) atomic_add(&state.work.built_present, count_ - inserted);
  }

  __device__ void settle(segment_status status) const {
    if (threadIdx.x != 0) return;
    job_.statuses[segment_] = status;
    const bool is_final = status == segment_status::left || !job_.has_tagged_run;
    if (status != segment_status::built && is_final) job_.flags->any_left = 1;
    if (status == segment_status::has_duplicates) job_.flags->any_duplicates = 1;
  }

  const build_job& job_;
  storage& shared_;
  shared_segment<Layout>& table_;
  std::uint32_t segment_, mask_, count_;
  const item* items_;
  std::uint32_t inserted_ = 0;
  bool has_holes_ = false, all_probe_ = false, out_of_slots_ = false, saw_duplicate_ = false;
};

template <class Layout, bool Tagged>
__global__ void __launch_bounds__(tile_threads, Tagged ? 2 : 3)
    build_segments_kernel(const __grid_constant__ build_job job) {
  using builder = segment_builder<Layout, Tagged>;
  extern __shared__ uint4 dynamic_shared[];
  auto& shared = *reinterpret_cast<typename builder::storage*>(dynamic_shared);
  wait_for_earlier_kernel();
  if constexpr (Tagged) {
    if (!job.is_needed()) return;
    for (std::uint32_t segment = job.first_segment + blockIdx.x; segment < job.end_segment;
         segment += gridDim.x) {
      const bool wanted = job.first_run || job.statuses[segment] == segment_status::has_duplicates;
      __syncthreads();
      if (wanted) builder{job, shared, segment}.run();
    }
  } else {
    builder{job, shared, job.first_segment + blockIdx.x}.run();
  }
}

}  // namespace bykey::detail::gpu
