#include "turns.hpp"

#include <algorithm>
#include <optional>

#include "route.hpp"
#include "spare_memory.hpp"

namespace bykey::mpi::detail {

bool fits_in_memory(const team& ranks, function_ref<void()> work) {
  try {
    ranks.together(work);
    return true;
  } catch (const out_of_memory&) {
    return false;
  }
}

std::vector<column> columns_of(const table_rows& rows) {
  std::vector<column> columns{rows.keys};
  if (rows.values) columns.push_back(*rows.values);
  return columns;
}

table_rows rows_of(const delivery& got) {
  table_rows rows{got.keys[0].view()};
  if (!got.values.empty()) rows.values = got.values[0].view();
  return rows;
}

void deliver_in_turns(collective& call, const team& ranks, const stream& s, const table_rows& rows,
                      row_user use) {
  team_state& state = call.state;
  const std::size_t key_bytes = rows.keys.type.bytes();
  const std::size_t value_bytes = rows.values ? rows.values->type.bytes() : 0;
  const std::size_t widest = std::max(key_bytes, value_bytes);
  // A row is packed, sorted by owner, put in the outbox and received.
  constexpr std::size_t sort_bytes = 32;
  const std::size_t row_bytes = key_bytes + sort_bytes + widest + key_bytes + value_bytes;

  // A slice is one round on every rank. The greatest complement is that of the least number.
  std::size_t each = ~call.checkpoint(~round_rows(state, s.device(), widest)).greatest;
  std::optional<spare_memory> spare;
  const auto take_memory = [&] {
    spare.emplace(s, each * row_bytes);
    if (state.is_staged(s.device())) staging_buffer(state, s.device(), each * widest);
    s.wait();
  };
  for (;; each /= 2) {
    if (each == 1 || each * row_bytes <= spare_memory::least_bytes) {
      ranks.together(take_memory);
      break;
    }
    if (fits_in_memory(ranks, take_memory)) break;
  }

  const stream on = s.with_memory(*spare);
  for (int sender = 0; sender < state.size; ++sender) {
    const bool sends = sender == state.rank;
    const std::size_t count = call.checkpoint(sends ? rows.keys.size : 0).total;
    for (std::size_t first = 0; first < count; first += each) {
      std::vector<column> part = columns_of(rows);
      for (column& one : part) one = slice(one, first, sends ? each : 0);
      use(on, rows_of(deliver(call, on, part[0], std::span{part}.subspan(1))));
      spare->start_over();
    }
  }
}

}  // namespace bykey::mpi::detail
