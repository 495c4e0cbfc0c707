// The stores behind `BloomFilter` and `HyperLogLog`.
#include <functional>
#include <span>

#include <bykey/any_bloom_filter.hpp>
#include <bykey/any_hyperloglog.hpp>

#include "bindings.hpp"
#include "shared.hpp"

namespace bykey::python {
namespace {

using stored_bytes = std::span<const std::byte>;
using key_formats = std::vector<row_format>;

row_type row_of(const key_type& key) { return key_packing{key}.packed().row(); }

template <class Sketch>
class store {
 public:
  store(const queue& q, key_type key, Sketch sketch)
      : key_{std::move(key)}, packing_{key_}, sketch_{q, std::move(sketch)} {}

  const key_formats& key() const { return key_.fields(); }

  void add(const queue& q, const key_arrays& keys, const std::optional<array>& mask) {
    const fitted_keys fitted = key_.fit_all(q, {"add", "keys"}, keys, mask);
    const array packed = packing_.pack(q, fitted.fields);
    sketch_.write(q, [&](Sketch& sketch) { sketch.add(q, packed.rows(), fitted.mask()); });
  }

  array contains(const queue& q, const key_arrays& keys, const std::optional<array>& mask) const {
    const fitted_keys fitted = key_.fit(q, {"contains", "keys"}, keys, mask);
    const array packed = packing_.pack(q, fitted.fields);
    array found = array::empty(q, fitted.batch, {element_type::boolean});
    read(q,
         [&](const Sketch& f) { f.contains(q, packed.rows(), found.elements(), fitted.mask()); });
    return found;
  }

  template <void (Sketch::*Combine)(const stream&, const Sketch&)>
  void combine(const queue& q, const store& other) {
    if (&other == this) return;
    // Taking the two locks in the order of their addresses rules out a deadlock.
    if (std::less{}(&other, this)) {
      other.read(q, [&](const Sketch& theirs) {
        sketch_.write(q, [&](Sketch& mine) { (mine.*Combine)(q, theirs); });
      });
    } else {
      sketch_.write(q, [&](Sketch& mine) {
        other.read(q, [&](const Sketch& theirs) { (mine.*Combine)(q, theirs); });
      });
    }
  }

  void clear(const queue& q) {
    sketch_.write(q, [&](Sketch& sketch) { sketch.clear(q); });
  }

  /// Unlike the rest, this is called with the GIL.
  template <class... Format>
  nb::bytes to_bytes(const queue& q, Format... format) const {
    const std::vector<std::byte> stored = [&] {
      const nb::gil_scoped_release released;
      return read(q, [&](const Sketch& sketch) { return sketch.to_bytes(q, format...); });
    }();
    return nb::bytes{stored.data(), stored.size()};
  }

  template <class Function>
  auto read(const queue& q, const Function& function) const {
    return sketch_.read(q, function);
  }

 private:
  key_type key_;
  key_packing packing_;
  shared<movable_in<Sketch>> sketch_;
};

using filter_store = store<any_bloom_filter>;
using sketch_store = store<any_hyperloglog>;

bloom_format format_of(bool with_header) {
  return with_header ? bloom_format::parquet : bloom_format::bitset;
}

/// `stored` lies on the host.
stored_bytes bytes_in(const array& stored) {
  return {static_cast<const std::byte*>(stored.data), stored.bytes()};
}

template <class Sketch>
nb::class_<store<Sketch>> bind_store(nb::module_& m, const char* name) {
  using self = store<Sketch>;
  return nb::class_<self>{m, name}
      .def("add", &self::add, without_gil{})
      .def("merge", &self::template combine<&Sketch::merge>, without_gil{})
      .def("clear", &self::clear, without_gil{});
}

void bind_filter(nb::module_& m) {
  const auto make = [](filter_store* self, const queue& q, key_formats fields, std::size_t bytes) {
    const key_type key{std::move(fields)};
    new (self) filter_store{q, key, {q, row_of(key), bytes}};
  };
  const auto load = [](filter_store* self, const queue& q, key_formats fields, const array& stored,
                       bool with_header) {
    const key_type key{std::move(fields)};
    new (self) filter_store{
        q, key,
        any_bloom_filter::from_bytes(q, row_of(key), bytes_in(stored), format_of(with_header))};
  };
  const auto size = [](const filter_store& self, const queue& q) {
    return self.read(q, std::mem_fn(&any_bloom_filter::bytes));
  };
  bind_store<any_bloom_filter>(m, "BloomFilter")
      .def("__init__", make, without_gil{})
      .def("__init__", load, without_gil{})
      .def("contains", &filter_store::contains, without_gil{})
      .def("intersect", &filter_store::combine<&any_bloom_filter::intersect>, without_gil{})
      .def("num_bytes", size, without_gil{})
      .def("to_bytes", [](const filter_store& self, const queue& q, bool with_header) {
        return self.to_bytes(q, format_of(with_header));
      });
  m.def("bloom_false_positive_rate", bloom_false_positive_rate);
  m.def("bloom_bytes_for", bloom_bytes_for);
}

void bind_hyperloglog(nb::module_& m) {
  const auto make = [](sketch_store* self, const queue& q, key_formats fields, int precision,
                       std::uint64_t seed) {
    const key_type key{std::move(fields)};
    new (self) sketch_store{q, key, {q, row_of(key), precision, seed}};
  };
  // With no fields, the key is the stored row type.
  const auto load = [](sketch_store* self, const queue& q, key_formats fields,
                       const array& stored) {
    std::optional<row_type> wanted;
    if (!fields.empty()) wanted = row_of(key_type{fields});
    any_hyperloglog sketch = any_hyperloglog::from_bytes(q, bytes_in(stored), wanted);
    const row_type row = sketch.key_type();
    if (fields.empty()) fields = {{row.element, row.width > 1 ? shape{row.width} : shape{}}};
    new (self) sketch_store{q, key_type{std::move(fields)}, std::move(sketch)};
  };
  const auto estimate = [](const sketch_store& self, const queue& q) {
    return self.read(q, [&](const any_hyperloglog& sketch) { return sketch.estimate(q); }).get();
  };
  const auto settings = [](const sketch_store& self, const queue& q) {
    return self.read(q,
                     [](const any_hyperloglog& h) { return std::pair{h.precision(), h.seed()}; });
  };
  bind_store<any_hyperloglog>(m, "HyperLogLog")
      .def("__init__", make, without_gil{})
      .def("__init__", load, without_gil{})
      .def("key_name", [](const sketch_store& self) { return self.key().front().name(); })
      .def("estimate", estimate, without_gil{})
      .def("settings", settings, without_gil{})
      .def("to_bytes", &sketch_store::to_bytes<>);
  m.def("hyperloglog_error", hyperloglog_error);
  m.def("hyperloglog_precision_for", hyperloglog_precision_for);
}

}  // namespace

void bind_sketches(nb::module_& m) {
  bind_filter(m);
  bind_hyperloglog(m);
}

}  // namespace bykey::python
