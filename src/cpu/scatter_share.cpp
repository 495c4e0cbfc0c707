#include "cpu/scatter_share.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/row_sizes.hpp"
#include "cpu/heads.hpp"
#include "cpu/scan_memory.hpp"
#include "cpu/scan_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/scatter_share.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/mask_bits-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace bykey::detail::cpu::HWY_NAMESPACE {
namespace {

/// An output this large is beyond the last cache.
constexpr std::size_t fewest_streamed_bytes = 32 << 20;

/// The indices that are less than `span` above `low`.
template <class Index>
struct index_range {
  Index low, span;

  /// A bit for each of the first `rows` indices, up to 64.
  HWY_INLINE std::uint64_t marks(const Index* indices, std::size_t rows) const {
    std::uint64_t bits = 0;
    if (rows < 64) {
      for (std::size_t i = 0; i < rows; ++i) bits |= std::uint64_t{indices[i] - low < span} << i;
      return bits;
    }
    // Not every target compares unsigned lanes.
    using lane = std::make_signed_t<Index>;
    const hn::ScalableTag<lane> d;
    const auto base = hn::Set(d, static_cast<lane>(low ^ sign_bit<Index>));
    const auto bound = hn::Set(d, static_cast<lane>(span ^ sign_bit<Index>));
    for (std::size_t i = 0; i < 64; i += hn::Lanes(d)) {
      const auto above = hn::Sub(hn::LoadU(d, reinterpret_cast<const lane*>(indices + i)), base);
      bits |= std::uint64_t{bits_of(d, hn::Lt(above, bound))} << i;
    }
    return bits;
  }
};

/// Writes whole cache lines without reading them first.
HWY_INLINE void stream_row(std::byte* to, const std::byte* from, std::size_t bytes) {
  const hn::CappedTag<std::uint32_t, line_bytes / sizeof(std::uint32_t)> d;
  for (std::size_t at = 0; at < bytes; at += sizeof(std::uint32_t) * hn::Lanes(d)) {
    hn::Stream(hn::LoadU(d, reinterpret_cast<const std::uint32_t*>(from + at)), d,
               reinterpret_cast<std::uint32_t*>(to + at));
  }
}

template <class Index, class Size>
HWY_NOINLINE void scatter_range(const move_job& job, index_range<Index> range, std::size_t limit,
                                Size size) {
  const auto* indices = static_cast<const Index*>(job.writes.data);
  const std::byte* from = job.from.data;
  auto* const to = static_cast<std::byte*>(job.to);
  const bool streams = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128 &&
                       size % line_bytes == 0 && job.part_bytes >= 4 &&
                       reinterpret_cast<std::uintptr_t>(to) % line_bytes == 0 &&
                       limit * size >= fewest_streamed_bytes;
  std::uint64_t next = range.marks(indices, job.rows);
  for (std::size_t left = job.rows; left > 0; indices += 64, from += 64 * size) {
    left -= std::min<std::size_t>(left, 64);
    // The loop below ends at a wrong guess, after which the next marks are ready.
    for (std::uint64_t bits = std::exchange(next, range.marks(indices + 64, left)); bits != 0;
         bits &= bits - 1) {
      const std::size_t row = hwy::Num0BitsBelowLS1Bit_Nonzero64(bits);
      const std::size_t index = indices[row];
      if (index >= limit) [[unlikely]] {
        job.fault(job.writes[indices + row - static_cast<const Index*>(job.writes.data)],
                  job.limit);
      } else if (streams) {
        stream_row(to + index * size, from + row * size, size);
      } else {
        std::memcpy(to + index * size, from + row * size, size);
      }
    }
  }
  hwy::FlushStream();
}

void scatter_share(const move_job& job, std::size_t share, std::size_t shares) {
  const auto scatter_as = [&]<class Index>(Index) {
    // Negative indices are read as large ones.
    const std::size_t reach =
        is_signed_integer(job.writes.element) ? sign_bit<Index> - 1 : Index(~Index{0});
    const std::size_t last = std::min(job.limit - 1, reach);
    const auto each = static_cast<Index>(last / shares + 1);
    const auto low = static_cast<Index>(each * share);
    const index_range<Index> range{low, share + 1 < shares ? each : 0 - low};
    visit_size(job.from.stride, [&](auto size) { scatter_range(job, range, last + 1, size); });
  };
  size_of(job.writes.element) == 4 ? scatter_as(std::uint32_t{}) : scatter_as(std::uint64_t{});
}

}  // namespace
}  // namespace bykey::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bykey::detail::cpu {

HWY_EXPORT(scatter_share);

void scatter_share(const move_job& job, std::size_t share, std::size_t shares) {
  HWY_DYNAMIC_DISPATCH(scatter_share)(job, share, shares);
}

}  // namespace bykey::detail::cpu
#endif
