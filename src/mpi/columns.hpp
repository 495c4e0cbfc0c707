// Small steps on columns that the distributed calls share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <bykey/copy.hpp>
#include <bykey/key_columns.hpp>

#include "collective.hpp"

namespace bykey::mpi::detail {

inline constexpr row_type row_number_type = row_type_of<std::int64_t>;

/// Up to `count` rows from `first` on. There are none past the end.
template <class Void>
basic_column<Void> slice(basic_column<Void> rows, std::size_t first, std::size_t count) {
  first = std::min(first, rows.size);
  return bykey::detail::slice_of(rows, first, std::min(count, rows.size - first));
}
inline key_columns slice(const key_columns& keys, std::size_t first, std::size_t count) {
  first = std::min(first, keys.rows());
  return bykey::detail::slice_of(keys, first, std::min(count, keys.rows() - first));
}

using bykey::detail::columns_in;

/// Adds `offset` to each of the 64-bit integers in `rows`.
void add_offset(const stream& s, mutable_column rows, std::int64_t offset);

/// Gives `result` its value. Its memory was taken earlier, while failing was still allowed.
template <class T>
pending<T> filled(const stream& s, pending<T> result, const T& value) {
  bykey::detail::copy_from_host(s, result.data(), &value, sizeof value);
  return result;
}

/// Checks that the columns have one length and lie on the stream's device, and adds their types to
/// the description of the call.
void check_keys(collective& call, const stream& s, const char* name, const key_columns& keys);

inline const char* name_of(order wanted) {
  return wanted == order::first_seen ? "first_seen" : wanted == order::sorted ? "sorted" : "any";
}

/// Writing a group and merging it again costs about as much as sending seven rows.
inline constexpr std::size_t copies_worth_combining = 8;

/// Whether this rank should bring its equal keys together before it sends them: if a row's key has
/// about `copies` copies, or if one key would bring its owner half a fair share more. Waits.
bool combining_pays(const stream& s, const key_columns& keys, int ranks,
                    std::size_t copies = copies_worth_combining);

/// The keys, or each of them once where that pays.
struct fewer_keys {
  fewer_keys(const stream& s, column keys, int ranks, std::size_t copies = copies_worth_combining);

  any_vector memory;
  column rows;
};

}  // namespace bykey::mpi::detail
