// A table beside a plain serial model of it. Each call is made on both, and compared.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "support.hpp"

/// Keys and values are strings of bytes. `insert_or_apply` adds values as their unsigned elements.
class modelled_table {
 public:
  using rows = std::vector<std::string>;
  enum class action : std::uint8_t { insert, assign, apply, insert_and_find };

  modelled_table(const bk::stream& s, bk::table table) : s_{s}, table_{std::move(table)} {}

  bk::table& table() { return table_; }
  std::size_t value_bytes() const { return value_type().bytes(); }
  std::size_t size() const { return model_.size(); }

  /// An empty `mask` is none.
  void insert(action what, const rows& keys, const rows& values,
              const std::vector<bk::flag>& mask) {
    const array device_keys{s_, keys, table_.type().key};
    const array device_values{s_, values, value_type()};
    const array stored{s_, values, value_type()};
    const bk::vector device_mask{s_, mask};
    bk::vector<bk::flag> inserted{s_, keys.size()};
    bk::insert_options options;
    if (!mask.empty()) options.mask = device_mask;
    if (what == action::insert_and_find) options.inserted = inserted;
    const bool is_map = table_.type().value.has_value();
    const auto batch = is_map ? bk::table_rows{device_keys.column, device_values.column}
                              : bk::table_rows{device_keys.column};
    const bk::insert_counts counts =
        (!is_map || what == action::insert ? table_.insert(s_, batch, options)
         : what == action::assign          ? table_.insert_or_assign(s_, batch, options)
         : what == action::apply ? table_.insert_or_apply(s_, batch, bk::operation::plus, options)
                                 : table_.insert_and_find(s_, batch, stored.column, options))
            .get();

    // Which keys a full table rejects is not set, so the model takes those that it took.
    std::vector<bk::flag> taken(keys.size(), 1);
    if (counts.rejected > 0) {
      REQUIRE(!table_.type().grows);
      REQUIRE(table_.size(s_).get() == table_.capacity());
      taken = contained(device_keys.column);
    }
    bk::insert_counts expected;
    std::vector<bk::flag> expected_inserted(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (!mask.empty() && mask[i] == 0) continue;
      if (taken[i] == 0) {
        ++expected.rejected;
        continue;
      }
      const auto [entry, is_new] = model_.try_emplace(keys[i], values[i]);
      ++(is_new ? expected.inserted : expected.present);
      expected_inserted[i] = is_new;
      if (!is_new && what == action::assign) entry->second = values[i];
      if (!is_new && what == action::apply) add(entry->second, values[i]);
    }
    REQUIRE(counts == expected);
    if (what != action::insert_and_find) return;
    REQUIRE_THAT(inserted, equals(s_, expected_inserted));
    REQUIRE_THAT(stored.bytes, equals(s_, values_of(keys, mask, std::string(value_bytes(), 0))));
  }

  void erase(const rows& keys) {
    std::size_t expected = 0;
    for (const std::string& key : keys) expected += model_.erase(key);
    REQUIRE(table_.erase(s_, array{s_, keys, table_.type().key}.column).get() == expected);
  }

  void clear() {
    table_.clear(s_);
    model_.clear();
  }

  void find(const rows& keys, const std::vector<bk::flag>& mask,
            const std::string& fallback) const {
    const array device_keys{s_, keys, table_.type().key};
    const array values{s_, rows(keys.size(), std::string(value_bytes(), 'x')), value_type()};
    const bk::vector device_mask{s_, mask};
    bk::vector<bk::flag> found{s_, keys.size(), bk::uninitialized};
    bk::lookup_options options{.found = found, .fallback = fallback.data()};
    if (table_.type().value) options.values = values.column;
    if (!mask.empty()) options.mask = device_mask;
    table_.find(s_, device_keys.column, options);

    std::vector<bk::flag> expected;
    std::size_t hits = 0;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      hits += model_.count(keys[i]);
      expected.push_back(model_.contains(keys[i]) && (mask.empty() || mask[i] != 0));
    }
    REQUIRE_THAT(found, equals(s_, expected));
    REQUIRE_THAT(values.bytes, equals(s_, values_of(keys, mask, fallback)));
    REQUIRE(table_.count(s_, device_keys.column).get() == hits);
  }

  void check_items() const {
    REQUIRE(table_.size(s_).get() == model_.size());
    const std::size_t key_bytes = table_.type().key.bytes();
    const array keys{s_, rows(size(), std::string(key_bytes, 0)), table_.type().key};
    const array values{s_, rows(size(), std::string(value_bytes(), 0)), value_type()};
    const auto value_column = table_.type().value ? std::optional{values.column} : std::nullopt;
    REQUIRE(table_.items(s_, keys.column, value_column).get() == size());
    const std::vector<char> all_keys = keys.bytes.to_host(s_);
    const std::vector<char> all_values = values.bytes.to_host(s_);
    std::unordered_map<std::string, std::string> listed;
    for (std::size_t i = 0; i < size(); ++i) {
      const auto value = all_values.begin() + static_cast<std::ptrdiff_t>(i * value_bytes());
      listed.try_emplace({&all_keys[i * key_bytes], key_bytes}, value, value + value_bytes());
    }
    REQUIRE((listed == model_));
  }

 private:
  struct array {
    array(const bk::stream& s, const rows& from, bk::row_type type)
        : bytes{s, joined(from)}, column{bytes.data(), from.size(), type, s.device()} {}

    bk::vector<char> bytes;
    bk::mutable_column column;
  };

  static std::vector<char> joined(const rows& from) {
    std::string all;
    for (const std::string& row : from) all += row;
    return {all.begin(), all.end()};
  }

  bk::row_type value_type() const { return table_.type().value.value_or(bk::row_type{{}, 0}); }

  void add(std::string& total, const std::string& value) const {
    const std::size_t each = size_of(value_type().element);
    unsigned carry = 0;
    for (std::size_t i = 0; i < total.size(); ++i) {
      carry = (i % each == 0 ? 0 : carry >> 8) + std::uint8_t(total[i]) + std::uint8_t(value[i]);
      total[i] = static_cast<char>(carry);
    }
  }

  std::vector<bk::flag> contained(bk::column keys) const {
    bk::vector<bk::flag> found{s_, keys.size};
    table_.find(s_, keys, {.found = found});
    return found.to_host(s_);
  }

  std::vector<char> values_of(const rows& keys, const std::vector<bk::flag>& mask,
                              const std::string& fallback) const {
    rows values;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const auto entry = model_.find(keys[i]);
      values.push_back(entry != model_.end() && (mask.empty() || mask[i] != 0) ? entry->second
                                                                               : fallback);
    }
    return joined(values);
  }

  bk::stream s_;
  bk::table table_;
  std::unordered_map<std::string, std::string> model_;
};

/// Makes `steps` random calls of every kind, with batches of up to `most_rows` rows drawn from
/// `key_count` keys, and compares the table with its model after each.
void run_random_calls(modelled_table& table, const bk::stream& s, std::uint64_t seed,
                      std::size_t key_count, std::size_t most_rows, int steps);
