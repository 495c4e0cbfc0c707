// Making room in a shard for the keys that are about to reach it.
#pragma once

#include <bykey/table.hpp>

#include "columns.hpp"

namespace bykey::mpi::detail {

/// For keys that have arrived.
void make_room(const stream& s, table& shard, const column& owned);

/// For keys that are still with their senders, and pass by in slices. Collective.
void make_room_in_turns(collective& call, const team& ranks, const stream& s, table& shard,
                        const column& keys);

}  // namespace bykey::mpi::detail
