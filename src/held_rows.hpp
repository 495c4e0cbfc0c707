#pragma once

#include <vector>

#include <bykey/group_by.hpp>

#include "ordered_call.hpp"

namespace bykey::detail {

/// Copies of the batches of a group-by, end to end.
class held_rows {
 public:
  /// Only the types of the keys and aggregates count.
  held_rows(const stream& s, const key_columns& keys, std::vector<aggregate> aggregates);

  bykey::device device() const { return columns_[0].device(); }
  std::size_t size() const { return size_; }
  std::size_t row_bytes() const { return row_bytes_; }
  /// The rows, for work on the call's stream.
  key_columns keys(const ordered_call& call) const;
  std::vector<aggregate> aggregates(const ordered_call& call) const;

  /// Throws unless a batch has the same types and aggregates.
  void check_like(const ordered_call& call, const key_columns& keys,
                  const std::vector<aggregate>& aggregates) const;
  /// Queues a copy of the batch. False if that would make more than `most` rows, or if memory is
  /// short.
  bool append(const stream& s, const key_columns& keys, const std::vector<aggregate>& aggregates,
              std::size_t most);
  /// Keeps the memory.
  void clear() { size_ = 0; }

 private:
  bool reserve(const stream& s, std::size_t rows);
  column held(const ordered_call& call, std::size_t index) const;

  std::vector<row_type> key_types_;
  std::vector<aggregate> aggregates_;
  /// The keys, and then the values of each aggregate but a count. Each has `room_` rows.
  std::vector<any_vector> columns_;
  std::size_t row_bytes_ = 0;
  std::size_t room_ = 0;
  std::size_t size_ = 0;
};

}  // namespace bykey::detail
