// Building one segment of a table in shared memory; see table_build.cuh.
#pragma once

#include "cuda/table_build.cuh"

namespace bykey::detail::gpu {

/// The value that leaves any other as it is.
template <class Word>
__device__ Word identity_of(word_operation which) {
  constexpr Word sign = Word{1} << (8 * sizeof(Word) - 1);
  using enum word_operation;
  if (which == add_float || which == signed_maximum) return sign;
  if (which == signed_minimum) return sign - 1;
  return which == unsigned_minimum ? ~Word{0} : 0;
}

template <class Word>
__device__ void apply_to_word(word_operation which, Word* stored, Word value) {
  using bits = cuda_word<Word>;
  using number = std::make_signed_t<bits>;
  using real = std::conditional_t<sizeof(Word) == 4, float, double>;
  auto* as_bits = reinterpret_cast<bits*>(stored);
  auto* as_number = reinterpret_cast<number*>(stored);
  using enum word_operation;
  switch (which) {
    case add: atomicAdd(as_bits, value); break;
    case add_float: atomicAdd(reinterpret_cast<real*>(stored), bit_cast<real>(value)); break;
    case signed_minimum: atomicMin(as_number, static_cast<number>(value)); break;
    case signed_maximum: atomicMax(as_number, static_cast<number>(value)); break;
    case unsigned_minimum: atomicMin(as_bits, value); break;
    case unsigned_maximum: atomicMax(as_bits, value); break;
    case none: break;
  }
}

template <class Layout, bool Tagged>
class segment_builder {
  using word = typename Layout::word;
  using item = entry_of<Layout>;
  static constexpr unsigned slots = Layout::slots;
  static constexpr word empty = ~word{0};
  static constexpr unsigned chunk_words = 16 / sizeof(word);
  static constexpr unsigned key_chunks = slots / chunk_words;
  static constexpr unsigned bucket_chunks = shape_of<Layout>.bytes() / 16;
  static constexpr unsigned most_buckets = segment_bytes / shape_of<Layout>.bytes();
  // The n-th 16 bytes of all buckets form a plane, so that random reads spread over every bank.
  // The padding does the same for whole buckets in order.
  static constexpr unsigned plane = most_buckets + 8 / bucket_chunks;

 public:
  struct storage {
    uint4 chunks[bucket_chunks * plane];
    std::uint8_t marks[most_buckets];
    /// A bit for each slot that was in use before, and that no row has assigned to since.
    std::uint8_t old_slots[most_buckets];
    /// In the tagged run: the best claim to each slot's value. Lower is better.
    std::uint32_t claims[Tagged ? most_buckets * slots : 1];
  };

  __device__ segment_builder(const build_job& job, storage& shared, std::uint32_t segment)
      : job_{job},
        shared_{shared},
        segment_{segment},
        mask_{job.table.segment_mask},
        count_{job.fine.sizes[segment]},
        items_{static_cast<const item*>(job.fine.entries) + job.fine.start(segment)} {}

  __device__ void run() {
    __shared__ std::uint32_t block_inserted;
    if (job_.coarse.overflowed(segment_ >> job_.shift) || count_ > job_.fine.capacity) {
      return settle(segment_status::left);
    }
    if (count_ == 0) return settle(segment_status::built);

    const item first[]{fetch(threadIdx.x), fetch(threadIdx.x + tile_threads),
                       fetch(threadIdx.x + 2 * tile_threads)};
    const bool was_empty = job_.flags->table_was_empty != 0;
    has_holes_ = !was_empty && job_.table.state->has_holes != 0;
    // Once one segment needs the tagged run, most will, and an untagged attempt is wasted.
    const bool give_way = !Tagged && atomic_load(&job_.flags->any_duplicates) != 0;
    if (threadIdx.x == 0) block_inserted = 0;
    if (__syncthreads_or(give_way) != 0) return settle(segment_status::has_duplicates);
    load(was_empty);
    __syncthreads();

    place_items(first);
    const std::uint32_t warp_inserted = __reduce_add_sync(all_lanes, inserted_);
    if (threadIdx.x % warp_size == 0) atomicAdd(&block_inserted, warp_inserted);
    if (__syncthreads_or(out_of_slots_ || saw_duplicate_) != 0) {
      const bool full = __syncthreads_or(out_of_slots_) != 0;
      return settle(full ? segment_status::left : segment_status::has_duplicates);
    }
    if (job_.flags->has_room_for_all == 0 && !reserve(block_inserted)) {
      return settle(segment_status::left);
    }
    if constexpr (Tagged) {
      write_winners();
      __syncthreads();
    }
    store();
    if (threadIdx.x == 0) count(block_inserted);
    settle(segment_status::built);
  }

 private:
  __device__ item fetch(std::uint32_t index) const { return items_[min(index, count_ - 1)]; }
  __device__ uint4* global_chunks() const {
    return reinterpret_cast<uint4*>(job_.table.buckets) + first_bucket() * bucket_chunks;
  }
  __device__ std::size_t first_bucket() const { return std::size_t{segment_} * (mask_ + 1); }
  __device__ uint4& shared_chunk(std::uint32_t index) const {
    return shared_.chunks[index % bucket_chunks * plane + index / bucket_chunks];
  }
  /// Words `slots` and up of a bucket are its values.
  __device__ word* word_at(std::uint32_t bucket, unsigned index) const {
    return reinterpret_cast<word*>(shared_.chunks + index / chunk_words * plane + bucket) +
           index % chunk_words;
  }

  __device__ bucket_scan scan(std::uint32_t bucket, word key) const {
    std::uint32_t bits[4 * key_chunks];
#pragma unroll
    for (unsigned c = 0; c < key_chunks; ++c) {
      const auto address = __cvta_generic_to_shared(shared_.chunks + c * plane + bucket);
      asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(bits[4 * c]), "=r"(bits[4 * c + 1]), "=r"(bits[4 * c + 2]),
                     "=r"(bits[4 * c + 3])
                   : "r"(static_cast<std::uint32_t>(address))
                   : "memory");
    }
    word seen[slots];
    memcpy(seen, bits, sizeof seen);
    return scan_words(seen, key);
  }

  __device__ void load(bool was_empty) const {
    const std::uint32_t chunks = (mask_ + 1) * bucket_chunks;
    const uint4* source = global_chunks();
    if (was_empty) {
      for (std::uint32_t i = threadIdx.x; i < chunks; i += tile_threads) {
        shared_chunk(i) = {~0U, ~0U, ~0U, ~0U};
      }
    } else {
#pragma unroll 8
      for (std::uint32_t i = threadIdx.x; i < chunks; i += tile_threads) {
        shared_chunk(i) = __ldcs(source + i);
      }
    }
    const auto* marks = reinterpret_cast<const std::uint32_t*>(job_.table.marks + first_bucket());
    for (std::uint32_t i = threadIdx.x; i < (mask_ + 1) / 4; i += tile_threads) {
      reinterpret_cast<std::uint32_t*>(shared_.marks)[i] = was_empty ? 0 : marks[i];
      reinterpret_cast<std::uint32_t*>(shared_.old_slots)[i] = 0;
    }
    if constexpr (Layout::has_value_words) {
      if (was_empty && !Tagged && job_.batch.action != on_present::apply) return;
      __syncthreads();
      for (std::uint32_t bucket = threadIdx.x; bucket <= mask_; bucket += tile_threads) {
        prepare_values(bucket);
      }
    }
  }

  __device__ void prepare_values(std::uint32_t bucket) const {
    const on_present action = job_.batch.action;
    const std::uint32_t empties = scan(bucket, 0).empties;
    shared_.old_slots[bucket] = static_cast<std::uint8_t>(~empties);
#pragma unroll
    for (unsigned slot = 0; slot < slots; ++slot) {
      const bool is_empty = (empties >> slot & 1) != 0;
      if constexpr (Tagged) {
        shared_.claims[slot * most_buckets + bucket] =
            is_empty || action != on_present::keep ? ~0U : 0;
      } else if (is_empty && action == on_present::apply) {
        *word_at(bucket, slots + slot) = identity_of<word>(job_.batch.combine.native);
      }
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

  /// Where erasing has left holes, a key may lie beyond a free slot. If so, start at its bucket.
  __device__ probe start_past_holes(word key) {
    const probe home = start(key);
    for (probe at = home; has_holes_;) {
      if (scan(at.bucket, key).matches != 0) return at;
      if ((atomic_load(shared_.marks + at.bucket) & mark_bit(at.hash)) == 0) break;
      if (advance(at)) continue;
      out_of_slots_ = true;
      break;
    }
    return home;
  }

  /// One flat loop: a lane takes its next item at once, not when the warp's longest probe ends.
  __device__ void place_items(const item (&first)[3]) {
    item current = first[0];
    item second = first[1];
    item third = first[2];
    probe at = start_past_holes(current.words[0]);
    for (std::uint32_t index = threadIdx.x; index < count_;) {
      const word key = current.words[0];
      const bucket_scan seen = scan(at.bucket, key);
      const std::uint32_t candidates = seen.matches != 0 ? seen.matches : seen.empties;
      if (candidates == 0) {
        atomic_set_bits(shared_.marks + at.bucket, mark_bit(at.hash));
        if (advance(at)) continue;
        out_of_slots_ = true;
        return;
      }
      const unsigned slot = lowest_bit(candidates);
      const word before =
          seen.matches != 0 ? key : atomic_compare_exchange(word_at(at.bucket, slot), empty, key);
      if (before != empty && before != key) continue;
      inserted_ += before == empty;
      if constexpr (Layout::has_value_words) {
        take_value(at.bucket, slot, before == empty, current.words[1], index);
      }
      index += tile_threads;
      current = second;
      second = third;
      third = fetch(index + 2 * tile_threads);
      at = start_past_holes(current.words[0]);
    }
  }

  __device__ std::uint32_t claim_of(std::uint32_t index) const {
    const std::uint32_t row = job_.fine.tags[job_.fine.start(segment_) + index];
    return job_.batch.action == on_present::keep ? row + 1 : ~row - 1;
  }

  __device__ void take_value(std::uint32_t bucket, unsigned slot, bool is_new, word value,
                             std::uint32_t index) {
    const on_present action = job_.batch.action;
    word* stored = word_at(bucket, slots + slot);
    if constexpr (Tagged) {
      atomicMin(shared_.claims + slot * most_buckets + bucket, claim_of(index));
    } else if (action == on_present::apply) {
      apply_to_word(job_.batch.combine.native, stored, value);
    } else if (is_new) {
      *stored = value;
    } else if (action == on_present::keep) {
      saw_duplicate_ |= job_.order_matters && (shared_.old_slots[bucket] >> slot & 1) == 0;
    } else {
      *stored = value;
      const std::uint32_t bit = 1U << (bucket % 4 * 8 + slot);
      auto* old_slots = reinterpret_cast<std::uint32_t*>(shared_.old_slots) + bucket / 4;
      saw_duplicate_ |= job_.order_matters && (atomicAnd(old_slots, ~bit) & bit) == 0;
    }
  }

  __device__ void write_winners() const {
#pragma unroll 2
    for (std::uint32_t index = threadIdx.x; index < count_; index += tile_threads) {
      const item one = items_[index];
      const std::uint32_t claim = claim_of(index);
      probe at = start(one.words[0]);
      std::uint32_t matches = 0;
      while ((matches = scan(at.bucket, one.words[0]).matches) == 0) advance(at);
      const unsigned slot = lowest_bit(matches);
      if (shared_.claims[slot * most_buckets + at.bucket] == claim) {
        *word_at(at.bucket, slots + slot) = one.words[1];
      }
    }
  }

  /// Takes room for the new keys, unless the segment would be far fuller than its share: a batch
  /// that overfills the table must not use up the room in a few segments. The whole block calls it.
  __device__ bool reserve(std::uint32_t keys) const {
    __shared__ std::uint32_t empty_slots;
    if (keys == 0) return true;
    if (threadIdx.x == 0) empty_slots = 0;
    __syncthreads();
    std::uint32_t mine = 0;
    for (std::uint32_t bucket = threadIdx.x; bucket <= mask_; bucket += tile_threads) {
      mine += __popc(scan(bucket, 0).empties);
    }
    atomicAdd(&empty_slots, mine);
    __syncthreads();
    const auto granted = [&] {
      const table_ref& table = job_.table;
      const std::uint64_t spare = table.slot_count() - min(table.size_limit, table.slot_count());
      if (empty_slots < spare / table.segment_count() * 3 / 4) return false;
      if (atomic_add(&table.state->reserved, keys) + keys <= table.size_limit) return true;
      atomic_subtract(&table.state->reserved, keys);
      return false;
    };
    return __syncthreads_or(threadIdx.x == 0 && granted()) != 0;
  }

  __device__ void count(std::uint32_t inserted) const {
    table_state& state = *job_.table.state;
    if (job_.flags->has_room_for_all != 0) atomic_add(&state.reserved, inserted);
    atomic_add(&state.size, inserted);
    atomic_add(&state.work.built_inserted, inserted);
    if (inserted != count_) atomic_add(&state.work.built_present, count_ - inserted);
  }

  __device__ void store() const {
    uint4* target = global_chunks();
#pragma unroll 4
    for (std::uint32_t i = threadIdx.x; i < (mask_ + 1) * bucket_chunks; i += tile_threads) {
      target[i] = shared_chunk(i);
    }
    auto* marks = reinterpret_cast<std::uint32_t*>(job_.table.marks + first_bucket());
    for (std::uint32_t i = threadIdx.x; i < (mask_ + 1) / 4; i += tile_threads) {
      marks[i] = reinterpret_cast<const std::uint32_t*>(shared_.marks)[i];
    }
  }

  __device__ void settle(segment_status status) const {
    if (threadIdx.x != 0) return;
    job_.statuses[segment_] = status;
    if (status == segment_status::left) job_.flags->any_left = 1;
    if (status == segment_status::has_duplicates) atomic_store(&job_.flags->any_duplicates, 1);
  }

  const build_job& job_;
  storage& shared_;
  std::uint32_t segment_, mask_, count_;
  const item* items_;
  std::uint32_t inserted_ = 0;
  bool has_holes_ = false, out_of_slots_ = false, saw_duplicate_ = false;
};

template <class Layout, bool Tagged>
__global__ void __launch_bounds__(tile_threads, Tagged ? 2 : 3)
    build_segments_kernel(const __grid_constant__ build_job job) {
  using builder = segment_builder<Layout, Tagged>;
  extern __shared__ uint4 dynamic_shared[];
  auto& shared = *reinterpret_cast<typename builder::storage*>(dynamic_shared);
  if constexpr (Tagged) {
    if (job.flags->any_duplicates == 0) return;
    for (std::uint32_t segment = job.first_segment + blockIdx.x; segment < job.end_segment;
         segment += gridDim.x) {
      const bool wanted = job.statuses[segment] == segment_status::has_duplicates;
      __syncthreads();
      if (wanted) builder{job, shared, segment}.run();
    }
  } else {
    builder{job, shared, job.first_segment + blockIdx.x}.run();
  }
}

}  // namespace bykey::detail::gpu
