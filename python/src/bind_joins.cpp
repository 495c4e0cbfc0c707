// Membership and joins. Keys run along their first axis.
#include <nanobind/stl/unique_ptr.h>

#include <bykey/copy.hpp>
#include <bykey/join.hpp>

#include "answer.hpp"
#include "bindings.hpp"
#include "call.hpp"
#include "names.hpp"
#include "shared.hpp"

namespace bykey::python {
namespace {

/// What `how` names. A right join is a left one, mirrored.
struct join_form {
  explicit join_form(std::string_view how) : is_mirrored{how == "right"} {
    using enum join_kind;
    kind = parse<join_kind>("join", "how", how,
                            {{"inner", inner},
                             {"left", left},
                             {"right", left},
                             {"outer", full},
                             {"semi", semi},
                             {"anti", anti}});
  }

  /// Calls `work(left, right)` on the two sides as the library takes them.
  template <class Work>
  auto run(const queue& q, key_arrays left, key_arrays right, const Work& work) const {
    auto [first, second] =
        comparable(q, {"join", "left"}, std::move(left), {"join", "right"}, std::move(right));
    if (is_mirrored) std::swap(first, second);
    return work(columns_of(first), columns_of(second));
  }

  /// One array for a semi or anti join, and two for any other.
  std::vector<array> arrays(const queue& q, join_result rows) const {
    if (is_mirrored) std::swap(rows.left, rows.right);
    std::vector<array> sides;
    sides.reserve(2);
    sides.push_back(array::of_indices(q, std::move(rows.left)));
    if (kind < join_kind::semi) sides.push_back(array::of_indices(q, std::move(rows.right)));
    return sides;
  }

  join_kind kind;
  bool is_mirrored;
};

array membership(const queue& q, key_arrays keys, key_arrays members, bool invert) {
  const auto [left, right] = comparable(q, {"isin", "element"}, std::move(keys),
                                        {"isin", "test_elements"}, std::move(members));
  array flags = array::empty(q, {left.at(0).length()}, {element_type::boolean});
  isin(q, columns_of(left), columns_of(right), flags.elements());
  if (invert) invert_flags(q, flags);
  return flags;
}

std::vector<array> joined_rows(const queue& q, key_arrays left, key_arrays right,
                               std::string_view how, std::string_view in_order) {
  const join_form form{how};
  const join_options options{
      parse<order>("join", "order", in_order, {{"rows", order::first_seen}, {"any", order::any}})};
  const auto work = [&](const auto&... sides) { return join(q, sides..., form.kind, options); };
  return form.arrays(q, form.run(q, std::move(left), std::move(right), work));
}

std::size_t joined_size(const queue& q, key_arrays left, key_arrays right, std::string_view how) {
  const join_form form{how};
  const auto work = [&](const auto&... sides) { return join_size(q, sides..., form.kind); };
  return form.run(q, std::move(left), std::move(right), work);
}

/// A join whose rows are not yet written.
class pending_join {
 public:
  pending_join(const queue& q, join_form form, join_matches found)
      : form_{form}, size_{found.size()}, matches_{q, std::move(found)} {}

  std::size_t size() const { return size_; }
  std::vector<array> rows(const queue& q, std::size_t first, std::size_t most) const {
    const auto write = [&](const join_matches& found) { return found.rows(q, first, most); };
    return form_.arrays(q, matches_.read(q, write));
  }

 private:
  join_form form_;
  std::size_t size_;
  shared<movable_in<join_matches>> matches_;
};

/// An index with a copy of its keys. They serve to save it, and for the joins that it cannot do
/// itself: right joins, and those with a left key that its dtypes cannot hold.
class right_side {
 public:
  right_side(const queue& q, std::vector<row_format> key, const key_arrays& keys)
      : key_{std::move(key)}, state_{q, key_.fit_all(q, {"JoinIndex", "keys"}, keys).fields} {}

  array contains(const queue& q, const key_arrays& keys) const {
    return ask(q, {"contains", "keys"}, keys, element_type::boolean, &join_index::contains);
  }
  array count(const queue& q, const key_arrays& keys) const {
    return ask(q, {"count", "keys"}, keys, element_type::int64, &join_index::count_each);
  }

  /// Takes and gives the caller's own arrays.
  nb::object join(const call& c, nb::handle left, std::string_view how) const {
    const join_form form{how};
    const key_arrays keys = c.take_keys(left, "join: left");
    const auto afresh = [](const auto&... arguments) { return bykey::join(arguments...); };
    std::vector<array> sides;
    {
      const nb::gil_scoped_release released;
      sides = form.arrays(c.on(), match(c.on(), keys, form, &join_index::join, afresh));
    }
    return c.give_arrays(std::move(sides), form.kind < join_kind::semi);
  }

  std::unique_ptr<pending_join> probe(const queue& q, const key_arrays& left,
                                      std::string_view how) const {
    const join_form form{how};
    return std::make_unique<pending_join>(q, form,
                                          match(q, left, form, &join_index::probe, match_rows));
  }

  contents items(const queue& q) const {
    const auto copy_keys = [&](const state& now) {
      std::vector<any_vector> copies;
      for (const any_vector& field : now.keys) copies.push_back(copy_of_column(q, field.view()));
      return copies;
    };
    return {key_.adopt(q, state_.read(q, copy_keys)), {}};
  }

  std::size_t size(const queue& q) const {
    return state_.read(q, [](const state& now) { return now.index.size(); });
  }

 private:
  static any_vector copy_of_column(const stream& s, const column& rows) {
    any_vector kept{s, rows.size, rows.type};
    copy(s, input_column{rows}, kept.view());
    return kept;
  }

  struct state {
    state(const stream& s, const key_arrays& fields) : index{s, columns_of(fields)} {
      for (const array& field : fields) keys.push_back(copy_of_column(s, field.rows()));
    }

    join_index index;
    std::vector<any_vector> keys;
  };

  template <class Result, class Afresh>
  Result match(const queue& q, const key_arrays& left, const join_form& form,
               Result (join_index::*by_index)(const stream&, const key_columns&, join_kind) const,
               const Afresh& afresh) const {
    const fitted_keys fitted = key_.fit(q, {"join", "left"}, left);
    if (fitted.batch.size() != 1) {
      fail("join", "left has shape ", to_string(left[0].dims), ", which is not one key a row");
    }
    if (form.is_mirrored || (fitted.wanted && first_clear(q, *fitted.wanted))) {
      return form.run(q, left, items(q).first,
                      [&](const auto&... sides) { return afresh(q.stream, sides..., form.kind); });
    }
    return state_.read(q, [&](const state& now) {
      return (now.index.*by_index)(q, columns_of(fitted.fields), form.kind);
    });
  }

  template <class Query>
  array ask(const queue& q, argument what, const key_arrays& keys, element_type element,
            Query query) const {
    return answer(q, key_.fit(q, what, keys), element, 0, [&](const auto&... batch) {
      state_.read(q, [&](const state& now) { (now.index.*query)(q, batch...); });
    });
  }

  key_type key_;
  shared<state> state_;
};

}  // namespace

void bind_joins(nb::module_& m) {
  m.def("isin", membership, without_gil{});
  m.def("join", joined_rows, without_gil{});
  m.def("join_size", joined_size, without_gil{});
  nb::class_<pending_join>{m, "Matches"}
      .def_prop_ro("size", &pending_join::size)
      .def("rows", &pending_join::rows, without_gil{});
  nb::class_<right_side>{m, "JoinIndex"}
      .def(nb::init<const queue&, std::vector<row_format>, const key_arrays&>(), without_gil{})
      .def("contains", &right_side::contains, without_gil{})
      .def("count", &right_side::count, without_gil{})
      .def("join", &right_side::join, nb::arg(), nb::arg().none(), nb::arg())
      // The matches share the index's memory, so the streams that used it must outlive them.
      .def("probe", &right_side::probe, without_gil{}, nb::keep_alive<0, 1>{})
      .def("items", &right_side::items, without_gil{})
      .def("size", &right_side::size, without_gil{});
}

}  // namespace bykey::python
