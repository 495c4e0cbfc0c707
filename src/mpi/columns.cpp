#include "columns.hpp"

#include <algorithm>
#include <cmath>

#include <bykey/core/hash.hpp>
#include <bykey/runtime/arguments.hpp>
#include <bykey/unique.hpp>

namespace bykey::mpi::detail {

void add_offset(const stream& s, mutable_column rows, std::int64_t offset) {
  rows.size *= std::exchange(rows.type.width, 1);
  transform(s, input_column{rows}, constant{offset, rows.size}, rows, operation::plus);
}

void check_keys(collective& call, const stream& s, const char* name, const key_columns& keys) {
  const bykey::detail::argument_checker check{call.name, s};
  if (keys.columns().empty()) fail(call.name, name, " has no columns");
  call.describe(call.is_described() ? ", " : "", name);
  for (const column& each : keys.columns()) {
    check.array(name, each);
    check.same_size("a key column", each, "the first", keys.columns()[0]);
    call.describe(' ', each.type);
  }
}

// By the birthday paradox, k * sqrt(n) rows drawn from n hold about k^2 / 2 equal pairs for each
// copy that a row's key has. So a tiny sample tells how often keys repeat, however many there are.
bool combining_pays(const stream& s, const key_columns& keys, int ranks, std::size_t copies) {
  constexpr std::size_t fewest_rows = 2048;
  constexpr std::size_t k = 10;
  if (keys.rows() < fewest_rows) return false;

  std::vector<std::int64_t> rows(static_cast<std::size_t>(k * std::sqrt(keys.rows())));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i] = static_cast<std::int64_t>(uint128{bykey::detail::mix(i + 1)} * keys.rows() >> 64);
  }
  const vector<std::int64_t> drawn{s, rows};
  std::vector<any_vector> sample;
  for (const column& each : keys.columns()) {
    gather(s, input_column{each}, drawn, sample.emplace_back(s, rows.size(), each.type).view());
  }
  const std::vector<std::int64_t> counts =
      unique(s, key_columns{columns_in(sample)}, {.order = order::any, .counts = true})
          .counts.to_host(s);

  // A frequent key counts as one pair, so that it cannot speak for the others.
  const std::size_t repeated = std::ranges::count_if(counts, [](auto count) { return count > 1; });
  const std::size_t hottest = std::ranges::max(counts);
  constexpr std::size_t most_by_chance = 4;
  return repeated >= copies * k * k / 2 || 2 * counts.size() <= rows.size() ||
         hottest > std::max(most_by_chance, rows.size() / (2 * static_cast<std::size_t>(ranks)));
}

fewer_keys::fewer_keys(const stream& s, column keys, int ranks, std::size_t copies) : rows{keys} {
  if (!combining_pays(s, keys, ranks, copies)) return;
  memory = std::move(unique(s, key_columns{keys}, {order::any}).keys[0]);
  rows = memory.view();
}

}  // namespace bykey::mpi::detail
