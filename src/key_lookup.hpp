#pragma once

#include <cstdint>
#include <optional>

#include <bykey/runtime/any_vector.hpp>
#include <bykey/table.hpp>

#include "core/key_rows.hpp"

namespace bykey::detail {

/// Finds, for any packed key, a row that has it. Keys in a small range index an array, and all
/// others go into a table.
class key_lookup {
 public:
  enum class keys_are : std::uint8_t {
    distinct,
    /// They may repeat, and `repeats()` tells.
    any,
    /// They may repeat, and only `contains` is called.
    members,
  };

  /// Waits.
  key_lookup(const stream& s, const column& keys, keys_are kind);

  bool repeats() const { return repeats_; }
  /// The narrowest type that `find` can write.
  row_type found_type() const { return found_type_; }
  /// Writes one and the same row for all equal queries, or -1. Never waits.
  void find(const stream& s, const column& queries, const mutable_column& rows) const;
  any_vector find(const stream& s, const column& queries) const;
  void contains(const stream& s, const column& queries, const mutable_column& flags) const;

 private:
  bool index_densely(const stream& s, const column& keys, keys_are kind);
  template <class Result>
  void find_densely(const stream& s, const column& queries, void* results) const;

  row_type found_type_;
  bool repeats_ = false;
  std::optional<table> table_;
  vector<std::int32_t> slots_;
  dense_slots dense_;
};

}  // namespace bykey::detail
