#include <algorithm>

#include <bykey/core/key_order.hpp>

#include "errors.hpp"
#include "keys.hpp"

namespace bykey::python {
namespace {

bool needs_ordered_words(const std::vector<row_format>& fields) {
  return std::ranges::any_of(fields, [&](const row_format& field) {
    return field.type.is_time() || field.type != fields.front().type;
  });
}

element_type narrowest_word(const std::vector<row_format>& fields) {
  std::size_t bytes = sizeof(std::uint64_t);
  for (const row_format& field : fields) bytes = std::min(bytes, field.type.bytes());
  return detail::visit_word(bytes, [](auto word) { return row_type_of<decltype(word)>.element; });
}

}  // namespace

key_packing::key_packing(const key_type& type) : packed_{type.fields().front()} {
  const std::vector<row_format>& fields = type.fields();
  if (fields.size() == 1) return;
  const bool as_ordered_words = needs_ordered_words(fields);
  if (as_ordered_words) packed_.type = narrowest_word(fields);
  std::size_t words = 0;
  for (const row_format& field : fields) {
    places_.emplace_back(field, packed_field{words, 0, field.row().width, as_ordered_words});
    words += field.row().bytes() / packed_.type.bytes();
  }
  for (auto& [field, place] : places_) place.row_words = words;
  packed_.dims = {words};
}

array key_packing::pack(const queue& q, const key_arrays& fields) const {
  if (places_.empty()) return fields.front();
  const std::size_t rows = fields.front().length();
  array packed = array::empty(q, {rows}, packed_);
  for (std::size_t i = 0; i < places_.size(); ++i) {
    if (fields[i].length() != rows) {
      fail("keys", "the columns have ", rows, " and ", fields[i].length(), " rows");
    }
    pack_field(q, fields[i], packed, places_[i].second);
  }
  return packed;
}

key_arrays key_packing::unpack(const queue& q, const array& packed) const {
  if (places_.empty()) return {packed};
  key_arrays keys;
  for (const auto& [field, place] : places_) {
    unpack_field(q, keys.emplace_back(array::empty(q, {packed.length()}, field)), packed, place);
  }
  return keys;
}

}  // namespace bykey::python
