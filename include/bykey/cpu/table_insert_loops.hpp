// The inner loops of inserts on the CPU: from a block's rows to its keys' slots and values.
#pragma once

#include <bykey/cpu/table_placer.hpp>
#include <bykey/cpu/table_sort_loops.hpp>

namespace bykey::detail::cpu {

/// Combines the values of a word layout's keys that were present.
template <class Layout, class Reader, class Word>
BYKEY_LOOP void apply_words(const key_placer<Layout, Reader>& placed, const combiner& combine,
                            const Word* values, std::size_t count, const insert_counts& counts) {
  const auto natively = [&](word_operation which) __attribute__((always_inline)) {
    const Word identity = identity_of<Word>(which);
    Word operands[block_items];
    for (std::size_t i = 0; i < count; ++i) {
      const Word value = values[i];
      operands[i] = placed.is_new[i] != 0 ? identity : value;
    }
    for (std::size_t i = 0; i < count; ++i) {
      Word& stored = placed.value(i);
      stored = combine_words(which, stored, operands[i]);
    }
  };
  if (counts.rejected == 0 && combine.native == word_operation::add)
    return natively(word_operation::add);
  if (counts.rejected == 0 && combine.native != word_operation::none)
    return natively(combine.native);
  for (std::size_t i = 0; i < count; ++i) {
    if (placed.is_new[i] != 0 || placed.is_rejected(i)) continue;
    combine.on_cpu(combine, reinterpret_cast<std::byte*>(&placed.value(i)),
                   reinterpret_cast<const std::byte*>(values + i));
  }
}

/// Gives the i-th key of a row layout the value `values[row_of(i)]`.
template <class Layout, class Reader, class RowOf>
BYKEY_LOOP void update_rows(key_placer<Layout, Reader>& placed, const table_ref& table,
                            const insert_batch& batch, std::size_t count, field values,
                            const RowOf& row_of) {
  const auto has_slot = [&](std::size_t i) { return !placed.is_rejected(i); };
  const bool assigns = batch.action == on_present::assign;
  row_pairs pairs{table};
  placed.pair_rows(
      pairs, count, [&](std::size_t i) { return placed.is_new[i] | (assigns & has_slot(i)); },
      row_of);
  pairs.write_values(values);
  if (batch.action == on_present::apply) {
    placed.pair_rows(
        pairs, count, [&](std::size_t i) { return (placed.is_new[i] == 0) & has_slot(i); }, row_of);
    pairs.combine_values(batch.combine, values);
  }
  if (batch.stored.data == nullptr) return;
  std::memset(batch.stored.data, 0, count * batch.stored.bytes);
  placed.pair_rows(pairs, count, has_slot, row_of);
  pairs.read_values(batch.stored);
}

/// Inserts a block of items, adding at most `room` keys, and moves the items that it rejects to the
/// front, in order. Without `items` it takes the batch's own rows, and can write `stored`.
template <class Layout, class Reader, class Item>
BYKEY_LOOP insert_counts insert_block(const table_ref& shared_table, const insert_batch& batch,
                                      Item* items, std::size_t count, std::size_t room) {
  using word = typename Layout::word;
  if (count == 0) return {};
  const table_core<Layout, Reader> core{shared_table};
  const table_ref& table = core.ref();
  const auto row_of = [&](std::size_t i) -> std::size_t {
    if constexpr (Item::has_row) return items != nullptr ? items[i].row : i;
    return i;
  };

  key_block<Layout> keys;
  if (items == nullptr) {
    keys.template read<Reader>(table, batch.keys, count);
  } else {
    for (std::size_t i = 0; i < count; ++i) keys.copy[i] = items[i].words[0];
    if constexpr (Item::has_row) {
      for (std::size_t i = 0; i < count; ++i) keys.hashes[i] = items[i].hash;
      keys.take_hashed(table, count);
    } else {
      keys.template take<Reader>(table, keys.copy, count);
    }
  }
  // The table's size is that before the block.
  const std::uint64_t first_number = batch.numbers_keys ? table.state->size : 0;
  word copy[Layout::has_value_words ? block_items : 1];
  const word* values = copy;
  if constexpr (Layout::has_value_words) {
    if (batch.numbers_keys) {
      for (std::size_t i = 0; i < count; ++i) copy[i] = first_number + i;
    } else if (items == nullptr) {
      values = words_of<Reader>(batch.values, count, {}, copy);
    } else if constexpr (Item::has_row) {
      for (std::size_t i = 0; i < count; ++i) copy[i] = batch.values[row_of(i)].word(0);
    } else {
      for (std::size_t i = 0; i < count; ++i) copy[i] = items[i].words[1];
    }
  }
  key_placer placed{core, keys, values, batch.action == on_present::assign};
  const insert_counts counts = placed.place(count, room, batch.keys, row_of);

  if constexpr (Layout::has_rows) {
    std::uint64_t numbers[block_items];
    field cells = batch.values;
    if (batch.numbers_keys) {
      for (std::size_t i = 0, next = first_number; i < count; next += placed.is_new[i++])
        numbers[i] = next;
      cells = {cell_of(numbers).data, sizeof numbers[0], table.value_bytes};
    }
    if (table.value_bytes > 0) update_rows(placed, table, batch, count, cells, row_of);
  } else if constexpr (Layout::has_value_words) {
    if (batch.action == on_present::apply && counts.present > 0)
      apply_words(placed, batch.combine, values, count, counts);
    if (batch.numbers_keys && counts.inserted > 0 && counts.inserted < count) {
      word next = first_number;
      for_each_set(placed.is_new, count, [&](std::size_t i) { placed.value(i) = next++; });
    }
    if (batch.stored.data != nullptr) {
      if (counts.inserted < count) {
        for (std::size_t i = 0; i < count; ++i)
          copy[i] = placed.is_rejected(i) ? 0 : placed.value(i);
        values = copy;
      }
      write_words(batch.stored, values, count);
    }
  }
  if (batch.inserted != nullptr) {
    for (std::size_t i = 0; i < count; ++i) batch.inserted[row_of(i)] = placed.is_new[i];
  }
  for (std::size_t i = 0, kept = 0; items != nullptr && kept < counts.rejected; ++i) {
    if (placed.is_rejected(i)) items[kept++] = items[i];
  }
  return counts;
}

}  // namespace bykey::detail::cpu
