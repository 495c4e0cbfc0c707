// Keys as Python gives them, in one or more arrays of any dtypes, and as the library takes them:
// one column of rows.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "convert.hpp"
#include "kernels.hpp"

namespace bykey::python {

/// The arrays of a batch of keys, one for each field of a key.
using key_arrays = std::vector<array>;

/// Keys in the library's form.
struct encoded_keys {
  array packed;
  /// How the caller laid the keys out.
  shape batch;
  mutable_column rows;
  /// Clear for each key that the key type cannot hold. Absent if all are sure to fit.
  std::optional<array> fits;

  std::optional<column> mask() const;
  /// The keys that fit, along one axis. Waits unless all are sure to.
  array fitting(const queue& q) const;
};

/// The fields of a key. Fields of one number type lie side by side in a row as they are. Any other
/// mix is packed into unsigned words that sort as the keys do.
class key_type {
 public:
  explicit key_type(std::vector<row_format> fields);
  /// The type of keys that run along the first axis of `keys`.
  static key_type of(const key_arrays& keys);

  const std::vector<row_format>& fields() const { return fields_; }
  /// What the library sees.
  const row_format& packed() const { return packed_; }
  /// Whether the library sees the caller's array itself.
  bool is_plain() const { return fields_.size() == 1 && !as_ordered_words_; }

  /// For lookups, where a key that the type cannot hold is absent. Never waits.
  encoded_keys encode(const queue& q, argument what, const key_arrays& keys) const;
  /// For inserts, where such a key throws `does_not_fit`. Waits unless all are sure to fit.
  encoded_keys encode_all(const queue& q, argument what, const key_arrays& keys) const;
  key_arrays decode(const queue& q, const array& packed) const;

  /// Key number `row` of `keys` as text. Waits.
  std::string describe(const queue& q, const key_arrays& keys, std::size_t row) const;

 private:
  std::vector<row_format> fields_;
  bool as_ordered_words_;
  row_format packed_;
  std::vector<packed_field> places_;
};

/// Brings two batches of keys to one type, in which keys are equal only if their values were.
std::pair<encoded_keys, encoded_keys> comparable(const queue& q, argument left_name,
                                                 key_arrays left, argument right_name,
                                                 const key_arrays& right);

}  // namespace bykey::python
