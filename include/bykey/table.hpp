// The hash table with run-time types. hash_map.hpp has the typed calls over it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <bykey/core/operators.hpp>
#include <bykey/core/table_engine.hpp>
#include <bykey/core/table_storage.hpp>
#include <bykey/runtime/column.hpp>
#include <bykey/runtime/pending.hpp>

namespace bykey {

inline constexpr std::size_t most_key_bytes = 64;

struct table_type {
  row_type key;
  /// Empty for a set.
  std::optional<row_type> value = {};
  /// A table that does not grow rejects keys once it is full, and never waits.
  bool grows = true;
};

/// The rows of an insert.
struct table_rows {
  /// Keys alone, for a set.
  table_rows(column key_column) : keys{key_column} {}
  table_rows(column key_column, column value_column) : keys{key_column}, values{value_column} {}
  /// Structs that start with the key, and have the value `offset` bytes on.
  table_rows(column pairs, std::size_t offset) : keys{pairs}, value_offset{offset} {}

  column keys;
  std::optional<column> values;
  std::optional<std::size_t> value_offset;
};

struct insert_options {
  bykey::duplicates duplicates = duplicates::ordered;
  /// Flags: only rows whose flag is set are inserted.
  std::optional<column> mask = {};
  /// Flags, set for each row that brought a new key in: the first of its equals.
  std::optional<mutable_column> inserted = {};
};

/// What a lookup writes, and for which rows.
struct lookup_options {
  std::optional<mutable_column> values = {};
  std::optional<mutable_column> found = {};
  /// The value of a miss, on the host. Null gives zeros.
  const void* fallback = nullptr;
  /// Flags: a row whose flag is clear counts as a miss.
  std::optional<column> mask = {};
};

namespace detail {

/// What a user's policy changes about a table.
struct custom_policy {
  const table_engine* engine = nullptr;
  bool compares_keys_itself = false;
};

}  // namespace detail

/// A hash map or set on one device. Calls take their stream first and are ordered on it. Bad
/// arguments throw `invalid_argument` and lack of memory throws `out_of_memory`, both before
/// anything changes. Const calls may run at once on any threads and streams; any other call must be
/// ordered with all others.
class table {
 public:
  /// Takes any `capacity` keys without rejecting one, and as many rows without growing.
  table(const stream& s, table_type type, std::size_t capacity = 0, table_options options = {},
        detail::custom_policy policy = {});

  const table_type& type() const { return type_; }
  bykey::device device() const { return device_; }
  /// The rows that an empty table takes without growing; at least what was asked for.
  std::size_t capacity() const { return storage_.capacity(); }
  /// The memory that the table takes on its device.
  std::size_t bytes() const { return storage_.bytes(); }

  /// Adds the keys that are absent. A growing table waits if the batch might not fit.
  pending<insert_counts> insert(const stream& s, const table_rows& rows,
                                const insert_options& options = {});
  /// As `insert`, and replaces the value of each key that is present.
  pending<insert_counts> insert_or_assign(const stream& s, const table_rows& rows,
                                          const insert_options& options = {});
  /// As `insert`, and combines the value of each key that is present, element by element.
  pending<insert_counts> insert_or_apply(const stream& s, const table_rows& rows, operation which,
                                         const insert_options& options = {});
  pending<insert_counts> insert_or_apply(const stream& s, const table_rows& rows,
                                         const detail::combiner& function,
                                         const insert_options& options = {});
  /// As `insert`, and then writes the value that the table has for each key, or zeros if it has
  /// none.
  pending<insert_counts> insert_and_find(const stream& s, const table_rows& rows,
                                         mutable_column stored, const insert_options& options = {});

  /// Writes each key's value, whether it was found, or both. Never waits.
  void find(const stream& s, column keys, const lookup_options& options) const;
  /// How many of `keys` are present, each copy counted.
  pending<std::size_t> count(const stream& s, column keys) const;
  /// Returns how many keys it removed.
  pending<std::size_t> erase(const stream& s, column keys);

  pending<std::size_t> size(const stream& s) const;
  /// Writes all items in no set order, and returns their number. If the outputs are too short, it
  /// writes nothing and the stream's next `get` or `wait` throws.
  pending<std::size_t> items(const stream& s, mutable_column keys,
                             std::optional<mutable_column> values = {}) const;

  /// Removes all keys, and keeps the memory.
  void clear(const stream& s);
  /// Raises the capacity to at least `capacity`.
  void reserve(const stream& s, std::size_t capacity);
  /// Rebuilds the table for `capacity` keys or its size, whichever is larger. Waits.
  void rehash(const stream& s, std::size_t capacity = 0);

  /// For views. They stay valid until the table grows, is rehashed or is destroyed.
  detail::table_ref ref_for_reading(const stream& s) const;
  detail::table_ref ref_for_writing(const stream& s);

 private:
  friend class any_key_index;

  /// For a map to `int64_t` on the CPU: `insert_and_find`, where a new key's value is the size
  /// before it. The arguments have been checked. Returns how many keys are new.
  std::size_t number_keys(const stream& s, column keys, mutable_column numbers);
  void check_stream(const char* name, const stream& s) const;
  detail::insert_batch checked_batch(const char* name, const stream& s, const table_rows& rows,
                                     const insert_options& options,
                                     detail::on_present action) const;
  pending<insert_counts> run_insert(const char* name, const stream& s, detail::insert_batch batch);
  void run_lookup(const char* name, const stream& s, detail::lookup_batch batch) const;
  /// For a table that grows.
  bool is_known_empty() const { return size_bound_ == 0 && !has_other_writers_; }
  void insert_growing(call& what, detail::insert_batch batch);
  std::size_t insert_lead(call& what, const detail::insert_batch& batch);
  void make_room(const char* name, const stream& s, const detail::insert_batch& batch);
  std::size_t most_new_keys(const char* name, const stream& s, const detail::insert_batch& batch,
                            std::size_t size) const;
  void rebuild(const char* name, const stream& s, std::size_t capacity);
  void verify(const stream& s) const;

  table_type type_;
  bykey::device device_;
  plan plan_;
  const detail::table_engine* engine_;
  detail::table_blueprint blueprint_;
  detail::table_storage storage_;
  /// What the host knows without waiting: the size is at most this, unless there are other writers.
  std::size_t size_bound_ = 0;
  /// A writable view, or a graph that has captured an insert.
  bool has_other_writers_ = false;
  /// A capacity was asked for, so growing early is no fair price for a faster insert.
  bool was_sized_;
};

}  // namespace bykey
