#include <bykey/multimap.hpp>

#include <bykey/copy.hpp>
#include <bykey/scan.hpp>

#include "packed_keys.hpp"

namespace bykey {
namespace {

using namespace detail;

void append(const stream& s, any_vector& rows, const column& more) {
  const std::size_t bytes_before = rows.view().bytes();
  rows.resize(s, rows.size() + more.size);
  copy_bytes(s, rows.data<std::byte>() + bytes_before, more.data, more.bytes());
}

any_vector copy_of(const stream& s, const any_vector& rows) {
  any_vector result{s, rows.size(), rows.type()};
  copy(s, input_column{rows.view()}, result.view());
  return result;
}

}  // namespace

any_multimap::any_multimap(const stream& s, std::vector<row_type> keys,
                           std::optional<row_type> value)
    : device_{s.device()}, types_{std::move(keys)}, keys_{new_columns(s, 0, types_)} {
  packed_type("multimap", types_);
  if (value && value->width == 0) fail("multimap", "a value has no elements");
  if (value) values_.emplace(s, 0, *value);
}

void any_multimap::check_stream(const char* call, const stream& s) const {
  if (!index_) fail(call, "the container has been moved from");
  check_device({call, s}, "container", device_);
}

const join_index& any_multimap::index(const char* call, const stream& s,
                                      const key_columns& queries) const {
  check_stream(call, s);
  check_keys({call, s}, "keys", queries, types_);
  const std::scoped_lock lock{index_->mutex};
  if (!index_->built) index_->built.emplace(s, columns_in(keys_));
  return *index_->built;
}

void any_multimap::insert(const stream& s, const key_columns& keys,
                          const std::optional<column>& values) {
  const ordered_call call{"insert", s};
  check_stream(call.name, s);
  check_keys(call, "keys", keys, types_);
  if (values.has_value() != values_.has_value()) {
    fail(call.name, values ? "a multiset has no values" : "a multimap needs values");
  }
  if (values) {
    call.array("values", *values, values_->type());
    call.same_size("values", *values, "keys", keys.columns()[0]);
  }
  if (keys.rows() == 0) return;
  call.run(keys.rows(), [&] {
    const std::size_t rows = size() + keys.rows();
    for (any_vector& each : keys_) each.reserve(s, rows);
    if (values) append(s, *values_, *values);
    for (std::size_t i = 0; i < keys_.size(); ++i) append(s, keys_[i], keys.columns()[i]);
    index_->built.reset();
  });
}

void any_multimap::contains(const stream& s, const key_columns& keys,
                            const mutable_column& flags) const {
  index("contains", s, keys).contains(s, keys, flags);
}

std::size_t any_multimap::count(const stream& s, const key_columns& keys) const {
  return index("count", s, keys).probe(s, keys).size();
}

void any_multimap::count_each(const stream& s, const key_columns& keys,
                              const mutable_column& counts) const {
  index("count_each", s, keys).count_each(s, keys, counts);
}

retrieved<any_vector> any_multimap::retrieve(const stream& s, const key_columns& keys) const {
  const char* name = "retrieve";
  const join_index& all = index(name, s, keys);
  vector<std::int64_t> offsets{s, keys.rows() + 1};
  all.count_each(s, keys, offsets);
  exclusive_scan(s, offsets, into(offsets));

  const join_matches matches = all.probe(s, keys);
  any_vector rows =
      new_result(name, s, matches.size(), values_ ? index_type(size()) : row_type_of<std::int64_t>);
  any_vector values = values_ ? new_result(name, s, rows.size(), values_->type()) : any_vector{};
  matches.write(s, 0, std::nullopt, rows.view());
  if (!values_) return {std::move(offsets), std::move(rows)};
  gather(s, input_column{values_->view()}, rows.view(), values.view());
  return {std::move(offsets), std::move(values)};
}

std::vector<any_vector> any_multimap::keys(const stream& s) const {
  check_stream("items", s);
  std::vector<any_vector> copies;
  for (const any_vector& each : keys_) copies.push_back(copy_of(s, each));
  return copies;
}

any_vector any_multimap::values(const stream& s) const {
  check_stream("items", s);
  if (!values_) fail("items", "a multiset has no values");
  return copy_of(s, *values_);
}

void any_multimap::clear(const stream& s) {
  check_stream("clear", s);
  for (any_vector& each : keys_) each.resize(s, 0);
  if (values_) values_->resize(s, 0);
  index_->built.reset();
}

}  // namespace bykey
