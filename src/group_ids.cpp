#include "group_ids.hpp"

#include <bykey/copy.hpp>
#include <bykey/unique.hpp>

#include "core/slices.hpp"
#include "packed_keys.hpp"

namespace bykey::detail {

group_ids::group_ids(const stream& s, std::vector<row_type> types)
    : types_{std::move(types)}, keys_{new_columns(s, 0, types_)} {}

vector<std::int64_t> group_ids::add(const stream& s, std::vector<any_vector> keys) {
  const std::size_t count = keys[0].size();
  if (count == 0) return {};
  // Past this, going through the known keys again costs more than the index does.
  constexpr std::size_t most = 1 << 15;
  if (!index_ && size() > 0 && size() <= std::min(4 * count + 2048, most) && count <= most) {
    return add_by_unique(s, keys);
  }
  auto ids = new_output<std::int64_t>(s, count);
  if (size() == 0 && !index_) {
    iota(s, ids);
    keys_ = std::move(keys);
    return ids;
  }
  if (!index_) {
    any_key_index index{s, types_};
    auto known = new_output<std::int64_t>(s, size());
    index.encode(s, columns_in(keys_), known);
    index_.emplace(std::move(index));
    keys_.clear();
  }
  index_->encode(s, columns_in(keys), ids);
  return ids;
}

vector<std::int64_t> group_ids::add_by_unique(const stream& s,
                                              const std::vector<any_vector>& keys) {
  std::vector<any_vector> both = new_columns(s, size() + keys[0].size(), types_);
  for (std::size_t i = 0; i < both.size(); ++i) {
    copy(s, input_column{keys_[i].view()}, both[i].view());
    copy(s, input_column{keys[i].view()}, slice_of(both[i].view(), size(), keys[i].size()));
  }
  any_unique_result found = unique(s, columns_in(both), {.inverse = true});
  keys_ = std::move(found.keys);
  return std::move(found.inverse);
}

std::vector<any_vector> group_ids::keys(const stream& s, const column& listing) const {
  if (index_) return listing.size > 0 ? index_->decode(s, listing) : index_->keys(s);
  std::vector<any_vector> columns = new_columns(s, size(), types_);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const input_column all{keys_[i].view()};
    listing.size > 0 ? gather(s, all, listing, columns[i].view()) : copy(s, all, columns[i].view());
  }
  return columns;
}

}  // namespace bykey::detail
