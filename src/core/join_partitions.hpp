#pragma once

#include <optional>

#include <bykey/join.hpp>

namespace bykey::detail::gpu {

/// Whether the call below takes such sides, and is the plan that is wanted or else the fastest.
bool partitions_pay(row_type packed, std::size_t left_rows, std::size_t right_rows, join_kind kind,
                    plan wanted);

/// Joins packed keys in no set order, by partitioning both sides. Returns nothing if keys are too
/// skewed for the partitions. Waits.
std::optional<join_result> join_by_partitions(const stream& s, const column& left,
                                              const column& right, join_kind kind);

}  // namespace bykey::detail::gpu
