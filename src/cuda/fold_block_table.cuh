// A block's own groups, in shared memory.
//
// Keys are numbered as they come. The index holds only 16-bit numbers, so it can be mostly empty
// and no key is reserved. Keys and words lie in arrays by number. In a *dense* table a key's number
// is its distance from the lowest; there are no keys, and the index has a bit for each number,
// which is cleared when it comes into use.
#pragma once

#include "cuda/fold_device_table.cuh"

namespace bykey::detail::gpu {

/// Whether a block can keep only the lower half of a lane's words. The upper is that of its `flip`.
BYKEY_INLINE bool is_narrow(const lane& of, std::size_t rows) {
  return of.source == lane_source::one ||
         (of.op == fold_op::least && (of.source == lane_source::uint32 ||
                                      (of.source == lane_source::row && rows <= UINT32_MAX)));
}

/// Where the parts of a table lie, in bytes.
struct block_table_shape {
  /// The first keys to come are likely the most frequent. Each has several words in a lane, so that
  /// threads seldom meet on one.
  static constexpr unsigned hot_groups = 32;

  /// A power of two.
  std::uint32_t copies = 0;
  std::uint32_t slots = 0;
  std::uint32_t capacity = 0;
  std::uint32_t lane_starts[most_lanes] = {};
  std::uint32_t keys_start = 0;
  /// A bit for each lane.
  std::uint32_t narrow = 0;
  bool dense = false;

  block_table_shape() = default;
  block_table_shape(const fold_rows& rows, std::size_t bytes, unsigned threads, bool is_dense)
      : copies{threads / warp_size}, dense{is_dense} {
    std::uint32_t word_bytes = 0;
    for (std::uint32_t i = 0; i < rows.lane_count; ++i) {
      narrow |= is_narrow(rows.lanes[i], rows.count) ? 1U << i : 0;
      word_bytes += bytes_of(i);
    }
    // A hashed table has two and a half slots for each key.
    const std::uint32_t index_bytes = dense ? 1 : 5;
    const std::size_t room = (bytes - lane_words() * word_bytes - sizeof(std::uint64_t)) /
                             (index_bytes + word_bytes + (dense ? 0 : rows.key_bytes()));
    capacity = static_cast<std::uint32_t>(std::min<std::size_t>(room, 0x7800) / 16 * 16);
    slots = capacity * index_bytes / 2;
    keys_start = capacity * index_bytes;
    for (std::uint32_t i = 0; i < rows.lane_count; ++i) {
      lane_starts[i] = std::exchange(keys_start, keys_start + bytes_of(i) * lane_words());
    }
  }

  BYKEY_INLINE std::uint32_t bytes_of(unsigned lane) const {
    return (narrow >> lane & 1) != 0 ? 4 : 8;
  }
  BYKEY_INLINE std::uint32_t lane_words() const { return capacity + (hot_groups + 1) * copies; }
};

template <class Key>
class block_table {
 public:
  /// A key that once finds the table full always does, so it is never in both tables.
  static constexpr std::uint32_t no_room = 0x7ffe;

  /// Called by the whole block, which must then synchronize. `low` is for a dense table.
  __device__ block_table(const block_table_shape& shape, const fold_rows& rows, const Key& low,
                         std::uint32_t& count)
      : shape_{shape}, rows_{rows}, low_{low}, count_{count} {
    const auto fill = [](std::uint32_t start, std::uint32_t bytes, std::uint32_t word) {
      for (unsigned i = threadIdx.x; i < bytes / 16; i += blockDim.x) {
        at<uint4>(start)[i] = {word, word, word, word};
      }
    };
    fill(0, 2 * shape.slots, ~0U);
    for (unsigned lane = 0; lane < rows.lane_count; ++lane) {
      fill(shape.lane_starts[lane], shape.bytes_of(lane) * shape.lane_words(),
           static_cast<std::uint32_t>(identity_of(rows.lanes[lane].op)));
    }
    if (threadIdx.x == 0) count = 0;
  }

  __device__ bool is_dense() const { return shape_.dense; }
  /// All numbers in use are below this.
  __device__ std::uint32_t size() const {
    return is_dense() ? shape_.capacity : min(count_, shape_.capacity);
  }
  __device__ bool has(std::uint32_t number) const { return !is_dense() || is_used(number); }
  __device__ Key key(std::uint32_t number) const {
    return is_dense() ? low_ + number : keys()[number];
  }

  /// The partitions took the upper bits of `hash`.
  __device__ std::uint32_t home_of(std::uint32_t hash) const {
    return __umulhi(hash * 0x2545F491U, shape_.slots);
  }
  __device__ std::uint32_t after(std::uint32_t slot) const {
    return slot + 1 < shape_.slots ? slot + 1 : 0;
  }
  /// Whether the key is in this slot. Takes no branch, so that several looks overlap.
  __device__ bool look(Key key, std::uint32_t slot, std::uint32_t& number) const {
    number = atomic_load(at<std::uint16_t>(0) + slot);
    return (atomic_load(keys() + min(number, shape_.capacity)) == key) & (number < shape_.capacity);
  }
  /// The same for a dense table.
  __device__ bool look_densely(Key key, std::uint32_t& number) const {
    number =
        key - low_ < shape_.capacity ? static_cast<std::uint32_t>(key - low_) : shape_.capacity;
    return is_used(number);
  }
  /// Adds the key if it is absent. A whole warp calls, and a thread without a key gets `no_room`.
  __device__ std::uint32_t number_of(Key key, std::uint32_t slot, bool has_key) const {
    std::uint32_t number = no_room;
    if (is_dense()) {
      if (!has_key || key - low_ >= shape_.capacity) return no_room;
      if (!look_densely(key, number))
        atomicAnd(at<std::uint32_t>(0) + number / 32, ~(1U << number % 32));
      return number;
    }
    for (bool seeking = has_key; __any_sync(all_lanes, seeking);) {
      if (!seeking) continue;
      if (look(key, slot, number) || number == no_room) {
        seeking = false;
      } else if (number < shape_.capacity) {
        slot = after(slot);
      } else if (number == vacant && claim(slot)) {
        number = atomicAdd(&count_, 1);
        if (number < shape_.capacity) {
          atomicExch(reinterpret_cast<cuda_word<Key>*>(keys() + number), key);
          __threadfence_block();
        } else {
          number = no_room;
        }
        atomicXor(pair_of(slot), (claimed ^ number) << shift_of(slot));
        seeking = false;
      }
    }
    return number;
  }

  /// Where this thread folds the words of a group. What has no room goes where nothing reads it.
  __device__ std::uint32_t place_of(std::uint32_t number) const {
    const std::uint32_t copy = shape_.capacity + (threadIdx.x & (shape_.copies - 1));
    return number < shape_.hot_groups ? copy + number * shape_.copies
                                      : min(number, copy + shape_.hot_groups * shape_.copies);
  }

  template <unsigned Count>
  __device__ void fold(fold_op op, unsigned lane, const std::uint32_t (&places)[Count],
                       const std::uint64_t (&words)[Count]) const {
    auto* lows = at<std::uint32_t>(shape_.lane_starts[lane]);
    if (op != fold_op::add_real && shape_.bytes_of(lane) == 4) {
#pragma unroll
      for (unsigned j = 0; j < Count; ++j) {
        const auto low = static_cast<std::uint32_t>(words[j]);
        op == fold_op::add ? atomicAdd(lows + places[j], low) : atomicMin(lows + places[j], low);
      }
      return;
    }
    if (op != fold_op::add) {
#pragma unroll
      for (unsigned j = 0; j < Count; ++j) {
        if (places[j] >= shape_.lane_words() - shape_.copies) continue;
        fold_atomically(op, at<std::uint64_t>(shape_.lane_starts[lane]) + places[j], words[j]);
      }
      return;
    }
    // Shared memory has no 64-bit addition. The upper halves seldom change, and lie apart so that
    // the lower ones use all banks.
    std::uint32_t highs[Count];
    std::uint32_t any_high = 0;
#pragma unroll
    for (unsigned j = 0; j < Count; ++j) {
      const std::uint32_t before =
          atomicAdd(lows + places[j], static_cast<std::uint32_t>(words[j]));
      any_high |= highs[j] = static_cast<std::uint32_t>((words[j] + before) >> 32);
    }
    if (any_high == 0) return;
#pragma unroll
    for (unsigned j = 0; j < Count; ++j) {
      if (highs[j] != 0) atomicAdd(lows + shape_.lane_words() + places[j], highs[j]);
    }
  }

  /// After a synchronization: what a group has come to.
  __device__ std::uint64_t total(unsigned lane, std::uint32_t number) const {
    std::uint64_t total = word(lane, number);
#pragma unroll 1
    for (unsigned i = 0; number < shape_.hot_groups && i < shape_.copies; ++i) {
      const std::uint32_t copy = number * shape_.copies + ((number + i) & (shape_.copies - 1));
      total = combine(rows_.lanes[lane].op, total, word(lane, shape_.capacity + copy));
    }
    return total;
  }

 private:
  /// No other content of a slot has the highest bit.
  static constexpr std::uint32_t vacant = 0xffff;
  static constexpr std::uint32_t claimed = 0x7fff;

  template <class T>
  __device__ static T* at(std::uint32_t bytes) {
    extern __shared__ uint4 dynamic_shared[];
    return reinterpret_cast<T*>(reinterpret_cast<std::byte*>(dynamic_shared) + bytes);
  }
  // There are no atomics on 16 bits, but a claim only clears a bit of `vacant`.
  __device__ std::uint32_t* pair_of(std::uint32_t slot) const {
    return at<std::uint32_t>(0) + slot / 2;
  }
  __device__ static unsigned shift_of(std::uint32_t slot) { return slot % 2 * 16; }
  __device__ bool claim(std::uint32_t slot) const {
    return atomicAnd(pair_of(slot), ~((vacant ^ claimed) << shift_of(slot))) >> shift_of(slot) &
           (vacant ^ claimed);
  }

  __device__ bool is_used(std::uint32_t number) const {
    return (at<std::uint32_t>(0)[number / 32] >> number % 32 & 1) == 0;
  }
  __device__ Key* keys() const { return at<Key>(shape_.keys_start); }

  __device__ std::uint64_t word(unsigned lane, std::uint32_t place) const {
    const std::uint32_t start = shape_.lane_starts[lane];
    const std::uint32_t* lows = at<std::uint32_t>(start);
    if (shape_.bytes_of(lane) == 4) return rows_.lanes[lane].flip >> 32 << 32 | lows[place];
    if (rows_.lanes[lane].op != fold_op::add) return at<std::uint64_t>(start)[place];
    return std::uint64_t{lows[shape_.lane_words() + place]} << 32 | lows[place];
  }

  const block_table_shape& shape_;
  const fold_rows& rows_;
  const Key& low_;
  std::uint32_t& count_;
};

}  // namespace bykey::detail::gpu
