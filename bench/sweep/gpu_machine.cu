// The GPU's peers are CUB and Thrust. CUB's scratch is taken before the clock starts; bykey takes
// its own inside the time.
#include <thrust/equal.h>
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>

#include <bykey/core/hash.hpp>

#include "thrust_peers.hpp"

namespace sweep {
namespace {

using bk::detail::gpu::check;

/// A call of CUB's that takes its scratch and that scratch's size.
using cub_call = std::function<cudaError_t(void*, std::size_t&)>;

template <class Key, class Value>
cub_call cub_scan(const bk::stream& s, job which, typed_operands<Key, Value> a) {
  if (which > job::unique_by_key) return {};
  const auto count = std::make_shared<bk::vector<u32>>(s, 1);
  return [=, rows = static_cast<int>(std::max(a.key_rows, a.value_rows)), on = s.native()](
             void* scratch, std::size_t& bytes) {
    switch (which) {
      case job::inclusive_scan:
        return cub::DeviceScan::InclusiveSum(scratch, bytes, a.values, a.out_values, rows, on);
      case job::exclusive_scan:
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, a.values, a.out_values, rows, on);
      case job::scan_by_key:
        return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, a.keys, a.values, a.out_values,
                                                  rows, cuda::std::equal_to<>{}, on);
      case job::reduce:
        return cub::DeviceReduce::Sum(scratch, bytes, a.values, a.out_values, rows, on);
      case job::segmented_reduce:
        return cub::DeviceSegmentedReduce::Sum(scratch, bytes, a.values, a.out_values,
                                               a.key_rows - 1, a.keys, a.keys + 1, on);
      case job::reduce_by_key:
        return cub::DeviceReduce::ReduceByKey(scratch, bytes, a.keys, a.out_keys, a.values,
                                              a.out_values, count->data(), cuda::std::plus<>{},
                                              rows, on);
      case job::run_length_encode:
        return cub::DeviceRunLengthEncode::Encode(scratch, bytes, a.keys, a.out_keys,
                                                  reinterpret_cast<u32*>(a.out_values),
                                                  count->data(), rows, on);
      default:
        return cub::DeviceSelect::UniqueByKey(scratch, bytes, a.keys, a.values, a.out_keys,
                                              a.out_values, count->data(), rows, on);
    }
  };
}

cub_call cub_copy_if(const bk::stream& s, typed_operands<bk::flag, u32> a) {
  return [=, count = std::make_shared<bk::vector<u32>>(s, 1)](void* scratch, std::size_t& bytes) {
    return cub::DeviceSelect::Flagged(scratch, bytes, a.values, a.keys, a.out_values, count->data(),
                                      a.key_rows, s.native());
  };
}

template <bool Pairs, class Key, class Value>
cub_call cub_radix_sort(const bk::stream& s, typed_operands<Key, Value> a) {
  const auto other_keys = std::make_shared<bk::vector<Key>>(s, a.key_rows);
  const auto other_values = std::make_shared<bk::vector<Value>>(s, a.value_rows);
  return [=, rows = static_cast<int>(a.key_rows)](void* scratch, std::size_t& bytes) {
    cub::DoubleBuffer<Key> keys{a.out_keys, other_keys->data()};
    cub::DoubleBuffer<Value> values{a.out_values, other_values->data()};
    cudaError_t status{};
    if constexpr (Pairs) {
      status = cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, values, rows, 0,
                                               8 * sizeof(Key), s.native());
    } else {
      status = cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, rows, 0, 8 * sizeof(Key),
                                              s.native());
    }
    if (keys.selector == 1) {
      bk::detail::copy_bytes(s, a.out_keys, keys.Current(), a.key_rows * sizeof(Key));
      bk::detail::copy_bytes(s, a.out_values, values.Current(), a.value_rows * sizeof(Value));
    }
    return status;
  };
}

template <class Key, class Value>
cub_call cub_merge_sort(const bk::stream& s, typed_operands<Key, Value> a) {
  return [=](void* scratch, std::size_t& bytes) {
    return cub::DeviceMergeSort::StableSortPairs(scratch, bytes, a.out_keys, a.out_values,
                                                 static_cast<int>(a.key_rows), cuda::std::less<>{},
                                                 s.native());
  };
}

struct claim {
  __device__ void operator()(u32 row) const { atomicMax(winners + targets[row], row); }
  const u32* targets;
  u32* winners;
};

struct has_won {
  __device__ bool operator()(u32 row) const { return winners[targets[row]] == row; }
  const u32* targets;
  const u32* winners;
};

/// Thrust's own scatter lets any of equal indices win. For the last to win, rows claim their
/// targets first.
template <class Value>
action scatter_last(const bk::stream& s, typed_operands<u32, Value> a) {
  return [=, last = std::make_shared<bk::vector<u32>>(s, a.key_rows)] {
    const auto policy = thrust::cuda::par_nosync.on(s.native());
    const thrust::counting_iterator<u32> rows{0};
    u32* winners = last->data();
    check(cudaMemsetAsync(winners, 0, a.key_rows * sizeof(u32), s.native()), "cudaMemsetAsync");
    thrust::for_each_n(policy, rows, a.key_rows, claim{a.keys, winners});
    thrust::scatter_if(policy, a.values, a.values + a.value_rows, a.keys, rows, a.out_values,
                       has_won{a.keys, winners});
  };
}

struct random_access {
  __device__ void operator()(std::size_t i) const {
    u32* word = &words[__umul64hi(bk::detail::mix(i), words.size())];
    if ((writes ? atomicCAS(word, 0, 2) : *word) == 1) words[0] = 0;
  }
  bk::span<u32> words;
  bool writes;
};

class gpu final : public machine {
 public:
  gpu() : machine{bk::device::cuda()} {}

  double seconds(const runner& what) const override {
    return bk::bench::median_seconds(s, what.prepare, [&] { what.work(); }, briefly);
  }

  void copy(void* to, const void* from, std::size_t bytes) const override {
    bk::detail::copy_bytes(s, to, from, bytes);
  }

  void touch(bk::span<u32> words, std::size_t count, bool writes) const override {
    bk::detail::gpu::for_each_index(s, std::max<std::size_t>(count, 1),
                                    random_access{words, writes});
  }

  bool equal(const void* left, const void* right, std::size_t bytes) const override {
    const auto* first = static_cast<const char*>(left);
    return thrust::equal(policy(), first, first + bytes, static_cast<const char*>(right));
  }

  std::vector<runner> peers(job which, const operands& on) const override {
    if (which == job::scatter) {
      std::vector<runner> found;
      if_movable(on, [&](auto a) { found.push_back({"thrust", scatter_last(s, a)}); });
      return found;
    }
    if (const action work = thrust_elementwise(policy(), which, on)) return {{"thrust", work}};
    cub_call call;
    if (which == job::sort_by_key) {
      if_radix_sortable(on, [&](auto a) { call = cub_radix_sort<true>(s, a); });
      if_wide_keys(on, [&](auto a) { call = cub_merge_sort(s, a); });
    } else if (which == job::sort) {
      if_scannable(on, [&](auto a) { call = cub_radix_sort<false>(s, a); });
    } else if (which == job::copy_if) {
      if_typed<bk::flag, u32>(on, [&](auto a) { call = cub_copy_if(s, a); });
    } else {
      if_scannable(on, [&](auto a) { call = cub_scan(s, which, a); });
    }
    if (!call) return {};
    std::size_t bytes = 0;
    check(call(nullptr, bytes), "CUB");
    const auto scratch = std::make_shared<bk::vector<char>>(s, bytes);
    return {{"cub", [=]() mutable { check(call(scratch->data(), bytes), "CUB"); }}};
  }

 private:
  auto policy() const -> decltype(thrust::cuda::par_nosync.on(nullptr)) {
    return thrust::cuda::par_nosync.on(s.native());
  }
};

}  // namespace

std::unique_ptr<machine> gpu_machine() { return std::make_unique<gpu>(); }

}  // namespace sweep
