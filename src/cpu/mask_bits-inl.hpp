// Between Highway's masks and one bit a lane. Include after Highway, once for each target.
#if defined(BYKEY_MASK_BITS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef BYKEY_MASK_BITS_INL
#undef BYKEY_MASK_BITS_INL
#else
#define BYKEY_MASK_BITS_INL
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>
#include <type_traits>

HWY_BEFORE_NAMESPACE();
namespace bykey::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Tag>
using lane_bits = std::conditional_t<(hn::MaxLanes(Tag{}) > 32), std::uint64_t, std::uint32_t>;

// AVX-512's masks are bits already, with zeros above the lanes, which Highway would clear once
// more.
template <class Tag>
HWY_INLINE lane_bits<Tag> bits_of([[maybe_unused]] Tag tag, hn::Mask<Tag> mask) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return mask.raw;
#else
  std::uint8_t bytes[8];
  hn::StoreMaskBits(tag, mask, bytes);
  // A load wider than the store would stall.
  hwy::UnsignedFromSize<(hn::MaxLanes(Tag{}) + 7) / 8> bits;
  std::memcpy(&bits, bytes, sizeof bits);
  return bits;
#endif
}

/// Bits above the lanes are ignored if there are at least 8 lanes, and must otherwise be 0.
template <class Tag>
HWY_INLINE hn::Mask<Tag> mask_of([[maybe_unused]] Tag tag, std::uint64_t bits) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return {static_cast<decltype(hn::Mask<Tag>::raw)>(bits)};
#else
  return hn::LoadMaskBits(tag, reinterpret_cast<const std::uint8_t*>(&bits));
#endif
}

}  // namespace bykey::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
