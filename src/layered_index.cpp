#include "layered_index.hpp"

#include <algorithm>

#include "core/slices.hpp"

namespace bykey::detail {
namespace {

constexpr std::size_t layer_ratio = 4;
/// Indexing a row costs about as much as this many lookups.
constexpr std::size_t lookups_a_row = 4;

/// A call costs about as much as this many rows.
std::size_t rows_a_call(device where) { return where.is_cuda() ? 1 << 16 : 1 << 8; }

}  // namespace

std::size_t layered_index::indexed_rows() const {
  return layers_.empty() ? 0 : layers_.back().first_row + layers_.back().side->size();
}

std::vector<layered_index::layer> layered_index::layers_for(const stream& s,
                                                            const std::vector<any_vector>& keys,
                                                            std::size_t queries) {
  const std::scoped_lock lock{mutex_};
  const std::size_t rows = keys[0].size();
  const std::size_t least = rows_a_call(s.device());
  if (layers_.size() > 1) extra_lookups_ += (layers_.size() - 1) * std::max(queries, least);
  if (extra_lookups_ > lookups_a_row * rows) layers_.clear();
  if (!layers_.empty() && indexed_rows() == rows) return layers_;

  while (!layers_.empty() &&
         layers_.back().side->size() <= std::max(layer_ratio * (rows - indexed_rows()), least)) {
    layers_.pop_back();
  }
  if (layers_.empty()) extra_lookups_ = 0;
  const std::size_t first = indexed_rows();
  const key_columns fresh = slice_of(key_columns{columns_in(keys)}, first, rows - first);
  const ordered_call call{"join_index", s};
  check_keys(call, "the container's keys", fresh);
  call.run(fresh.rows(), [&] {
    // On the CPU the hint only keeps short batches with the thread that has the new table.
    const lookup_hints hints{.queries = s.device().is_cpu() ? queries : SIZE_MAX};
    auto side = std::make_shared<join_side>(s, fresh, join_side::finds::all_matches, hints);
    side->settle(s);
    layers_.push_back({first, std::move(side)});
  });
  return layers_;
}

void layered_index::clear() {
  layers_.clear();
  extra_lookups_ = 0;
}

}  // namespace bykey::detail
