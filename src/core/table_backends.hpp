// What tables take from each back end, beyond the engine of their layout.
#pragma once

#include <cstdint>

#include <bykey/core/operators.hpp>
#include <bykey/core/table_engine.hpp>
#include <bykey/runtime/fault.hpp>

namespace bykey::detail {

/// Where a table's items are written. `values` is null for a set.
struct item_listing {
  mutable_field keys, values;
  std::size_t room;
  /// Zero before, and the number of items after.
  std::uint64_t* count;
  fault_reporter too_short;
};

namespace cpu {
const table_engine& default_engine(table_form form);
void list_items(const table_engine& owner, const table_ref& table, const item_listing& out);
}  // namespace cpu

namespace gpu {
const table_engine& default_engine(table_form form);
void list_items(const stream& s, const table_ref& table, const item_listing& out);
/// Fills in the GPU's part of a built-in operator.
void complete_combiner(combiner& erased, operation which, element_type element);
/// Queues writing host bytes to the device, in a way that a CUDA graph can replay.
void write_bytes(const stream& s, std::byte* to, const std::byte* from, std::size_t bytes);
}  // namespace gpu

}  // namespace bykey::detail
