// Runs, scans and sorts. Keys and values run along their first axis.
#include <bykey/reduce.hpp>
#include <bykey/runs.hpp>
#include <bykey/scan.hpp>
#include <bykey/sort.hpp>

#include "bindings.hpp"
#include "fold.hpp"

namespace bykey::python {
namespace {

using keys_and_values = std::pair<key_arrays, array>;

input_column in(const array& values) { return values.rows(); }
sort_order order_of(bool descending) {
  return descending ? sort_order::descending : sort_order::ascending;
}

/// Runs `work(keys, run_keys, output)`, and cuts both outputs to the number of runs that it gives.
template <class Work>
keys_and_values collect_runs(const queue& q, const char* call, const key_arrays& keys,
                             const row_format& format, const Work& work) {
  const key_type type = key_type::of(keys);
  const encoded_keys encoded = type.encode(q, {call, "keys"}, keys);
  const array run_keys = array::empty(q, encoded.batch, type.packed());
  const array output = array::empty(q, encoded.batch, format);
  const std::size_t runs = work(column{encoded.rows}, run_keys.rows(), output.rows()).get();
  return {type.decode(q, trimmed(q, run_keys, runs)), trimmed(q, output, runs)};
}

keys_and_values reduce_runs(const queue& q, const key_arrays& keys, const array& values,
                            std::string_view op) {
  const char* call = "reduce_by_key";
  if (op == "first") {
    return collect_runs(q, call, keys, values.format(),
                        [&](const column& rows, const auto&... out) {
                          return unique_by_key(q, rows, in(values), out...);
                        });
  }
  const fold folded{q, call, values, op};
  auto [run_keys, results] = collect_runs(
      q, call, keys, folded.values().format(), [&](const column& rows, const auto&... out) {
        return reduce_by_key(q, rows, in(folded.values()), out..., folded.op());
      });
  return {std::move(run_keys), folded.result(results)};
}

keys_and_values run_lengths(const queue& q, const key_arrays& keys) {
  return collect_runs(
      q, "run_length_encode", keys, {element_type::int64},
      [&](const column& rows, const auto&... out) { return run_length_encode(q, rows, out...); });
}

array scan(const queue& q, const array& values, std::string_view op,
           const std::optional<key_arrays>& keys, bool exclusive,
           const std::optional<array>& initial) {
  const char* call = exclusive ? "exclusive_scan" : "inclusive_scan";
  const fold folded{q, call, values, op};
  const input_column input = in(folded.values());
  const array output = folded.new_output(values.length());
  const auto start = exclusive ? std::optional{folded.initial_row(initial)} : std::nullopt;
  if (keys) {
    const encoded_keys encoded = key_type::of(*keys).encode(q, {call, "keys"}, *keys);
    const column rows = encoded.rows;
    start ? exclusive_scan_by_key(q, rows, input, output.rows(), in(*start), folded.op())
          : inclusive_scan_by_key(q, rows, input, output.rows(), folded.op());
  } else {
    start ? exclusive_scan(q, input, output.rows(), in(*start), folded.op())
          : inclusive_scan(q, input, output.rows(), folded.op());
  }
  return folded.result(output);
}

array reduce_segments(const queue& caller, const array& values, const array& offsets,
                      std::string_view op, const std::optional<array>& initial) {
  const char* call = "segmented_reduce";
  const queue q = with_own_faults(caller);
  const fold folded{q, call, values, op};
  const array bounds = checked_cast(q, {call, "offsets"}, offsets, element_type::int64);
  const array output = folded.new_output(std::max<std::size_t>(bounds.length(), 1) - 1);
  segmented_reduce(q, in(folded.values()), column{bounds.rows()}, output.rows(),
                   in(folded.initial_row(initial)), folded.op());
  q.stream.wait();  // Throws for a bad offset.
  return folded.result(output);
}

array sorted_rows(const queue& q, const key_arrays& keys, bool descending) {
  const encoded_keys encoded = key_type::of(keys).encode(q, {"argsort", "keys"}, keys);
  array indices = array::empty(q, encoded.batch, {element_type::int64});
  argsort(q, column{encoded.rows}, indices.rows(), order_of(descending));
  return indices;
}

std::pair<key_arrays, std::optional<array>> sorted(const queue& q, key_arrays keys,
                                                   std::optional<array> values, bool descending) {
  if (values && values->length() != keys.at(0).length()) {
    fail("sort_by_key", "values has ", values->length(), " rows, but keys has ", keys[0].length());
  }
  if (key_type::of(keys).is_plain()) {
    keys[0] = copy_of(q, keys[0]);
    if (values) values = copy_of(q, *values);
    const mutable_column rows = keys[0].rows();
    values ? sort_by_key(q, rows, values->rows(), order_of(descending))
           : sort(q, rows, order_of(descending));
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

array search(const queue& q, key_arrays keys, key_arrays queries, bool after_equals,
             bool descending) {
  const char* call = "searchsorted";
  for (std::size_t i = 0; i < std::min(keys.size(), queries.size()); ++i) {
    const dtype type = common_type(keys[i].type, queries[i].type);
    keys[i] = checked_cast(q, {call, "keys"}, keys[i], type);
    queries[i] = checked_cast(q, {call, "queries"}, queries[i], type);
  }
  const key_type common = key_type::of(keys);
  const encoded_keys haystack = common.encode(q, {call, "keys"}, keys);
  const encoded_keys needles = common.encode(q, {call, "queries"}, queries);
  array indices = array::empty(q, needles.batch, {element_type::int64});
  const column rows = haystack.rows;
  const input_column wanted{needles.rows};
  after_equals ? upper_bound(q, rows, wanted, indices.elements(), order_of(descending))
               : lower_bound(q, rows, wanted, indices.elements(), order_of(descending));
  return indices;
}

}  // namespace

void bind_ordered(nb::module_& m) {
  m.def("reduce_by_key", reduce_runs, without_gil{});
  m.def("run_length_encode", run_lengths, without_gil{});
  m.def("scan", scan, without_gil{});
  m.def("segmented_reduce", reduce_segments, without_gil{});
  m.def("argsort", sorted_rows, without_gil{});
  m.def("sort", sorted, without_gil{});
  m.def("searchsorted", search, without_gil{});
}

}  // namespace bykey::python
