// Equal keys within a batch.
#include <cmath>
#include <limits>
#include <unordered_map>

#include "support.hpp"

TEST_CASE("of a million copies of a key the first or the last wins", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  constexpr std::size_t count = 1'000'000;
  const auto keys = sequence<std::int64_t>(s, count, GENERATE(7, -1), 0);
  const auto values = sequence<std::int32_t>(s, count);
  bk::hash_map<std::int64_t, std::int32_t> map{s, 0, EVERY_PLAN()};
  const auto stored = [&] { return map.find(s, keys.slice(0, 1)).values.to_host(s)[0]; };
  REQUIRE(map.insert(s, keys, values).get() == bk::insert_counts{1, count - 1, 0});
  REQUIRE(stored() == 0);
  REQUIRE(map.insert_or_assign(s, keys, values).get() == bk::insert_counts{0, count, 0});
  REQUIRE(stored() == count - 1);
  map.insert_or_apply(s, keys, values, bk::minimum{});
  REQUIRE(stored() == 0);
  REQUIRE(map.bytes() < 4096);
}

// The GPU merges hot keys and looks for repeats ahead only in a batch this large.
BYKEY_TEST("large batches with repeats give the serial result", "[table]",
           type_list<std::uint32_t, std::uint64_t>) {
  using Key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  constexpr std::size_t count = 4'400'000;
  constexpr std::uint32_t key_count = 1'500'000;
  const bool skewed = GENERATE(false, true);
  auto host_keys = uniform<Key>(s, count, 1, 0, key_count - 1).to_host(s);
  for (std::size_t i = 0; skewed && i < count; i += 5) host_keys[i] %= 1 + i % 1001;
  std::vector<std::int32_t> first(key_count, -1);
  std::vector<std::int32_t> last(key_count, -1);
  std::vector<std::int32_t> copies(key_count, 0);
  std::size_t used = 0;
  for (std::int32_t i = 0; i < static_cast<std::int32_t>(count); ++i) {
    if (copies[host_keys[i]]++ == 0) {
      first[host_keys[i]] = i;
      ++used;
    }
    last[host_keys[i]] = i;
  }

  const bk::vector keys{s, host_keys};
  const auto rows = sequence<std::int32_t>(s, count);
  const auto ones = sequence<std::int32_t>(s, count, 1, 0);
  const auto all_keys = sequence<Key>(s, key_count);
  const bk::insert_counts into_empty{used, count - used, 0};
  for (const auto& [plan, threads, capacity] : {std::tuple{bk::plan::automatic, 2, 2 * key_count},
                                                {bk::plan::automatic, 64, key_count},
                                                {bk::plan::direct, 1, key_count},
                                                {bk::plan::sliced, 1, 2 * key_count}}) {
    CAPTURE(skewed, plan, threads);
    const thread_count scope(threads);
    bk::static_map<Key, std::int32_t> map{s, capacity, {.plan = plan}};
    REQUIRE(map.insert(s, keys, rows).get() == into_empty);
    REQUIRE_THAT(map.find(s, all_keys, -1).values, equals(s, first));
    REQUIRE(map.insert_or_assign(s, keys, rows).get().present == count);
    REQUIRE_THAT(map.find(s, all_keys, -1).values, equals(s, last));
    map.clear(s);
    REQUIRE(map.insert_or_apply(s, keys, ones, bk::plus{}).get() == into_empty);
    REQUIRE_THAT(map.find(s, all_keys).values, equals(s, copies));
  }
}

TEST_CASE("with duplicates::any a key gets one of its values", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  const auto keys = sampled<std::uint64_t>(s, 100'000, 1, 60'000);
  const auto rows = sequence<std::uint32_t>(s, keys.size());
  const auto host_keys = keys.to_host(s);
  bk::hash_map<std::uint64_t, std::uint32_t> map{s, 0, EVERY_PLAN()};
  const auto keys_of_stored_rows = [&] {
    std::vector<std::uint64_t> result;
    for (const std::uint32_t row : map.find(s, keys).values.to_host(s))
      result.push_back(host_keys.at(row));
    return result;
  };
  map.insert(s, keys, rows, bk::duplicates::any);
  REQUIRE_THAT(keys_of_stored_rows(), equals(host_keys));
  map.insert_or_assign(s, keys, sequence<std::uint32_t>(s, keys.size(), 0, 0));
  map.insert_or_assign(s, keys, rows, bk::duplicates::any);
  REQUIRE_THAT(keys_of_stored_rows(), equals(host_keys));
}

BYKEY_TEST("the built-in operators agree with a serial loop", "[table]",
           type_list<std::int8_t, std::int32_t, std::uint64_t, bk::half, float, double>) {
  using T = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const bk::table_options options = EVERY_PLAN();
  const auto keys = zipf<std::int32_t>(s, 6000, 1, 1000, sizeof(T) > 2 ? 1.2 : 0.0);
  const auto host_keys = keys.to_host(s);
  // Small whole numbers add exactly in any order.
  std::vector<T> values;
  for (const int number : uniform<int>(s, keys.size(), 2, -9, 9).to_host(s))
    values.push_back(static_cast<T>(number));
  if (std::numeric_limits<T>::has_quiet_NaN) values[17] = std::numeric_limits<T>::quiet_NaN();

  const auto check = [&](auto function) {
    std::unordered_map<std::int32_t, T> model;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto [entry, is_new] = model.try_emplace(host_keys[i], values[i]);
      if (!is_new) entry->second = function(entry->second, values[i]);
    }
    std::vector<T> expected;
    for (const std::int32_t key : host_keys) expected.push_back(model[key]);
    bk::hash_map<std::int32_t, T> map{s, 0, options};
    const bk::vector device_values{s, values};
    map.insert_or_apply(s, keys.slice(0, 1000), device_values.slice(0, 1000), function);
    map.insert_or_apply(s, keys.slice(1000, 5000), device_values.slice(1000, 5000), function);
    REQUIRE_THAT(map.find(s, keys).values, nan_equals(s, expected));
  };
  check(bk::plus{});
  check(bk::minimum{});
  check(bk::maximum{});
}

TEST_CASE("subnormal values add up", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  constexpr float tiny = std::numeric_limits<float>::denorm_min();
  const auto keys = on<int>(s, {1, 1, 1});
  bk::hash_map<int, float> map{s, 0, EVERY_PLAN()};
  map.insert_or_apply(s, keys, on<float>(s, {tiny, tiny, 0}), bk::plus{});
  REQUIRE_THAT(map.find(s, keys.slice(0, 1)).values, equals(s, std::vector{2 * tiny}));
}
