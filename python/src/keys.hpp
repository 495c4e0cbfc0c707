// Keys as Python gives them, in one or more arrays of any dtypes, and as the library takes them.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <bykey/key_columns.hpp>

#include "convert.hpp"
#include "kernels.hpp"

namespace bykey::python {

/// The arrays of a batch of keys, one for each field of a key.
using key_arrays = std::vector<array>;

/// Keys that run along the first axis of their arrays.
key_columns columns_of(const key_arrays& keys);

/// A batch of keys in the dtypes of a `key_type`.
struct fitted_keys {
  /// These run along their first axis.
  key_arrays fields;
  /// How the caller laid the keys out.
  shape batch;
  /// Clear for each key that the caller's mask leaves out or that the type cannot hold.
  std::optional<array> wanted;

  std::optional<column> mask() const;
  /// The keys that are wanted. Waits unless all are sure to be.
  key_arrays kept(const queue& q) const;
};

/// The fields of a key.
class key_type {
 public:
  explicit key_type(std::vector<row_format> fields);
  /// The type of keys that run along the first axis of `keys`.
  static key_type of(const key_arrays& keys);

  const std::vector<row_format>& fields() const { return fields_; }
  std::vector<row_type> rows() const;

  /// For lookups, where a key that the type cannot hold is absent. Never waits.
  fitted_keys fit(const queue& q, argument what, const key_arrays& keys,
                  const std::optional<array>& mask = {}) const;
  /// For inserts, where such a key throws `does_not_fit` unless `mask` leaves it out. Waits unless
  /// all are sure to fit.
  fitted_keys fit_all(const queue& q, argument what, const key_arrays& keys,
                      const std::optional<array>& mask = {}) const;
  /// Takes over the key columns of a result.
  key_arrays adopt(const queue& q, std::vector<any_vector> columns) const;

  /// Key number `row` of `keys` as text. Waits.
  std::string describe(const queue& q, const key_arrays& keys, std::size_t row) const;

 private:
  std::vector<row_format> fields_;
};

/// Several fields as one column, for the tables, sketches, runs and sorts, which take only that.
/// Fields of one number type lie side by side as they are. Any other mix becomes unsigned words
/// that sort as the keys do. The bytes of saved sketches depend on this layout.
class key_packing {
 public:
  explicit key_packing(const key_type& type);

  const row_format& packed() const { return packed_; }

  /// `fields` have the key's dtypes, and run along their first axis. One field stays where it is.
  array pack(const queue& q, const key_arrays& fields) const;
  key_arrays unpack(const queue& q, const array& packed) const;

 private:
  row_format packed_;
  /// Empty for one field.
  std::vector<std::pair<row_format, packed_field>> places_;
};

/// Brings two batches of keys to one type, in which keys are equal only if their values were.
/// `by_dtypes_alone` makes that the same type for all batches of these dtypes, as ranks need.
std::pair<key_arrays, key_arrays> comparable(const queue& q, argument left_name, key_arrays left,
                                             argument right_name, key_arrays right,
                                             bool by_dtypes_alone = false);

}  // namespace bykey::python
