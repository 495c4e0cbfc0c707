#include "own_code.hpp"

#include <functional>
#include <stdexcept>

TEST_CASE("on the CPU, an operator need not commute", "[own]") {
  check_operator_that_does_not_commute(bk::stream{bk::device::cpu()});
}

TEST_CASE("on the CPU, an operator never sees padding", "[own]") {
  check_padding_is_never_an_operand(bk::stream{bk::device::cpu()});
}

TEST_CASE("on the CPU, calls take an equality, a predicate or a function", "[own]") {
  check_own_equality_and_functions(bk::stream{bk::device::cpu()});
}

TEST_CASE("an operator's exception ends a threaded scan", "[own]") {
  const bk::stream s{bk::device::cpu()};
  const auto picky = [](int a, int b) {
    if (b == 500'000) throw std::range_error{"too large"};
    return std::max(a, b);
  };
  CHECK_THROWS_AS(bk::inclusive_scan(s, bk::counting{0, 1'000'000}, picky), std::range_error);
}

TEST_CASE("without nvcc, code of your own is refused on a GPU stream", "[own]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const bk::vector<int> values{s, 3};
  CHECK_REFUSED(bk::inclusive_scan(s, random_matrices<2>(s, 3), product{}), "nvcc");
  CHECK_REFUSED(bk::reduce_by_key(s, values, values, bk::maximum{}, same_ten{}), "nvcc");
  CHECK_REFUSED(bk::copy_if(s, values, is_odd{}), "nvcc");
  CHECK_REFUSED(bk::transform(s, values, std::negate{}), "nvcc");
}
