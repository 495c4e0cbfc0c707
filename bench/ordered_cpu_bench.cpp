// Scans, runs and sorts beside Thrust on oneTBB, both on all cores, and beside the serial standard
// library. Thrust comes with the CUDA toolkit, and is left out where there is none.
#if __has_include(<thrust/version.h>)
#define HAS_THRUST 1
#define THRUST_DEVICE_SYSTEM THRUST_DEVICE_SYSTEM_TBB
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#endif

#include <numeric>
#include <utility>

#include "ordered_bench.hpp"

namespace {

const bk::stream s{bk::device::cpu()};

/// Compares the first `size` elements, and then clears the peer's.
template <class T>
bool same(const bk::vector<T>& ours, bk::vector<T>& theirs, std::size_t size) {
  const bool equal = std::equal(ours.data(), ours.data() + size, theirs.data());
  bk::fill(s, theirs, 0);
  return equal;
}

void copy(benchmark::State& state) {
  contest c{state, s};
  const auto values = bt::uniform<int>(s, c.rows, 1);
  auto output = c.array<int>();
  c.ours([&] { bk::copy(s, values, bk::into(output)); });
  c.report(2 * sizeof(int) * c.rows);
}

void reduce_by_key(benchmark::State& state) {
  contest c{state, s};
  const auto keys = keys_in_runs<int>(s, state);
  const auto values = small_values<int>(s, c.rows);
  auto our_keys = c.array<int>(), their_keys = c.array<int>();
  auto our_sums = c.array<int>(), their_sums = c.array<int>();
  std::size_t runs = 0, their_runs = 0;
  const auto agrees = [&] {
    return runs == their_runs && same(our_keys, their_keys, runs) &&
           same(our_sums, their_sums, runs);
  };
  c.ours([&] { runs = bk::reduce_by_key(s, keys, values, bk::into(our_keys, our_sums)).get(); });
  c.peer(
      "serial",
      [&, key = keys.data(), value = values.data(), run_key = their_keys.data(),
       sum = their_sums.data()] {
        const int rows = c.rows;
        int count = 0;
        for (int i = 0; i < rows; ++count) {
          const int first = run_key[count] = key[i];
          int total = 0;
          for (; i < rows && key[i] == first; ++i) total += value[i];
          sum[count] = total;
        }
        their_runs = count;
      },
      agrees);
#ifdef HAS_THRUST
  c.peer(
      "thrust",
      [&] {
        their_runs = thrust::reduce_by_key(thrust::device, keys.data(), keys.data() + c.rows,
                                           values.data(), their_keys.data(), their_sums.data())
                         .first -
                     their_keys.data();
      },
      agrees);
#endif
  c.report(2 * sizeof(int) * (c.rows + runs));
}

void inclusive_scan(benchmark::State& state) {
  contest c{state, s};
  const auto values = small_values<int>(s, c.rows);
  const int* first = values.data();
  auto ours = c.array<int>(), theirs = c.array<int>();
  const auto agrees = [&] { return same(ours, theirs, c.rows); };
  c.ours([&] { bk::inclusive_scan(s, values, bk::into(ours)); });
  c.peer("serial", [&] { std::inclusive_scan(first, first + c.rows, theirs.data()); }, agrees);
#ifdef HAS_THRUST
  c.peer(
      "thrust",
      [&] { thrust::inclusive_scan(thrust::device, first, first + c.rows, theirs.data()); },
      agrees);
#endif
  c.report(2 * sizeof(int) * c.rows);
}

template <class Key>
void sort_by_key(benchmark::State& state) {
  contest c{state, s};
  const auto input = bt::uniform<Key>(s, c.rows, 1);
  auto keys = c.array<Key>(), values = c.array<Key>();
  c.prepare = [&] {
    bk::copy(s, input, bk::into(keys));
    bk::iota(s, values);
  };
  c.ours([&] { bk::sort_by_key(s, keys, values); });
  const auto our_keys = bk::copy(s, keys);
  const auto our_values = bk::copy(s, values);
  auto moved = bk::gather(s, input, values);
  bk::bench::require(std::is_sorted(keys.data(), keys.data() + c.rows) && same(keys, moved, c.rows),
                     "the rows are sorted");
#ifdef HAS_THRUST
  c.peer(
      "thrust",
      [&] {
        thrust::stable_sort_by_key(thrust::device, keys.data(), keys.data() + c.rows,
                                   values.data());
      },
      [&] { return same(our_keys, keys, c.rows) && same(our_values, values, c.rows); });
#endif
  c.report(4 * sizeof(Key) * c.rows);
}

const bool registered = [] {
  const std::vector<std::int64_t> all = benchmark::CreateRange(1'000, 100'000'000, 10);
  add_case("copy/int32", copy, {100'000'000});
  add_case("reduce_by_key/int32", reduce_by_key, all, {1, 2, 16, 1'000});
  add_case("inclusive_scan/int32", inclusive_scan, all);
  // Unsigned, because Thrust 3.0 on the CPU puts negative 32-bit keys after the others.
  add_case("sort_by_key/uint32", sort_by_key<std::uint32_t>,
           benchmark::CreateRange(1'000, 10'000'000, 10));
  add_case("sort_by_key/int64", sort_by_key<std::int64_t>, {10'000'000});
  return true;
}();

}  // namespace
