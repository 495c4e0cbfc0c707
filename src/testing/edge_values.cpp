#include <algorithm>
#include <bit>
#include <cstring>

#include "testing/recipes.hpp"

namespace bykey::testing::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "a number is cut to its low bytes");

/// The bits of one element's edge values, with 0 first.
std::vector<uint128> edge_bits(element_type type) {
  if (type == element_type::boolean) return {0, 1};
  const uint128 sign = uint128{1} << (8 * size_of(type) - 1);
  if (!is_floating(type)) {
    // The value in the middle is lost to code that keeps only half of the bits.
    const uint128 middle = uint128{1} << 4 * size_of(type);
    const uint128 ones = 2 * sign - 1;
    return {0, 1, 2, middle - 1, middle, sign - 2, sign - 1, sign, sign + 1, ones - 1, ones};
  }
  const lanes shape{{type}};
  const uint128 infinity = shape.infinity;
  const uint128 least_normal = infinity & -infinity;
  const uint128 quiet_nan = infinity | least_normal / 2;
  std::vector<uint128> bits;
  for (const uint128 magnitude :
       {uint128{0}, uint128{1}, least_normal, uint128{shape.round(1)}, uint128{shape.round(2)},
        infinity - 1, infinity, quiet_nan, sign - 1}) {
    bits.push_back(magnitude);
    bits.push_back(magnitude | sign);
  }
  return bits;
}

}  // namespace

std::vector<std::byte> edge_rows(row_type type) {
  const std::size_t bytes = size_of(type.element);
  std::vector<std::byte> rows;
  const auto add_row = [&](uint128 bits, std::size_t first, std::size_t last) {
    const std::size_t row = rows.size();
    rows.resize(row + type.bytes());
    for (std::size_t i = first; i <= last; ++i) std::memcpy(&rows[row + i * bytes], &bits, bytes);
  };
  for (const uint128 bits : edge_bits(type.element)) {
    add_row(bits, 0, type.width - 1);
    if (bits == 0 || type.width == 1) continue;
    for (std::size_t place = 0; place < type.width; ++place) add_row(bits, place, place);
  }
  return rows;
}

}  // namespace bykey::testing::detail
