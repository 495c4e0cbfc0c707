#include "held_rows.hpp"

#include <algorithm>

#include "core/aggregate_rows.hpp"
#include "core/slices.hpp"
#include "packed_keys.hpp"

namespace bykey::detail {
namespace {

template <class Visit>
void each_column(const key_columns& keys, const std::vector<aggregate>& aggregates,
                 const Visit& visit) {
  for (const column& each : keys.columns()) visit(each);
  for (const aggregate& each : aggregates) {
    if (each.kind != aggregation::count) visit(each.values);
  }
}

}  // namespace

held_rows::held_rows(const stream& s, const key_columns& keys, std::vector<aggregate> aggregates)
    : key_types_{keys.types()}, aggregates_{std::move(aggregates)} {
  columns_.reserve(key_types_.size() + aggregates_.size());
  each_column(keys, aggregates_, [&](const column& each) {
    columns_.emplace_back(s, 0, each.type);
    row_bytes_ += each.type.bytes();
  });
}

column held_rows::held(const ordered_call& call, std::size_t index) const {
  const column rows = slice_of(columns_[index].view(), 0, size_);
  call.array("a held column", rows);
  return rows;
}

key_columns held_rows::keys(const ordered_call& call) const {
  if (key_types_.size() == 1) return held(call, 0);
  std::vector<column> columns;
  for (std::size_t i = 0; i < key_types_.size(); ++i) columns.push_back(held(call, i));
  return columns;
}

std::vector<aggregate> held_rows::aggregates(const ordered_call& call) const {
  std::vector<aggregate> all = aggregates_;
  std::size_t index = key_types_.size();
  for (aggregate& each : all) {
    each.values = each.kind == aggregation::count ? column{} : held(call, index++);
  }
  return all;
}

void held_rows::check_like(const ordered_call& call, const key_columns& keys,
                           const std::vector<aggregate>& aggregates) const {
  check_device(call, "accumulator", device());
  check_keys(call, "keys", keys, key_types_);
  if (aggregates.size() != aggregates_.size()) {
    fail(call.name, "there are ", aggregates.size(), " aggregates, not ", aggregates_.size());
  }
  for (std::size_t i = 0; i < aggregates.size(); ++i) {
    const auto& [kind, values, ddof] = aggregates[i];
    if (kind != aggregates_[i].kind || ddof != aggregates_[i].ddof) {
      fail(call.name, "aggregate ", i, " differs from that of the first batch");
    }
    if (kind == aggregation::count) continue;
    call.array("values", values, aggregates_[i].values.type);
    call.same_size("values", values, "keys", keys.columns()[0]);
  }
}

bool held_rows::reserve(const stream& s, std::size_t rows) {
  try {
    // The rows must leave room for folding them.
    const buffer scratch{s, rows * row_bytes_};
    std::vector<any_vector> larger;
    larger.reserve(columns_.size());
    for (const any_vector& old : columns_) {
      larger.emplace_back(s, rows, old.type());
      if (size_ == 0) continue;
      old.view().owner->use_on(s);
      copy_bytes(s, larger.back().data(), old.data(), size_ * old.type().bytes());
    }
    columns_ = std::move(larger);
  } catch (const out_of_memory&) {
    return false;
  }
  room_ = rows;
  return true;
}

bool held_rows::append(const stream& s, const key_columns& keys,
                       const std::vector<aggregate>& aggregates, std::size_t most) {
  const std::size_t rows = keys.rows();
  if (rows == 0) return true;
  if (size_ + rows > most) return false;
  // Long steps, since each copies the rows again.
  if (size_ + rows > room_ && !reserve(s, std::min(8 * (size_ + rows), most))) return false;

  // On the GPU a short copy takes as long as its launch, so several columns share one.
  const bool at_once =
      s.device().is_cuda() && rows * row_bytes_ <= 4 << 20 && columns_.size() <= copy_columns::most;
  copy_columns copies;
  auto next = columns_.begin();
  each_column(keys, aggregates, [&](const column& from) {
    const mutable_column to = slice_of((next++)->view(), size_, rows);
    to.owner->use_on(s);
    if (!at_once) return copy_bytes(s, to.data, from.data, from.bytes());
    copies.from[copies.count] = field{from};
    copies.to[copies.count++] = mutable_field{to};
  });
  if (at_once) each_row(s, rows, copies);
  size_ += rows;
  return true;
}

}  // namespace bykey::detail
