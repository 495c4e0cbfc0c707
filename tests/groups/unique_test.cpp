#include <limits>
#include <set>

#include "support.hpp"

namespace {

constexpr float quiet_nan = std::numeric_limits<float>::quiet_NaN();
using triple = std::array<std::int32_t, 3>;

bk::unique_options everything(bk::order order, bk::group_tuning tuning = {}) {
  return {.order = order, .first = true, .inverse = true, .counts = true, .tuning = tuning};
}

template <class Key>
void check_unique(const bk::stream& s, const bk::vector<Key>& keys) {
  for (const bk::order order : {bk::order::first_seen, bk::order::sorted}) {
    const reference_groups expected{keys.to_host(s), order};
    for (const bk::group_plan plan :
         {bk::group_plan::automatic, bk::group_plan::direct, bk::group_plan::one_pass,
          bk::group_plan::two_passes, bk::group_plan::sorting, bk::group_plan::sliced}) {
      CAPTURE(keys.size(), order, plan);
      const auto found = bk::unique(s, keys, everything(order, {plan}));
      REQUIRE_THAT(found.keys, equals(s, expected.keys));
      REQUIRE_THAT(found.first, equals(s, expected.first()));
      REQUIRE_THAT(found.inverse, equals(s, expected.inverse()));
      REQUIRE_THAT(found.counts, equals(s, expected.counts()));
    }
    REQUIRE_THAT(bk::unique(s, keys, {.order = order}).keys, equals(s, expected.keys));
    const auto any = bk::unique(s, keys, {.order = bk::order::any, .inverse = true});
    REQUIRE(any.keys.size() == expected.keys.size());
    REQUIRE_THAT(bk::gather(s, any.keys, any.inverse), equals(s, keys));
  }
}

}  // namespace

BYKEY_TEST("unique agrees with a serial loop", "[unique]",
           type_list<std::int8_t, std::uint16_t, std::int32_t, std::uint64_t, double, triple>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  for (const std::size_t rows : {0, 1, 33, 1024, 4096, 12'001}) {
    check_unique(s,
                 zipf<key>(s, rows, rows, std::min<std::size_t>(9000, distinct_count<key>()), 0.5));
  }
}

BYKEY_TEST("unique takes every integer as a key", "[unique]",
           type_list<std::int32_t, std::uint64_t>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const auto edges = edge_values<key>(s);
  check_unique(s, bk::gather(s, edges, uniform<int>(s, 9000, 1, 0, std::ssize(edges) - 1)));
  // A dense range around 0, with one key far outside it where no sample looks.
  bk::vector<key> dense = bk::copy(s, bk::counting{static_cast<key>(-1500), 3000});
  check_unique(s, dense);
  dense.set(s, 1, 1'000'000'000);
  check_unique(s, dense);
}

BYKEY_TEST("wide keys with the same hash stay apart", "[unique]") {
  const bk::stream s = BYKEY_STREAM();
  // In one call of 30, two of these share the 32 bits that are tried first.
  const auto keys = distinct<triple>(s, 1 << 14, 1);
  for (int call = 0; call < 300; ++call) REQUIRE(bk::unique(s, keys).keys.size() == keys.size());
}

BYKEY_TEST("all NaNs are one key, and so are both zeros", "[unique]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::group_tuning tuning = EVERY_GROUP_PLAN();
  const bk::vector<float> keys{s, {2, quiet_nan, 1, -quiet_nan, 2}};
  const auto found = bk::unique(s, keys, everything(bk::order::first_seen, tuning));
  CHECK_THAT(found.keys, bitwise_equals(s, {2.0F, quiet_nan, 1.0F}));
  CHECK_THAT(found.counts, equals(s, {2, 2, 1}));
  CHECK_THAT(found.first, equals(s, {0, 1, 2}));
  CHECK_THAT(found.inverse, equals(s, {0, 1, 2, 1, 0}));
  CHECK_THAT(bk::unique(s, keys, {.order = bk::order::sorted, .tuning = tuning}).keys,
             bitwise_equals(s, {1.0F, 2.0F, quiet_nan}));

  const bk::vector<bk::half> zeros{s, {bk::half{-0.0F}, bk::half{0.0F}}};
  CHECK_THAT(bk::unique(s, zeros, {.tuning = tuning}).keys, bitwise_equals(s, {bk::half{0.0F}}));
  const bk::vector<float> many{s, 1'000'000, quiet_nan};
  CHECK_THAT(bk::unique(s, many, {.counts = true, .tuning = tuning}).counts,
             equals(s, {1'000'000}));
}

BYKEY_TEST("keys may be several columns", "[unique]", type_list<std::int16_t, std::int64_t>) {
  using second = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const bk::order order = GENERATE(bk::order::first_seen, bk::order::sorted);
  const auto a = uniform<std::int8_t>(s, 5000, 1, -3, 3);
  const auto b = uniform<second>(s, 5000, 2, -20, 20);
  const auto c = sampled<float>(s, 5000, 3, 4);
  std::vector<std::tuple<std::int8_t, second, float>> rows;
  const auto host = std::tuple{a.to_host(s), b.to_host(s), c.to_host(s)};
  for (std::size_t i = 0; i < a.size(); ++i) {
    rows.emplace_back(std::get<0>(host)[i], std::get<1>(host)[i], std::get<2>(host)[i]);
  }
  const reference_groups expected{rows, order};
  const auto found = bk::unique(s, std::tie(a, b, c), everything(order));
  CHECK_THAT(found.keys, equals(s, expected.keys));
  CHECK_THAT(found.inverse, equals(s, expected.inverse()));
}

BYKEY_TEST("unique writes to the caller's memory, in 32 bits too", "[unique]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> keys{s, {7, 5, 7, 9}};
  bk::vector<int> distinct_keys{s, 4, -1};
  bk::vector<int> inverse{s, 4};
  CHECK(bk::unique(s, keys, bk::unique_outputs{.keys = {distinct_keys}, .inverse = inverse}) == 3);
  CHECK_THAT(distinct_keys, equals(s, {7, 5, 9, -1}));
  CHECK_THAT(inverse, equals(s, {0, 1, 0, 2}));
  CHECK_THROWS_WITH(bk::unique(s, keys, bk::into(distinct_keys.slice(1, 2))),
                    ContainsSubstring("has 2 rows, but needs 3"));
  CHECK_THAT(distinct_keys, equals(s, {7, 5, 9, -1}));
}

BYKEY_TEST("a long batch of narrow integers comes out sorted", "[unique]",
           type_list<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const auto keys = sampled<key>(s, 300'001, 1, sizeof(key) == 1 ? 200 : 50'000);
  const reference_groups expected{keys.to_host(s), bk::order::sorted};
  CHECK_THAT(bk::unique(s, keys, {bk::order::sorted}).keys, equals(s, expected.keys));

  bk::vector<key> out{s, expected.keys.size()};
  CHECK_THROWS_WITH(bk::unique(s, keys, bk::into(out.slice(1, out.size() - 1)), bk::order::sorted),
                    ContainsSubstring("but needs"));
  CHECK(bk::unique(s, keys, bk::into(out), bk::order::sorted) == out.size());
  CHECK_THAT(out, equals(s, expected.keys));
}
