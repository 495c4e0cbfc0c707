// The inputs of a group of cells.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/slices.hpp"
#include "machine.hpp"

namespace sweep {

enum class spread : std::uint8_t { uniform, consecutive, strided, zipf, equal, sorted, kmers };

struct scenario {
  std::size_t rows = 0;
  bk::row_type key = bk::row_type_of<std::uint64_t>;
  /// Of width 0 for a set.
  bk::row_type value = bk::row_type_of<std::uint64_t>;
  spread keys = spread::uniform;
  /// How many keys the rows are drawn from. With 0, uniform keys all differ.
  std::size_t pool = 0;
  /// The share of queries that find their key, or of flags that are set.
  double hits = 1;
  /// The mean length of a run or segment.
  std::size_t run = 16;
  /// The size of the table or array that a batch meets, if that is not the batch's own.
  std::size_t held = 0;
  /// The table has been filled and nearly emptied several times.
  bool erased = false;
};

/// What sets `shape` apart from `base`, the number of rows aside.
std::string describe(const scenario& shape, const scenario& base);

/// The most distinct keys that `make_keys` gives.
std::size_t distinct_keys(const scenario& shape);

bk::any_vector make_keys(const bk::stream& s, const scenario& shape);
/// `count` shuffled keys, of which the share `shape.hits` is among `keys`.
bk::any_vector make_queries(const bk::stream& s, const scenario& shape, const bk::column& keys,
                            std::size_t count);
/// Uniform keys that all differ, and none of which is among the first `skip` that it gives.
bk::any_vector make_distinct(const bk::stream& s, bk::row_type type, std::size_t count,
                             std::size_t skip);
/// Runs of random length, which no branch predictor can learn.
bk::any_vector make_runs(const bk::stream& s, const scenario& shape);
/// Small whole numbers about zero, so that floating-point sums are exact in any order.
bk::any_vector make_values(const bk::stream& s, bk::row_type type, std::size_t count);

bk::any_vector copy_of(const bk::stream& s, const bk::column& rows);

using bk::detail::slice_of;

}  // namespace sweep
