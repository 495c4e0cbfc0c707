// Estimating the number of distinct keys: for `hyperloglog`, table growth and group-by.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <bykey/core/registers.hpp>
#include <bykey/runtime/pending.hpp>

namespace bykey::detail {

/// Keys to be added to a sketch.
struct sketch_batch {
  sketch_ref sketch;
  field keys;
  std::size_t count;
  /// If not null, only rows whose `mask` is set and whose `skip` is clear are added.
  const flag* mask = nullptr;
  const flag* skip = nullptr;

  BYKEY_INLINE bool wants(std::size_t row) const {
    return (mask == nullptr || mask[row] != 0) && (skip == nullptr || skip[row] == 0);
  }
  /// Whether all rows count, and they are an array of `Word`.
  template <class Word>
  BYKEY_INLINE bool is_array_of() const {
    return keys.holds<Word>() && keys.stride == sizeof(Word) && mask == nullptr && skip == nullptr;
  }
};

namespace cpu {
void add_to_sketch(const sketch_batch& batch);
void merge_sketch(const sketch_ref& sketch, const std::uint32_t* others);
void count_ranks(const sketch_ref& sketch, rank_counts* with_rank);
}  // namespace cpu

namespace gpu {
void add_to_sketch(const stream& s, const sketch_batch& batch);
void merge_sketch(const stream& s, const sketch_ref& sketch, const std::uint32_t* others);
void count_ranks(const stream& s, const sketch_ref& sketch, rank_counts* with_rank);
}  // namespace gpu

void add_to_sketch(const char* name, const stream& s, const sketch_batch& batch);
pending<rank_counts> count_ranks(const char* name, const stream& s, const sketch_ref& sketch);

/// The number of distinct keys among the batch's rows, to about 1%. Waits for the stream.
double estimate_distinct(const stream& s, field keys, element_type element, std::size_t count,
                         const flag* mask = nullptr, const flag* skip = nullptr);

}  // namespace bykey::detail
