#include <bykey/group_by.hpp>

#include "summaries.hpp"

namespace bykey {

using namespace detail;

any_groups group_by(const stream& s, const key_columns& keys,
                    const std::vector<aggregate>& aggregates, const group_options& options) {
  const ordered_call call{"group_by", s};
  check_group_by(call, keys, aggregates, options.order);
  any_groups result;
  call.run(keys.rows(), [&] { result = summaries{s, keys, aggregates, options}.take(aggregates); });
  return result;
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
  std::size_t size = 0;
  call.run(keys.rows(), [&] {
    const summaries batch{s, keys, aggregates, options};
    size = batch.groups().size();
    for (const mutable_column& output : out) call.holds("an output", output, size);
    const auto values = out.begin() + std::ssize(keys.columns());
    batch.groups().write_keys({out.begin(), values});
    for (std::size_t i = 0; i < aggregates.size(); ++i) {
      batch.part(i).finish(s, batch.groups().listing(), size, out[keys.columns().size() + i]);
    }
  });
  return size;
}

}  // namespace bykey
