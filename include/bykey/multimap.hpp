// Containers in which a key may repeat. An insert only appends; the first query after it indexes
// the new rows, and waits. Const calls may run at once on any threads and streams.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <bykey/join.hpp>

namespace bykey {
namespace detail {
class layered_index;
}

/// The values of query i are those from `offsets[i]` up to `offsets[i + 1]`, oldest first.
template <class Values>
struct retrieved {
  vector<std::int64_t> offsets;
  Values values;
};

/// A `multimap` or `multiset` with run-time types.
class any_multimap {
 public:
  /// `keys` has one entry for each key column. A multiset has no `value`.
  any_multimap(const stream& s, std::vector<row_type> keys, std::optional<row_type> value = {});

  bykey::device device() const { return device_; }
  std::size_t size() const { return keys_.empty() ? 0 : keys_[0].size(); }

  void insert(const stream& s, const key_columns& keys, const std::optional<column>& values = {});
  void contains(const stream& s, const key_columns& keys, const mutable_column& flags) const;
  [[nodiscard]] std::size_t count(const stream& s, const key_columns& keys) const;
  void count_each(const stream& s, const key_columns& keys, const mutable_column& counts) const;
  /// A multiset gives the matches' positions in `keys(s)`, as `int64_t`, in place of values.
  [[nodiscard]] retrieved<any_vector> retrieve(const stream& s, const key_columns& keys) const;
  /// Copies of all rows, in the order of their insertion.
  [[nodiscard]] std::vector<any_vector> keys(const stream& s) const;
  [[nodiscard]] any_vector values(const stream& s) const;
  void clear(const stream& s);

 private:
  void check_stream(const char* call, const stream& s) const;
  void check_queries(const char* call, const stream& s, const key_columns& queries) const;

  bykey::device device_;
  std::vector<row_type> types_;
  std::vector<any_vector> keys_;
  std::optional<any_vector> values_;
  std::shared_ptr<detail::layered_index> index_;
};

namespace detail {

template <class Key>
class basic_multimap {
 public:
  bykey::device device() const { return rows_.device(); }
  /// The number of rows, each copy counted.
  std::size_t size() const { return rows_.size(); }

  /// Flags each key that is present.
  template <keys_of_type<Key> Keys>
  [[nodiscard]] vector<flag> contains(const stream& s, const Keys& keys) const {
    auto flags = new_output<flag>(s, key_columns{keys}.rows());
    rows_.contains(s, keys, flags);
    return flags;
  }
  /// How many rows have each key.
  template <keys_of_type<Key> Keys>
  [[nodiscard]] vector<std::int64_t> count_each(const stream& s, const Keys& keys) const {
    auto counts = new_output<std::int64_t>(s, key_columns{keys}.rows());
    rows_.count_each(s, keys, counts);
    return counts;
  }
  /// The sum of `count_each`. Waits.
  template <keys_of_type<Key> Keys>
  [[nodiscard]] std::size_t count(const stream& s, const Keys& keys) const {
    return rows_.count(s, keys);
  }
  /// Removes all rows.
  void clear(const stream& s) { rows_.clear(s); }

 protected:
  basic_multimap(const stream& s, std::optional<row_type> value)
      : rows_{s, key_traits<Key>::types(), value} {}

  template <class Value>
  retrieved<vector<Value>> retrieve_as(const stream& s, const key_columns& keys) const {
    auto [offsets, values] = rows_.retrieve(s, keys);
    return {std::move(offsets), std::move(values).template as<Value>()};
  }

  any_multimap rows_;
};

}  // namespace detail

/// `Key` may be a `std::tuple`, for keys of several columns.
template <class Key, class Value>
class multimap : public detail::basic_multimap<Key> {
 public:
  explicit multimap(const stream& s) : detail::basic_multimap<Key>{s, row_type_of<Value>} {}

  /// Adds every row. Never waits.
  template <keys_of_type<Key> Keys>
  void insert(const stream& s, const Keys& keys, span<const Value> values) {
    this->rows_.insert(s, keys, column{values});
  }
  /// The values of each key. Waits. Throws `out_of_memory` at once if they do not fit.
  template <keys_of_type<Key> Keys>
  [[nodiscard]] retrieved<vector<Value>> retrieve(const stream& s, const Keys& keys) const {
    return this->template retrieve_as<Value>(s, keys);
  }
  /// All rows, in the order of their insertion. Never waits.
  [[nodiscard]] std::pair<key_vectors<Key>, vector<Value>> items(const stream& s) const {
    return {detail::key_traits<Key>::adopt(this->rows_.keys(s)),
            this->rows_.values(s).template as<Value>()};
  }
};

/// `Key` may be a `std::tuple`, for keys of several columns.
template <class Key>
class multiset : public detail::basic_multimap<Key> {
 public:
  explicit multiset(const stream& s) : detail::basic_multimap<Key>{s, std::nullopt} {}

  /// Adds every key. Never waits.
  template <keys_of_type<Key> Keys>
  void insert(const stream& s, const Keys& keys) {
    this->rows_.insert(s, keys);
  }
  /// The positions of each key's copies in `items`. Waits.
  template <keys_of_type<Key> Keys>
  [[nodiscard]] retrieved<vector<std::int64_t>> retrieve(const stream& s, const Keys& keys) const {
    return this->template retrieve_as<std::int64_t>(s, keys);
  }
  /// All keys, in the order of their insertion. Never waits.
  [[nodiscard]] key_vectors<Key> items(const stream& s) const {
    return detail::key_traits<Key>::adopt(this->rows_.keys(s));
  }
};

}  // namespace bykey
