// The Bloom filter with a run-time key type. bloom_filter.hpp has the typed calls over it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <bykey/core/bloom_blocks.hpp>
#include <bykey/core/sketch_storage.hpp>
#include <bykey/table_policy.hpp>

namespace bykey {

/// The size of the largest filter, which has 2^31 - 1 blocks.
inline constexpr std::size_t most_bloom_bytes = 0x7fffffff * detail::bloom_block_bytes;

/// The expected share of absent keys that pass a filter of `bytes` with `items` distinct keys.
double bloom_false_positive_rate(std::size_t bytes, std::size_t items);
/// The size of the smallest filter that keeps to `false_positive_rate` with `items` distinct keys.
/// Throws unless the rate lies between 0 and 1 and some filter is large enough.
std::size_t bloom_bytes_for(std::size_t items, double false_positive_rate);

/// How a filter is stored. Neither form names the key type.
enum class bloom_format : std::uint8_t {
  /// The blocks alone.
  bitset,
  /// A `BloomFilterHeader` and the blocks: what a Parquet file has at `bloom_filter_offset`.
  parquet,
};

/// The split-block Bloom filter of the Parquet format, on one device. Calls take their stream first
/// and are ordered on it, and only `to_bytes` waits. Bad arguments throw `invalid_argument` before
/// anything changes. Const calls may run at once on any threads and streams; any other call must be
/// ordered with all others.
class any_bloom_filter {
 public:
  /// An empty filter. `bytes` is a multiple of 32. `how` is for tests and measurements.
  any_bloom_filter(const stream& s, row_type key, std::size_t bytes, plan how = plan::automatic);
  /// Loads a filter from the host. Throws unless `stored` is exactly one filter.
  static any_bloom_filter from_bytes(const stream& s, row_type key,
                                     std::span<const std::byte> stored,
                                     bloom_format format = bloom_format::bitset);

  row_type key_type() const { return storage_.key(); }
  bykey::device device() const { return storage_.device(); }
  std::size_t bytes() const { return storage_.bytes(); }

  /// Adds the keys, or those whose flag in `mask` is set.
  void add(const stream& s, column keys, std::optional<column> mask = {});
  /// Sets the flag of each key that may have been added, and clears the others. A key whose flag in
  /// `mask` is clear counts as absent.
  void contains(const stream& s, column keys, mutable_column found,
                std::optional<column> mask = {}) const;

  /// Adds all keys of `other`, which has the same size, key type and device.
  void merge(const stream& s, const any_bloom_filter& other);
  /// Keeps the keys that pass `other` too, which has the same size, key type and device.
  void intersect(const stream& s, const any_bloom_filter& other);
  /// Removes all keys.
  void clear(const stream& s) { storage_.clear("bloom_filter::clear", s); }

  /// The same bytes on every back end. Waits. Parquet's header cannot describe 2 GiB or more.
  std::vector<std::byte> to_bytes(const stream& s,
                                  bloom_format format = bloom_format::bitset) const;

  /// For views.
  detail::bloom_ref ref(const stream& s, const char* call = "bloom_filter::view") const;

 private:
  void combine(const char* name, const stream& s, const any_bloom_filter& other, bool intersects);

  detail::sketch_storage storage_;
  plan plan_;
};

}  // namespace bykey
