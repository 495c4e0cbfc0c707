// Splitting rows by the hash of their keys, as for shards, files or other processes.
#pragma once

#include <cstdint>

#include <bykey/key_columns.hpp>

namespace bykey {

/// Lists the rows part after part, and in order within each: part p has `rows[offsets[p]]` up to
/// `rows[offsets[p + 1]]`, so there is one part fewer than `offsets` has rows. Both outputs hold
/// 32- or 64-bit integers. Never waits.
///
/// Equal keys share a part. It depends only on the key, its type, the number of parts and `seed`,
/// is the same on every back end, and says nothing about the key's place in a table.
void partition_by_key(const stream& s, const key_columns& keys, const mutable_column& rows,
                      const mutable_column& offsets, std::uint64_t seed = 0);

}  // namespace bykey
