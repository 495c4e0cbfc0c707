// A group-by gives the keys, and a lookup in its result the inverse.
#include <bykey/mpi/groups.hpp>

#include "delivery.hpp"

namespace bykey::mpi {

using namespace detail;

namespace {

vector<std::int64_t> inverse_of(collective& call, const stream& s, const key_columns& keys,
                                const key_columns& owned) {
  const auto keys_before = static_cast<std::int64_t>(call.checkpoint(owned.rows()).before);
  const join_index index{s, owned};
  vector<std::int64_t> inverse{s, keys.rows(), uninitialized};
  const mutable_column outputs[] = {inverse};
  ask(call, s, keys, outputs, [&](const key_columns& asked, auto out) {
    index.probe(s, asked, join_kind::left).write(s, 0, {}, out[0]);
    add_offset(s, out[0], keys_before);
  });
  return inverse;
}

}  // namespace

any_unique_result unique(const stream& s, const team& ranks, const key_columns& keys,
                         const unique_options& options) {
  return collective::run("unique", ranks, [&](collective& call) {
    if (call.state.size == 1) return bykey::unique(s, keys, options);
    check_keys(call, s, "keys", keys);
    call.describe(", order ", name_of(options.order), options.first ? ", first" : "",
                  options.inverse ? ", inverse" : "", options.counts ? ", counts" : "");
    const auto first_row = static_cast<std::int64_t>(call.checkpoint(keys.rows()).before);

    std::vector<aggregate> aggregates;
    const vector row_numbers = copy(s, counting{first_row, options.first ? keys.rows() : 0});
    if (options.first) aggregates.push_back(agg::min(row_numbers));
    if (options.counts) aggregates.push_back(agg::count());
    any_groups groups = mpi::group_by(s, ranks, keys, aggregates,
                                      {.order = options.order, .tuning = options.tuning});

    any_unique_result result;
    result.keys = std::move(groups.keys);
    if (options.first) result.first = std::move(groups.values.front()).as<std::int64_t>();
    if (options.counts) result.counts = std::move(groups.values.back()).as<std::int64_t>();
    if (options.inverse) result.inverse = inverse_of(call, s, keys, columns_in(result.keys));
    return result;
  });
}

}  // namespace bykey::mpi
