// Keys and values that lie in rows, on the CPU. Each loop takes a whole list of them, so that it
// chooses the steps for their width once.
#pragma once

#include <bykey/cpu/table_block.hpp>

namespace bykey::detail::cpu {

/// Up to a block of a table's rows, each paired with a row of a batch. A loop over the keys brings
/// the rows into the cache for a later one over the values.
class row_pairs {
 public:
  explicit row_pairs(const table_ref& table) : table_{table} {}

  /// Makes `count` pairs: of the row at `position_of(n)`, and the batch's row `partner_of(n)`.
  template <class PositionOf, class PartnerOf>
  BYKEY_LOOP void assign(std::size_t count, const PositionOf& position_of,
                         const PartnerOf& partner_of) {
    std::byte* const first = table_.rows;
    const std::size_t each = table_.row_bytes;
    for (std::size_t n = 0; n < count; ++n) {
      rows_[n] = first + position_of(n) * each;
      partners_[n] = static_cast<std::uint32_t>(partner_of(n));
    }
    size_ = count;
  }

  /// Makes the keys canonical.
  void write_keys(field from) const;
  void write_values(field from) const;
  void combine_values(const combiner& combine, field from) const;
  void read_keys(mutable_field to) const;
  void read_values(mutable_field to) const;

  /// Lists the pairs whose keys are not equal.
  template <class Keys>
  BYKEY_LOOP void list_unequal(field keys, row_list& unequal) const {
    if (Keys::equal_means_identical && !is_floating(table_.key_element))
      return list_different(keys, unequal);
    unequal.size = 0;
    each(keys, true, [&](std::size_t n, const std::byte* row, cell key) {
      const cell stored{row, key.bytes, alignment_in(table_.row_bytes | key.bytes)};
      if (!Keys::equal(key, stored, table_)) unequal.rows[unequal.size++] = n;
    });
  }

 private:
  void list_different(field keys, row_list& different) const;

  /// Calls `visit(n, row, cell)` for each pair.
  template <class Byte, class Visit>
  BYKEY_LOOP void each(basic_field<Byte> cells, bool fetches_rows, const Visit& visit) const {
    constexpr std::uint32_t most_fetched = 256;
    const std::uint32_t of_row = fetches_rows ? std::min(table_.row_bytes, most_fetched) : 0;
    // The hardware sees cells coming only if few of the batch's rows are left out.
    const bool is_scattered = size_ > 0 && partners_[size_ - 1] - partners_[0] > size_ + size_ / 2;
    const std::uint32_t of_cell = is_scattered ? std::min(cells.bytes, most_fetched) : 0;
    with_prefetch<prefetch_distance / 2>(
        table_.slot_count() * table_.row_bytes > near_table_bytes, size_,
        [&](std::size_t n) __attribute__((always_inline)) {
          prefetch_bytes(rows_[n], of_row);
          prefetch_bytes(cells[partners_[n]].data, of_cell);
        },
        [&](std::size_t n)
            __attribute__((always_inline)) { visit(n, rows_[n], cells[partners_[n]]); });
  }

  const table_ref& table_;
  std::size_t size_ = 0;
  std::byte* rows_[block_items];
  std::uint32_t partners_[block_items];
};

}  // namespace bykey::detail::cpu
