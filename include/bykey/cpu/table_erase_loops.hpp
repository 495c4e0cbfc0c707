// The inner loop of erasing on the CPU.
#pragma once

#include <bykey/cpu/table_loops.hpp>

namespace bykey::detail::cpu {

/// Erases at most `block_items` keys. Returns how many it removed.
template <class Layout, class Reader>
BYKEY_LOOP std::size_t erase_block(const table_ref& table, field from, std::size_t count) {
  const table_core<Layout, Reader> core{table};
  std::size_t erased = 0;
  if constexpr (Layout::has_rows) {
    for_each_query<Layout>(
        core, count, [&](std::size_t i) { return from[i]; },
        [&](std::size_t, const auto& key) { erased += core.erase(key); });
  } else {
    typename Layout::word key_copy[block_items];
    const auto* keys = words_of(from, count, table.key_element, key_copy);
    std::uint32_t homes[block_items + prefetch_distance];
    find_homes(table, keys, count, homes);
    // All the reading comes first, for the reason given in `find_words`.
    std::uint16_t matches[block_items];
    with_prefetch(core, homes, count, [&](std::size_t i) __attribute__((always_inline)) {
      matches[i] = core.scan(homes[i], {keys[i], 0, 0, {}}).matches;
    });

    flag chosen[block_items + 64];
    std::uint16_t listed[block_items];
    for (std::size_t i = 0; i < count; ++i) chosen[i] = (matches[i] != 0) & (keys[i] != core.empty);
    const std::size_t at_home = list_set_flags(chosen, count, listed);
    for (std::size_t n = 0; n < at_home; ++n) {
      const std::size_t i = listed[n];
      erased += core.vacate(core.position_of(homes[i], lowest_bit(matches[i])), keys[i]);
    }

    for (std::size_t i = 0; i < count; ++i) chosen[i] ^= 1;
    const auto settle = [&](std::size_t i) __attribute__((always_inline)) {
      erased += core.erase(core.query_for(keys[i]));
    };
    for_each_away_from_home(core, keys, homes, chosen, count, settle);
  }
  return erased;
}

}  // namespace bykey::detail::cpu
