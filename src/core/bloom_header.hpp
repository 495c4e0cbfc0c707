// Parquet's `BloomFilterHeader`, in Thrift's compact protocol.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace bykey::detail {

/// Throws if the header cannot describe so many bytes.
std::vector<std::byte> bloom_header_for(const char* call, std::size_t bitset_bytes);

/// The bitset of a stored filter. Throws unless the header is sound and gives the bitset's size.
std::span<const std::byte> after_bloom_header(const char* call, std::span<const std::byte> stored);

}  // namespace bykey::detail
