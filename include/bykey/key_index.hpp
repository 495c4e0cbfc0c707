#pragma once

#include <concepts>
#include <cstdint>
#include <vector>

#include <bykey/key_columns.hpp>
#include <bykey/table.hpp>

namespace bykey {

/// A `key_index` with run-time types. Ids are 64-bit integers, or 32-bit ones where they fit.
class any_key_index {
 public:
  /// `types` has one entry for each key column.
  any_key_index(const stream& s, std::vector<row_type> types);

  const std::vector<row_type>& types() const { return types_; }
  bykey::device device() const { return ids_.device(); }
  /// The number of keys, which is also the next id.
  std::size_t size() const { return keys_.empty() ? 0 : keys_[0].size(); }

  void encode(const stream& s, const key_columns& keys, const mutable_column& ids);
  void lookup(const stream& s, const key_columns& keys, const mutable_column& ids) const;
  void decode(const stream& s, const column& ids, const std::vector<mutable_column>& keys) const;
  [[nodiscard]] std::vector<any_vector> decode(const stream& s, const column& ids) const;
  [[nodiscard]] std::vector<any_vector> keys(const stream& s) const;
  void clear(const stream& s);

 private:
  void number_keys(const stream& s, const key_columns& keys, mutable_column ids);
  void number_in_order(const stream& s, const column& keys, const mutable_column& ids);
  void number_together(const stream& s, const key_columns& keys, const mutable_column& ids);
  void number_few(const stream& s, const column& keys, const mutable_column& ids);
  void add_keys(const stream& s, const column& fresh, const column& fresh_ids);
  void reserve_list(const stream& s, std::size_t more);
  void append_to_list(const stream& s, const column& fresh);

  std::vector<row_type> types_;
  table ids_;
  /// The key columns, in the order of their ids.
  std::vector<any_vector> keys_;
};

/// Numbers keys 0, 1, 2... in the order in which it first sees them, over any number of batches.
/// `Key` may be a `std::tuple`, for keys of several columns. Const calls may run at once.
template <class Key>
class key_index {
 public:
  explicit key_index(const stream& s) : index_{s, traits::types()} {}

  bykey::device device() const { return index_.device(); }
  std::size_t size() const { return index_.size(); }

  /// The id of each key. New keys get the next ids. Waits.
  template <keys_of_type<Key> Keys, std::integral Id>
  void encode(const stream& s, const Keys& keys, outputs<Id> out) {
    index_.encode(s, keys, std::get<0>(out.spans));
  }
  template <keys_of_type<Key> Keys>
  vector<std::int64_t> encode(const stream& s, const Keys& keys) {
    auto ids = detail::new_output<std::int64_t>(s, key_columns{keys}.rows());
    encode(s, keys, into(ids));
    return ids;
  }

  /// The id of each key, or -1 if it has none. Never waits.
  template <keys_of_type<Key> Keys, std::signed_integral Id>
  void lookup(const stream& s, const Keys& keys, outputs<Id> out) const {
    index_.lookup(s, keys, std::get<0>(out.spans));
  }
  template <keys_of_type<Key> Keys>
  [[nodiscard]] vector<std::int64_t> lookup(const stream& s, const Keys& keys) const {
    auto ids = detail::new_output<std::int64_t>(s, key_columns{keys}.rows());
    lookup(s, keys, into(ids));
    return ids;
  }

  /// The key of each id. Never waits: the stream's next `wait()` or `get()` throws for a bad id.
  template <array_like Ids, class... Column>
  void decode(const stream& s, const Ids& ids, outputs<Column...> out) const {
    index_.decode(s, ids, detail::columns_of(out));
  }
  template <array_like Ids>
  [[nodiscard]] key_vectors<Key> decode(const stream& s, const Ids& ids) const {
    return traits::adopt(index_.decode(s, ids));
  }

  /// All keys, in the order of their ids. Never waits.
  [[nodiscard]] key_vectors<Key> keys(const stream& s) const {
    return traits::adopt(index_.keys(s));
  }
  /// Forgets all keys, and keeps the memory.
  void clear(const stream& s) { index_.clear(s); }

 private:
  using traits = detail::key_traits<Key>;

  any_key_index index_;
};

}  // namespace bykey
