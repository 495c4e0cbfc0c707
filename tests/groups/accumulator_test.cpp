// An accumulator gives what one group-by of all its rows gives.
#include <future>

#include "support.hpp"

namespace {

using triple = std::array<std::int32_t, 3>;

/// Calls `function` with the keys and some aggregates of `count` rows from `first` on.
struct batches {
  bk::vector<std::int64_t> keys;
  bk::vector<triple> values;

  batches(const bk::stream& s, std::size_t rows, std::size_t groups)
      : keys{sampled<std::int64_t>(s, rows, 1, groups)}, values{uniform<triple>(s, rows, 2)} {}

  template <class Function>
  auto with(std::size_t first, std::size_t count, const Function& function) const {
    const auto some = values.slice(first, count);
    return function(keys.slice(first, count), agg::sum(some), agg::count(), agg::argmax(some),
                    agg::last(some));
  }
  auto start(const bk::stream& s, bk::group_options options = {}) const {
    return with(0, 0, [&](auto some, auto... all) {
      return bk::group_accumulator{s, some, options, all...};
    });
  }
  void add(const bk::stream& s, auto& totals, std::size_t count) const {
    with(totals.rows(), count, [&](auto... all) { totals.add(s, all...); });
  }
  auto expected(const bk::stream& s, std::size_t count, bk::group_options options = {}) const {
    return with(0, count,
                [&](auto some, auto... all) { return bk::group_by(s, some, options, all...); });
  }
};

}  // namespace

BYKEY_TEST("an accumulator may be read after any batch", "[group_by]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::group_options options{GENERATE(bk::order::first_seen, bk::order::sorted)};
  const batches all{s, 100'000, 60'000};
  auto totals = all.start(s, options);
  for (const std::size_t rows : {0, 5000, 10'000, 0, 3, 70'000, 14'997}) {
    all.add(s, totals, rows);
    const auto expected = all.expected(s, totals.rows(), options);
    if (rows == 3) CHECK(totals.size(s) == std::get<0>(expected).size());
    REQUIRE_THAT(totals.result(s), equals(s, expected));
  }
}

BYKEY_TEST("an accumulator takes more rows than it may hold", "[group_by][memory]") {
  limited_memory memory;
  const bk::stream s = BYKEY_STREAM();
  const bool is_short = GENERATE(false, true);
  const std::size_t held_bytes = s.device().is_cuda() ? 512 << 20 : 128 << 20;
  const std::size_t rows = is_short ? 300'000 : held_bytes / 32;
  if (is_short) memory.set_limit(4 << 20);
  const batches all{s, rows, 1000};
  const bk::stream limited = s.with_memory(memory);
  auto totals = all.start(limited);
  while (totals.rows() < rows) all.add(limited, totals, std::min(rows / 90, rows - totals.rows()));
  CHECK_THAT(totals.result(limited), equals(s, all.expected(s, rows)));
  CHECK(memory.stats().peak_bytes < 3 * held_bytes);
}

BYKEY_TEST("several threads read an accumulator that holds rows", "[group_by]") {
  const bk::stream s = BYKEY_STREAM();
  const batches all{s, 20'000, 5000};
  auto totals = all.start(s);
  all.add(s, totals, 20'000);
  s.wait();
  const auto read = [&] {
    const bk::stream mine{s.device()};
    auto groups = std::as_const(totals).result(mine);
    mine.wait();
    return groups;
  };
  std::array reads{std::async(read), std::async(read), std::async(read)};
  for (auto& each : reads) CHECK_THAT(each.get(), equals(s, all.expected(s, 20'000)));
}

BYKEY_TEST("reading an accumulator changes no reproducible sum", "[group_by]") {
  const auto run = [](const bk::stream& s, bool reads) {
    const auto keys = sampled<int>(s, 9000, 1, 50);
    const auto values = uniform<double>(s, keys.size(), 2, -1, 1);
    bk::group_accumulator totals{s, keys.slice(0, 0), bk::group_options{.reproducible = true},
                                 agg::variance(values.slice(0, 0))};
    for (std::size_t done = 0; done < keys.size(); done += 1000) {
      totals.add(s, keys.slice(done, 1000), agg::variance(values.slice(done, 1000)));
      if (reads) CHECK(totals.size(s) == 50);
    }
    return totals.result(s);
  };
  const bk::stream s = BYKEY_STREAM();
  CHECK_THAT(run(s, true), bitwise_equals(s, run(bk::stream{bk::device::cpu()}, false)));
}
