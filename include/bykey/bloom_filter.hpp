#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <bykey/any_bloom_filter.hpp>
#include <bykey/runtime/into.hpp>
#include <bykey/runtime/vector.hpp>

namespace bykey {

/// A filter as one thread sees it, in a kernel or on CPU threads: wherever the filter lives. Copy
/// it freely. Adds and queries may race; a query that races with its key's add gives either answer.
/// No batch call may use the filter meanwhile, except for queries beside queries.
template <class Key, bool Writable>
class bloom_filter_view {
 public:
  explicit bloom_filter_view(const detail::bloom_ref& filter)
      : words_{filter.words}, blocks_{filter.blocks} {}

  /// Whether the key may have been added.
  BYKEY_HOST_DEVICE bool contains(const Key& key) const {
    return contains_hash(hash(key)) || ref().may_hold_other_form(detail::cell_of(key));
  }
  BYKEY_HOST_DEVICE void add(const Key& key) const
    requires Writable
  {
    add_hash(hash(key));
  }

  /// For values that are no `Key`, such as strings: the caller supplies their XXH64.
  BYKEY_HOST_DEVICE bool contains_hash(std::uint64_t hash) const {
    return ref().contains_hash(hash);
  }
  BYKEY_HOST_DEVICE void add_hash(std::uint64_t hash) const
    requires Writable
  {
    ref().add_hash(hash);
  }

 private:
  // The key type is a constant here, so that no branch on it is left in a kernel.
  BYKEY_INLINE detail::bloom_ref ref() const {
    constexpr row_type type = row_type_of<Key>;
    return {words_, blocks_, type};
  }
  BYKEY_INLINE std::uint64_t hash(const Key& key) const {
    return detail::bloom_hash(detail::cell_of(key), ref().key);
  }

  std::uint32_t* words_;
  std::uint32_t blocks_;
};

/// A set that may hold keys which were never added, in a few bits a key. `any_bloom_filter` says
/// what holds for all calls.
template <class Key>
class bloom_filter {
 public:
  using key_type = Key;
  using view_type = bloom_filter_view<Key, true>;
  using const_view_type = bloom_filter_view<Key, false>;

  /// An empty filter. `bytes` is a multiple of 32, such as `bloom_bytes_for` gives.
  bloom_filter(const stream& s, std::size_t bytes, plan how = plan::automatic)
      : filter_{s, type, bytes, how} {}
  /// Loads a filter from the host. Throws unless `stored` is exactly one filter.
  static bloom_filter from_bytes(const stream& s, std::span<const std::byte> stored,
                                 bloom_format format = bloom_format::bitset) {
    return bloom_filter{any_bloom_filter::from_bytes(s, type, stored, format)};
  }

  void add(const stream& s, span<const Key> keys) { filter_.add(s, keys); }
  /// Adds the keys whose flag in `mask` is set.
  void add_if(const stream& s, span<const Key> keys, column mask) { filter_.add(s, keys, mask); }

  /// Whether each key may have been added.
  vector<flag> contains(const stream& s, span<const Key> keys) const {
    vector<flag> found{s, keys.size(), uninitialized};
    contains(s, keys, into(found));
    return found;
  }
  template <class Flag>
  void contains(const stream& s, span<const Key> keys, outputs<Flag> out) const {
    filter_.contains(s, keys, std::get<0>(out.spans));
  }

  /// As `contains`, but false for each key whose flag in `mask` is clear.
  vector<flag> contains_if(const stream& s, span<const Key> keys, column mask) const {
    vector<flag> found{s, keys.size(), uninitialized};
    contains_if(s, keys, mask, into(found));
    return found;
  }
  template <class Flag>
  void contains_if(const stream& s, span<const Key> keys, column mask, outputs<Flag> out) const {
    filter_.contains(s, keys, std::get<0>(out.spans), mask);
  }

  /// Adds all keys of a filter of the same size.
  void merge(const stream& s, const bloom_filter& other) { filter_.merge(s, other.filter_); }
  /// Keeps the keys that pass a filter of the same size too.
  void intersect(const stream& s, const bloom_filter& other) {
    filter_.intersect(s, other.filter_);
  }
  void clear(const stream& s) { filter_.clear(s); }

  /// The same bytes on every back end. Waits.
  std::vector<std::byte> to_bytes(const stream& s,
                                  bloom_format format = bloom_format::bitset) const {
    return filter_.to_bytes(s, format);
  }

  std::size_t bytes() const { return filter_.bytes(); }
  bykey::device device() const { return filter_.device(); }

  /// For a kernel on `s`, or for CPU threads. It is valid until the filter is destroyed.
  view_type view(const stream& s) { return view_type{filter_.ref(s)}; }
  const_view_type view(const stream& s) const { return const_view_type{filter_.ref(s)}; }

  /// The same filter with a run-time key type.
  any_bloom_filter& untyped() { return filter_; }
  const any_bloom_filter& untyped() const { return filter_; }

 private:
  static constexpr row_type type = detail::sketch_key_type<Key>();

  explicit bloom_filter(any_bloom_filter filter) : filter_{std::move(filter)} {}

  any_bloom_filter filter_;
};

}  // namespace bykey
