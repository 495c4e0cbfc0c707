// The containers behind `KeyIndex` and `MultiMap`.
#include <bykey/key_index.hpp>
#include <bykey/multimap.hpp>
#include <bykey/scan.hpp>

#include "bindings.hpp"
#include "shared.hpp"

namespace bykey::python {
namespace {

/// Has `query(keys, output)` write one element for each key. Keys that did not fit get `absent`.
template <class Container, class Query>
array answer(const queue& q, const shared<Container>& container, const encoded_keys& keys,
             element_type element, std::int64_t absent, Query query) {
  array output = array::empty(q, keys.batch, {element});
  container.read(q, [&](const Container& c) { (c.*query)(q, keys.rows, output.elements()); });
  if (keys.fits) fill_where_clear(q, *keys.fits, output, absent);
  return output;
}

class numbered_keys {
 public:
  numbered_keys(const queue& q, std::vector<row_format> key)
      : key_{std::move(key)}, index_{q, std::vector{key_.packed().row()}} {}

  array encode(const queue& q, const key_arrays& keys) {
    const encoded_keys encoded = key_.encode_all(q, {"encode", "keys"}, keys);
    array ids = array::empty(q, encoded.batch, {element_type::int64});
    index_.write(q, [&](any_key_index& index) { index.encode(q, encoded.rows, ids.elements()); });
    return ids;
  }

  array lookup(const queue& q, const key_arrays& keys) const {
    return answer(q, index_, key_.encode(q, {"lookup", "keys"}, keys), element_type::int64, -1,
                  &any_key_index::lookup);
  }

  array contains(const queue& q, const key_arrays& keys) const {
    // Of all ids, only -1 is no uint64.
    const array ids = lookup(q, keys);
    array found = all_flags(q, ids.dims);
    converted(q, {"contains", "ids"}, ids, element_type::uint64, &found);
    return found;
  }

  key_arrays decode(const queue& q, const array& ids) const {
    const array wide = checked_cast(q, {"decode", "ids"}, ids, element_type::int64);
    const array keys = array::empty(q, ids.dims, key_.packed());
    const queue own = with_own_faults(q);
    index_.read(own, [&](const any_key_index& index) {
      index.decode(own, wide.elements(), {keys.rows_of(key_.packed().row())});
    });
    own.stream.wait();  // Throws for a bad id.
    return key_.decode(q, keys);
  }

  contents items(const queue& q) const {
    auto keys = index_.read(q, [&](const any_key_index& index) { return index.keys(q); });
    return {key_.decode(q, array::of_rows(q, std::move(keys[0]), key_.packed())), {}};
  }

  std::size_t size(const queue& q) const {
    return index_.read(q, std::mem_fn(&any_key_index::size));
  }
  void clear(const queue& q) {
    index_.write(q, [&](any_key_index& index) { index.clear(q); });
  }

 private:
  key_type key_;
  shared<any_key_index> index_;
};

class repeated_keys {
 public:
  repeated_keys(const queue& q, std::vector<row_format> key, row_format value)
      : key_{std::move(key)},
        value_{std::move(value)},
        rows_{q, std::vector{key_.packed().row()}, value_.row()} {}

  void insert(const queue& q, const key_arrays& keys, const array& values) {
    const encoded_keys encoded = key_.encode_all(q, {"insert", "keys"}, keys);
    const array fitted = as_values(q, {"insert", "values"}, values, encoded.batch, value_);
    const column rows = fitted.rows_of(value_.row());
    rows_.write(q, [&](any_multimap& map) { map.insert(q, encoded.rows, rows); });
  }

  array contains(const queue& q, const key_arrays& keys) const {
    return answer(q, rows_, key_.encode(q, {"contains", "keys"}, keys), element_type::boolean, 0,
                  &any_multimap::contains);
  }

  array count(const queue& q, const key_arrays& keys) const {
    return answer(q, rows_, key_.encode(q, {"count", "keys"}, keys), element_type::int64, 0,
                  &any_multimap::count_each);
  }

  std::pair<array, array> retrieve(const queue& q, const key_arrays& keys) const {
    const encoded_keys encoded = key_.encode(q, {"retrieve", "keys"}, keys);
    const array fitting = encoded.fitting(q);
    auto found =
        rows_.read(q, [&](const any_multimap& map) { return map.retrieve(q, fitting.rows()); });
    array offsets = array::of_indices(q, std::move(found.offsets));
    if (fitting.length() < encoded.rows.size) offsets = spread(q, offsets, *encoded.fits);
    return {std::move(offsets), array::of_rows(q, std::move(found.values), value_)};
  }

  contents items(const queue& q) const {
    auto [keys, values] = rows_.read(
        q, [&](const any_multimap& map) { return std::pair{map.keys(q), map.values(q)}; });
    return {key_.decode(q, array::of_rows(q, std::move(keys[0]), key_.packed())),
            array::of_rows(q, std::move(values), value_)};
  }

  std::size_t size(const queue& q) const { return rows_.read(q, std::mem_fn(&any_multimap::size)); }
  void clear(const queue& q) {
    rows_.write(q, [&](any_multimap& map) { map.clear(q); });
  }

 private:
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
  row_format value_;
  shared<any_multimap> rows_;
};

}  // namespace

void bind_indexes(nb::module_& m) {
  nb::class_<numbered_keys>{m, "KeyIndex"}
      .def(nb::init<const queue&, std::vector<row_format>>(), without_gil{})
      .def("encode", &numbered_keys::encode, without_gil{})
      .def("lookup", &numbered_keys::lookup, without_gil{})
      .def("contains", &numbered_keys::contains, without_gil{})
      .def("decode", &numbered_keys::decode, without_gil{})
      .def("items", &numbered_keys::items, without_gil{})
      .def("size", &numbered_keys::size, without_gil{})
      .def("clear", &numbered_keys::clear, without_gil{});

  nb::class_<repeated_keys>{m, "MultiMap"}
      .def(nb::init<const queue&, std::vector<row_format>, row_format>(), without_gil{})
      .def("insert", &repeated_keys::insert, without_gil{})
      .def("contains", &repeated_keys::contains, without_gil{})
      .def("count", &repeated_keys::count, without_gil{})
      .def("retrieve", &repeated_keys::retrieve, without_gil{})
      .def("items", &repeated_keys::items, without_gil{})
      .def("size", &repeated_keys::size, without_gil{})
      .def("clear", &repeated_keys::clear, without_gil{});
}

}  // namespace bykey::python
