#include <bykey/unique.hpp>

#include <bykey/copy.hpp>
#include <bykey/sort.hpp>

#include "core/narrow_keys.hpp"
#include "grouping.hpp"

namespace bykey {
namespace {

using namespace detail;

/// `inverse_type` is opaque if no inverse is wanted.
grouping group_rows(const stream& s, const key_columns& keys, const unique_options& options,
                    element_type inverse_type) {
  std::vector<term> terms;
  if (options.first) terms.push_back({first_row_lane});
  if (options.counts) terms.push_back({count_lane});
  return {s, keys, terms, {options.order, inverse_type}, options.tuning};
}

/// The sorted keys of a long batch of 8- or 16-bit integers, if nothing else is asked for.
std::optional<any_vector> by_marking(const stream& s, const key_columns& keys,
                                     const unique_options& options) {
  const column& given = keys.columns()[0];
  if (options.order == order::first_seen || options.first || options.inverse || options.counts ||
      options.tuning.plan != group_plan::automatic || !is_narrow_integer(keys)) {
    return std::nullopt;
  }
  masked_keys batch{field{given}, given.size, nullptr};
  const buffer memory = shorten_narrow_keys(s, batch);
  if (memory.size() == 0) return std::nullopt;
  any_vector found{s, batch.count, given.type};
  const column all{batch.keys.data, batch.count, given.type, s.device()};
  const column present{batch.mask, batch.count, row_type_of<flag>, s.device()};
  found.resize(s, copy_if(s, input_column{all}, present, found.view()).get());
  if (is_signed_integer(given.type.element)) sort(s, found.view());
  return found;
}

}  // namespace

any_unique_result unique(const stream& s, const key_columns& keys, const unique_options& options) {
  const ordered_call call{"unique", s};
  check_keys(call, "keys", keys);
  check_order(call, keys, options.order);
  any_unique_result result;
  call.run(keys.rows(), [&] {
    if (std::optional<any_vector> found = by_marking(s, keys, options)) {
      return result.keys.push_back(std::move(*found));
    }
    grouping groups =
        group_rows(s, keys, options, options.inverse ? element_type::int64 : element_type::opaque);
    if (options.inverse) result.inverse = groups.take_inverse().as<std::int64_t>();
    if (options.first) result.first = groups.take_words({first_row_lane}).as<std::int64_t>();
    if (options.counts) result.counts = groups.take_words({count_lane}).as<std::int64_t>();
    result.keys = std::move(groups).take_keys();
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
  check_order(call, keys, in);
  std::size_t size = 0;
  call.run(keys.rows(), [&] {
    if (const std::optional<any_vector> found = by_marking(s, keys, options)) {
      size = found->size();
      call.holds("an output", out.keys[0], size);
      return copy_bytes(s, out.keys[0].data, found->data(), found->view().bytes());
    }
    grouping groups = group_rows(
        s, keys, options, out.inverse ? index_type(keys.rows()).element : element_type::opaque);
    size = groups.size();
    for (const mutable_column& output : all) call.holds("an output", output, size);
    // The one step that takes memory comes first.
    if (out.inverse) groups.write_inverse(*out.inverse);
    groups.write_keys(out.keys);
    if (out.first) groups.write_words({first_row_lane}, *out.first);
    if (out.counts) groups.write_words({count_lane}, *out.counts);
  });
  return size;
}

}  // namespace bykey
