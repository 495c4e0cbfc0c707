// Unique and group-by. Keys and values run along their first axis.
#include <bykey/group_accumulator.hpp>
#include <bykey/group_by.hpp>
#include <bykey/mpi/groups.hpp>
#include <bykey/unique.hpp>

#include "bindings.hpp"
#include "names.hpp"
#include "shared.hpp"

namespace bykey::python {
namespace {

using keys_and_columns = std::pair<key_arrays, std::vector<array>>;
using named_values = std::vector<std::pair<std::optional<array>, std::string_view>>;

group_options parse_options(const char* call, std::string_view name, bool reproducible) {
  using enum order;
  return {parse<order>(call, "order", name,
                       {{"first_seen", first_seen}, {"sorted", sorted}, {"any", any}}),
          reproducible};
}

aggregation parse_aggregation(const char* call, std::string_view name) {
  using enum aggregation;
  return parse<aggregation>(call, "op", name,
                            {{"sum", sum},
                             {"count", count},
                             {"min", min},
                             {"max", max},
                             {"mean", mean},
                             {"var", variance},
                             {"first", first},
                             {"last", last},
                             {"argmin", argmin},
                             {"argmax", argmax}});
}

/// The keys in a form that the library puts in the right order.
key_arrays to_be_ordered(const queue& q, key_arrays keys, order wanted) {
  if (wanted != order::sorted) return keys;
  for (array& field : keys) field = with_nat_last(q, field);
  return keys;
}

/// Undoes `to_be_ordered` for the keys of a result.
key_arrays found_keys(const queue& q, const key_type& type, std::vector<any_vector> columns,
                      order wanted) {
  key_arrays keys = type.adopt(q, std::move(columns));
  if (wanted != order::sorted) return keys;
  for (array& field : keys) field = with_nat_restored(q, field);
  return keys;
}

/// The keys, and those of the first rows, the inverse and the counts that were asked for.
/// `ranks` is a team or nothing, here and below.
template <class... Team>
keys_and_columns distinct(const queue& q, key_arrays keys, bool sorted, bool first, bool inverse,
                          bool counts, const Team&... ranks) {
  const key_type type = key_type::of(keys);
  const order wanted = sorted ? order::sorted : order::first_seen;
  any_unique_result found =
      unique(q, ranks..., columns_of(to_be_ordered(q, std::move(keys), wanted)),
             {wanted, first, inverse, counts});
  std::vector<array> parts;
  if (first) parts.push_back(array::of_indices(q, std::move(found.first)));
  if (inverse) parts.push_back(array::of_indices(q, std::move(found.inverse)));
  if (counts) parts.push_back(array::of_indices(q, std::move(found.counts)));
  return {found_keys(q, type, std::move(found.keys), wanted), std::move(parts)};
}

/// The types of a group-by's keys and values, between the caller's and the library's.
class group_form {
 public:
  group_form(const char* call, const key_arrays& keys, const named_values& aggregates,
             const group_options& options, std::uint32_t ddof)
      : call_{call}, key_{key_type::of(keys)}, order_{options.order}, ddof_{ddof} {
    using enum aggregation;
    for (const auto& [values, name] : aggregates) {
      const aggregation kind = parse_aggregation(call, name);
      if (kind != count && !values) fail(call, "'", name, "' needs values");
      const row_format format = kind == count ? row_format{element_type::int64} : values->format();
      if (format.type.is_time() && (kind == sum || kind == mean || kind == variance)) {
        fail<wrong_type>(call, "values of dtype ", format.type.name(), " have no ", name);
      }
      columns_.emplace_back(kind, format);
    }
  }

  /// Calls `work(key_columns, aggregates)` on a batch that has these types or converts to them.
  template <class Work>
  auto run(const queue& q, const key_arrays& keys, const named_values& given,
           const Work& work) const {
    if (given.size() != columns_.size()) {
      fail(call_, "there are ", given.size(), " aggregates, not ", columns_.size());
    }
    std::vector<array> held;
    std::vector<aggregate> aggregates;
    for (std::size_t i = 0; i < given.size(); ++i) {
      const auto& [values, name] = given[i];
      const auto& [kind, format] = columns_[i];
      if (parse_aggregation(call_, name) != kind) {
        fail(call_, "aggregate ", i, " is '", name, "', unlike that of the first batch");
      }
      aggregate& next = aggregates.emplace_back(aggregate{.kind = kind, .ddof = ddof_});
      if (kind == aggregation::count) continue;
      if (!values) fail(call_, "'", name, "' needs values");
      array rows = checked_cast(q, {call_, "values"}, *values, format.type);
      if (seeks_highest(kind)) rows = with_nat_last(q, rows);
      next.values = held.emplace_back(std::move(rows)).rows();
    }
    key_arrays fields = key_.fit_all(q, {call_, "keys"}, keys).fields;
    return work(columns_of(to_be_ordered(q, std::move(fields), order_)), aggregates);
  }

  keys_and_columns result(const queue& q, any_groups found) const {
    using enum aggregation;
    std::vector<array> results;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      auto [kind, format] = columns_[i];
      const bool is_a_value = kind == min || kind == max || kind == first || kind == last;
      if (!is_a_value) format.type = result_type(kind, format.row()).element;
      array& rows = results.emplace_back(array::of_rows(q, std::move(found.values[i]), format));
      if (kind == max) rows = with_nat_restored(q, rows);
    }
    return {found_keys(q, key_, std::move(found.keys), order_), std::move(results)};
  }

 private:
  static bool seeks_highest(aggregation kind) {
    return kind == aggregation::max || kind == aggregation::argmax;
  }

  const char* call_;
  key_type key_;
  order order_;
  std::uint32_t ddof_;
  std::vector<std::pair<aggregation, row_format>> columns_;
};

template <class... Team>
keys_and_columns aggregate_groups(const queue& q, const key_arrays& keys,
                                  const named_values& aggregates, std::string_view in_order,
                                  bool reproducible, std::uint32_t ddof, const Team&... ranks) {
  const group_options options = parse_options("group_by", in_order, reproducible);
  const group_form form{"group_by", keys, aggregates, options, ddof};
  return form.result(
      q, form.run(q, keys, aggregates,
                  [&](const key_columns& columns, const std::vector<aggregate>& wanted) {
                    return group_by(q, ranks..., columns, wanted, options);
                  }));
}

/// The first batch that has rows sets the types.
class running_groups {
 public:
  running_groups(const queue& q, std::string_view in_order, bool reproducible, std::uint32_t ddof)
      : options_{parse_options("GroupAccumulator", in_order, reproducible)},
        ddof_{ddof},
        state_{q} {}

  void add(const queue& q, const key_arrays& keys, const named_values& aggregates) {
    state_.write(q, [&](state& now) {
      if (now.groups && now.groups->rows() > 0) {
        return now.form->run(q, keys, aggregates,
                             [&](const auto&... batch) { now.groups->add(q, batch...); });
      }
      group_form form{"add", keys, aggregates, options_, ddof_};
      now.groups = form.run(q, keys, aggregates, [&](const auto&... batch) {
        return any_group_accumulator{q, batch..., options_};
      });
      now.form = std::move(form);
    });
  }

  keys_and_columns result(const queue& q) const {
    return state_.read(q, [&](const state& now) {
      if (!now.groups) fail("result", "no batch has been added, so there are no dtypes");
      return now.form->result(q, now.groups->result(q));
    });
  }

  std::size_t size(const queue& q) const {
    return state_.read(q, [&](const state& now) { return now.groups ? now.groups->size(q) : 0; });
  }

 private:
  struct state {
    explicit state(const stream&) {}

    std::optional<group_form> form;
    std::optional<any_group_accumulator> groups;
  };

  group_options options_;
  std::uint32_t ddof_;
  shared<state> state_;
};

}  // namespace

void bind_groups(nb::module_& m) {
  m.def("unique", distinct<>, without_gil{});
  m.def("sharded_unique", distinct<mpi::team>, without_gil{});
  m.def("group_by", aggregate_groups<>, without_gil{});
  m.def("sharded_group_by", aggregate_groups<mpi::team>, without_gil{});
  nb::class_<running_groups>{m, "GroupAccumulator"}
      .def(nb::init<const queue&, std::string_view, bool, std::uint32_t>(), without_gil{})
      .def("add", &running_groups::add, without_gil{})
      .def("result", &running_groups::result, without_gil{})
      .def("size", &running_groups::size, without_gil{});
}

}  // namespace bykey::python
