#include <bykey/inputs.hpp>

#include <cstring>

#include "core/elementwise.hpp"
#include "core/ordered_kernels.hpp"
#include "ordered_call.hpp"

namespace bykey {

input_column input_column::constant(row_type type, const void* row, std::size_t size) {
  if (row == nullptr) detail::fail("constant", "row is null");
  input_column input{type, size, kind::constant};
  const auto* bytes = static_cast<const std::byte*>(row);
  if (type.bytes() <= sizeof input.computed_.first) {
    std::memcpy(&input.computed_.first, bytes, type.bytes());
  } else {
    input.wide_constant_.assign(bytes, bytes + type.bytes());
  }
  return input;
}

input_column input_column::counting(row_type type, std::int64_t first, std::size_t size,
                                    std::int64_t step) {
  if (type.width != 1 || !detail::can_count(type.element)) {
    detail::fail("counting", "type is ", type, ", not an integer, float32 or float64");
  }
  input_column input = is_floating(type.element)
                           ? input_column{bykey::counting<double>(first, size, step)}
                           : input_column{bykey::counting<int128>(first, size, step)};
  input.shape_.type = type;
  return input;
}

namespace detail {

void open_input::open_computed(const stream& s, const input_column& input, std::size_t part_bytes,
                               row_source& rows) {
  const std::size_t bytes = input.type().bytes();
  if (!input.is_constant() || (bytes == part_bytes && bytes == alignment_in(bytes))) {
    rows = input.computed_;
    return;
  }
  const std::byte* row = input.wide_constant_.empty() ? cell_of(input.computed_.first).data
                                                      : input.wide_constant_.data();
  rows.data = row;
  if (s.device().is_cpu()) return;
  // Unlike a copy from the host, kernel arguments are kept in a captured graph.
  staged_ = buffer{s, bytes};
  for (std::size_t at = 0; at < bytes; at += put_job::most_bytes) {
    put_job put{staged_.data() + at, std::min(bytes - at, put_job::most_bytes), {}};
    std::memcpy(put.bytes, row + at, put.count);
    run_elementwise(s, put);
  }
  rows.data = staged_.data();
}

}  // namespace detail
}  // namespace bykey
