// Sizing a table and owning its memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/table_layout.hpp>
#include <bykey/runtime/buffer.hpp>

namespace bykey::detail {

/// What stays the same when a table is rebuilt.
struct table_blueprint {
  bucket_shape shape;
  std::uint32_t key_bytes, value_bytes;
  element_type key_element;
  double load_factor;
  std::uint64_t seed;
};

/// Empties a table, but for the buckets before `first_bucket`, which the caller will write.
void clear_table(const stream& s, const table_ref& table, std::uint32_t first_bucket = 0);

class table_storage {
 public:
  /// Room for at least `capacity` keys. It is not cleared.
  table_storage(const char* call, const stream& s, const table_blueprint& blueprint,
                std::size_t capacity);

  const table_ref& ref() const { return ref_; }
  std::size_t capacity() const { return ref_.size_limit; }
  std::size_t bytes() const { return memory_.size(); }
  /// Null once moved from.
  const allocation* owner() const { return memory_.owner(); }

 private:
  table_ref ref_{};
  buffer memory_;
};

}  // namespace bykey::detail
