// The HyperLogLog sketch with a run-time key type. hyperloglog.hpp has the typed calls over it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <bykey/core/registers.hpp>
#include <bykey/core/sketch_storage.hpp>
#include <bykey/runtime/pending.hpp>

namespace bykey {

/// A sketch has `1 << precision` registers.
inline constexpr int lowest_precision = 4;
inline constexpr int default_precision = 14;
inline constexpr int highest_precision = 18;

/// The standard deviation of an estimate, as a share of the true number. Throws for a precision
/// out of range.
double hyperloglog_error(int precision);
/// The lowest precision whose error is at most `relative_error`. Throws if there is none.
int hyperloglog_precision_for(double relative_error);

/// An estimate that its stream may still be working on.
class pending_estimate {
 public:
  explicit pending_estimate(pending<detail::rank_counts> counts) : counts_{std::move(counts)} {}

  /// Waits for the stream and throws as `stream::wait` does. The same bits on every back end.
  double get() const { return detail::estimate_from(counts_.get()); }

 private:
  pending<detail::rank_counts> counts_;
};

/// Estimates the number of distinct keys, on one device. Calls take their stream first and are
/// ordered on it, and only `to_bytes` waits. Bad arguments throw `invalid_argument` before anything
/// changes. Const calls may run at once on any threads and streams; any other call must be ordered
/// with all others.
class any_hyperloglog {
 public:
  /// An empty sketch. Sketches with different seeds err independently, and cannot be merged.
  any_hyperloglog(const stream& s, row_type key, int precision = default_precision,
                  std::uint64_t seed = 0);
  /// Loads what `to_bytes` gave. Throws for any other bytes, or if their key type is not `key`.
  static any_hyperloglog from_bytes(const stream& s, std::span<const std::byte> stored,
                                    std::optional<row_type> key = {});

  row_type key_type() const { return storage_.key(); }
  bykey::device device() const { return storage_.device(); }
  int precision() const { return precision_; }
  std::uint64_t seed() const { return seed_; }

  /// Adds the keys, or those whose flag in `mask` is set.
  void add(const stream& s, column keys, std::optional<column> mask = {});
  /// Adds all keys of `other`, which has the same precision, seed, key type and device.
  void merge(const stream& s, const any_hyperloglog& other);
  /// The number of distinct keys that have been added.
  pending_estimate estimate(const stream& s) const;
  /// Removes all keys.
  void clear(const stream& s) { storage_.clear("hyperloglog::clear", s); }

  /// A versioned form that is the same on every back end. Waits.
  std::vector<std::byte> to_bytes(const stream& s) const;

  /// For views.
  detail::sketch_ref ref(const stream& s, const char* call = "hyperloglog::view") const;

 private:
  detail::sketch_storage storage_;
  int precision_;
  std::uint64_t seed_;
};

}  // namespace bykey
