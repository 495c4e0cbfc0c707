#include <cmath>
#include <limits>

#include "support.hpp"

namespace {

/// The value of a positive finite number's bits, by the definition of the format.
template <class Number>
float value_of_bits(int bits) {
  constexpr int fraction_bits = std::numeric_limits<Number>::digits - 1;
  constexpr int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = bits >> fraction_bits;
  const int significand = bits % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
  return std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - bias - fraction_bits);
}

}  // namespace

BYKEY_TEST("every 16-bit number converts exactly, and ties round to even", "[half]",
           type_list<bk::half, bk::bfloat16>) {
  using number = get<0, TestType>;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  std::vector<int> wrong;
  for (int bits = 0; bits < number::infinity_bits; ++bits) {
    const float value = value_of_bits<number>(bits);
    const int below = bits + 1 < number::infinity_bits ? bits : bits - 1;
    const float tie = value + (value_of_bits<number>(below + 1) - value_of_bits<number>(below)) / 2;
    const bool right = float{number::from_bits(bits)} == value &&
                       float{number::from_bits(0x8000 | bits)} == -value &&
                       number{value}.bits() == bits && number{-value}.bits() == (0x8000 | bits) &&
                       number{tie}.bits() == bits + bits % 2 &&
                       number{std::nextafter(tie, 0.0F)}.bits() == bits &&
                       number{std::nextafter(tie, infinity)}.bits() == bits + 1;
    if (!right) wrong.push_back(bits);
  }
  CHECK_THAT(wrong, equals(std::vector<int>{}));
  CHECK(float{number{-infinity}} == -infinity);
  CHECK(float{number{std::numeric_limits<float>::max()}} == infinity);
  CHECK(number{std::nanf("1")}.bits() == number::quiet_nan_bits);
  CHECK(std::isnan(float{number::from_bits(number::infinity_bits + 1)}));
  CHECK(std::numeric_limits<number>::max() == -std::numeric_limits<number>::lowest());
}

TEST_CASE("a double is rounded once", "[half]") {
  CHECK(bk::half{1 + 0x1p-11 + 0x1p-30} == 1 + 0x1p-10F);
  CHECK(bk::half{-(1 + 0x3p-11 - 0x1p-30)} == -(1 + 0x1p-10F));
  CHECK(bk::bfloat16{1e300}.bits() == bk::bfloat16::infinity_bits);
  CHECK(bk::bfloat16{1e-300}.bits() == 0);
}
