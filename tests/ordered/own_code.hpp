// Operators and functions of a user's own. One file compiled by g++ and one compiled by nvcc use
// the same types in the same calls, so a mix-up by the linker would show.
#pragma once

#include <array>

#include "folds.hpp"

template <unsigned N>
struct matrix {
  std::uint32_t cells[N][N];
};

struct product {
  template <unsigned N>
  BYKEY_HOST_DEVICE matrix<N> operator()(const matrix<N>& a, const matrix<N>& b) const {
    matrix<N> c{};
    for (unsigned i = 0; i < N * N * N; ++i) {
      c.cells[i % N][i / N % N] += a.cells[i % N][i / N / N] * b.cells[i / N / N][i / N % N];
    }
    return c;
  }
};

struct keep_left {
  template <class T>
  BYKEY_HOST_DEVICE T operator()(const T& a, const T&) const {
    return a;
  }
};

/// Notes any operand that is not 5.
struct only_fives {
  int* strays;

  BYKEY_HOST_DEVICE int operator()(int a, int b) const {
    if (a != 5 || b != 5) *strays = 1;
    return 5;
  }
};

struct same_ten {
  BYKEY_HOST_DEVICE bool operator()(int a, int b) const { return a / 10 == b / 10; }
};

struct is_odd {
  BYKEY_HOST_DEVICE bool operator()(int value) const { return value % 2 != 0; }
};

namespace {

/// Their determinants are odd, so no product of them decays to zero.
template <unsigned N>
bk::vector<matrix<N>> random_matrices(const bk::stream& s, std::size_t size) {
  std::vector<matrix<N>> all = bt::uniform<matrix<N>>(s, size, 1).to_host(s);
  for (matrix<N>& each : all) {
    for (unsigned i = 0; i < N; ++i) {
      each.cells[i][i] |= 1;
      for (unsigned j = 0; j < i; ++j) each.cells[i][j] &= ~1U;
    }
  }
  return {s, all};
}

void check_operator_that_does_not_commute(const bk::stream& s) {
  const auto values = random_matrices<2>(s, 70'000);
  check_folds(s, values, {0, 1, 33, 5'000}, 20, product{});
  check_folds(s, values, {values.size()}, 1'000'000, product{});
  check_folds(s, random_matrices<3>(s, 5'000), {5'000}, 1'500, product{});
  check_folds(s, bt::uniform<matrix<8>>(s, 1'000, 1), {1'000}, 400, keep_left{});
}

void check_padding_is_never_an_operand(const bk::stream& s) {
  bk::vector<int> strays{s, 1};
  const bk::vector<int> fives{s, 40'001, 5};
  // The serial loops call the operator too, but they never make it write.
  for (const std::size_t longest : {4, 100'000}) {
    check_folds(s, fives, {1, 33, fives.size()}, longest, only_fives{strays.data()});
  }
  CHECK(strays.get(s, 0) == 0);
}

void check_own_equality_and_functions(const bk::stream& s) {
  const bk::vector<int> keys{s, {11, 15, 19, 20, 12}};
  const bk::vector<int> values{s, {1, 7, 3, 4, 6}};
  const auto [run_keys, maxima] = bk::reduce_by_key(s, keys, values, bk::maximum{}, same_ten{});
  CHECK_THAT(run_keys, bt::equals(s, {11, 20, 12}));
  CHECK_THAT(maxima, bt::equals(s, {7, 4, 6}));
  CHECK_THAT(bk::exclusive_scan_by_key(s, keys, values, 0, bk::plus{}, same_ten{}),
             bt::equals(s, {0, 1, 8, 0, 0}));
  CHECK_THAT(bk::run_length_encode(s, keys, same_ten{}).second, bt::equals(s, {3, 1, 1}));
  CHECK_THAT(bk::unique_by_key(s, keys, values, same_ten{}).second, bt::equals(s, {1, 4, 6}));

  CHECK_THAT(bk::copy_if(s, values, is_odd{}), bt::equals(s, {1, 7, 3}));
  CHECK_THAT(bk::transform(s, bk::counting{0, 3}, is_odd{}), bt::equals(s, {false, true, false}));
  CHECK_THAT(bk::transform(s, keys, bk::constant{10, 5}, same_ten{}),
             bt::equals(s, {true, true, true, false, true}));
}

}  // namespace
