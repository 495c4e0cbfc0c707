// The distinct keys of unsorted data. The calls wait.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <bykey/key_columns.hpp>

namespace bykey {

struct unique_options {
  bykey::order order = order::first_seen;
  /// Which parts of the result to work out, besides the keys. The others stay empty.
  bool first = false;
  bool inverse = false;
  bool counts = false;
  group_tuning tuning = {};
};

template <class KeyVectors>
struct basic_unique_result {
  /// Floating-point keys come back with +0.0 for either zero, and the quiet NaN for any NaN.
  KeyVectors keys;
  /// For each key, the first row that has it.
  vector<std::int64_t> first;
  /// For each row, the position of its key in `keys`.
  vector<std::int64_t> inverse;
  /// For each key, how many rows have it.
  vector<std::int64_t> counts;
};

using any_unique_result = basic_unique_result<std::vector<any_vector>>;
template <class Key>
using unique_result = basic_unique_result<key_vectors<Key>>;

/// The same parts in the caller's memory. All but `keys` hold 64-bit integers, or 32-bit ones if
/// the number of rows fits.
struct unique_outputs {
  /// One for each key column.
  std::vector<mutable_column> keys;
  std::optional<mutable_column> first = {};
  std::optional<mutable_column> inverse = {};
  std::optional<mutable_column> counts = {};
};

/// Lists each distinct key once.
[[nodiscard]] any_unique_result unique(const stream& s, const key_columns& keys,
                                       const unique_options& options = {});

/// Returns the number of distinct keys. If an output is too short, it throws and writes nothing.
std::size_t unique(const stream& s, const key_columns& keys, const unique_outputs& out,
                   order in = order::first_seen, const group_tuning& tuning = {});

// The same on typed arrays.

template <keys_like Keys>
[[nodiscard]] unique_result<key_of<Keys>> unique(const stream& s, const Keys& keys,
                                                 const unique_options& options = {}) {
  any_unique_result found = unique(s, key_columns{keys}, options);
  return {detail::key_traits<key_of<Keys>>::adopt(std::move(found.keys)), std::move(found.first),
          std::move(found.inverse), std::move(found.counts)};
}

template <keys_like Keys, class... Key>
std::size_t unique(const stream& s, const Keys& keys, outputs<Key...> out,
                   order in = order::first_seen) {
  return unique(s, key_columns{keys}, unique_outputs{detail::columns_of(out)}, in);
}

}  // namespace bykey
