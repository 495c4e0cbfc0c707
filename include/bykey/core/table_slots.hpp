// Reading a table slot by slot. This needs no hash, so one copy serves every layout.
#pragma once

#include <cstdint>
#include <numeric>

#include <bykey/core/table_layout.hpp>

namespace bykey::detail {

/// Buckets are listed in runs of this many, and the runs in a scattered order. In the table's own
/// order any part of a listing would be a range of hashes, and erasing or inserting it would empty
/// some segments and overflow others.
inline constexpr std::size_t listing_run = 32;

class slot_reader {
 public:
  explicit slot_reader(const table_ref& table)
      : table_{table}, runs_{table.bucket_count / static_cast<std::uint32_t>(listing_run)} {
    // Steps of the golden ratio spread every stretch of the sequence evenly.
    step_ = scale(0x9E3779B9U, runs_);
    while (std::gcd(step_, runs_) != 1) ++step_;
  }

  /// The bucket that is listed as number `index`.
  BYKEY_INLINE std::size_t listed(std::size_t index) const {
    const std::size_t run = index / listing_run;
    return run < runs_ ? run * step_ % runs_ * listing_run + index % listing_run : index;
  }

  /// With the side bucket.
  BYKEY_INLINE std::size_t buckets() const { return std::size_t{table_.bucket_count} + 1; }

  /// One bit for each slot of `bucket` that holds a key.
  BYKEY_INLINE std::uint32_t occupied(std::size_t bucket) const {
    std::uint32_t bits = 0;
    for (unsigned slot = 0; slot < table_.shape.slots; ++slot) {
      const std::byte* word = word_at(bucket, slot);
      const bool used = table_.shape.word_bytes == 4 ? ~load_as<std::uint32_t>(word) != 0
                                                     : ~load_as<std::uint64_t>(word) != 0;
      bits |= (used ? 1U : 0U) << slot;
    }
    return bits;
  }

  BYKEY_INLINE void read_key(std::size_t bucket, unsigned slot, mutable_cell to) const {
    if (table_.shape.has_rows) return to.assign(table_.row_key(bucket * table_.shape.slots + slot));
    to.set_word(0, bucket == table_.bucket_count ? ~std::uint64_t{0} : read_word(bucket, slot));
  }

  BYKEY_INLINE cell value_at(std::size_t bucket, unsigned slot) const {
    if (table_.shape.has_rows) return table_.row_value(bucket * table_.shape.slots + slot);
    return {word_at(bucket, table_.shape.slots + slot), table_.value_bytes,
            alignment_in(table_.value_bytes)};
  }

  /// A bucket's keys come before its values.
  BYKEY_INLINE const std::byte* word_at(std::size_t bucket, unsigned index) const {
    return table_.buckets + bucket * table_.shape.bytes() + index * table_.shape.word_bytes;
  }

 private:
  BYKEY_INLINE std::uint64_t read_word(std::size_t bucket, unsigned index) const {
    const std::byte* word = word_at(bucket, index);
    return table_.shape.word_bytes == 4 ? load_as<std::uint32_t>(word)
                                        : load_as<std::uint64_t>(word);
  }

  table_ref table_;
  std::uint32_t runs_, step_;
};

}  // namespace bykey::detail
