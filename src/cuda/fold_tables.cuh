// The two tables that rows are folded into: a block's own, and one for the whole GPU that takes
// what a block's cannot hold, and the groups that several blocks share.
#pragma once

#include <bykey/core/hash.hpp>
#include <bykey/cuda/launch.cuh>

#include "core/fold_job.hpp"

namespace bykey::detail::gpu {

/// What the host reads after a fold.
struct fold_status {
  /// The groups that were found, even those for which the output had no room.
  std::uint64_t size;
  std::uint32_t failed;
};

__device__ inline void fold_atomically(fold_op op, std::uint64_t* target, std::uint64_t word) {
  if (op == fold_op::add) {
    atomic_add(target, word);
  } else if (op == fold_op::add_real) {
    atomicAdd(reinterpret_cast<double*>(target), real_of(word));
  } else if (word < atomic_load(target)) {
    atomicMin(reinterpret_cast<unsigned long long*>(target), word);
  }
}

/// Linear probing in device memory. A key of all ones marks an empty slot, and that key itself
/// lives in one more slot at the end, as 0.
template <class Key>
struct device_table {
  static constexpr Key empty = ~Key{0};
  static constexpr std::size_t no_slot = ~std::size_t{0};

  Key* keys;
  /// Lane after lane.
  std::uint64_t* words;
  std::size_t slots;
  std::uint64_t seed;
  fold_status* status;

  __device__ std::uint64_t* word(unsigned lane, std::size_t slot) const {
    return words + lane * (slots + 1) + slot;
  }

  /// Fails the fold if the table proves too small.
  __device__ std::size_t slot_of(Key key) const {
    if (key == empty) {
      atomic_store(keys + slots, 0);
      return slots;
    }
    constexpr unsigned most_probes = 256;
    std::size_t slot = __umul64hi(mix(key ^ seed), slots);
    for (unsigned probe = 1; probe < most_probes; ++probe, slot = slot + 1 < slots ? slot + 1 : 0) {
      Key seen = atomic_load(keys + slot);
      if (seen == empty) seen = atomic_compare_exchange(keys + slot, empty, key);
      if (seen == empty || seen == key) return slot;
      if (probe % 16 == 0 && atomic_load(&status->failed) != 0) return no_slot;
    }
    atomic_store(&status->failed, 1);
    return no_slot;
  }
};

/// The size of a block's table.
struct block_table_shape {
  static constexpr unsigned threads = 512;
  /// Two blocks fit a multiprocessor of an H100, and one fits any.
  static constexpr std::size_t most_bytes = 94 << 10;
  /// The first keys to come are likely the most frequent. Each has several words in a lane, so that
  /// threads seldom meet on one.
  static constexpr unsigned hot_groups = 32;
  static constexpr unsigned copies = 16;

  std::uint32_t slot_bits;
  std::uint32_t capacity;

  explicit block_table_shape(const fold_rows& rows) : slot_bits{rows.lane_count <= 1 ? 14U : 13U} {
    const std::size_t word_bytes = 8 * rows.lane_count;
    const std::size_t room = most_bytes - 2 * slots() - (hot_groups + 1) * copies * word_bytes;
    capacity = std::min<std::size_t>(room / (rows.key_bytes + word_bytes) - 1, slots() / 2);
  }

  BYKEY_INLINE std::uint32_t slots() const { return 1U << slot_bits; }
  BYKEY_INLINE std::uint32_t lane_words() const { return capacity + (hot_groups + 1) * copies; }
};

/// Numbers keys as they come. The index holds only 16-bit numbers, so it can be mostly empty and no
/// key is reserved. Keys and words lie in arrays by number.
template <class Key>
class block_table : block_table_shape {
 public:
  /// A key that once finds the table full always does, so it is never in both tables.
  static constexpr std::uint32_t no_room = 0xfffd;

  /// Called by the whole block, which must then synchronize.
  __device__ block_table(block_table_shape shape, const fold_rows& rows, std::uint32_t& count)
      : block_table_shape{shape}, rows_{rows}, count_{count} {
    extern __shared__ uint4 dynamic_shared[];
    index_ = reinterpret_cast<std::uint16_t*>(dynamic_shared);
    words_ = reinterpret_cast<std::uint64_t*>(index_ + slots());
    keys_ = reinterpret_cast<Key*>(words_ + rows.lane_count * lane_words());
    for (unsigned i = threadIdx.x; i < slots() / 8; i += threads) {
      dynamic_shared[i] = {~0U, ~0U, ~0U, ~0U};
    }
    for (unsigned lane = 0; lane < rows.lane_count; ++lane) {
      const std::uint64_t identity = identity_of(rows.lanes[lane].op);
      for (unsigned i = threadIdx.x; i < lane_words(); i += threads) {
        words_[lane * lane_words() + i] = identity;
      }
    }
    if (threadIdx.x == 0) count = 0;
  }

  __device__ std::uint32_t size() const { return min(count_, capacity); }
  __device__ Key key(std::uint32_t number) const { return keys_[number]; }

  /// The partitions took the upper bits of `hash`.
  __device__ std::uint32_t home_of(std::uint32_t hash) const {
    return hash * 0x2545F491U >> (32 - slot_bits);
  }
  /// Whether the key is in this slot. Takes no branch, so that several looks overlap.
  __device__ bool look(Key key, std::uint32_t slot, std::uint32_t& number) const {
    number = atomic_load(index_ + slot);
    return (atomic_load(keys_ + min(number, capacity)) == key) & (number < capacity);
  }
  /// Adds the key if it is absent. A whole warp calls, and a thread without a key gets `no_room`.
  __device__ std::uint32_t number_of(Key key, std::uint32_t slot, bool has_key) const {
    std::uint32_t number = no_room;
    for (bool seeking = has_key; __any_sync(all_lanes, seeking);) {
      if (!seeking) continue;
      if (look(key, slot, number) || number == no_room) {
        seeking = false;
      } else if (number < capacity) {
        slot = (slot + 1) & (slots() - 1);
      } else if (number == vacant && atomicCAS(index_ + slot, vacant, claimed) == vacant) {
        number = atomicAdd(&count_, 1);
        if (number < capacity) {
          keys_[number] = key;
          __threadfence_block();
        } else {
          number = no_room;
        }
        atomic_store(index_ + slot, number);
        seeking = false;
      }
    }
    return number;
  }

  /// Where this thread folds the words of a group.
  __device__ std::uint32_t place_of(std::uint32_t number) const {
    return number < hot_groups ? capacity + number * copies + threadIdx.x % copies : number;
  }

  /// Leaves out the words whose place is `no_room`.
  template <unsigned Count>
  __device__ void fold(fold_op op, unsigned lane, const std::uint32_t (&places)[Count],
                       const std::uint64_t (&words)[Count]) const {
    std::uint64_t* targets = words_ + lane * lane_words();
    if (op != fold_op::add) {
#pragma unroll
      for (unsigned j = 0; j < Count; ++j) {
        if (places[j] != no_room) fold_atomically(op, targets + places[j], words[j]);
      }
      return;
    }
    // Shared memory has no 64-bit addition, and the upper half seldom changes.
    auto* halves = reinterpret_cast<std::uint32_t*>(targets);
    std::uint32_t highs[Count];
    std::uint32_t any_high = 0;
#pragma unroll
    for (unsigned j = 0; j < Count; ++j) {
      const auto low = static_cast<std::uint32_t>(words[j]);
      // A row that is left out adds to a word that nothing reads.
      const std::uint32_t before = atomicAdd(halves + 2 * min(places[j], spare_place()), low);
      any_high |= highs[j] = static_cast<std::uint32_t>((words[j] + before) >> 32);
    }
    if (any_high == 0) return;
#pragma unroll
    for (unsigned j = 0; j < Count; ++j) {
      if (highs[j] != 0) atomicAdd(halves + 2 * min(places[j], spare_place()) + 1, highs[j]);
    }
  }

  /// After a synchronization: what a group has come to.
  __device__ std::uint64_t total(unsigned lane, std::uint32_t number) const {
    const std::uint64_t* words = words_ + lane * lane_words();
    std::uint64_t total = words[number];
    for (unsigned i = 0; number < hot_groups && i < copies; ++i) {
      total = combine(rows_.lanes[lane].op, total,
                      words[capacity + number * copies + (number + i) % copies]);
    }
    return total;
  }

 private:
  static constexpr std::uint16_t vacant = 0xffff;
  static constexpr std::uint16_t claimed = 0xfffe;

  __device__ std::uint32_t spare_place() const {
    return capacity + hot_groups * copies + threadIdx.x % copies;
  }

  const fold_rows& rows_;
  std::uint32_t& count_;
  std::uint16_t* index_;
  std::uint64_t* words_;
  Key* keys_;
};

}  // namespace bykey::detail::gpu
