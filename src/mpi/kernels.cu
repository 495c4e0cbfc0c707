// nvcc compiles this file where there is a CUDA back end, and the C++ compiler elsewhere.
#include "kernels.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include <bykey/core/field.hpp>
#include <bykey/for_each_index.hpp>

namespace bykey::mpi::detail {
namespace {

template <class T, class Void>
auto* elements(const basic_column<Void>& rows) {
  return static_cast<std::conditional_t<std::is_const_v<Void>, const T, T>*>(rows.data);
}

/// Replaces each element by `body(element, row, place in the row)`.
template <class T, class Body>
struct at_element {
  T* data;
  std::uint32_t width;
  Body body;

  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    const std::size_t row = width == 1 ? i : i / width;
    data[i] = body(data[i], row, i - row * width);
  }
};

template <class T, class Body>
void update(const stream& s, const mutable_column& rows, const Body& body) {
  const std::uint32_t width = rows.type.width;
  for_each_index(s, rows.size * width, at_element<T, Body>{elements<T>(rows), width, body});
}

struct mark_miss {
  flag* found;
  const flag* mask;
  bykey::detail::mutable_field values;
  bykey::detail::field fallback;

  BYKEY_HOST_DEVICE void operator()(std::size_t row) const {
    if (mask != nullptr && mask[row] == 0) found[row] = 0;
    if (found[row] == 0 && fallback.data != nullptr) values[row].assign(fallback[0]);
  }
};

struct whole_sum {
  const std::int64_t* counts;

  BYKEY_HOST_DEVICE double operator()(double mean, std::size_t row, std::size_t) const {
    return ::rint(mean * static_cast<double>(counts[row]));
  }
};

struct quotient {
  const std::int64_t* counts;
  std::int64_t ddof;

  BYKEY_HOST_DEVICE double operator()(double total, std::size_t row, std::size_t) const {
    // Back ends differ in the NaNs that they make.
    if (counts[row] <= ddof || total != total) return std::numeric_limits<double>::quiet_NaN();
    return total / static_cast<double>(counts[row] - ddof);
  }
};

struct squared_deviations {
  const double* sums;
  const std::int64_t* counts;
  const std::int64_t* groups;
  const double* means;
  std::uint32_t width;

  BYKEY_HOST_DEVICE double operator()(double variance, std::size_t row, std::size_t at) const {
    const auto count = static_cast<double>(counts[row]);
    const double gap = sums[row * width + at] / count - means[groups[row] * width + at];
    return count * (variance + gap * gap);
  }
};

struct number_of_row {
  const std::int64_t* numbers;
  std::uint32_t width;

  BYKEY_HOST_DEVICE std::int64_t operator()(std::int64_t row, std::size_t, std::size_t at) const {
    return numbers[row * width + (width == 1 ? 0 : at)];
  }
};

}  // namespace

std::shared_ptr<std::byte> host_memory_for([[maybe_unused]] device where, std::size_t bytes) {
#ifdef __CUDACC__
  if (where.is_cuda()) {
    const bykey::detail::gpu::device_guard guard{where};
    std::byte* pinned = nullptr;
    bykey::detail::gpu::check(cudaHostAlloc(&pinned, bytes, cudaHostAllocPortable), "staging");
    return {pinned, cudaFreeHost};
  }
#endif
  return {new std::byte[bytes], std::default_delete<std::byte[]>{}};
}

void with_current_device([[maybe_unused]] device where, function_ref<void()> work) {
#ifdef __CUDACC__
  std::optional<bykey::detail::gpu::device_guard> guard;
  try {
    if (where.is_cuda()) guard.emplace(where);
  } catch (const error&) {  // NOLINT(bugprone-empty-catch): the stream's next wait throws it
  }
#endif
  work();
}

void mark_misses(const stream& s, const mutable_column& found, const lookup_options& options) {
  std::vector<std::uint8_t> fallback(options.values ? options.values->type.bytes() : 0);
  if (options.fallback != nullptr) {
    std::copy_n(static_cast<const std::uint8_t*>(options.fallback), fallback.size(),
                fallback.begin());
  }
  if (!options.mask && std::ranges::all_of(fallback, [](auto byte) { return byte == 0; })) return;
  const vector<std::uint8_t> row{s, fallback};
  for_each_index(
      s, found.size,
      mark_miss{elements<flag>(found),
                options.mask ? elements<flag>(*options.mask) : nullptr,
                bykey::detail::mutable_field{options.values.value_or(mutable_column{})},
                {reinterpret_cast<const std::byte*>(row.data()), row.size(), row.size()}});
}

void to_sums(const stream& s, const mutable_column& means, const column& counts) {
  update<double>(s, means, whole_sum{elements<std::int64_t>(counts)});
}

void divide(const stream& s, const mutable_column& totals, const column& counts,
            std::uint32_t ddof) {
  update<double>(s, totals, quotient{elements<std::int64_t>(counts), ddof});
}

void to_squares(const stream& s, const mutable_column& variances, const group_parts& parts) {
  update<double>(
      s, variances,
      squared_deviations{elements<double>(parts.sums), elements<std::int64_t>(parts.counts),
                         elements<std::int64_t>(parts.groups), elements<double>(parts.means),
                         variances.type.width});
}

void look_up_rows(const stream& s, const mutable_column& rows, const column& numbers) {
  update<std::int64_t>(s, rows, number_of_row{elements<std::int64_t>(numbers), numbers.type.width});
}

}  // namespace bykey::mpi::detail
