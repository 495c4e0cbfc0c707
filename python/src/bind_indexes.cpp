// The containers behind `KeyIndex`, `MultiMap` and `MultiSet`.
#include <bykey/key_index.hpp>
#include <bykey/multimap.hpp>
#include <bykey/scan.hpp>

#include "answer.hpp"
#include "bindings.hpp"
#include "call.hpp"
#include "shared.hpp"

namespace bykey::python {
namespace {

class numbered_keys {
 public:
  numbered_keys(const queue& q, std::vector<row_format> key)
      : key_{std::move(key)}, index_{q, key_.rows()} {}

  array encode(const queue& q, const key_arrays& keys) {
    const fitted_keys fitted = key_.fit_all(q, {"encode", "keys"}, keys);
    return answer(q, fitted, element_type::int64, -1, [&](const auto&... batch) {
      index_.write(q, [&](any_key_index& index) { index.encode(q, batch...); });
    });
  }

  array lookup(const queue& q, const key_arrays& keys) const {
    const fitted_keys fitted = key_.fit(q, {"lookup", "keys"}, keys);
    return answer(q, fitted, element_type::int64, -1, [&](const auto&... batch) {
      index_.read(q, [&](const any_key_index& index) { index.lookup(q, batch...); });
    });
  }

  array contains(const queue& q, const key_arrays& keys) const {
    const array ids = lookup(q, keys);
    array found = array::empty(q, ids.dims, {element_type::boolean});
    flag_found(q, ids, found);
    return found;
  }

  /// Takes and gives the caller's own arrays.
  nb::object decode(const call& c, nb::handle ids, bool as_tuple) const {
    const queue q = with_own_faults(c.on());
    key_arrays keys = keys_of(q, c.take(ids, "decode: ids"));
    // The wait throws for a bad id. A GPU works while the keys are wrapped.
    nb::object given;
    try {
      given = c.give_arrays(std::move(keys), as_tuple);
    } catch (...) {
      wait_for(q);
      throw;
    }
    wait_for(q);
    return given;
  }

  contents items(const queue& q) const {
    auto keys = index_.read(q, [&](const any_key_index& index) { return index.keys(q); });
    return {key_.adopt(q, std::move(keys)), {}};
  }

  std::size_t size(const queue& q) const {
    return index_.read(q, std::mem_fn(&any_key_index::size));
  }
  void clear(const queue& q) {
    index_.write(q, [&](any_key_index& index) { index.clear(q); });
  }

 private:
  static void wait_for(const queue& q) {
    std::optional<nb::gil_scoped_release> released;
    if (q.stream.device().is_cuda()) released.emplace();
    q.stream.wait();
  }

  key_arrays keys_of(const queue& q, const array& ids) const {
    const nb::gil_scoped_release released;
    std::optional<array> cast;
    if (ids.type != dtype{element_type::int32} && ids.type != dtype{element_type::int64}) {
      cast = checked_cast(q, {"decode", "ids"}, ids, element_type::int64);
    }
    const column rows = (cast ? *cast : ids).elements();
    key_arrays keys;
    std::vector<mutable_column> outputs;
    for (const row_format& field : key_.fields()) {
      outputs.push_back(keys.emplace_back(array::empty(q, ids.dims, field)).rows_of(field.row()));
    }
    index_.read(q, [&](const any_key_index& index) { index.decode(q, rows, outputs); });
    return keys;
  }

  key_type key_;
  shared<any_key_index> index_;
};

class repeated_keys {
 public:
  /// A multiset has no `value`.
  repeated_keys(const queue& q, std::vector<row_format> key, std::optional<row_format> value)
      : key_{std::move(key)},
        value_{std::move(value)},
        rows_{q, key_.rows(), value_ ? std::optional{value_->row()} : std::nullopt} {}

  void insert(const queue& q, const key_arrays& keys, const std::optional<array>& values) {
    const fitted_keys fitted = key_.fit_all(q, {"insert", "keys"}, keys);
    std::optional<array> held;
    std::optional<column> rows;
    if (values) {
      held = as_values(q, {"insert", "values"}, *values, fitted.batch, value_.value());
      rows = held->rows_of(value_->row());
    }
    rows_.write(q, [&](any_multimap& map) { map.insert(q, columns_of(fitted.fields), rows); });
  }

  array contains(const queue& q, const key_arrays& keys) const {
    return ask(q, {"contains", "keys"}, keys, element_type::boolean, &any_multimap::contains);
  }
  array count(const queue& q, const key_arrays& keys) const {
    return ask(q, {"count", "keys"}, keys, element_type::int64, &any_multimap::count_each);
  }

  std::vector<array> retrieve(const queue& q, const key_arrays& keys) const {
    const fitted_keys fitted = key_.fit(q, {"retrieve", "keys"}, keys);
    const key_arrays fitting = fitted.kept(q);
    auto found = rows_.read(
        q, [&](const any_multimap& map) { return map.retrieve(q, columns_of(fitting)); });
    array offsets = array::of_indices(q, std::move(found.offsets));
    if (fitting[0].length() < fitted.fields[0].length())
      offsets = spread(q, offsets, *fitted.wanted);
    const row_format format = value_.value_or(row_format{element_type::int64});
    return {std::move(offsets), array::of_rows(q, std::move(found.values), format)};
  }

  contents items(const queue& q) const {
    return rows_.read(q, [&](const any_multimap& map) {
      contents all{key_.adopt(q, map.keys(q)), {}};
      if (value_) all.second = array::of_rows(q, map.values(q), *value_);
      return all;
    });
  }

  std::size_t size(const queue& q) const { return rows_.read(q, std::mem_fn(&any_multimap::size)); }
  void clear(const queue& q) {
    rows_.write(q, [&](any_multimap& map) { map.clear(q); });
  }

 private:
  template <class Query>
  array ask(const queue& q, argument what, const key_arrays& keys, element_type element,
            Query query) const {
    return answer(q, key_.fit(q, what, keys), element, 0, [&](const auto&... batch) {
      rows_.read(q, [&](const any_multimap& map) { (map.*query)(q, batch...); });
    });
  }

  /// From the offsets of the keys that fit to those of all keys, in which the others are empty.
  static array spread(const queue& q, const array& offsets, const array& fits) {
    const array ones = converted(q, {"retrieve", "keys"}, fits, element_type::int64);
    const array places = array::of_indices(q, vector<std::int64_t>{q.stream, fits.size() + 1});
    mutable_column after_first = places.elements();
    after_first.data = static_cast<std::int64_t*>(after_first.data) + 1;
    after_first.size -= 1;
    inclusive_scan(q, input_column{ones.elements()}, std::as_const(after_first));
    return gathered(q, offsets, places);
  }

  key_type key_;
  std::optional<row_format> value_;
  shared<any_multimap> rows_;
};

}  // namespace

void bind_indexes(nb::module_& m) {
  nb::class_<numbered_keys>{m, "KeyIndex"}
      .def(nb::init<const queue&, std::vector<row_format>>(), without_gil{})
      .def("encode", &numbered_keys::encode, without_gil{})
      .def("lookup", &numbered_keys::lookup, without_gil{})
      .def("contains", &numbered_keys::contains, without_gil{})
      .def("decode", &numbered_keys::decode, nb::arg(), nb::arg().none(), nb::arg())
      .def("items", &numbered_keys::items, without_gil{})
      .def("size", &numbered_keys::size, without_gil{})
      .def("clear", &numbered_keys::clear, without_gil{});

  nb::class_<repeated_keys>{m, "MultiMap"}
      .def(nb::init<const queue&, std::vector<row_format>, std::optional<row_format>>(),
           without_gil{})
      .def("insert", &repeated_keys::insert, without_gil{})
      .def("contains", &repeated_keys::contains, without_gil{})
      .def("count", &repeated_keys::count, without_gil{})
      .def("retrieve", &repeated_keys::retrieve, without_gil{})
      .def("items", &repeated_keys::items, without_gil{})
      .def("size", &repeated_keys::size, without_gil{})
      .def("clear", &repeated_keys::clear, without_gil{});
}

}  // namespace bykey::python
