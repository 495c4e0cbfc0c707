// A long batch of 1- or 2-byte keys has few distinct ones. Marking those costs far less than
// hashing each row, and a sketch, `isin` or a plain `unique` needs no more.
#pragma once

#include <cstddef>

#include <bykey/core/field.hpp>
#include <bykey/runtime/buffer.hpp>

namespace bykey::detail {

/// The rows of a batch for a sketch.
struct masked_keys {
  field keys;
  std::size_t count;
  /// May be null.
  const flag* mask;
};

/// Queues writing a flag for every possible key, of an aligned array: whether `batch` has it.
void mark_narrow_keys(const stream& s, const masked_keys& batch, flag* present);

/// Where that pays and memory allows, turns `batch` into every possible key, with a mask of those
/// that it held. The result owns their memory.
[[nodiscard]] buffer shorten_narrow_keys(const stream& s, masked_keys& batch);

namespace gpu {
/// Sets `present[key]`, which starts clear, for each key of an aligned array.
void mark_present(const stream& s, const masked_keys& batch, flag* present);
}  // namespace gpu

}  // namespace bykey::detail
