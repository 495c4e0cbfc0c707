#include <bykey/multimap.hpp>

#include <bykey/copy.hpp>
#include <bykey/scan.hpp>

#include "core/slices.hpp"
#include "layered_index.hpp"
#include "matched_rows.hpp"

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
    : device_{s.device()},
      types_{std::move(keys)},
      keys_{new_columns(s, 0, types_)},
      index_{std::make_shared<layered_index>()} {
  packed_type("multimap", types_);
  if (value && value->width == 0) fail("multimap", "a value has no elements");
  if (value) values_.emplace(s, 0, *value);
}

void any_multimap::check_stream(const char* call, const stream& s) const {
  if (!index_) fail(call, "the container has been moved from");
  check_device({call, s}, "container", device_);
}

void any_multimap::check_queries(const char* call, const stream& s,
                                 const key_columns& queries) const {
  check_stream(call, s);
  check_keys({call, s}, "keys", queries, types_);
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
  });
}

void any_multimap::contains(const stream& s, const key_columns& keys,
                            const mutable_column& flags) const {
  const ordered_call call{"contains", s};
  check_queries(call.name, s, keys);
  check_flag_output(call, flags, keys);
  call.run(keys.rows(), [&] {
    for (const auto& [first, side] : index_->layers_for(s, keys_, keys.rows())) {
      side->contains(s, keys, flags, first > 0);
    }
  });
}

std::size_t any_multimap::count(const stream& s, const key_columns& keys) const {
  const ordered_call call{"count", s};
  check_queries(call.name, s, keys);
  std::size_t total = 0;
  call.run(keys.rows(), [&] {
    for (const layered_index::layer& layer : index_->layers_for(s, keys_, keys.rows())) {
      in_slices(keys.rows(), keys.rows(), [&](std::size_t first, std::size_t count) {
        total +=
            matched_rows{s, slice_of(keys, first, count), *layer.side, join_kind::inner}.size();
      });
    }
  });
  return total;
}

void any_multimap::count_each(const stream& s, const key_columns& keys,
                              const mutable_column& counts) const {
  const ordered_call call{"count_each", s};
  check_queries(call.name, s, keys);
  check_count_output(call, counts, keys, size());
  call.run(keys.rows(), [&] {
    for (const auto& [first, side] : index_->layers_for(s, keys_, keys.rows())) {
      side->count_each(s, keys, counts, first > 0);
    }
  });
}

retrieved<any_vector> any_multimap::retrieve(const stream& s, const key_columns& keys) const {
  const ordered_call call{"retrieve", s};
  check_queries(call.name, s, keys);
  retrieved<any_vector> result;
  call.run(keys.rows(), [&] {
    const auto layers = index_->layers_for(s, keys_, keys.rows());
    vector<std::int64_t> offsets{s, keys.rows() + 1};
    std::vector<matched_rows> matches;
    std::size_t total = 0;
    for (const auto& layer : layers) {
      matches.emplace_back(s, keys, *layer.side, join_kind::inner)
          .count_each(s, offsets.data(), layer.first_row > 0);
      total += matches.back().size();
    }
    exclusive_scan(s, offsets, into(offsets));

    const row_type row = values_ ? index_type(size()) : row_type_of<std::int64_t>;
    any_vector rows = new_result(call.name, s, total, row);
    any_vector values = values_ ? new_result(call.name, s, total, values_->type()) : any_vector{};
    const pair_outputs out{{}, mutable_index_array{rows.view()}};
    if (layers.size() == 1) {
      matches[0].write(s, 0, total, out);
    } else {
      vector<std::int64_t> cursors = copy(s, offsets);
      for (std::size_t i = 0; i < layers.size(); ++i) {
        matches[i].place(s,
                         {cursors.data(), 0, static_cast<std::int64_t>(layers[i].first_row), out});
      }
    }
    if (values_) gather(s, input_column{values_->view()}, rows.view(), values.view());
    result = {std::move(offsets), std::move(values_ ? values : rows)};
  });
  return result;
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
  index_->clear();
}

}  // namespace bykey
