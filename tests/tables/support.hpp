#pragma once

#include <cstdint>
#include <vector>

#include <bykey/bykey.hpp>
#include <bykey/testing.hpp>

/// Runs the rest of the test through each plan, and gives `table_options` for it.
#define EVERY_PLAN()                                                                     \
  bykey::table_options {                                                                 \
    .plan = GENERATE(bykey::plan::direct, bykey::plan::partitioned, bykey::plan::sliced) \
  }

namespace bk = bykey;
using namespace bykey::testing;
using Catch::Matchers::ContainsSubstring;

template <class T>
bk::vector<T> on(const bk::stream& s, const std::vector<T>& host) {
  return {s, host};
}

/// Sets the number of CPU threads for a scope.
struct thread_count {
  explicit thread_count(std::size_t count) { bk::set_cpu_threads(count); }
  thread_count(const thread_count&) = delete;
  thread_count& operator=(const thread_count&) = delete;
  ~thread_count() { bk::set_cpu_threads(0); }
};

template <>
struct Catch::StringMaker<bk::insert_counts> {
  static std::string convert(const bk::insert_counts& counts) {
    return "{inserted " + std::to_string(counts.inserted) + ", present " +
           std::to_string(counts.present) + ", rejected " + std::to_string(counts.rejected) + "}";
  }
};

/// Fills a new map to each share of its capacity, finds all, clears it, and does so again.
template <class Map>
void check_fill_and_clear(const bk::stream& s, bk::table_options options) {
  using T = typename Map::key_type;
  for (const std::size_t capacity : {100, 1'000'000}) {
    Map map{s, capacity, options};
    map.clear(s);
    REQUIRE(map.items(s).first.empty());
    for (const double fill : {0.1, 0.5, 0.9, 1.0}) {
      const auto count = std::min(static_cast<std::size_t>(fill * static_cast<double>(capacity)),
                                  distinct_count<T>());
      CAPTURE(capacity, fill, options.plan);
      const auto keys = distinct<T>(s, count, count);
      const auto values = uniform<T>(s, count, 2);
      REQUIRE(map.insert(s, keys, values).get() == bk::insert_counts{count, 0, 0});
      REQUIRE(map.count(s, keys).get() == count);
      REQUIRE_THAT(map.find(s, keys).values, bitwise_equals(s, values));
      map.clear(s);
      if (fill > 0.5) s.wait();
      REQUIRE(map.items(s).first.empty());
      map.clear(s);
      REQUIRE(map.size(s).get() == 0);
    }
  }
}

using fill_types = type_list<std::uint32_t, std::uint64_t, float, bk::half>;
