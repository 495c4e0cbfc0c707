// Scans, runs and sorts beside CUB and Thrust. CUB's scratch is taken before the clock starts;
// bykey takes its own inside the time, and so does Thrust, from the same warm pool.
#include <thrust/binary_search.h>
#include <thrust/equal.h>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>

#include "ordered_bench.hpp"

namespace {

using bk::detail::gpu::check;

const bk::stream& gpu() {
  static const bk::stream s{bk::device::cuda()};
  return s;
}

struct pool_allocator {
  using value_type = char;
  char* allocate(std::ptrdiff_t bytes) {
    return static_cast<char*>(gpu().memory().allocate(gpu(), bytes));
  }
  void deallocate(char* block, std::size_t) { gpu().memory().deallocate(gpu(), block); }
} pool;

auto on_gpu() { return thrust::cuda::par_nosync(pool).on(gpu().native()); }

/// Turns `call(scratch, bytes)` into an action that owns its scratch.
action cub_call(const std::function<cudaError_t(void*, std::size_t&)>& call) {
  std::size_t bytes = 0;
  check(call(nullptr, bytes), "CUB");
  const auto scratch = std::make_shared<bk::vector<char>>(gpu(), bytes);
  return [=]() mutable { check(call(scratch->data(), bytes), "CUB"); };
}

/// Compares the first `size` elements, and then clears the peer's.
bool same(const bk::column& ours, const bk::mutable_column& theirs, std::size_t size) {
  const auto* words = static_cast<const int*>(ours.data);
  const std::size_t count = size * ours.type.bytes() / sizeof *words;
  const bool equal =
      thrust::equal(on_gpu(), words, words + count, static_cast<const int*>(theirs.data));
  bk::detail::fill_bytes(gpu(), theirs.data, 0, theirs.bytes());
  return equal;
}

void copy(benchmark::State& state) {
  contest c{state, gpu()};
  const auto values = small_values<int>(gpu(), c.rows);
  auto output = c.array<int>();
  c.ours([&] { bk::copy(gpu(), values, bk::into(output)); });
  c.report(2 * sizeof(int) * c.rows);
}

template <class Key, class T>
void reduce_by_key(benchmark::State& state) {
  contest c{state, gpu()};
  const bk::stream& s = gpu();
  const auto keys = keys_in_runs<Key>(s, state);
  const auto values = small_values<T>(s, c.rows);
  auto our_keys = c.array<Key>(), their_keys = c.array<Key>();
  auto our_sums = c.array<T>(), their_sums = c.array<T>();
  bk::vector<unsigned> count{s, 1};
  const auto ours = [&] {
    return bk::reduce_by_key(s, keys, values, bk::into(our_keys, our_sums));
  };
  const std::size_t runs = ours().get();
  const auto agrees = [&] {
    return count.get(s, 0) == runs && same(our_keys, their_keys, runs) &&
           same(our_sums, their_sums, runs);
  };
  c.ours(ours);
  c.peer("cub", cub_call([&](void* scratch, std::size_t& bytes) {
           return cub::DeviceReduce::ReduceByKey(scratch, bytes, keys.data(), their_keys.data(),
                                                 values.data(), their_sums.data(), count.data(),
                                                 cuda::std::plus<>{}, c.rows, s.native());
         }),
         agrees);
  if constexpr (std::is_same_v<T, int>) {
    c.peer(
        "thrust",
        [&] {
          thrust::reduce_by_key(on_gpu(), keys.data(), keys.data() + c.rows, values.data(),
                                their_keys.data(), their_sums.data());
        },
        agrees);
  }
  c.report((sizeof(Key) + sizeof(T)) * (c.rows + runs));
}

template <class T>
void inclusive_scan(benchmark::State& state) {
  contest c{state, gpu()};
  const bk::stream& s = gpu();
  const auto values = small_values<T>(s, c.rows);
  auto ours = c.array<T>(), theirs = c.array<T>();
  const auto agrees = [&] { return same(ours, theirs, c.rows); };
  c.ours([&] { bk::inclusive_scan(s, values, bk::into(ours)); });
  c.peer("cub", cub_call([&](void* scratch, std::size_t& bytes) {
           return cub::DeviceScan::InclusiveSum(scratch, bytes, values.data(), theirs.data(),
                                                c.rows, s.native());
         }),
         agrees);
  if constexpr (std::is_same_v<T, int>) {
    c.peer(
        "thrust",
        [&] {
          thrust::inclusive_scan(on_gpu(), values.data(), values.data() + c.rows, theirs.data());
        },
        agrees);
  }
  c.report(2 * sizeof(T) * c.rows);
}

void scan_by_key(benchmark::State& state) {
  contest c{state, gpu()};
  const bk::stream& s = gpu();
  const auto keys = keys_in_runs<int>(s, state);
  const auto values = small_values<int>(s, c.rows);
  auto ours = c.array<int>(), theirs = c.array<int>();
  c.ours([&] { bk::inclusive_scan_by_key(s, keys, values, bk::into(ours)); });
  c.peer("cub", cub_call([&](void* scratch, std::size_t& bytes) {
           return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, keys.data(), values.data(),
                                                     theirs.data(), c.rows, cuda::std::equal_to<>{},
                                                     s.native());
         }),
         [&] { return same(ours, theirs, c.rows); });
  c.report(3 * sizeof(int) * c.rows);
}

void reduce(benchmark::State& state) {
  contest c{state, gpu()};
  const bk::stream& s = gpu();
  const auto values = small_values<int>(s, c.rows);
  bk::vector<int> ours{s, 1}, theirs{s, 1};
  c.ours([&] { bk::reduce(s, values, bk::into(ours)); });
  c.peer("cub", cub_call([&](void* scratch, std::size_t& bytes) {
           return cub::DeviceReduce::Sum(scratch, bytes, values.data(), theirs.data(), c.rows,
                                         s.native());
         }),
         [&] { return same(ours, theirs, 1); });
  c.report(sizeof(int) * c.rows);
}

void segmented_reduce(benchmark::State& state) {
  contest c{state, gpu()};
  const bk::stream& s = gpu();
  const auto values = small_values<int>(s, c.rows);
  const auto offsets =
      bk::unique_by_key(s, keys_in_runs<int>(s, state), bk::counting{0, values.size()}).second;
  const std::size_t segments = offsets.size() - 1;
  auto ours = c.array<int>(), theirs = c.array<int>();
  c.ours([&] { bk::segmented_reduce(s, values, offsets, bk::into(ours)); });
  c.peer("cub", cub_call([&](void* scratch, std::size_t& bytes) {
           return cub::DeviceSegmentedReduce::Sum(scratch, bytes, values.data(), theirs.data(),
                                                  segments, offsets.data(), offsets.data() + 1,
                                                  s.native());
         }),
         [&] { return same(ours, theirs, segments); });
  c.report(sizeof(int) * (c.rows + 2 * segments));
}

void copy_if(benchmark::State& state) {
  contest c{state, gpu()};
  const bk::stream& s = gpu();
  const auto values = bt::uniform<int>(s, c.rows, 1);
  const auto flags = bt::uniform<bk::flag>(s, c.rows, 2, 0, 1);
  auto ours = c.array<int>(), theirs = c.array<int>();
  bk::vector<unsigned> count{s, 1};
  const std::size_t kept = bk::copy_if(s, values, flags, bk::into(ours)).get();
  c.ours([&] { bk::copy_if(s, values, flags, bk::into(ours)); });
  c.peer("cub", cub_call([&](void* scratch, std::size_t& bytes) {
           return cub::DeviceSelect::Flagged(scratch, bytes, values.data(), flags.data(),
                                             theirs.data(), count.data(), c.rows, s.native());
         }),
         [&] { return count.get(s, 0) == kept && same(ours, theirs, kept); });
  c.report((sizeof(int) + 1) * c.rows + sizeof(int) * kept);
}

/// Values are as wide as the keys. With `Below`, the keys are from 0 up to that.
template <class Key, bool Pairs, int Below = 0>
void sort(benchmark::State& state) {
  contest c{state, gpu()};
  const bk::stream& s = gpu();
  using value = std::conditional_t<sizeof(Key) == 4, int, std::int64_t>;
  const auto input =
      Below > 0 ? bt::uniform<Key>(s, c.rows, 1, 0, Below - 1) : bt::uniform<Key>(s, c.rows, 1);
  auto keys = c.array<Key>(), other_keys = c.array<Key>();
  auto values = c.array<value>(), other_values = c.array<value>();
  c.prepare = [&] {
    bk::copy(s, input, bk::into(keys));
    bk::iota(s, values);
  };
  c.ours([&] { Pairs ? bk::sort_by_key(s, keys, values) : bk::sort(s, keys); });
  const auto our_keys = bk::copy(s, keys);
  const auto our_values = bk::copy(s, values);
  int selector = 0;
  const auto agrees = [&] {
    return same(our_keys, selector == 0 ? keys : other_keys, c.rows) &&
           (!Pairs || same(our_values, selector == 0 ? values : other_values, c.rows));
  };
  c.peer("cub", cub_call([&](void* scratch, std::size_t& bytes) {
           cub::DoubleBuffer<Key> both_keys{keys.data(), other_keys.data()};
           cub::DoubleBuffer<value> both_values{values.data(), other_values.data()};
           cudaError_t status{};
           if constexpr (Pairs) {
             status = cub::DeviceRadixSort::SortPairs(scratch, bytes, both_keys, both_values,
                                                      c.rows, 0, 8 * sizeof(Key), s.native());
           } else {
             status = cub::DeviceRadixSort::SortKeys(scratch, bytes, both_keys, c.rows, 0,
                                                     8 * sizeof(Key), s.native());
           }
           selector = both_keys.selector;
           return status;
         }),
         agrees);
  if constexpr (Pairs && std::is_same_v<Key, int>) {
    selector = 0;
    c.peer(
        "thrust",
        [&] {
          thrust::stable_sort_by_key(on_gpu(), keys.data(), keys.data() + c.rows, values.data());
        },
        agrees);
  }
  c.report((Pairs ? 4 : 2) * sizeof(Key) * c.rows);
}

void lower_bound(benchmark::State& state) {
  contest c{state, gpu()};
  const bk::stream& s = gpu();
  auto keys = bt::uniform<int>(s, c.rows, 1);
  bk::sort(s, keys);
  const auto queries = bt::uniform<int>(s, c.rows, 2);
  auto ours = c.array<int>(), theirs = c.array<int>();
  c.ours([&] { bk::lower_bound(s, keys, queries, bk::into(ours)); });
  c.peer(
      "thrust",
      [&] {
        thrust::lower_bound(on_gpu(), keys.data(), keys.data() + c.rows, queries.data(),
                            queries.data() + c.rows, theirs.data());
      },
      [&] { return same(ours, theirs, c.rows); });
  c.report(3 * sizeof(int) * c.rows);
}

const bool registered = [] {
  const std::vector<std::int64_t> all = benchmark::CreateRange(1'000, 100'000'000, 10);
  const std::vector<std::int64_t> large{100'000'000};
  const std::vector<std::int64_t> run_lengths{1, 2, 16, 1'000};
  add_case("copy/int32", copy, large);
  add_case("reduce_by_key/int32", reduce_by_key<int, int>, all, run_lengths);
  add_case("reduce_by_key/int64,double", reduce_by_key<std::int64_t, double>, large, {16});
  add_case("inclusive_scan/int32", inclusive_scan<int>, all);
  add_case("inclusive_scan/double", inclusive_scan<double>, large);
  add_case("inclusive_scan_by_key/int32", scan_by_key, large, {16});
  add_case("reduce/int32", reduce, large);
  add_case("segmented_reduce/int32", segmented_reduce, large, {16, 1'000, 100'000});
  add_case("copy_if/int32", copy_if, large);
  add_case("sort_by_key/int32", sort<int, true>, all);
  add_case("sort_by_key/int32", sort<int, true>, {4'000, 5'000, 2'000'000});
  add_case("sort_by_key/float", sort<float, true>, large);
  add_case("sort_by_key/int64", sort<std::int64_t, true>, large);
  add_case("sort_by_key/int64<10^7", sort<std::int64_t, true, 10'000'000>, large);
  add_case("sort/int32", sort<int, false>, large);
  add_case("lower_bound/int32", lower_bound, {10'000'000});
  return true;
}();

}  // namespace
