// From a caller's key columns to one column whose equal keys have equal bytes, and back.
#pragma once

#include <vector>

#include <bykey/key_columns.hpp>

#include "core/each_row.hpp"
#include "ordered_call.hpp"

namespace bykey::detail {

/// The type of packed keys: `int32`, `int64`, or bytes. Throws unless `types` make a legal key.
row_type packed_type(const char* call, const std::vector<row_type>& types);

/// The columns have one length, lie on the stream's device and make a legal key.
void check_keys(const ordered_call& call, const char* name, const key_columns& keys);
/// As above, and they are of `types`.
void check_keys(const ordered_call& call, const char* name, const key_columns& keys,
                const std::vector<row_type>& types);
/// As above, with the types of `like`.
void check_keys_like(const ordered_call& call, const char* name, const key_columns& keys,
                     const key_columns& like);
/// `output` shares no byte with `keys`.
void check_apart(const ordered_call& call, const char* name, const column& output,
                 const key_columns& keys);
/// `output` holds `rows` signed integers of 32 or 64 bits that reach `highest`.
void check_row_output(const ordered_call& call, const char* name, const column& output,
                      std::size_t rows, std::size_t highest);
/// The stream is on the device of the container that is called.
void check_device(const ordered_call& call, const char* container, device where);
/// No two of `outputs` share a byte.
void check_all_apart(const ordered_call& call, const std::vector<mutable_column>& outputs);

/// Whether a key is one integer of 8 or 16 bits. Packed, it keeps its value.
bool is_narrow_integer(const key_columns& keys);

/// Keys of one word, as a table takes them.
template <class Void>
basic_column<Void> as_integers(basic_column<Void> words) {
  words.type = {words.type.bytes() == 4 ? element_type::int32 : element_type::int64};
  return words;
}

/// One column of 32- or 64-bit integers is used where it lies.
class packed_keys {
 public:
  packed_keys(const stream& s, const key_columns& keys);
  /// Keys that need no packing.
  explicit packed_keys(const column& keys) : rows{keys} {}

  column rows;

 private:
  any_vector copy_;
};

/// Row i of `to` becomes what packed key `reads[i]` has from byte `offset` on.
void unpack_column(const stream& s, const column& packed, std::size_t offset, row_map reads,
                   const mutable_column& to);
/// Row i of `columns` becomes packed key `reads[i]`, for each i below `count`.
void unpack_keys(const stream& s, const column& packed, row_map reads, std::size_t count,
                 const std::vector<mutable_column>& columns);

/// Lists packed keys in the order that `sort` gives their columns.
any_vector sorted_order(const stream& s, const column& packed, const std::vector<row_type>& types);
/// Throws if `wanted` is `order::sorted` and a column has no order.
void check_order(const ordered_call& call, const key_columns& keys, order wanted);

std::vector<any_vector> new_columns(const stream& s, std::size_t size,
                                    const std::vector<row_type>& types);
std::vector<mutable_column> views_of(std::vector<any_vector>& columns);

/// The narrowest signed type that holds `highest`.
constexpr row_type index_type(std::size_t highest) {
  return {highest <= INT32_MAX ? element_type::int32 : element_type::int64};
}

/// The positions of the flags that are set. Waits.
any_vector flagged_rows(const stream& s, const column& flags);

/// Memory for a result that may be huge. Throws `out_of_memory` with its size at once if `copies`
/// such columns cannot fit.
any_vector new_result(const char* call, const stream& s, std::size_t rows, row_type type,
                      std::size_t copies = 1);

}  // namespace bykey::detail
