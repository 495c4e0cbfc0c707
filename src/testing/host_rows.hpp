#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <bykey/testing/rows.hpp>

namespace bykey::testing::detail {

/// One side of a comparison, seen from the host through a window of rows. Arrays on the host are
/// read where they lie.
class host_rows {
 public:
  /// Lists a table. Throws `invalid_argument` if the arrays differ in size.
  host_rows(const rows& source, const std::optional<stream>& s);

  std::size_t size() const { return size_; }
  /// The fields of all arrays, in order.
  const std::vector<field>& fields() const { return fields_; }
  /// How many of the fields are the key. 0 if the rows are not pairs.
  std::size_t key_fields() const;

  /// Moves the window.
  void load(std::size_t first, std::size_t count);
  /// Where a field of a row in the window lies.
  const void* at(std::size_t row, std::size_t field) const {
    const window& from = windows_[array_of_field_[field]];
    return from.data + (row - first_) * from.stride + fields_[field].offset;
  }
  /// Whether both windows hold the same bytes in the same layout.
  bool same_bytes(const host_rows& other) const;

  /// Any row as text. May move the window.
  std::string print(std::size_t row);

 private:
  struct window {
    std::size_t stride;
    std::optional<stream> reader;
    /// Aligned for any element.
    bykey::detail::buffer copy = {};
    const std::byte* data = nullptr;
  };

  rows source_;
  std::size_t size_ = 0;
  std::vector<field> fields_;
  std::vector<std::size_t> array_of_field_;
  std::vector<window> windows_;
  std::size_t first_ = 0;
  std::size_t count_ = 0;
};

}  // namespace bykey::testing::detail
