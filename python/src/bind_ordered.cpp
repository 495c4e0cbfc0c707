// Runs, scans and sorts. Keys and values run along their first axis.
#include <bykey/reduce.hpp>
#include <bykey/runs.hpp>
#include <bykey/scan.hpp>
#include <bykey/sort.hpp>

#include "call.hpp"
#include "fold.hpp"

namespace bykey::python {
namespace {

using keys_and_values = std::pair<key_arrays, array>;

input_column in(const array& values) { return values.rows(); }
sort_order order_of(bool descending) {
  return descending ? sort_order::descending : sort_order::ascending;
}

/// The keys as one column.
array packed(const queue& q, const key_arrays& keys) {
  return keys.size() == 1 ? keys[0] : key_packing{key_type::of(keys)}.pack(q, keys);
}

/// The keys as one column that sorts as they do.
array packed_in_order(const queue& q, const key_arrays& keys) {
  return with_nat_last(q, packed(q, keys));
}

/// Gives what `work(keys, run_keys, output)` writes.
template <class Work>
keys_and_values runs_of(const queue& q, const key_arrays& keys, const row_format& format,
                        const Work& work) {
  const key_packing packing{key_type::of(keys)};
  const array all = packing.pack(q, keys);
  const column rows = all.rows();
  auto [run_keys, output] = collect_runs(
      q, rows, format.row(), [&](const mutable_column& left, const mutable_column& right) {
        return work(rows, left, right);
      });
  return {packing.unpack(q, array::of_rows(q, std::move(run_keys), packing.packed())),
          array::of_rows(q, std::move(output), format)};
}

keys_and_values reduce_runs(const queue& q, const key_arrays& keys, const array& values,
                            std::string_view op) {
  if (op == "first") {
    return runs_of(q, keys, values.format(), [&](const column& rows, const auto&... out) {
      return unique_by_key(q, rows, in(values), out...);
    });
  }
  const fold folded{q, "reduce_by_key", values, op};
  auto [run_keys, results] =
      runs_of(q, keys, folded.values().format(), [&](const column& rows, const auto&... out) {
        return reduce_by_key(q, rows, in(folded.values()), out..., folded.op());
      });
  return {std::move(run_keys), folded.result(results)};
}

keys_and_values run_lengths(const queue& q, const key_arrays& keys) {
  return runs_of(q, keys, {element_type::int64}, [&](const column& rows, const auto&... out) {
    return run_length_encode(q, rows, out...);
  });
}

array reduce_all(const queue& q, const array& values, std::string_view op,
                 const std::optional<array>& initial) {
  fold folded{q, "reduce", values, op};
  const column rows = folded.values().rows();
  const bool starts_at_first = !initial && folded.op() != operation::plus && rows.size > 0;
  const input_column start = starts_at_first
                                 ? input_column{column{rows.data, 1, rows.type, rows.device}}
                                 : folded.initial_row(initial);
  const array output = folded.new_output(1);
  reduce(q, input_column{rows}, output.rows(), start, folded.op());
  return folded.result(output).reshaped(output.format().dims);
}

array scan(const queue& q, const array& values, std::string_view op,
           const std::optional<key_arrays>& keys, bool exclusive,
           const std::optional<array>& initial) {
  const char* call = exclusive ? "exclusive_scan" : "inclusive_scan";
  fold folded{q, call, values, op};
  const input_column input = in(folded.values());
  const array output = folded.new_output(values.length());
  const auto start = exclusive ? std::optional{folded.initial_row(initial)} : std::nullopt;
  if (keys) {
    const array all = packed(q, *keys);
    const column rows = all.rows();
    start ? exclusive_scan_by_key(q, rows, input, output.rows(), *start, folded.op())
          : inclusive_scan_by_key(q, rows, input, output.rows(), folded.op());
  } else {
    start ? exclusive_scan(q, input, output.rows(), *start, folded.op())
          : inclusive_scan(q, input, output.rows(), folded.op());
  }
  return folded.result(output);
}

array reduce_segments(const queue& caller, const array& values, const array& offsets,
                      std::string_view op, const std::optional<array>& initial) {
  const char* call = "segmented_reduce";
  const queue q = with_own_faults(caller);
  fold folded{q, call, values, op};
  const array bounds = checked_cast(q, {call, "offsets"}, offsets, element_type::int64);
  const array output = folded.new_output(std::max<std::size_t>(bounds.length(), 1) - 1);
  segmented_reduce(q, in(folded.values()), column{bounds.rows()}, output.rows(),
                   folded.initial_row(initial), folded.op());
  q.stream.wait();  // Throws for a bad offset.
  return folded.result(output);
}

array sorted_rows(const queue& q, const key_arrays& keys, bool descending) {
  const array all = packed_in_order(q, keys);
  array indices = array::empty(q, {all.length()}, {element_type::int64});
  argsort(q, column{all.rows()}, indices.rows(), order_of(descending));
  return indices;
}

std::pair<key_arrays, std::optional<array>> sorted(const queue& q, key_arrays keys,
                                                   std::optional<array> values, bool descending) {
  if (values && values->length() != keys.at(0).length()) {
    fail("sort_by_key", "values has ", values->length(), " rows, but keys has ", keys[0].length());
  }
  if (keys.size() == 1) {
    keys[0] = keys[0].type.is_time() ? with_nat_last(q, keys[0]) : copy_of(q, keys[0]);
    if (values) values = copy_of(q, *values);
    const mutable_column rows = keys[0].rows();
    values ? sort_by_key(q, rows, values->rows(), order_of(descending))
           : sort(q, rows, order_of(descending));
    keys[0] = with_nat_restored(q, keys[0]);
  } else {
    // Packed keys have lost the sign of -0.0, which a sort keeps.
    const array indices = sorted_rows(q, keys, descending);
    for (array& field : keys) field = gathered(q, field, indices);
    if (values) values = gathered(q, *values, indices);
  }
  return {std::move(keys), std::move(values)};
}

/// The type in which to order the two. As in NumPy, 64-bit integers meet floats as `float64`.
dtype common_type(const dtype& a, const dtype& b) {
  if (a.is_time() || b.is_time()) return b.is_time() && b.unit() < a.unit() ? b : a;
  if (a.fits_in(b)) return b;
  if (b.fits_in(a)) return a;
  if (is_floating(a.element()) || is_floating(b.element())) return element_type::float64;
  return a.fits_in(element_type::int64) && b.fits_in(element_type::int64) ? element_type::int64
                                                                          : element_type::int128;
}

/// Brings both to one dtype. A few queries that the keys' dtype holds spare converting the keys.
void match_types(const queue& q, array& keys, array& queries) {
  const char* call = "searchsorted";
  const dtype type = common_type(keys.type, queries.type);
  if (type != keys.type && queries.size() < keys.size()) {
    const array fits = all_flags(q, queries.dims);
    array narrowed = converted(q, {call, "queries"}, queries, keys.type, &fits);
    if (!first_clear(q, fits)) {
      queries = std::move(narrowed);
      return;
    }
  }
  keys = checked_cast(q, {call, "keys"}, keys, type);
  queries = checked_cast(q, {call, "queries"}, queries, type);
}

array search(const queue& q, key_arrays keys, key_arrays queries, bool after_equals,
             bool descending) {
  for (std::size_t i = 0; i < std::min(keys.size(), queries.size()); ++i) {
    if (keys[i].type != queries[i].type) match_types(q, keys[i], queries[i]);
  }
  const fitted_keys fitted = key_type::of(keys).fit(q, {"searchsorted", "queries"}, queries);
  const array haystack = packed_in_order(q, keys);
  const array needles = packed_in_order(q, fitted.fields);
  array indices = array::empty(q, fitted.batch, {element_type::int64});
  const column rows = haystack.rows();
  const input_column wanted = in(needles);
  after_equals ? upper_bound(q, rows, wanted, indices.elements(), order_of(descending))
               : lower_bound(q, rows, wanted, indices.elements(), order_of(descending));
  return indices;
}

nb::tuple give_pair(const call& c, keys_and_values result, nb::handle given) {
  return nb::make_tuple(c.give_arrays(std::move(result.first), is_columns(given)),
                        c.give_array(std::move(result.second)));
}

using optional_array = const std::optional<array>&;

// None is let through, so that the error for it names the argument.
const auto any = nb::arg().none();

void bind_folds(nb::module_& m) {
  m.def(
      "reduce_by_key",
      [](const call& c, nb::handle keys, nb::handle values, std::string_view op) {
        const key_arrays by = c.take_keys(keys, "reduce_by_key: keys");
        return give_pair(
            c, c.run(reduce_runs, by, c.take_rows(values, "reduce_by_key: values"), op), keys);
      },
      nb::arg(), any, any, nb::arg());
  m.def(
      "run_length_encode",
      [](const call& c, nb::handle keys) {
        return give_pair(c, c.run(run_lengths, c.take_keys(keys, "run_length_encode: keys")), keys);
      },
      nb::arg(), any);
  m.def(
      "reduce",
      [](const call& c, nb::handle values, std::string_view op, optional_array initial) {
        return c.give_array(c.run(reduce_all, c.take_rows(values, "reduce: values"), op, initial));
      },
      nb::arg(), any, nb::arg(), any);
  m.def(
      "segmented_reduce",
      [](const call& c, nb::handle values, nb::handle offsets, std::string_view op,
         optional_array initial) {
        const array rows = c.take_rows(values, "segmented_reduce: values");
        return c.give_array(c.run(reduce_segments, rows,
                                  c.take_rows(offsets, "segmented_reduce: offsets"), op, initial));
      },
      nb::arg(), any, any, nb::arg(), any);
  m.def(
      "scan",
      [](const call& c, nb::handle values, std::string_view op, nb::handle by, bool exclusive,
         optional_array initial) {
        const array rows =
            c.take_rows(values, exclusive ? "exclusive_scan: values" : "inclusive_scan: values");
        std::optional<key_arrays> keys;
        if (!by.is_none())
          keys = c.take_keys(by, exclusive ? "exclusive_scan: by" : "inclusive_scan: by");
        return c.give_array(c.run(scan, rows, op, keys, exclusive, initial));
      },
      nb::arg(), any, nb::arg(), any, nb::arg(), any);
}

void bind_sorts(nb::module_& m) {
  m.def(
      "sort",
      [](const call& c, nb::handle keys, bool descending) {
        auto result = c.run(sorted, c.take_keys(keys, "sort: keys"), std::nullopt, descending);
        return c.give_arrays(std::move(result.first), is_columns(keys));
      },
      nb::arg(), any, nb::arg());
  m.def(
      "sort_by_key",
      [](const call& c, nb::handle keys, nb::handle values, bool descending) {
        key_arrays by = c.take_keys(keys, "sort_by_key: keys");
        auto [columns, moved] =
            c.run(sorted, std::move(by), c.take_rows(values, "sort_by_key: values"), descending);
        return give_pair(c, {std::move(columns), std::move(moved).value()}, keys);
      },
      nb::arg(), any, any, nb::arg());
  m.def(
      "argsort",
      [](const call& c, nb::handle keys, bool descending) {
        return c.give_array(c.run(sorted_rows, c.take_keys(keys, "argsort: keys"), descending));
      },
      nb::arg(), any, nb::arg());
  m.def(
      "searchsorted",
      [](const call& c, nb::handle keys, nb::handle queries, bool after_equals, bool descending) {
        key_arrays among = c.take_keys(keys, "searchsorted: keys");
        key_arrays wanted = c.take_batch(queries, "searchsorted: queries", is_columns(keys));
        return c.give_array(
            c.run(search, std::move(among), std::move(wanted), after_equals, descending));
      },
      nb::arg(), any, any, nb::arg(), nb::arg());
}

}  // namespace

// These take and give the caller's own arrays, which spares small calls two trips through Python.
void bind_ordered(nb::module_& m) {
  bind_folds(m);
  bind_sorts(m);
}

}  // namespace bykey::python
