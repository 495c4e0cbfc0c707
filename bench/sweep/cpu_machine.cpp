// The CPU's peers are the standard library and Thrust, serial and on oneTBB. Thrust comes with the
// CUDA toolkit, and is left out where there is none.
#if __has_include(<thrust/version.h>)
#define HAS_THRUST 1
#define THRUST_DEVICE_SYSTEM THRUST_DEVICE_SYSTEM_TBB
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/constant_iterator.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include "thrust_peers.hpp"
#endif

#include <atomic>
#include <cstring>
#include <numeric>

#include <bykey/core/hash.hpp>

#include "peer_types.hpp"

namespace sweep {
namespace {

using bk::detail::cpu::parallel_ranges;

#ifdef HAS_THRUST
template <class Policy, class Key, class Value>
action thrust_scan(const Policy& policy, job which, typed_operands<Key, Value> a) {
  const Key* keys_end = a.keys + a.key_rows;
  const Value* values_end = a.values + a.value_rows;
  switch (which) {
    case job::inclusive_scan:
      return [=] { thrust::inclusive_scan(policy, a.values, values_end, a.out_values); };
    case job::exclusive_scan:
      return [=] { thrust::exclusive_scan(policy, a.values, values_end, a.out_values); };
    case job::scan_by_key:
      return
          [=] { thrust::inclusive_scan_by_key(policy, a.keys, keys_end, a.values, a.out_values); };
    case job::reduce: return [=] { *a.out_values = thrust::reduce(policy, a.values, values_end); };
    case job::reduce_by_key:
      return [=] {
        thrust::reduce_by_key(policy, a.keys, keys_end, a.values, a.out_keys, a.out_values);
      };
    case job::run_length_encode:
      return [=] {
        thrust::reduce_by_key(policy, a.keys, keys_end, thrust::constant_iterator<u32>{1},
                              a.out_keys, reinterpret_cast<u32*>(a.out_values));
      };
    case job::unique_by_key:
      return [=] {
        thrust::unique_by_key_copy(policy, a.keys, keys_end, a.values, a.out_keys, a.out_values);
      };
    default: return {};
  }
}

template <class Policy>
action thrust_peer(const Policy& policy, job which, const operands& on) {
  action found = thrust_elementwise(policy, which, on);
  if (found) return found;
  const auto sort_pairs = [&](auto a) {
    found = [=] {
      thrust::stable_sort_by_key(policy, a.out_keys, a.out_keys + a.key_rows, a.out_values);
    };
  };
  const auto sort_keys = [&](auto a) {
    found = [=] { thrust::stable_sort(policy, a.out_keys, a.out_keys + a.key_rows); };
  };
  if (which == job::sort_by_key) {
    if_radix_sortable(on, sort_pairs);
    if_wide_keys(on, sort_pairs);
  } else if (which == job::sort) {
    if_scannable(on, sort_keys);
  } else if (which == job::copy_if) {
    if_typed<bk::flag, u32>(on, [&](auto a) {
      found = [=] {
        thrust::copy_if(policy, a.values, a.values + a.value_rows, a.keys, a.out_values,
                        [](bk::flag keep) { return keep != 0; });
      };
    });
  } else {
    if_scannable(on, [&](auto a) { found = thrust_scan(policy, which, a); });
  }
  return found;
}
#endif

template <class Key, class Value>
action standard_peer(job which, typed_operands<Key, Value> a) {
  switch (which) {
    case job::sort: return [=] { std::sort(a.out_keys, a.out_keys + a.key_rows); };
    case job::inclusive_scan:
      return [=] { std::inclusive_scan(a.values, a.values + a.value_rows, a.out_values); };
    case job::segmented_reduce:
      return [=] {
        for (std::size_t i = 0; i + 1 < a.key_rows; ++i) {
          a.out_values[i] = std::reduce(a.values + a.keys[i], a.values + a.keys[i + 1]);
        }
      };
    default: return {};
  }
}

class cpu final : public machine {
 public:
  cpu() : machine{bk::device::cpu()} {}

  double seconds(const runner& what) const override {
    return bk::bench::median_seconds(s, what.prepare, [&] { what.work(); }, briefly);
  }

  void copy(void* to, const void* from, std::size_t bytes) const override {
    parallel_ranges(bytes, 1 << 19, [&](std::size_t begin, std::size_t end) {
      std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin,
                  end - begin);
    });
  }

  // Threads need no atomics if each has a region of its own, so a write is a plain one.
  void touch(bk::span<u32> words, std::size_t count, bool writes) const override {
    parallel_ranges(count, 1 << 14, [&](std::size_t begin, std::size_t end) {
      u32 sum = 0;
      for (std::size_t i = begin; i < end; ++i) {
        const std::atomic_ref word{words[bk::uint128{bk::detail::mix(i)} * words.size() >> 64]};
        const u32 seen = word.load(std::memory_order_relaxed);
        if (writes) word.store(seen + 1, std::memory_order_relaxed);
        sum += seen;
      }
      benchmark::DoNotOptimize(sum);
    });
  }

  bool equal(const void* left, const void* right, std::size_t bytes) const override {
    return std::memcmp(left, right, bytes) == 0;
  }

  std::vector<runner> peers(job which, const operands& on) const override {
    std::vector<runner> found;
    if_scannable(on, [&](auto a) { found.push_back({"std", standard_peer(which, a)}); });
#ifdef HAS_THRUST
    found.push_back({"thrust::seq", thrust_peer(thrust::seq, which, on)});
    found.push_back({"thrust::tbb", thrust_peer(thrust::device, which, on)});
#endif
    std::erase_if(found, [](const runner& peer) { return !peer.work; });
    return found;
  }
};

}  // namespace

std::unique_ptr<machine> cpu_machine() { return std::make_unique<cpu>(); }

}  // namespace sweep
