#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <bykey/key_index.hpp>

namespace bykey::detail {

/// Numbers an accumulator's groups in the order in which they come. While they are few, one
/// `unique` of old and new keys together costs less than keeping an index.
class group_ids {
 public:
  group_ids(const stream& s, std::vector<row_type> types);

  const std::vector<row_type>& types() const { return types_; }
  std::size_t size() const { return index_ ? index_->size() : keys_[0].size(); }

  /// Takes distinct keys. Their ids are the last in the result. If it throws, no key is added.
  vector<std::int64_t> add(const stream& s, std::vector<any_vector> keys);
  /// Those with the ids in `listing`, or all if that is empty.
  std::vector<any_vector> keys(const stream& s, const column& listing = {}) const;

 private:
  vector<std::int64_t> add_by_unique(const stream& s, const std::vector<any_vector>& keys);

  std::vector<row_type> types_;
  /// By id, until there is an index.
  std::vector<any_vector> keys_;
  std::optional<any_key_index> index_;
};

}  // namespace bykey::detail
