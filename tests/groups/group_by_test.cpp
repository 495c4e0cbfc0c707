#include <cmath>
#include <limits>

#include "support.hpp"

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr tolerance close{.relative = 1e-9, .absolute = 1e-9};

/// Calls `function` with one of each aggregate.
template <class Values, class Function>
auto with_all_aggregates(const Values& values, const Function& function) {
  return function(agg::sum(values), agg::count(), agg::min(values), agg::max(values),
                  agg::mean(values), agg::variance(values), agg::first(values), agg::last(values),
                  agg::argmin(values), agg::argmax(values));
}

template <class Groups, class Value>
void check_all_aggregates(const bk::stream& s, const Groups& found,
                          const reference_groups<std::int64_t>& expected,
                          const std::vector<Value>& values) {
  const auto& [keys, sums, counts, lows, highs, means, variances, firsts, lasts, low_rows,
               high_rows] = found;
  const auto value = [&](std::int64_t row) { return static_cast<double>(values[row]); };
  const auto sum = [&](const row_list& rows) {
    double total = 0;
    for (const std::int64_t row : rows) total += value(row);
    return total;
  };
  const auto mean = [&](const row_list& rows) { return sum(rows) / std::ssize(rows); };
  const auto variance = [&](const row_list& rows) {
    const double middle = mean(rows);
    double total = 0;
    for (const std::int64_t row : rows) total += (value(row) - middle) * (value(row) - middle);
    return rows.size() > 1 ? total / (std::ssize(rows) - 1) : not_a_number;
  };
  const auto low_row = [&](const row_list& rows) {
    return *std::ranges::min_element(rows, {}, value);
  };
  const auto high_row = [&](const row_list& rows) {
    return *std::ranges::max_element(rows, {}, value);
  };
  const auto values_at = [&](const auto& row_of) {
    return expected.each([&](const row_list& rows) { return values[row_of(rows)]; });
  };
  REQUIRE_THAT(keys, equals(s, expected.keys));
  CHECK_THAT(sums, approx_equals(s, expected.each(sum), close));
  CHECK_THAT(counts, equals(s, expected.counts()));
  CHECK_THAT(lows, equals(s, values_at(low_row)));
  CHECK_THAT(highs, equals(s, values_at(high_row)));
  CHECK_THAT(means, approx_equals(s, expected.each(mean), close));
  CHECK_THAT(variances, approx_equals(s, expected.each(variance), close));
  CHECK_THAT(firsts, equals(s, values_at([](const row_list& rows) { return rows.front(); })));
  CHECK_THAT(lasts, equals(s, values_at([](const row_list& rows) { return rows.back(); })));
  CHECK_THAT(low_rows, equals(s, expected.each(low_row)));
  CHECK_THAT(high_rows, equals(s, expected.each(high_row)));
}

}  // namespace

BYKEY_TEST(
    "every aggregate agrees with a serial loop", "[group_by]",
    type_list<std::int8_t, std::int32_t, std::uint32_t, std::int64_t, bk::half, float, double>) {
  using value = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const auto [rows, order] =
      GENERATE(std::pair{0, bk::order::sorted}, std::pair{3000, bk::order::sorted},
               std::pair{7001, bk::order::first_seen});
  auto keys = zipf<std::int64_t>(s, rows, 1, 2000);
  if (order == bk::order::sorted) bk::sort(s, keys, bk::sort_order::descending);
  const auto values =
      uniform<value>(s, rows, 2, value(std::is_unsigned_v<value> ? 1 : -100), value(100));
  const reference_groups expected{keys.to_host(s), order};

  for (const bk::group_plan plan : {bk::group_plan::automatic, bk::group_plan::one_pass,
                                    bk::group_plan::two_passes, bk::group_plan::sliced}) {
    CAPTURE(rows, plan);
    const bk::group_options options{order, plan == bk::group_plan::one_pass, {plan}};
    const auto found = with_all_aggregates(
        values, [&](auto... all) { return bk::group_by(s, keys, options, all...); });
    check_all_aggregates(s, found, expected, values.to_host(s));
  }

  auto totals = with_all_aggregates(values.slice(0, 0), [&](auto... all) {
    return bk::group_accumulator{s, keys.slice(0, 0), bk::group_options{order}, all...};
  });
  for (std::size_t done = 0, size = 1; done < keys.size(); done += size, size *= 7) {
    size = std::min(size, keys.size() - done);
    with_all_aggregates(values.slice(done, size),
                        [&](auto... all) { totals.add(s, keys.slice(done, size), all...); });
  }
  CHECK(totals.size(s) == expected.keys.size());
  check_all_aggregates(s, totals.result(s), expected, values.to_host(s));
}

BYKEY_TEST("integer sums have 64 bits", "[group_by]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::group_options options{.tuning = EVERY_GROUP_PLAN()};
  const bk::vector<int> lowest{s, 2, INT32_MIN};
  CHECK_THAT(std::get<1>(bk::group_by(s, lowest, options, agg::sum(lowest))),
             equals(s, {-4'294'967'296}));

  std::vector<int> keys;
  std::vector<int> signs;
  for (int i = 0; i < 300'000; ++i) {
    keys.push_back(i % 100);
    signs.push_back(i / 100 % 2 == 0 ? 1 : -1);
  }
  const bk::vector<int> values{s, signs};
  CHECK_THAT(std::get<1>(bk::group_by(s, bk::vector<int>{s, keys}, options, agg::sum(values))),
             equals(s, row_list(100)));
}

BYKEY_TEST("extremes and sums pass NaN and infinities on", "[group_by]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::group_options options{.reproducible = GENERATE(false, true),
                                  .tuning = EVERY_GROUP_PLAN()};
  const bk::vector<int> keys{s, {0, 1, 2, 3, 3, 3, 4, 4, 5, 5}};
  const bk::vector<double> values{
      s, {not_a_number, infinity, -infinity, 1, -not_a_number, 2, 0.0, -0.0, infinity, -infinity}};
  const auto [groups, lows, highs, sums, low_rows] = bk::group_by(
      s, keys, options, agg::min(values), agg::max(values), agg::sum(values), agg::argmin(values));
  CHECK_THAT(lows,
             bitwise_equals(s, {not_a_number, infinity, -infinity, not_a_number, -0.0, -infinity}));
  CHECK_THAT(highs,
             bitwise_equals(s, {not_a_number, infinity, -infinity, not_a_number, 0.0, infinity}));
  CHECK_THAT(sums, bitwise_equals(
                       s, {not_a_number, infinity, -infinity, not_a_number, 0.0, not_a_number}));
  CHECK_THAT(low_rows, equals(s, {0, 1, 2, 4, 7, 9}));
}

BYKEY_TEST("rows of values are aggregated element by element", "[group_by]") {
  using row = std::array<float, 9>;
  using sum_row = std::array<double, 9>;
  const bk::stream s = BYKEY_STREAM();
  const row a{1, 2, 3, 4, 5, 6, 7, 8, 9};
  const row b{9, 8, 7, 6, 5, 4, 3, 2, 1};
  const bk::vector<row> values{s, {a, a, b}};
  const auto [keys, means, highs, lasts] = bk::group_by(
      s, bk::vector<int>{s, {4, 8, 4}}, agg::mean(values), agg::max(values), agg::last(values));
  CHECK_THAT(means,
             equals(s, {sum_row{5, 5, 5, 5, 5, 5, 5, 5, 5}, sum_row{1, 2, 3, 4, 5, 6, 7, 8, 9}}));
  CHECK_THAT(highs, equals(s, {row{9, 8, 7, 6, 5, 6, 7, 8, 9}, a}));
  CHECK_THAT(lasts, equals(s, {b, a}));
}

BYKEY_TEST(
    "long rows of values add up in few groups and in many", "[group_by]",
    type_list<std::array<std::int16_t, 2>, std::array<float, 11>, std::array<std::int64_t, 9000>>) {
  using row = get<0, TestType>;
  using element = typename row::value_type;
  constexpr std::size_t width = std::tuple_size_v<row>;
  const bk::stream s = BYKEY_STREAM();
  const cpu_thread_scope threads{3};
  const std::size_t rows = 400'000 / width;
  const auto keys = zipf<std::int64_t>(s, rows, 1, GENERATE(3, 300, 1'000'000));
  const auto cells = uniform<element>(s, rows * width, 2, element(-100), element(100));
  const bk::column values{cells.data(), rows, bk::row_type_of<row>, s.device()};
  const reference_groups expected{keys.to_host(s)};
  const std::vector<element> host = cells.to_host(s);
  std::vector<double> means;
  row_list low_rows;
  for (const row_list& mine : expected.rows) {
    for (std::size_t i = 0; i < width; ++i) {
      const auto value = [&](std::int64_t at) { return static_cast<double>(host[at * width + i]); };
      double total = 0;
      for (const std::int64_t at : mine) total += value(at);
      means.push_back(total / std::ssize(mine));
      low_rows.push_back(*std::ranges::min_element(mine, {}, value));
    }
  }
  for (const bool reproducible : {false, true}) {
    const std::vector<bk::aggregate> wanted{{bk::aggregation::mean, values},
                                            {bk::aggregation::argmin, values}};
    const bk::any_groups found =
        bk::group_by(s, keys, wanted, bk::group_options{.reproducible = reproducible});
    REQUIRE(found.values[0].size() == expected.keys.size());
    const auto cells_of = [&]<class T>(std::size_t column, T) {
      return bk::span<const T>{found.values[column].data<T>(), means.size(), s.device()};
    };
    CHECK_THAT(cells_of(0, double{}), approx_equals(s, means, close));
    CHECK_THAT(cells_of(1, std::int64_t{}), equals(s, low_rows));
  }
}

BYKEY_TEST("a variance loses nothing to a large mean", "[group_by]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<double> values{s, {1e12 + 1, 1e12 + 2, 1e12 + 3, 1e12 + 6}};
  const auto [keys, sample, population] =
      bk::group_by(s, bk::vector<int>{s, 4}, agg::variance(values), agg::variance(values, 0));
  CHECK_THAT(sample, equals(s, {14.0 / 3}));
  CHECK_THAT(population, equals(s, {3.5}));
}

BYKEY_TEST("reproducible sums have the same bits on every back end and plan", "[group_by]") {
  const auto run = [](const bk::stream& s, bk::group_tuning tuning) {
    const auto values = uniform<float>(s, 200'000, 2);
    return bk::group_by(s, zipf<int>(s, values.size(), 1, 1000),
                        {.reproducible = true, .tuning = tuning}, agg::sum(values),
                        agg::mean(values), agg::variance(values));
  };
  const bk::stream s = BYKEY_STREAM();
  const auto found = run(s, EVERY_GROUP_PLAN());
  const cpu_thread_scope serial{1};
  CHECK_THAT(found, bitwise_equals(s, run(bk::stream{bk::device::cpu()}, {})));

  const bk::vector<double> values{s, {1e20, 1, -1e20, 0x1p-1074, 0x1p-1074}};
  const bk::vector<int> keys{s, {0, 0, 0, 1, 1}};
  CHECK_THAT(std::get<1>(bk::group_by(s, keys, {.reproducible = true}, agg::sum(values))),
             equals(s, {1.0, 0x1p-1073}));
}

BYKEY_TEST("aggregates that come to the same words each get a column", "[group_by]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> keys{s, {7, 5, 7}};
  const auto [groups, counts, sums, again, means] =
      bk::group_by(s, keys, agg::count(), agg::sum(keys), agg::count(), agg::mean(keys));
  CHECK_THAT(counts, equals(s, {2, 1}));
  CHECK_THAT(again, equals(s, {2, 1}));
  CHECK_THAT(sums, equals(s, {14, 5}));
  CHECK_THAT(means, equals(s, {7.0, 5.0}));
}

BYKEY_TEST("a group-by in little memory gives the same bits", "[group_by][memory]") {
  limited_memory memory{3 << 20};
  const bk::stream s = BYKEY_STREAM();
  const auto keys = zipf<std::int64_t>(s, 600'000, 1, 2000);
  const auto values = uniform<bk::half>(s, keys.size(), 2, bk::half{-9.0F}, bk::half{9.0F});
  const auto run = [&](const bk::stream& on) {
    return with_all_aggregates(values, [&](auto... all) {
      return bk::group_by(on, keys, {.reproducible = true}, all...);
    });
  };
  CHECK_THAT(run(s.with_memory(memory)), bitwise_equals(s, run(s)));

  bk::vector<std::int64_t> distinct_keys{s, 2000};
  bk::vector<std::int64_t> inverse{s, keys.size()};
  memory.set_limit(1 << 20);
  bk::unique(s.with_memory(memory), keys, {.keys = {distinct_keys}, .inverse = inverse});
  CHECK_THAT(bk::gather(s, distinct_keys, inverse), equals(s, keys));
}

BYKEY_TEST("scratch does not grow with the width of the values", "[group_by][memory]") {
  limited_memory memory;
  const bk::stream s = BYKEY_STREAM();
  const auto keys = sampled<int>(s, 100'000, 1, 10);
  const auto values = uniform<std::array<std::int8_t, 64>>(s, keys.size(), 2);
  const auto [groups, sums] = bk::group_by(s.with_memory(memory), keys, agg::sum(values));
  CHECK(groups.size() == 10);
  CHECK(memory.stats().peak_bytes < 3 * keys.size() * 64);
}

BYKEY_TEST("group_by writes to the caller's memory", "[group_by]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> keys{s, {7, 5, 7}};
  bk::vector<int> groups{s, 3, -1};
  bk::vector<std::int64_t> sums{s, 2};
  CHECK(bk::group_by(s, keys, bk::into(groups, sums), {bk::order::sorted}, agg::sum(keys)) == 2);
  CHECK_THROWS_WITH(bk::group_by(s, keys, bk::into(groups, sums.slice(0, 1)), {}, agg::count()),
                    ContainsSubstring("has 1 rows, but needs 2"));
  CHECK_THAT(groups, equals(s, {5, 7, -1}));
  CHECK_THAT(sums, equals(s, {5, 14}));
}
