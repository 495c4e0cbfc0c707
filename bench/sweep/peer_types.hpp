// From run-time types to the few that the peers are compiled for, and what Thrust runs alike on
// both back ends.
#pragma once

#include <array>
#include <cstdint>

#include "../measure.hpp"
#include "machine.hpp"

namespace sweep {

inline constexpr bk::bench::repeats briefly{0.01, 1, most_runs - 1};

using u32 = std::uint32_t;
using u64 = std::uint64_t;
template <std::size_t Bytes>
using wide = std::array<u64, Bytes / 8>;

template <class Key, class Value>
struct typed_operands {
  const Key* keys;
  const Value* values;
  Key* out_keys;
  Value* out_values;
  std::size_t key_rows, value_rows;
};

/// Calls `use` with typed pointers, if the keys and values that `on` has are of these types.
template <class Key, class Value, class Use>
void if_typed(const operands& on, const Use& use) {
  if (on.keys.data != nullptr && on.keys.type != bk::row_type_of<Key>) return;
  if (on.values.data != nullptr && on.values.type != bk::row_type_of<Value>) return;
  use(typed_operands<Key, Value>{
      static_cast<const Key*>(on.keys.data), static_cast<const Value*>(on.values.data),
      static_cast<Key*>(on.out_keys.data), static_cast<Value*>(on.out_values.data), on.keys.size,
      on.values.size});
}

/// The types for which scans and runs have peers.
template <class Use>
void if_scannable(const operands& on, const Use& use) {
  if_typed<u32, u32>(on, use);
  if_typed<u64, double>(on, use);
}

/// Keys of one word, for which sorts have peers.
template <class Use>
void if_radix_sortable(const operands& on, const Use& use) {
  if_typed<std::uint8_t, u32>(on, use);
  if_typed<std::uint16_t, u32>(on, use);
  if_typed<u32, u32>(on, use);
  if_typed<float, u32>(on, use);
  if_typed<u64, u32>(on, use);
}

template <class Use>
void if_wide_keys(const operands& on, const Use& use) {
  if_typed<wide<16>, u32>(on, use);
  if_typed<wide<64>, u32>(on, use);
}

}  // namespace sweep
