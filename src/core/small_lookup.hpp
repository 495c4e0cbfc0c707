// An index of so few keys that it fits a block's shared memory or a core's own cache, and is built
// in less time than a table takes to set up.
//
// The keys stay where they are. A slot has 16 bits: the first row with some key, and two flags.
// Probing is linear, and at most a quarter of the slots are used. An empty slot names row 0, so a
// lookup can compare before it looks at the flags, and its one branch is seldom taken.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <bykey/core/hash.hpp>
#include <bykey/core/row_source.hpp>
#include <bykey/runtime/stream.hpp>

namespace bykey::detail {

/// On the GPU, as many as leave room for three blocks on a multiprocessor.
constexpr std::size_t most_small_keys(bool on_gpu) { return on_gpu ? 1 << 12 : 1 << 14; }

constexpr std::uint32_t small_slots_for(std::size_t keys) {
  constexpr std::size_t cheap_slots = 1 << 14;
  return std::bit_ceil(std::max(4 * keys, std::min(16 * keys, cheap_slots)));
}

template <class Key>
struct small_lookup {
  static constexpr std::uint16_t row_bits = 0x3fff;
  static constexpr std::uint16_t used = 0x4000;
  /// Another key has gone on from here.
  static constexpr std::uint16_t passed = 0x8000;
  static_assert(most_small_keys(false) <= row_bits + 1);

  /// At least one.
  const Key* keys;
  /// Zeros at first. Their number is a power of two.
  std::uint16_t* slots;
  std::uint32_t slot_count;
  std::uint64_t seed;

  /// Returns whether another row has the key. Inserts may race on the GPU alone.
  BYKEY_INLINE bool insert(std::uint16_t row) const {
    const Key key = keys[row];
    for (std::uint32_t at = home(key);;) {
      const std::uint16_t seen = atomic_load(slots + at);
      if (seen == 0) {
        if (replace(at, seen, used | row)) return false;
      } else if (keys[seen & row_bits] == key) {
        if ((seen & row_bits) < row || replace(at, seen, (seen & ~row_bits) | row)) return true;
      } else if ((seen & passed) != 0 || replace(at, seen, seen | passed)) {
        at = (at + 1) & (slot_count - 1);
      }
    }
  }

  /// The first row with the key, or -1.
  BYKEY_INLINE std::int32_t find(Key key) const {
    for (std::uint32_t at = home(key);; at = (at + 1) & (slot_count - 1)) {
      const std::int32_t seen = slots[at];
      const std::int32_t miss = -static_cast<std::int32_t>(keys[seen & row_bits] != key);
      if (__builtin_expect((seen & miss & passed) == 0, 1)) return (seen & row_bits) | miss;
    }
  }

 private:
  BYKEY_INLINE std::uint32_t home(Key key) const { return scale(hash_word(key, seed), slot_count); }

  BYKEY_INLINE bool replace(std::uint32_t at, [[maybe_unused]] std::uint16_t seen,
                            std::uint16_t wanted) const {
#ifdef __CUDA_ARCH__
    return atomicCAS(slots + at, seen, wanted) == seen;
#else
    slots[at] = wanted;
    return true;
#endif
  }
};

/// Lookups among a few keys of 4 or 8 bytes. One of the two outputs is set.
struct small_job {
  const void* keys;
  std::uint32_t key_count, key_bytes;
  std::uint64_t seed;
  const void* queries = nullptr;
  std::size_t query_count = 0;
  mutable_index_array rows = {};
  flag* found = nullptr;
};

struct tally_job;

namespace cpu {
/// Fills `slots`, and returns whether any key repeats. It can flag the first row of each key.
bool build_small(const small_job& job, std::uint16_t* slots, flag* is_first = nullptr);
void find_small(const small_job& job, const std::uint16_t* slots);
}  // namespace cpu

namespace gpu {
/// One launch, in which each block builds the index for itself. It also does the work of `tally`,
/// if there is one, and reports repeats there.
void find_small(const stream& s, const small_job& job, const tally_job* tally);
}  // namespace gpu

}  // namespace bykey::detail
