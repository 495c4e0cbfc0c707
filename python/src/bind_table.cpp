// The table behind `HashMap` and `HashSet`.
#include <bykey/table.hpp>

#include "bindings.hpp"
#include "shared.hpp"

namespace bykey::python {
namespace {

class any_table {
 public:
  any_table(const queue& q, std::vector<row_format> key, std::optional<row_format> value,
            std::size_t capacity)
      : key_{std::move(key)},
        value_{std::move(value)},
        table_{
            q,
            table_type{key_.packed().row(), value_ ? std::optional{value_->row()} : std::nullopt},
            capacity} {}

  /// `on_present` is "keep", "assign" or an operation.
  std::optional<array> insert(const queue& q, const key_arrays& keys,
                              const std::optional<array>& values, std::string_view on_present,
                              bool flag_new) {
    const char* call = "insert";
    const encoded_keys encoded = key_.encode_all(q, {call, "keys"}, keys);
    table_rows rows{encoded.rows};
    std::optional<array> fitted;
    if (values) {
      fitted = as_values(q, {call, "values"}, *values, encoded.batch, value_.value());
      rows.values = fitted->rows_of(value_->row());
    }
    insert_options options;
    std::optional<array> is_new;
    if (flag_new) options.inserted = is_new.emplace(flags_for(q, encoded)).elements();
    table_.write(q, [&](table& t) {
      if (on_present == "keep") return t.insert(q, rows, options);
      if (on_present == "assign") return t.insert_or_assign(q, rows, options);
      const operation op = parse_operation(call, on_present, value_.value().type);
      return t.insert_or_apply(q, rows, op, options);
    });
    return is_new;
  }

  array contains(const queue& q, const key_arrays& keys) const {
    const encoded_keys encoded = key_.encode(q, {"contains", "keys"}, keys);
    array found = flags_for(q, encoded);
    look_up(q, encoded, {.found = found.elements()});
    return found;
  }

  array get(const queue& q, const key_arrays& keys, const std::optional<array>& fallback) const {
    const encoded_keys encoded = key_.encode(q, {"get", "keys"}, keys);
    std::optional<array> row;
    if (fallback) {
      const queue host{{}, stream{device::cpu()}};
      row = as_values(host, {"get", "default"}, on_host(q, *fallback), {}, value_.value());
    }
    array values = array::empty(q, encoded.batch, value_.value());
    look_up(q, encoded,
            {.values = values.rows_of(value_->row()), .fallback = row ? row->data : nullptr});
    return values;
  }

  std::pair<array, array> find(const queue& q, const key_arrays& keys) const {
    const encoded_keys encoded = key_.encode(q, {"find", "keys"}, keys);
    array values = array::empty(q, encoded.batch, value_.value());
    array found = flags_for(q, encoded);
    look_up(q, encoded, {.values = values.rows_of(value_->row()), .found = found.elements()});
    return {std::move(values), std::move(found)};
  }

  array at(const queue& q, const key_arrays& keys) const {
    auto [values, found] = find(q, keys);
    if (const auto miss = first_clear(q, found)) {
      fail<absent_key>("HashMap", "the key ", key_.describe(q, keys, *miss), " is absent");
    }
    return values;
  }

  std::size_t erase(const queue& q, const key_arrays& keys) {
    const array fitting = key_.encode(q, {"erase", "keys"}, keys).fitting(q);
    return table_.write(q, [&](table& t) { return t.erase(q, fitting.rows()); }).get();
  }

  contents items(const queue& q) const {
    return table_.read(q, [&](const table& t) {
      const std::size_t count = t.size(q).get();
      const array keys = array::empty(q, {count}, key_.packed());
      std::optional<array> values;
      if (value_) values = array::empty(q, {count}, *value_);
      t.items(q, keys.rows(), values ? std::optional{values->rows()} : std::nullopt);
      return std::pair{key_.decode(q, keys), values};
    });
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
  static array flags_for(const queue& q, const encoded_keys& keys) {
    return array::empty(q, keys.batch, {element_type::boolean});
  }

  void look_up(const queue& q, const encoded_keys& keys, lookup_options options) const {
    options.mask = keys.mask();
    table_.read(q, [&](const table& t) { t.find(q, keys.rows, options); });
  }

  key_type key_;
  std::optional<row_format> value_;
  shared<table> table_;
};

}  // namespace

void bind_table(nb::module_& m) {
  nb::class_<any_table>{m, "Table"}
      .def(
          nb::init<const queue&, std::vector<row_format>, std::optional<row_format>, std::size_t>(),
          without_gil{})
      .def("insert", &any_table::insert, without_gil{})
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
