// Unique, membership, group-by and joins. Keys and values run along their first axis.
#include <bykey/group_by.hpp>
#include <bykey/join.hpp>
#include <bykey/unique.hpp>

#include "bindings.hpp"
#include "fold.hpp"
#include "names.hpp"

namespace bykey::python {
namespace {

order parse_order(const char* call, std::string_view name) {
  return parse<order>(
      call, "order", name,
      {{"first_seen", order::first_seen}, {"sorted", order::sorted}, {"any", order::any}});
}

aggregation parse_aggregation(std::string_view name) {
  using enum aggregation;
  return parse<aggregation>("group_by", "op", name,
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

join_kind parse_join(std::string_view name) {
  using enum join_kind;
  return parse<join_kind>("join", "how", name,
                          {{"inner", inner},
                           {"left", left},
                           {"right", left},
                           {"outer", full},
                           {"semi", semi},
                           {"anti", anti}});
}

/// The keys, and those of the first rows, the inverse and the counts that were asked for.
std::pair<key_arrays, std::vector<array>> distinct(const queue& q, const key_arrays& keys,
                                                   bool sorted, bool first, bool inverse,
                                                   bool counts) {
  const key_type type = key_type::of(keys);
  const encoded_keys encoded = type.encode(q, {"unique", "keys"}, keys);
  any_unique_result found =
      unique(q, key_columns{encoded.rows},
             {sorted ? order::sorted : order::first_seen, first, inverse, counts});
  std::vector<array> parts;
  if (first) parts.push_back(array::of_indices(q, std::move(found.first)));
  if (inverse) parts.push_back(array::of_indices(q, std::move(found.inverse)));
  if (counts) parts.push_back(array::of_indices(q, std::move(found.counts)));
  return {type.decode(q, array::of_rows(q, std::move(found.keys[0]), type.packed())),
          std::move(parts)};
}

array membership(const queue& q, key_arrays keys, const key_arrays& members, bool invert) {
  const auto [left, right] =
      comparable(q, {"isin", "element"}, std::move(keys), {"isin", "test_elements"}, members);
  array flags = array::empty(q, left.batch, {element_type::boolean});
  isin(q, key_columns{left.rows}, key_columns{right.rows}, flags.elements());
  if (invert) invert_flags(q, flags);
  return flags;
}

/// One aggregate of a group-by, between the caller's types and the library's.
class wanted_aggregate {
 public:
  wanted_aggregate(const queue& q, std::optional<array> values, std::string_view name,
                   std::uint32_t ddof)
      : values_{std::move(values)}, request_{.kind = parse_aggregation(name), .ddof = ddof} {
    using enum aggregation;
    const aggregation kind = request_.kind;
    if (kind == count) return;
    if (!values_) fail("group_by", "'", name, "' needs values");
    if (values_->type.is_time() && (kind == sum || kind == mean || kind == variance)) {
      fail<wrong_type>("group_by", "values of dtype ", values_->type.name(), " have no ", name);
    }
    if (kind == max || kind == argmax) highest_.emplace(q, "group_by", *values_, "max");
    request_.values = (highest_ ? highest_->values() : *values_).rows();
  }

  const aggregate& request() const { return request_; }

  array result(const queue& q, any_vector rows) const {
    using enum aggregation;
    const aggregation kind = request_.kind;
    if (kind == max) {
      return highest_->result(array::of_rows(q, std::move(rows), highest_->values().format()));
    }
    row_format format = kind == count ? row_format{element_type::int64} : values_->format();
    if (kind != min && kind != first && kind != last) format.type = rows.type().element;
    return array::of_rows(q, std::move(rows), format);
  }

 private:
  std::optional<array> values_;
  aggregate request_;
  std::optional<fold> highest_;
};

std::pair<key_arrays, std::vector<array>> aggregate_groups(
    const queue& q, const key_arrays& keys,
    const std::vector<std::pair<std::optional<array>, std::string>>& aggregates,
    std::string_view in_order, bool reproducible, std::uint32_t ddof) {
  const key_type type = key_type::of(keys);
  const encoded_keys encoded = type.encode(q, {"group_by", "keys"}, keys);
  std::vector<wanted_aggregate> wanted;
  std::vector<aggregate> requests;
  for (const auto& [values, name] : aggregates) {
    requests.push_back(wanted.emplace_back(q, values, name, ddof).request());
  }
  any_groups found = group_by(q, key_columns{encoded.rows}, requests,
                              group_options{parse_order("group_by", in_order), reproducible});
  std::vector<array> results;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    results.push_back(wanted[i].result(q, std::move(found.values[i])));
  }
  return {type.decode(q, array::of_rows(q, std::move(found.keys[0]), type.packed())),
          std::move(results)};
}

/// The arguments of a join as the library takes them. A right join is a left one, mirrored.
struct join_request {
  join_request(const queue& q, key_arrays left, const key_arrays& right, std::string_view how)
      : kind{parse_join(how)},
        is_mirrored{how == "right"},
        sides{comparable(q, {"join", "left"}, std::move(left), {"join", "right"}, right)} {
    if (is_mirrored) std::swap(sides.first, sides.second);
  }

  join_kind kind;
  bool is_mirrored;
  std::pair<encoded_keys, encoded_keys> sides;
};

std::pair<array, array> joined_rows(const queue& q, key_arrays left, const key_arrays& right,
                                    std::string_view how) {
  const auto [kind, is_mirrored, sides] = join_request{q, std::move(left), right, how};
  join_result rows = join(q, key_columns{sides.first.rows}, key_columns{sides.second.rows}, kind);
  if (is_mirrored) std::swap(rows.left, rows.right);
  return {array::of_indices(q, std::move(rows.left)), array::of_indices(q, std::move(rows.right))};
}

std::size_t joined_size(const queue& q, key_arrays left, const key_arrays& right,
                        std::string_view how) {
  const auto [kind, is_mirrored, sides] = join_request{q, std::move(left), right, how};
  return join_size(q, key_columns{sides.first.rows}, key_columns{sides.second.rows}, kind);
}

}  // namespace

void bind_groups(nb::module_& m) {
  m.def("unique", distinct, without_gil{});
  m.def("isin", membership, without_gil{});
  m.def("group_by", aggregate_groups, without_gil{});
  m.def("join", joined_rows, without_gil{});
  m.def("join_size", joined_size, without_gil{});
}

}  // namespace bykey::python
