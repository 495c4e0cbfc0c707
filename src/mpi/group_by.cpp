// Where keys seldom repeat, rows go to their owners as they are, and each owner groups them. Where
// they do, each rank groups its own rows first, and sends one partial aggregate for each group.
// Those arrive in rank order, so `first`, `last` and first-seen order need no row numbers.
#include <bykey/mpi/groups.hpp>

#include <algorithm>

#include <bykey/runtime/arguments.hpp>

#include "delivery.hpp"
#include "kernels.hpp"
#include "partial_groups.hpp"

namespace bykey::mpi {

using namespace detail;

namespace {

using enum aggregation;

/// Whether its last bits depend on how its rows are split.
bool rounds(const aggregate& each) {
  return each.kind == mean || each.kind == variance ||
         (each.kind == sum && is_floating(each.values.type.element));
}

void check_arguments(collective& call, const stream& s, const key_columns& keys,
                     const std::vector<aggregate>& aggregates, const group_options& options) {
  constexpr const char* kinds[] = {"sum",      "count", "min",  "max",    "mean",
                                   "variance", "first", "last", "argmin", "argmax"};
  check_keys(call, s, "keys", keys);
  const bykey::detail::argument_checker check{call.name, s};
  for (const auto& [kind, values, ddof] : aggregates) {
    if (kind > argmax) fail(call.name, "aggregation ", static_cast<int>(kind), " is unknown");
    call.describe(", ", kinds[static_cast<int>(kind)]);
    if (kind == count) continue;
    check.array("values", values);
    check.same_size("values", values, "keys", keys.columns()[0]);
    call.describe(" of ", values.type);
    if (kind == variance) call.describe(" with ddof ", ddof);
  }
  call.describe(", order ", name_of(options.order), options.reproducible ? ", reproducible" : "");
}

any_groups group_on_owners(collective& call, const stream& s, const key_columns& keys,
                           std::vector<aggregate> aggregates, const group_options& options,
                           std::int64_t first_row) {
  // A column travels once if every rank has it serve several aggregates.
  std::vector<column> columns;
  std::vector<std::size_t> places;
  for (const aggregate& each : aggregates) {
    std::size_t place = 0;
    if (each.kind != count) {
      for (; place < columns.size(); ++place) {
        if (columns[place].type != each.values.type) continue;
        const bool differs = keys.rows() > 0 && columns[place].data != each.values.data;
        if (call.checkpoint(differs).total == 0) break;
      }
      if (place == columns.size()) columns.push_back(each.values);
    }
    places.push_back(place);
  }
  const bool numbered = std::ranges::any_of(aggregates, finds_a_row, &aggregate::kind);
  const delivery got =
      deliver(call, s, keys, columns, numbered ? std::optional{first_row} : std::nullopt);

  for (std::size_t i = 0; i < aggregates.size(); ++i) {
    if (aggregates[i].kind != count) aggregates[i].values = got.values[places[i]].view();
  }
  any_groups groups = bykey::group_by(s, columns_in(got.keys), aggregates, options);
  for (std::size_t i = 0; i < aggregates.size(); ++i) {
    if (finds_a_row(aggregates[i].kind)) {
      look_up_rows(s, groups.values[i].view(), got.row_numbers.view());
    }
  }
  return groups;
}

}  // namespace

any_groups group_by(const stream& s, const team& ranks, const key_columns& keys,
                    const std::vector<aggregate>& aggregates, const group_options& options) {
  return collective::run("group_by", ranks, [&](collective& call) {
    if (call.state.size == 1) return bykey::group_by(s, keys, aggregates, options);
    check_arguments(call, s, keys, aggregates, options);
    const auto first_row = static_cast<std::int64_t>(call.checkpoint(keys.rows()).before);

    // A reproducible sum has one process's bits only if one rank sees all of its rows.
    const bool may_combine = !options.reproducible || std::ranges::none_of(aggregates, rounds);
    if (call.checkpoint(may_combine && combining_pays(s, keys, call.state.size)).total == 0) {
      return group_on_owners(call, s, keys, aggregates, options, first_row);
    }
    const partial_groups partial{s, aggregates};
    any_groups mine = partial.of_batch(keys, options, first_row);
    delivery parts = deliver(call, s, columns_in(mine.keys), columns_in(mine.values));
    mine = {};
    return partial.merge(parts, options);
  });
}

}  // namespace bykey::mpi
