// The calls that read a sharded table.
#include <bykey/mpi/sharded_table.hpp>
#include <bykey/runtime/arguments.hpp>

#include "delivery.hpp"
#include "kernels.hpp"

namespace bykey::mpi {

using namespace detail;

namespace {

/// Checks what the shard's own `find` cannot, since it never sees the caller's arrays.
void check_lookup(const char* name, const stream& s, const table_type& type, const column& keys,
                  const lookup_options& options) {
  const bykey::detail::argument_checker check{name, s};
  const column mask = options.mask.value_or(column{});
  if (options.mask) {
    check.flags("mask", mask);
    check.same_size("mask", mask, "keys", keys);
  }
  const auto check_output = [&](const char* what, const column& output) {
    check.holds(what, output, keys.size);
    check.apart(what, output, "keys", keys);
    check.apart(what, output, "mask", mask);
  };
  if (options.found) {
    check.flags("found", *options.found);
    check_output("found", *options.found);
  }
  if (options.values) {
    if (!type.value) fail(name, "a set has no values");
    check.array("values", *options.values, *type.value);
    check_output("values", *options.values);
    check.apart("values", *options.values, "found", options.found.value_or(mutable_column{}));
  }
}

}  // namespace

void sharded_table::find(const stream& s, column keys, const lookup_options& options) const {
  collective::run(options.values ? "find" : "contains", ranks_, [&](collective& call) {
    if (call.state.size == 1) return shard_.find(s, keys, options);
    check(call, s, keys);
    check_lookup(call.name, s, shard_.type(), keys, options);

    // Owners answer a miss with zeros and a clear flag, so each rank may have its own fallback.
    vector<flag> own_flags{s, options.found ? 0 : keys.size, uninitialized};
    mutable_column found = slice(options.found.value_or(own_flags), 0, keys.size);
    found.type = row_type_of<flag>;
    std::vector<mutable_column> outputs{found};
    if (options.values) outputs.push_back(slice(*options.values, 0, keys.size));
    ask(call, s, keys, outputs, [&](const key_columns& asked, auto out) {
      lookup_options wanted{.found = out[0]};
      if (out.size() > 1) wanted.values = out[1];
      shard_.find(s, asked.columns()[0], wanted);
    });
    mark_misses(s, found, options);
  });
}

pending<std::size_t> sharded_table::count(const stream& s, column keys) const {
  return collective::run("count", ranks_, [&](collective& call) {
    if (call.state.size == 1) return shard_.count(s, keys);
    check(call, s, keys);
    vector<flag> found{s, keys.size, uninitialized};
    find(s, keys, {.found = found});
    const std::size_t here = bykey::detail::count_flags(s, found);
    pending<std::size_t> result{s};
    return filled(s, std::move(result), call.checkpoint(here).total);
  });
}

}  // namespace bykey::mpi
