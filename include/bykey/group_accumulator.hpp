#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <bykey/group_by.hpp>

namespace bykey {

/// A `group_accumulator` with run-time types.
class any_group_accumulator {
 public:
  /// Takes the first batch, which may be empty. It sets the types and aggregates of all others.
  any_group_accumulator(const stream& s, const key_columns& keys,
                        const std::vector<aggregate>& aggregates,
                        const group_options& options = {});
  any_group_accumulator(any_group_accumulator&&) noexcept;
  any_group_accumulator& operator=(any_group_accumulator&&) noexcept;
  ~any_group_accumulator();

  void add(const stream& s, const key_columns& keys, const std::vector<aggregate>& aggregates);
  std::size_t rows() const;
  std::size_t size(const stream& s) const;
  [[nodiscard]] any_groups result(const stream& s) const;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

/// A group-by that takes its rows batch after batch, and keeps only what each group has come to and
/// a bounded number of the latest rows. `argmin` and `argmax` count rows from the start of the
/// first batch.
template <class Key, class... Result>
class group_accumulator {
 public:
  /// Takes the first batch, which may be empty.
  template <keys_of_type<Key> Keys>
  group_accumulator(const stream& s, const Keys& keys, const group_options& options,
                    const typed_aggregate<Result>&... aggregates)
      : groups_{s, keys, {aggregates...}, options} {}
  template <keys_of_type<Key> Keys>
  group_accumulator(const stream& s, const Keys& keys, const typed_aggregate<Result>&... aggregates)
      : groups_{s, keys, {aggregates...}} {}

  /// Takes another batch, with the same aggregates of the same types. May wait.
  template <keys_of_type<Key> Keys>
  void add(const stream& s, const Keys& keys, const typed_aggregate<Result>&... aggregates) {
    groups_.add(s, keys, {aggregates...});
  }
  /// The number of rows so far.
  std::size_t rows() const { return groups_.rows(); }
  /// The number of groups so far. May wait.
  std::size_t size(const stream& s) const { return groups_.size(s); }
  /// What `group_by` gives for all rows so far, but for the rounding of floating-point sums. May
  /// wait.
  [[nodiscard]] groups<Key, Result...> result(const stream& s) const {
    return detail::adopt_groups<Key, Result...>(groups_.result(s));
  }

 private:
  any_group_accumulator groups_;
};

template <keys_like Keys, class... Result>
group_accumulator(const stream&, const Keys&, const typed_aggregate<Result>&...)
    -> group_accumulator<key_of<Keys>, Result...>;
template <keys_like Keys, class... Result>
group_accumulator(const stream&, const Keys&, const group_options&,
                  const typed_aggregate<Result>&...) -> group_accumulator<key_of<Keys>, Result...>;

}  // namespace bykey
