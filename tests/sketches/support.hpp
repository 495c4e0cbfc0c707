#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "../tables/support.hpp"

using bytes = std::vector<std::byte>;

/// Runs the rest of the test through each plan.
#define EACH_PLAN() GENERATE(bk::plan::direct, bk::plan::partitioned, bk::plan::sliced)

inline std::uint64_t xxh64_of(std::span<const std::byte> data) {
  return bk::detail::xxh64(data.size(), [&](std::size_t i) {
    std::uint64_t word = 0;
    std::memcpy(&word, &data[8 * i], std::min<std::size_t>(8, data.size() - 8 * i));
    return word;
  });
}

/// The Parquet specification's filter, one bit at a time.
struct reference_filter {
  template <class Key>
  void add(const Key& key) {
    for (const std::size_t bit : bits_of(key)) bitset[bit / 8] |= std::byte{1} << bit % 8;
  }
  template <class Key>
  bool contains(const Key& key) const {
    return std::ranges::all_of(bits_of(key), [&](std::size_t bit) {
      return (bitset[bit / 8] >> bit % 8 & std::byte{1}) != std::byte{0};
    });
  }

  template <class Key>
  std::array<std::size_t, 8> bits_of(const Key& key) const {
    if constexpr (std::is_integral_v<Key> && sizeof(Key) < 4) {
      return bits_of(std::int32_t{key});
    } else {
      constexpr std::uint32_t salts[]{0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
                                      0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};
      const std::uint64_t hash = xxh64_of(std::as_bytes(std::span{&key, 1}));
      const std::size_t block = (hash >> 32) * (bitset.size() / 32) >> 32;
      std::array<std::size_t, 8> bits{};
      for (std::size_t i = 0; i < 8; ++i) {
        bits[i] = 256 * block + 32 * i + (static_cast<std::uint32_t>(hash) * salts[i] >> 27);
      }
      return bits;
    }
  }

  bytes bitset;
};

inline std::size_t count_set(const bk::stream& s, const bk::vector<bk::flag>& flags) {
  // Counting in the library is far faster than in an unoptimized test.
  bk::vector<bk::flag> kept{s, flags.size(), bk::uninitialized};
  return bk::copy_if(s, flags, flags, bk::into(kept)).get();
}
