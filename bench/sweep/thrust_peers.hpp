// The jobs for which Thrust is the peer on both back ends.
#pragma once

#include <thrust/binary_search.h>
#include <thrust/functional.h>
#include <thrust/gather.h>
#include <thrust/scatter.h>
#include <thrust/transform.h>

#include "peer_types.hpp"

namespace sweep {

template <class Function>
void if_movable(const operands& on, const Function& function) {
  if_typed<u32, std::uint8_t>(on, function);
  if_typed<u32, u32>(on, function);
  if_typed<u32, double>(on, function);
  if_typed<u32, std::array<float, 16>>(on, function);
}

/// Empty if this is no such job, or its types are not compiled.
template <class Policy>
action thrust_elementwise(const Policy& policy, job which, const operands& on) {
  action found;
  const auto search = [&](auto a) {
    found = [=] {
      thrust::lower_bound(policy, a.keys, a.keys + a.key_rows, a.values, a.values + a.value_rows,
                          static_cast<u32*>(on.out_values.data));
    };
  };
  const auto move = [&](auto a) {
    if (which == job::gather) {
      found = [=] { thrust::gather(policy, a.keys, a.keys + a.key_rows, a.values, a.out_values); };
    } else {
      found = [=] {
        thrust::scatter(policy, a.values, a.values + a.value_rows, a.keys, a.out_values);
      };
    }
  };
  if (which == job::lower_bound) {
    if_typed<std::uint8_t, std::uint8_t>(on, search);
    if_typed<u32, u32>(on, search);
    if_typed<u64, u64>(on, search);
    if_typed<wide<16>, wide<16>>(on, search);
  } else if (which == job::gather || which == job::scatter || which == job::scatter_any) {
    if_movable(on, move);
  } else if (which == job::transform) {
    if_typed<u32, u32>(on, [&](auto a) {
      found = [=] {
        thrust::transform(policy, a.keys, a.keys + a.key_rows, a.values, a.out_values,
                          thrust::plus<u32>{});
      };
    });
  }
  return found;
}

}  // namespace sweep
