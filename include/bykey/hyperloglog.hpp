#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <bykey/any_hyperloglog.hpp>

namespace bykey {

/// A sketch as one thread sees it, in a kernel or on CPU threads: wherever the sketch lives. Copy
/// it freely. Adds may race with each other, but not with a batch call.
template <class Key>
class hyperloglog_view {
 public:
  explicit hyperloglog_view(const detail::sketch_ref& sketch) : sketch_{sketch} {}

  BYKEY_HOST_DEVICE void add(const Key& key) const { sketch_.add(detail::cell_of(key)); }

 private:
  detail::sketch_ref sketch_;
};

/// Estimates the number of distinct keys in a few kilobytes. `any_hyperloglog` says what holds for
/// all calls.
template <class Key>
class hyperloglog {
 public:
  using key_type = Key;
  using view_type = hyperloglog_view<Key>;

  /// An empty sketch. `precision` is 4 to 18, such as `hyperloglog_precision_for` gives.
  explicit hyperloglog(const stream& s, int precision = default_precision, std::uint64_t seed = 0)
      : sketch_{s, type, precision, seed} {}
  /// Loads what `to_bytes` gave for the same key type. Throws for any other bytes.
  static hyperloglog from_bytes(const stream& s, std::span<const std::byte> stored) {
    return hyperloglog{any_hyperloglog::from_bytes(s, stored, type)};
  }

  void add(const stream& s, span<const Key> keys) { sketch_.add(s, keys); }
  /// Adds the keys whose flag in `mask` is set.
  void add_if(const stream& s, span<const Key> keys, column mask) { sketch_.add(s, keys, mask); }
  /// Adds all keys of a sketch with the same precision and seed.
  void merge(const stream& s, const hyperloglog& other) { sketch_.merge(s, other.sketch_); }
  /// The number of distinct keys that have been added. `.get()` waits for it.
  pending_estimate estimate(const stream& s) const { return sketch_.estimate(s); }
  void clear(const stream& s) { sketch_.clear(s); }

  /// A versioned form that is the same on every back end. Waits.
  std::vector<std::byte> to_bytes(const stream& s) const { return sketch_.to_bytes(s); }

  int precision() const { return sketch_.precision(); }
  std::uint64_t seed() const { return sketch_.seed(); }
  bykey::device device() const { return sketch_.device(); }

  /// For a kernel on `s`, or for CPU threads. It is valid until the sketch is destroyed.
  view_type view(const stream& s) { return view_type{sketch_.ref(s)}; }

  /// The same sketch with a run-time key type.
  any_hyperloglog& untyped() { return sketch_; }
  const any_hyperloglog& untyped() const { return sketch_; }

 private:
  static constexpr row_type type = detail::sketch_key_type<Key>();

  explicit hyperloglog(any_hyperloglog sketch) : sketch_{std::move(sketch)} {}

  any_hyperloglog sketch_;
};

}  // namespace bykey
