// The inner loops of Bloom filters on the CPU, in the best vector instructions that it has.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/bloom_batch.hpp"

namespace bykey::detail::cpu {

struct bloom_loops {
  /// Writes the hashes of the rows whose mask is set, and returns their number.
  std::size_t (*hash)(const bloom_batch& batch, std::uint64_t* hashes);
  /// No other thread may use the same blocks meanwhile.
  void (*add_hashes)(const bloom_ref& filter, const std::uint64_t* hashes, std::size_t count);
  /// No other thread may use the filter meanwhile.
  void (*add)(const bloom_batch& batch);
  void (*contains)(const bloom_batch& batch);
};

const bloom_loops& best_bloom_loops();

/// Hashes every row, whatever its type, with no vector instructions.
void hash_any_keys(const bloom_batch& batch, std::uint64_t* hashes);

}  // namespace bykey::detail::cpu
