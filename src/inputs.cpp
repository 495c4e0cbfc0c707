#include <bykey/inputs.hpp>

#include <cstring>

#include "core/elementwise.hpp"
#include "core/ordered_kernels.hpp"
#include "ordered_call.hpp"

namespace bykey {

input_column input_column::constant(row_type type, const void* row, std::size_t size) {
  if (row == nullptr) detail::fail("constant", "row is null");
  input_column input{type, size};
  const auto* bytes = static_cast<const std::byte*>(row);
  input.constant_row_.assign(bytes, bytes + type.bytes());
  return input;
}

input_column input_column::counting(row_type type, std::int64_t first, std::size_t size,
                                    std::int64_t step) {
  if (type.width != 1 || !detail::can_count(type.element)) {
    detail::fail("counting", "type is ", type, ", not an integer, float32 or float64");
  }
  input_column input{type, size};
  input.count_ = is_floating(type.element)
                     ? input_column{bykey::counting<double>(first, size, step)}.count_
                     : input_column{bykey::counting<int128>(first, size, step)}.count_;
  return input;
}

namespace detail {

open_input::open_input(const stream& s, const input_column& input, std::size_t part_bytes)
    : rows{input.count_} {
  const std::vector<std::byte>& row = input.constant_row_;
  if (input.is_stored()) {
    rows = {static_cast<const std::byte*>(input.stored().data), input.type().bytes()};
  } else if (row.size() == part_bytes && part_bytes == alignment_in(part_bytes)) {
    std::memcpy(&rows.first, row.data(), part_bytes);
  } else if (!row.empty()) {
    // Unlike a copy from the host, kernel arguments are kept in a captured graph.
    staged_ = buffer{s, row.size()};
    for (std::size_t at = 0; at < row.size(); at += put_job::most_bytes) {
      put_job put{staged_.data() + at, std::min(row.size() - at, put_job::most_bytes), {}};
      std::memcpy(put.bytes, row.data() + at, put.count);
      run_elementwise(s, put);
    }
    rows.data = staged_.data();
  }
}

}  // namespace detail
}  // namespace bykey
