// A segment of a table, as it lies in shared memory.
#pragma once

#include "cuda/partition.cuh"

namespace bykey::detail::gpu {

/// A small unsigned `Field` for each bucket. Shared memory has atomics only on words.
template <class Field, unsigned Buckets>
struct bucket_fields {
  static constexpr unsigned in_a_word = 4 / sizeof(Field);

  __device__ Field& operator[](std::uint32_t bucket) {
    return reinterpret_cast<Field*>(words)[bucket];
  }
  // These return the field that was there.
  __device__ Field set_bits(std::uint32_t bucket, std::uint32_t bits) {
    return atomicOr(words + bucket / in_a_word, bits << shift(bucket)) >> shift(bucket);
  }
  __device__ Field clear_bits(std::uint32_t bucket, std::uint32_t bits) {
    return atomicAnd(words + bucket / in_a_word, ~(bits << shift(bucket))) >> shift(bucket);
  }
  /// The sum must fit the field.
  __device__ Field add(std::uint32_t bucket, std::uint32_t amount) {
    return atomicAdd(words + bucket / in_a_word, amount << shift(bucket)) >> shift(bucket);
  }

  std::uint32_t words[Buckets / in_a_word];

 private:
  __device__ static unsigned shift(std::uint32_t bucket) {
    return bucket % in_a_word * 8 * sizeof(Field);
  }
};

template <class Layout>
struct shared_segment {
  using word = typename Layout::word;
  static constexpr unsigned slots = Layout::slots;
  static constexpr unsigned chunk_words = 16 / sizeof(word);
  static constexpr unsigned bucket_chunks = shape_of<Layout>.bytes() / 16;
  static constexpr unsigned most_buckets = segment_bytes / shape_of<Layout>.bytes();
  // The n-th 16 bytes of all buckets form a plane, so that random reads spread over every bank.
  // The padding does the same for whole buckets in order.
  static constexpr unsigned plane = most_buckets + 8 / bucket_chunks;

  __device__ word& key(std::uint32_t bucket, unsigned slot) {
    if (slots == chunk_words) return reinterpret_cast<word*>(chunks + bucket)[slot];
    return reinterpret_cast<word*>(chunks + slot / chunk_words * plane +
                                   bucket)[slot % chunk_words];
  }
  __device__ word& value(std::uint32_t bucket, unsigned slot) {
    return (&key(bucket, slot))[slots * plane];
  }

  /// Other threads may be writing them.
  __device__ void read_keys(std::uint32_t bucket, word (&keys)[slots]) const {
    std::uint32_t bits[sizeof keys / 4];
#pragma unroll
    for (unsigned c = 0; c < slots / chunk_words; ++c) {
      const auto address = __cvta_generic_to_shared(chunks + c * plane + bucket);
      asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(bits[4 * c]), "=r"(bits[4 * c + 1]), "=r"(bits[4 * c + 2]),
                     "=r"(bits[4 * c + 3])
                   : "r"(static_cast<std::uint32_t>(address))
                   : "memory");
    }
    memcpy(keys, bits, sizeof keys);
  }
  __device__ bucket_scan scan(std::uint32_t bucket, word wanted) const {
    word keys[slots];
    read_keys(bucket, keys);
    return scan_words(keys, wanted);
  }

  __device__ void load(const table_ref& table, std::uint32_t segment, bool known_empty) {
    if (known_empty) {
      for_my_chunks(table, segment, [](uint4& here, uint4&) { here = {~0U, ~0U, ~0U, ~0U}; });
    } else {
      for_my_chunks(table, segment, [](uint4& here, uint4& there) { here = __ldcs(&there); });
    }
    for_my_marks(table, segment, [&](std::uint32_t& here, std::uint32_t& there) {
      here = known_empty ? 0 : there;
    });
  }
  __device__ void store(const table_ref& table, std::uint32_t segment) {
    for_my_chunks(table, segment, [](uint4& here, uint4& there) { there = here; });
    for_my_marks(table, segment, [](std::uint32_t& here, std::uint32_t& there) { there = here; });
  }

  uint4 chunks[bucket_chunks * plane];
  bucket_fields<std::uint8_t, most_buckets> marks;

 private:
  template <class Visit>
  __device__ void for_my_chunks(const table_ref& table, std::uint32_t segment, const Visit& visit) {
    const std::uint32_t count = (table.segment_mask + 1) * bucket_chunks;
    uint4* there =
        reinterpret_cast<uint4*>(table.buckets) + std::size_t{segment} * count + threadIdx.x;
    uint4* here = chunks + threadIdx.x % bucket_chunks * plane + threadIdx.x / bucket_chunks;
#pragma unroll
    for (unsigned i = 0; i < segment_bytes / 16; i += tile_threads) {
      if (i + threadIdx.x < count) visit(here[i / bucket_chunks], there[i]);
    }
  }
  template <class Visit>
  __device__ void for_my_marks(const table_ref& table, std::uint32_t segment, const Visit& visit) {
    static_assert(most_buckets / 4 <= tile_threads);
    const std::uint32_t count = (table.segment_mask + 1) / 4;
    auto* there = reinterpret_cast<std::uint32_t*>(table.marks) + std::size_t{segment} * count;
    if (threadIdx.x < count) visit(marks.words[threadIdx.x], there[threadIdx.x]);
  }
};

}  // namespace bykey::detail::gpu
