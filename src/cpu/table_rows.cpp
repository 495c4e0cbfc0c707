#include <bykey/cpu/table_rows.hpp>

namespace bykey::detail::cpu {
namespace {

/// Calls `loop(in_pieces)`. In turn `in_pieces(step)` covers a cell of `bytes` with calls of
/// `step(at, size)`: for most widths two that may overlap, of a size that the compiler knows.
template <std::uint32_t Piece = 4, class Loop>
void with_pieces(std::uint32_t bytes, const Loop& loop) {
  if constexpr (Piece > 64) {
    loop([=](const auto& step) { step(0, bytes); });
  } else if (bytes < Piece || bytes > 2 * Piece) {
    with_pieces<2 * Piece>(bytes, loop);
  } else {
    loop([=](const auto& step) { step(0, Piece), step(bytes - Piece, Piece); });
  }
}

/// Calls `loop(copy)`, where `copy(to, from)` copies a cell of `bytes`.
template <class Loop>
void with_copy(std::uint32_t bytes, const Loop& loop) {
  with_pieces(bytes, [&](auto in_pieces) {
    loop([=](std::byte* to, const std::byte* from) {
      in_pieces([&](std::size_t at, std::size_t size) { std::memcpy(to + at, from + at, size); });
    });
  });
}

}  // namespace

[[gnu::flatten]] void row_pairs::write_keys(field from) const {
  if (is_floating(table_.key_element)) {
    return each(from, true, [&](std::size_t, std::byte* row, cell key) {
      table_.store_key({row, key.bytes, alignment_in(table_.row_bytes | key.bytes)}, key);
    });
  }
  with_copy(from.bytes, [&](auto copy) {
    each(from, true, [=](std::size_t, std::byte* row, cell key) { copy(row, key.data); });
  });
}

[[gnu::flatten]] void row_pairs::write_values(field from) const {
  with_copy(from.bytes, [&, at = table_.value_offset](auto copy) {
    each(from, false, [=](std::size_t, std::byte* row, cell value) { copy(row + at, value.data); });
  });
}

void row_pairs::combine_values(const combiner& combine, field from) const {
  each(from, false, [&, at = table_.value_offset](std::size_t, std::byte* row, cell value) {
    combine.on_cpu(combine, row + at, value.data);
  });
}

[[gnu::flatten]] void row_pairs::read_keys(mutable_field to) const {
  with_copy(to.bytes, [&](auto copy) {
    each(to, true, [=](std::size_t, std::byte* row, mutable_cell key) { copy(key.data, row); });
  });
}

[[gnu::flatten]] void row_pairs::read_values(mutable_field to) const {
  with_copy(to.bytes, [&, at = table_.value_offset](auto copy) {
    each(to, false,
         [=](std::size_t, std::byte* row, mutable_cell value) { copy(value.data, row + at); });
  });
}

[[gnu::flatten]] void row_pairs::list_different(field keys, row_list& different) const {
  std::size_t listed = 0;
  with_pieces(keys.bytes, [&](auto in_pieces) {
    each(keys, true, [&](std::size_t n, const std::byte* row, cell key) {
      bool differs = false;
      in_pieces([&](std::size_t at, std::size_t size) {
        differs |= std::memcmp(row + at, key.data + at, size) != 0;
      });
      if (differs) different.rows[listed++] = n;
    });
  });
  different.size = listed;
}

}  // namespace bykey::detail::cpu
