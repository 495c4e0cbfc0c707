// The table behind `HashMap` and `HashSet`.
#include <bykey/table.hpp>

#include "bindings.hpp"
#include "names.hpp"
#include "shared.hpp"

namespace bykey::python {
namespace {

/// What an insert does with a key that is present, and what it gives back.
enum class insert_kind : std::uint8_t { keep, keep_and_flag, keep_and_find, assign };

class any_table {
 public:
  any_table(const queue& q, std::vector<row_format> key, std::optional<row_format> value,
            std::size_t capacity, std::optional<double> load_factor)
      : key_{std::move(key)},
        packing_{key_},
        value_{std::move(value)},
        table_{q,
               table_type{packing_.packed().row(),
                          value_ ? std::optional{value_->row()} : std::nullopt},
               capacity, table_options{load_factor}} {}

  std::optional<array> insert(const queue& q, const key_arrays& keys,
                              const std::optional<array>& values, const std::optional<array>& mask,
                              insert_kind kind, std::string_view repeats) {
    batch rows{*this, q, keys, values, mask};
    rows.options.duplicates =
        parse<duplicates>("insert", "duplicates", repeats,
                          {{"ordered", duplicates::ordered}, {"any", duplicates::any}});
    std::optional<array> result;
    if (kind == insert_kind::keep_and_flag) {
      rows.options.inserted = result.emplace(flags_for(q, rows.keys)).elements();
    } else if (kind == insert_kind::keep_and_find) {
      result = values_for(q, rows.keys);
    }
    table_.write(q, [&](table& t) {
      if (kind == insert_kind::assign) return t.insert_or_assign(q, rows.all(), rows.options);
      if (kind != insert_kind::keep_and_find) return t.insert(q, rows.all(), rows.options);
      return t.insert_and_find(q, rows.all(), result->rows_of(value_->row()), rows.options);
    });
    return result;
  }

  void apply(const queue& q, const key_arrays& keys, const array& values,
             const std::optional<array>& mask, std::string_view name) {
    const operation op = parse_operation("insert_or_apply", name, value_.value().type);
    batch rows{*this, q, keys, values, mask};
    table_.write(q, [&](table& t) {
      std::optional<array> limits;
      if (op == operation::maximum && value_->type.is_time()) limits = nat_limits(q, t, rows);
      t.insert_or_apply(q, rows.all(), op, rows.options);
      if (!limits) return;
      rows.values = std::move(limits);
      t.insert_or_apply(q, rows.all(), operation::minimum, rows.options);
    });
  }

  array contains(const queue& q, const key_arrays& keys) const {
    const fitted_keys fitted = key_.fit(q, {"contains", "keys"}, keys);
    array found = flags_for(q, fitted);
    look_up(q, fitted, {.found = found.elements()});
    return found;
  }

  array get(const queue& q, const key_arrays& keys, const std::optional<array>& fallback) const {
    const fitted_keys fitted = key_.fit(q, {"get", "keys"}, keys);
    std::optional<array> row;
    if (fallback) {
      const queue& host = q.stream.device().is_cpu() ? q : host_queue();
      row = as_values(host, {"get", "default"}, on_host(q, *fallback), {}, value_.value());
    }
    array values = values_for(q, fitted);
    look_up(q, fitted,
            {.values = values.rows_of(value_->row()), .fallback = row ? row->data : nullptr});
    return values;
  }

  std::vector<array> find(const queue& q, const key_arrays& keys) const {
    const fitted_keys fitted = key_.fit(q, {"find", "keys"}, keys);
    std::vector<array> both{values_for(q, fitted), flags_for(q, fitted)};
    look_up(q, fitted, {.values = both[0].rows_of(value_->row()), .found = both[1].elements()});
    return both;
  }

  array at(const queue& q, const key_arrays& keys) const {
    std::vector<array> both = find(q, keys);
    if (const auto miss = first_clear(q, both[1])) {
      fail<absent_key>("HashMap", "the key ", key_.describe(q, keys, *miss), " is absent");
    }
    return std::move(both[0]);
  }

  std::size_t erase(const queue& q, const key_arrays& keys) {
    const array fitting = packing_.pack(q, key_.fit(q, {"erase", "keys"}, keys).kept(q));
    return table_.write(q, [&](table& t) { return t.erase(q, fitting.rows()); }).get();
  }

  contents items(const queue& q) const {
    return table_.read(q, [&](const table& t) { return items_of(q, t, packing_, value_); });
  }

  std::size_t size(const queue& q) const {
    return table_.read(q, [&](const table& t) { return t.size(q); }).get();
  }
  std::size_t capacity(const queue& q) const {
    return table_.read(q, std::mem_fn(&table::capacity));
  }
  std::size_t bytes(const queue& q) const { return table_.read(q, std::mem_fn(&table::bytes)); }

  void clear(const queue& q) {
    table_.write(q, [&](table& t) { t.clear(q); });
  }
  void reserve(const queue& q, std::size_t capacity) {
    table_.write(q, [&](table& t) { t.reserve(q, capacity); });
  }
  void shrink_to_fit(const queue& q) {
    table_.write(q, [&](table& t) { t.rehash(q); });
  }

 private:
  /// The rows of an insert in the table's types.
  struct batch {
    batch(const any_table& into, const queue& q, const key_arrays& given,
          const std::optional<array>& given_values, const std::optional<array>& mask)
        : keys{into.key_.fit_all(q, {"insert", "keys"}, given, mask)},
          packed{into.packing_.pack(q, keys.fields)},
          options{.mask = keys.mask()} {
      if (!given_values) return;
      values = as_values(q, {"insert", "values"}, *given_values, keys.batch, into.value_.value());
      value_type = into.value_->row();
    }

    table_rows all() const {
      return values ? table_rows{packed.rows(), column{values->rows_of(value_type)}}
                    : table_rows{packed.rows()};
    }

    fitted_keys keys;
    array packed;
    insert_options options;
    std::optional<array> values;
    row_type value_type;
  };

  static array flags_for(const queue& q, const fitted_keys& keys) {
    return array::empty(q, keys.batch, {element_type::boolean});
  }
  array values_for(const queue& q, const fitted_keys& keys) const {
    return array::empty(q, keys.batch, value_.value());
  }

  /// NaT is the lowest count, so a maximum loses it. A minimum with these puts it back.
  array nat_limits(const queue& q, const table& t, const batch& rows) const {
    const array stored = values_for(q, rows.keys);
    t.find(q, rows.packed.rows(), {.values = stored.rows_of(rows.value_type)});
    array limits = combined(q, stored, rows.values.value(), operation::minimum);
    raise_all_but_nat(q, limits);
    return limits;
  }

  void look_up(const queue& q, const fitted_keys& keys, lookup_options options) const {
    options.mask = keys.mask();
    const array packed = packing_.pack(q, keys.fields);
    table_.read(q, [&](const table& t) { t.find(q, packed.rows(), options); });
  }

  key_type key_;
  key_packing packing_;
  std::optional<row_format> value_;
  shared<table> table_;
};

}  // namespace

contents items_of(const queue& q, const table& source, const key_packing& packing,
                  const std::optional<row_format>& value) {
  const std::size_t count = source.size(q).get();
  const array keys = array::empty(q, {count}, packing.packed());
  std::optional<array> values;
  if (value) values = array::empty(q, {count}, *value);
  source.items(q, keys.rows(), values ? std::optional{values->rows()} : std::nullopt);
  return {packing.unpack(q, keys), values};
}

void bind_table(nb::module_& m) {
  nb::enum_<insert_kind>{m, "Insert"}
      .value("KEEP", insert_kind::keep)
      .value("KEEP_AND_FLAG", insert_kind::keep_and_flag)
      .value("KEEP_AND_FIND", insert_kind::keep_and_find)
      .value("ASSIGN", insert_kind::assign);
  nb::class_<any_table>{m, "Table"}
      .def(nb::init<const queue&, std::vector<row_format>, std::optional<row_format>, std::size_t,
                    std::optional<double>>(),
           without_gil{})
      .def("insert", &any_table::insert, without_gil{})
      .def("apply", &any_table::apply, without_gil{})
      .def("contains", &any_table::contains, without_gil{})
      .def("get", &any_table::get, without_gil{})
      .def("find", &any_table::find, without_gil{})
      .def("at", &any_table::at, without_gil{})
      .def("erase", &any_table::erase, without_gil{})
      .def("items", &any_table::items, without_gil{})
      .def("size", &any_table::size, without_gil{})
      .def("capacity", &any_table::capacity, without_gil{})
      .def("nbytes", &any_table::bytes, without_gil{})
      .def("clear", &any_table::clear, without_gil{})
      .def("reserve", &any_table::reserve, without_gil{})
      .def("shrink_to_fit", &any_table::shrink_to_fit, without_gil{});
}

}  // namespace bykey::python
