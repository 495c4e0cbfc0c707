// The header has four fields: the size, and three unions that name the algorithm, the hash and the
// compression. Each union has one member so far, an empty struct with number 1.
#include "core/bloom_header.hpp"

#include <array>
#include <cstdint>
#include <limits>

#include <bykey/runtime/error.hpp>

namespace bykey::detail {
namespace {

// A field starts with a byte: the step from the previous field's number, times 16, plus its type.
constexpr std::uint8_t next_integer = 0x15;
constexpr std::uint8_t next_struct = 0x1c;
constexpr std::uint8_t end_of_struct = 0;

constexpr std::array<std::uint8_t, 4> first_member{next_struct, next_struct, end_of_struct,
                                                   end_of_struct};
constexpr std::array choices{"the algorithm BLOCK", "the hash XXHASH",
                             "the compression UNCOMPRESSED"};

class header_reader {
 public:
  header_reader(const char* call, std::span<const std::byte> stored)
      : call_{call}, stored_{stored} {}

  void expect(std::uint8_t wanted, const char* what) {
    const unsigned found = next();
    if (found == wanted) return;
    fail(call_, "the header lacks ", what, ": byte ", at_ - 1, " is ", found);
  }

  /// Seven bits a byte from the low end, with the sign in the lowest bit.
  std::int64_t integer() {
    std::int64_t bits = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
      const std::uint8_t byte = next();
      bits |= std::int64_t{byte & 0x7f} << shift;
      if (byte < 0x80) return bits >> 1 ^ -(bits & 1);
    }
    fail(call_, "the header's size has more than 32 bits");
  }

  std::span<const std::byte> rest() const { return stored_.subspan(at_); }

 private:
  std::uint8_t next() {
    if (at_ == stored_.size()) fail(call_, "the header is truncated after ", at_, " bytes");
    return std::to_integer<std::uint8_t>(stored_[at_++]);
  }

  const char* call_;
  std::span<const std::byte> stored_;
  std::size_t at_ = 0;
};

}  // namespace

std::vector<std::byte> bloom_header_for(const char* call, std::size_t bitset_bytes) {
  constexpr std::size_t most = std::numeric_limits<std::int32_t>::max();
  if (bitset_bytes > most) {
    fail(call, "the filter has ", bitset_bytes, " bytes, but Parquet's header allows ", most);
  }
  std::vector<std::byte> header{std::byte{next_integer}};
  for (std::size_t bits = 2 * bitset_bytes; bits != 0; bits >>= 7) {
    header.push_back(static_cast<std::byte>(bits >= 0x80 ? bits | 0x80 : bits));
  }
  for (std::size_t i = 0; i < choices.size(); ++i) {
    for (const std::uint8_t byte : first_member) header.push_back(std::byte{byte});
  }
  header.push_back(std::byte{end_of_struct});
  return header;
}

std::span<const std::byte> after_bloom_header(const char* call, std::span<const std::byte> stored) {
  header_reader reader{call, stored};
  reader.expect(next_integer, "a size");
  const std::int64_t size = reader.integer();
  for (const char* choice : choices) {
    for (const std::uint8_t byte : first_member) reader.expect(byte, choice);
  }
  reader.expect(end_of_struct, "its end");
  const auto left = static_cast<std::int64_t>(reader.rest().size());
  if (left != size) {
    fail(call, "the data is ", left < size ? "truncated" : "too long", ": the header gives ", size,
         " bytes, and ", left, " follow it");
  }
  return reader.rest();
}

}  // namespace bykey::detail
