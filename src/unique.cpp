#include <bykey/unique.hpp>

#include "grouping.hpp"

namespace bykey {
namespace {

using namespace detail;

/// `outputs_for(size)` gives the outputs, once the number of distinct keys is known.
std::size_t run_unique(const ordered_call& call, const key_columns& keys,
                       const unique_options& options,
                       function_ref<unique_outputs(std::size_t)> outputs_for) {
  check_order(call, keys, options.order);
  std::size_t size = 0;
  call.run(keys.rows(), [&] {
    std::vector<lane> lanes;
    if (options.first) lanes.push_back(first_row_lane);
    if (options.counts) lanes.push_back(count_lane);
    const grouping groups{call.on, keys, lanes, options.order, options.tuning};
    size = groups.size();
    const unique_outputs out = outputs_for(size);
    // The one step that takes memory comes first.
    if (out.inverse) groups.write_inverse(*out.inverse);
    groups.write_keys(out.keys);
    if (out.first) groups.write_words(first_row_lane, *out.first);
    if (out.counts) groups.write_words(count_lane, *out.counts);
  });
  return size;
}

}  // namespace

any_unique_result unique(const stream& s, const key_columns& keys, const unique_options& options) {
  const ordered_call call{"unique", s};
  check_keys(call, "keys", keys);
  any_unique_result result;
  const auto part = [&](bool wanted, vector<std::int64_t>& rows, std::size_t size) {
    rows = new_output<std::int64_t>(s, wanted ? size : 0);
    return wanted ? std::optional<mutable_column>{rows} : std::nullopt;
  };
  run_unique(call, keys, options, [&](std::size_t size) {
    result.keys = new_columns(s, size, keys.types());
    return unique_outputs{views_of(result.keys), part(options.first, result.first, size),
                          part(options.inverse, result.inverse, keys.rows()),
                          part(options.counts, result.counts, size)};
  });
  return result;
}

std::size_t unique(const stream& s, const key_columns& keys, const unique_outputs& out, order in,
                   const group_tuning& tuning) {
  const ordered_call call{"unique", s};
  check_keys(call, "keys", keys);
  const std::vector<row_type> types = keys.types();
  if (out.keys.size() != types.size()) {
    fail(call.name, "there are ", out.keys.size(), " outputs for ", types.size(), " key columns");
  }
  for (std::size_t i = 0; i < types.size(); ++i) call.array("an output", out.keys[i], types[i]);
  std::vector<mutable_column> all = out.keys;
  const auto check_part = [&](const char* name, const std::optional<mutable_column>& part) {
    if (part) call.indices(name, all.emplace_back(*part), keys.rows());
    return part.has_value();
  };
  const unique_options options{in, check_part("first", out.first),
                               check_part("inverse", out.inverse), check_part("counts", out.counts),
                               tuning};
  if (out.inverse) call.holds("inverse", *out.inverse, keys.rows());
  for (const mutable_column& output : all) check_apart(call, "an output", output, keys);
  check_all_apart(call, all);
  return run_unique(call, keys, options, [&](std::size_t size) {
    for (const mutable_column& output : all) call.holds("an output", output, size);
    return out;
  });
}

}  // namespace bykey
