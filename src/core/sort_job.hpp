#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <bykey/core/key_order.hpp>

namespace bykey::detail {

/// A stable sort of keys of one word, each with a value of one word or with none.
struct sort_job {
  std::size_t rows = 0;
  key_format format;
  /// Each output is its input or lies apart from it.
  const void* keys = nullptr;
  void* sorted_keys = nullptr;
  /// 0, 4 or 8.
  std::uint32_t value_bytes = 0;
  /// If null, the values are the row numbers.
  const void* values = nullptr;
  void* sorted_values = nullptr;
  /// So many low bytes of the keys may be left out of the order.
  std::uint32_t skipped_bytes = 0;
};

/// The GPU sorts up to this many rows in one block, with no scratch.
inline constexpr unsigned small_sort_rows = 4096;

struct no_value {};

template <class Value>
inline constexpr std::size_t bytes_of_value = std::is_same_v<Value, no_value> ? 0 : sizeof(Value);

/// Calls `function(order, Value{})` with the job's `key_order` and value type.
template <class Function>
void visit_types(const sort_job& job, const Function& function) {
  job.format.visit([&](auto order) {
    if (job.value_bytes == 4) return function(order, std::uint32_t{});
    if (job.value_bytes == 8) return function(order, std::uint64_t{});
    function(order, no_value{});
  });
}

}  // namespace bykey::detail
