#include <bykey/group_by.hpp>

#include "summaries.hpp"

namespace bykey {
namespace {

using namespace detail;

/// `outputs_for(size)` gives the outputs, once the number of groups is known.
std::size_t run_group_by(const ordered_call& call, const key_columns& keys,
                         const std::vector<aggregate>& aggregates, const group_options& options,
                         function_ref<std::vector<mutable_column>(std::size_t)> outputs_for) {
  std::size_t size = 0;
  call.run(keys.rows(), [&] {
    const summaries batch{call.on, keys, aggregates, options};
    size = batch.groups().size();
    const std::vector<mutable_column> out = outputs_for(size);
    const auto values = out.begin() + static_cast<std::ptrdiff_t>(keys.columns().size());
    batch.groups().write_keys({out.begin(), values});
    for (const aggregate_part& part : batch.parts()) {
      part.finish(call.on, batch.groups().listing(), size, {values, out.end()});
    }
  });
  return size;
}

}  // namespace

any_groups group_by(const stream& s, const key_columns& keys,
                    const std::vector<aggregate>& aggregates, const group_options& options) {
  const ordered_call call{"group_by", s};
  check_group_by(call, keys, aggregates, options.order);
  std::vector<any_vector> columns;
  run_group_by(call, keys, aggregates, options, [&](std::size_t size) {
    columns = new_columns(s, size, output_types(keys, aggregates));
    return views_of(columns);
  });
  return as_groups(std::move(columns), keys.columns().size());
}

std::size_t group_by(const stream& s, const key_columns& keys,
                     const std::vector<aggregate>& aggregates,
                     const std::vector<mutable_column>& out, const group_options& options) {
  const ordered_call call{"group_by", s};
  check_group_by(call, keys, aggregates, options.order);
  const std::vector<row_type> types = output_types(keys, aggregates);
  if (out.size() != types.size()) {
    fail(call.name, "there are ", out.size(), " outputs for ", types.size(), " columns");
  }
  for (std::size_t i = 0; i < out.size(); ++i) {
    call.array("an output", out[i], types[i]);
    check_apart(call, "an output", out[i], keys);
    for (const aggregate& each : aggregates) call.apart("an output", out[i], "values", each.values);
  }
  check_all_apart(call, out);
  return run_group_by(call, keys, aggregates, options, [&](std::size_t size) {
    for (const mutable_column& output : out) call.holds("an output", output, size);
    return out;
  });
}

}  // namespace bykey
