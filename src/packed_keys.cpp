#include "packed_keys.hpp"

#include <bykey/copy.hpp>
#include <bykey/sort.hpp>
#include <bykey/table.hpp>

#include "core/key_rows.hpp"

namespace bykey::detail {
namespace {

template <class Void>
auto member_of(const basic_column<Void>& packed, std::size_t offset, row_type type) {
  using byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
  return basic_field<byte>{static_cast<byte*>(packed.data) + offset, packed.type.bytes(),
                           type.bytes()};
}

void copy_cells(const stream& s, std::size_t count, field from, mutable_field to,
                element_type element, row_map reads = {}) {
  if (from.alignment != from.bytes || to.alignment != to.bytes || to.bytes > 8) {
    return each_row(s, count, copy_cell<void>{from, to, element, reads});
  }
  visit_word(to.bytes, [&]<class Word>(Word) {
    each_row(s, count, copy_cell<Word>{from, to, element, reads});
  });
}

row_type type_in(row_type type) { return type; }
row_type type_in(const column& rows) { return rows.type; }

template <class Columns>
row_type packed_type_of(const char* call, const Columns& columns) {
  std::size_t bytes = 0;
  for (const auto& each : columns) {
    if (type_in(each).width == 0) fail(call, "a key column has rows of no elements");
    bytes += type_in(each).bytes();
  }
  if (bytes == 0 || bytes > most_key_bytes) {
    fail(call, "a key of ", columns.size(), " columns has ", bytes, " bytes, not 1 to ",
         most_key_bytes);
  }
  if (bytes <= 8) return {bytes <= 4 ? element_type::int32 : element_type::int64};
  return {element_type::opaque, static_cast<std::uint32_t>((bytes + 3) / 4 * 4)};
}

/// `like` makes a legal key.
template <class Columns>
void check_types(const ordered_call& call, const char* name, const key_columns& keys,
                 const Columns& like) {
  const std::span<const column> columns = keys.columns();
  if (columns.size() != like.size()) {
    fail(call.name, name, " has ", columns.size(), " columns, not ", like.size());
  }
  // A container that has been moved from has no types.
  if (like.empty()) packed_type_of(call.name, like);
  for (std::size_t i = 0; i < like.size(); ++i) {
    call.array(name, columns[i], type_in(like[i]));
    call.same_size("a key column", columns[i], "the first", columns[0]);
  }
}

}  // namespace

row_type packed_type(const char* call, const std::vector<row_type>& types) {
  return packed_type_of(call, types);
}

void check_keys(const ordered_call& call, const char* name, const key_columns& keys) {
  packed_type_of(call.name, keys.columns());
  for (const column& each : keys.columns()) {
    call.array(name, each);
    call.same_size("a key column", each, "the first", keys.columns()[0]);
  }
}

void check_keys(const ordered_call& call, const char* name, const key_columns& keys,
                const std::vector<row_type>& types) {
  check_types(call, name, keys, types);
}

void check_keys_like(const ordered_call& call, const char* name, const key_columns& keys,
                     const key_columns& like) {
  check_types(call, name, keys, like.columns());
}

void check_apart(const ordered_call& call, const char* name, const column& output,
                 const key_columns& keys) {
  for (const column& each : keys.columns()) call.apart(name, output, "keys", each);
}

void check_row_output(const ordered_call& call, const char* name, const column& output,
                      std::size_t rows, std::size_t highest) {
  call.indices(name, output, highest);
  if (!is_signed_integer(output.type.element)) {
    fail(call.name, name, " has type ", output.type, ", which cannot hold -1");
  }
  call.holds(name, output, rows);
}

void check_device(const ordered_call& call, const char* container, device where) {
  if (call.on.device() == where) return;
  fail(call.name, "the ", container, " is on ", where, ", but the stream is on ", call.on.device());
}

void check_all_apart(const ordered_call& call, const std::vector<mutable_column>& outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) call.apart("an output", outputs[i], "another", outputs[j]);
  }
}

void check_order(const ordered_call& call, const key_columns& keys, order wanted) {
  if (wanted > order::any) fail(call.name, "order ", static_cast<int>(wanted), " is unknown");
  if (wanted != order::sorted) return;
  for (const column& each : keys.columns()) call.numbers("a key column to be sorted", each.type);
}

bool is_narrow_integer(const key_columns& keys) {
  const auto [element, width] = keys.columns()[0].type;
  return keys.columns().size() == 1 && width == 1 && size_of(element) < 4 &&
         element != element_type::opaque && !is_floating(element);
}

packed_keys::packed_keys(const stream& s, const key_columns& keys) : rows{keys.columns()[0]} {
  const row_type given = rows.type;
  const row_type type = packed_type_of("keys", keys.columns());
  const bool in_place = keys.columns().size() == 1 && !is_floating(given.element) &&
                        given.bytes() == type.bytes() &&
                        field{rows}.alignment >= size_of(type.element);
  rows.type = type;
  if (in_place || rows.size == 0) return;

  copy_ = {s, rows.size, type};
  const void* first_column = std::exchange(rows, copy_.view()).data;
  if (is_narrow_integer(keys)) {
    const auto widen = [&]<class Narrow>(Narrow) {
      each_row(
          s, rows.size,
          widen_key<Narrow>{static_cast<const Narrow*>(first_column), copy_.data<std::int32_t>()});
    };
    if (is_signed_integer(given.element)) {
      given.bytes() == 1 ? widen(std::int8_t{}) : widen(std::int16_t{});
    } else {
      given.bytes() == 1 ? widen(std::uint8_t{}) : widen(std::uint16_t{});
    }
    return;
  }
  std::size_t bytes = 0;
  for (const column& each : keys.columns()) bytes += each.type.bytes();
  if (bytes < type.bytes()) fill_bytes(s, copy_.data(), 0, rows.bytes());
  std::size_t offset = 0;
  for (const column& each : keys.columns()) {
    copy_cells(s, each.size, field{each}, member_of(copy_.view(), offset, each.type),
               each.type.element);
    offset += each.type.bytes();
  }
}

void unpack_column(const stream& s, const column& packed, std::size_t offset, row_map reads,
                   const mutable_column& to) {
  if (to.size == 0) return;
  if (reads.rows.data == nullptr && to.type.bytes() == packed.type.bytes()) {
    return copy_bytes(s, to.data, packed.data, to.bytes());
  }
  copy_cells(s, to.size, member_of(packed, offset, to.type), mutable_field{to}, {}, reads);
}

void unpack_keys(const stream& s, const column& packed, row_map reads, std::size_t count,
                 const std::vector<mutable_column>& columns) {
  std::size_t offset = 0;
  for (const mutable_column& each : columns) {
    unpack_column(s, packed, offset, reads, slice_of(each, 0, count));
    offset += each.type.bytes();
  }
}

any_vector sorted_order(const stream& s, const column& packed, const std::vector<row_type>& types) {
  const std::size_t size = packed.size;
  any_vector so_far{s, 0, index_type(size)};
  std::size_t offset = 0;
  for (const row_type type : types) offset += type.bytes();
  // Stable sorts from the column that counts least to the one that counts most.
  for (auto type = types.rbegin(); type != types.rend() && size > 0; ++type) {
    offset -= type->bytes();
    any_vector keys{s, size, *type};
    unpack_column(s, packed, offset, row_map{so_far.view()}, keys.view());
    any_vector step{s, size, so_far.type()};
    argsort(s, column{keys.view()}, step.view());
    if (so_far.size() > 0) {
      const index_array before{so_far.view()};
      each_row(s, size, copy_index{before, mutable_index_array{step.view()}, row_map{step.view()}});
    }
    so_far = std::move(step);
  }
  return so_far;
}

std::vector<any_vector> new_columns(const stream& s, std::size_t size,
                                    const std::vector<row_type>& types) {
  std::vector<any_vector> columns;
  for (const row_type type : types) columns.emplace_back(s, size, type);
  return columns;
}

std::vector<mutable_column> views_of(std::vector<any_vector>& columns) {
  std::vector<mutable_column> views;
  for (any_vector& each : columns) views.push_back(each.view());
  return views;
}

any_vector flagged_rows(const stream& s, const column& flags) {
  any_vector rows{s, flags.size, index_type(flags.size)};
  const input_column all = input_column::counting(rows.type(), 0, flags.size);
  rows.resize(s, copy_if(s, all, flags, rows.view()).get());
  return rows;
}

any_vector new_result(const char* call, const stream& s, std::size_t rows, row_type type,
                      std::size_t copies) {
  const std::size_t each = type.bytes() * copies;
  // The host may promise memory that it does not have.
  if (s.device().is_cuda() || rows <= cpu::get_platform().slabs().total_bytes(s.device()) / each) {
    try {
      return {s, rows, type};
    } catch (const out_of_memory&) {  // NOLINT(bugprone-empty-catch): thrown again with the size
    }
  }
  fail<out_of_memory>(call, "the result has ", rows, " rows of ", each,
                      " bytes, which do not fit in the memory of ", s.device());
}

}  // namespace bykey::detail
