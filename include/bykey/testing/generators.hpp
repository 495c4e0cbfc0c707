// Seeded data, made on the stream's device and the same on every back end. This header needs no
// Catch2: link to bykey::generators.
//
// An element is a number, a `std::array` of numbers, a short vector such as `float2`, or any other
// trivially copyable type, which is filled as bytes. No generator but `edge_values` makes a NaN.
// `sampled`, `zipf`, `runs` and `edge_values` copy a table from the host, and so may wait for the
// stream. Arguments that cannot be met throw `invalid_argument`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include <bykey/runtime/vector.hpp>
#include <bykey/testing/elements.hpp>

namespace bykey::testing {
namespace detail {

/// The rows to fill.
struct target {
  const stream& on;
  void* data;
  std::size_t size;
  row_type type;
};

std::size_t count_keys(row_type type);
void fill_uniform(const target& out, std::uint64_t seed);
void fill_between(const target& out, std::uint64_t seed, const void* low, const void* high);
void fill_sequence(const target& out, std::int64_t start, std::int64_t step);
void fill_distinct(const target& out, std::uint64_t seed, std::size_t skip);
void fill_sampled(const target& out, std::uint64_t seed, std::size_t keys);
void fill_zipf(const target& out, std::uint64_t seed, std::size_t keys, double exponent);
void fill_queries(const target& out, std::uint64_t seed, std::size_t keys, double hit_rate);
void fill_runs(const target& out, std::uint64_t seed, const std::vector<std::size_t>& lengths);
void fill_random_runs(const target& out, std::uint64_t seed, std::size_t shortest,
                      std::size_t longest);
std::size_t total_length(const std::vector<std::size_t>& lengths);
std::vector<std::byte> edge_rows(row_type type);

template <class T, class Fill, class... Arguments>
vector<T> generate(const stream& s, std::size_t size, Fill fill, const Arguments&... arguments) {
  vector<T> out{s, size, uninitialized};
  fill({s, out.data(), size, shape_of<T>()}, arguments...);
  return out;
}

}  // namespace detail

/// Random bits over the full width. Floating-point numbers are finite, and of every magnitude.
template <class T>
vector<T> uniform(const stream& s, std::size_t size, std::uint64_t seed) {
  return detail::generate<T>(s, size, detail::fill_uniform, seed);
}

/// Numbers of up to 64 bits, spread evenly from `low` to `high`, both included.
template <detail::number T>
  requires(sizeof(T) <= 8)
vector<T> uniform(const stream& s, std::size_t size, std::uint64_t seed,
                  std::type_identity_t<T> low, std::type_identity_t<T> high) {
  return detail::generate<T>(s, size, detail::fill_between, seed, &low, &high);
}

/// `start`, `start + step`, and so on, converted to `T`. Integers wrap.
template <detail::number T>
vector<T> sequence(const stream& s, std::size_t size, std::int64_t start = 0,
                   std::int64_t step = 1) {
  return detail::generate<T>(s, size, detail::fill_sequence, start, step);
}

/// How many keys `distinct` can make, at most `SIZE_MAX`. It makes neither NaN nor -0.0.
template <class T>
std::size_t distinct_count() {
  return detail::count_keys(detail::shape_of<T>());
}

/// Keys that all differ, over the full width. A seed puts all keys of a type in one order; this
/// gives `size` of them after the first `skip`. The generators below draw from the same order.
template <class T>
vector<T> distinct(const stream& s, std::size_t size, std::uint64_t seed, std::size_t skip = 0) {
  return detail::generate<T>(s, size, detail::fill_distinct, seed, skip);
}

/// Draws from `distinct<T>(s, keys, seed)`, each key as likely as any other.
template <class T>
vector<T> sampled(const stream& s, std::size_t size, std::uint64_t seed, std::size_t keys) {
  return detail::generate<T>(s, size, detail::fill_sampled, seed, keys);
}

/// Draws from `distinct<T>(s, keys, seed)`, the k-th key in proportion to k^-exponent.
template <class T>
vector<T> zipf(const stream& s, std::size_t size, std::uint64_t seed, std::size_t keys,
               double exponent = 1) {
  return detail::generate<T>(s, size, detail::fill_zipf, seed, keys, exponent);
}

/// Shuffled keys of which exactly `hit_rate * size`, rounded, are in `distinct<T>(s, keys, seed)`.
/// Neither hits nor misses repeat until they have to.
template <class T>
vector<T> queries(const stream& s, std::size_t size, std::uint64_t seed, std::size_t keys,
                  double hit_rate) {
  return detail::generate<T>(s, size, detail::fill_queries, seed, keys, hit_rate);
}

/// One run of equal keys for each length. Run r has key r of `distinct`, which starts again where
/// a narrow type has no more.
template <class T>
vector<T> runs(const stream& s, const std::vector<std::size_t>& lengths, std::uint64_t seed) {
  return detail::generate<T>(s, detail::total_length(lengths), detail::fill_runs, seed, lengths);
}

/// Runs of random lengths from `shortest` to `longest`. The last is cut off at `size`.
template <class T>
vector<T> runs(const stream& s, std::size_t size, std::uint64_t seed, std::size_t shortest,
               std::size_t longest) {
  return detail::generate<T>(s, size, detail::fill_random_runs, seed, shortest, longest);
}

/// The values that code most often mistakes: 0, 1, -1, -2, the lowest, the highest and their
/// neighbours; for floating point also -0.0, subnormals, infinities and NaNs. All differ in their
/// bits. Rows have each value in every place at once, and in each place alone.
template <class T>
vector<T> edge_values(const stream& s) {
  const std::vector<std::byte> rows = detail::edge_rows(detail::shape_of<T>());
  vector<T> out{s, rows.size() / sizeof(T), uninitialized};
  bykey::detail::copy_from_host(s, out.data(), rows.data(), rows.size());
  return out;
}

}  // namespace bykey::testing
