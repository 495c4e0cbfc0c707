// Random sequences of all calls, against std::unordered_map.
#include "model.hpp"

#include <random>

void run_random_calls(modelled_table& table, const bk::stream& s, std::uint64_t seed,
                      std::size_t key_count, std::size_t most_rows, int steps) {
  std::mt19937_64 random{seed};
  const auto random_bytes = [&](std::size_t count) {
    std::string bytes;
    while (bytes.size() < count) {
      const std::uint64_t word = random();
      bytes.append(reinterpret_cast<const char*>(&word),
                   std::min<std::size_t>(8, count - bytes.size()));
    }
    return bytes;
  };
  const std::size_t key_bytes = table.table().type().key.bytes();
  modelled_table::rows pool{std::string(key_bytes, '\xff'), std::string(key_bytes, 0)};
  while (pool.size() < key_count) pool.push_back(random_bytes(key_bytes));

  for (int step = 0; step < steps; ++step) {
    const std::size_t count = random() % (most_rows >> (random() % 3 == 0 ? random() % 8 : 0) | 1);
    const std::size_t first = random() % key_count;
    const auto spread = random() % 5;
    const bool masked = random() % 4 == 0;
    modelled_table::rows keys;
    modelled_table::rows values;
    std::vector<bk::flag> mask;
    for (std::size_t i = 0; i < count; ++i) {
      // Distinct keys, a few repeats, many repeats, long runs, or some very hot keys.
      const std::size_t offset = spread == 0   ? i
                                 : spread == 1 ? (random() % 100 == 0 ? random() % count : i)
                                 : spread == 2 ? random() % count
                                 : spread == 3 ? i / 3000
                                               : (random() % 2 == 0 ? random() % 3 : i);
      keys.push_back(pool[(first + offset) % key_count]);
      values.push_back(random_bytes(table.value_bytes()));
      if (masked) mask.push_back(random() % 3);
    }

    const auto kind = random() % 32;
    CAPTURE(step, kind, count, spread, masked, table.size());
    if (kind < 20) {
      table.insert(static_cast<modelled_table::action>(kind % 4), keys, values, mask);
    } else if (kind < 25) {
      table.erase(keys);
    } else if (kind < 29) {
      table.find(keys, mask, random_bytes(table.value_bytes()));
    } else if (kind == 29) {
      table.table().rehash(s, table.table().type().grows ? 0 : table.table().capacity());
    } else if (kind == 30) {
      table.table().reserve(s, table.table().capacity() + 1);
    } else {
      table.clear();
    }
    table.check_items();
  }
  table.find(pool, {}, std::string(table.value_bytes(), 0));
}

namespace {

using enum bk::element_type;

/// Every layout, with keys and values that fill their words and that do not.
const std::vector<bk::table_type> table_types{
    {{uint32}},
    {{uint64}},
    {{uint8, 3}},
    {{uint128}},
    {{uint32}, {{uint32}}},
    {{uint64}, {{uint64}}},
    {{uint16}, {{uint8}}},
    {{uint64}, {{uint32}}},
    {{uint8, 5}, {{uint16, 3}}},
    {{uint32, 3}, {{uint32}}},
    {{uint32}, {{uint64, 6}}},
    {{uint8, 9}, {{uint128}}},
    {{uint64, 8}, {{uint8, 3}}},
    {{uint64}, {{uint32, 35}}},
    {{uint32}, {{uint8, 33}}},
};

}  // namespace

TEST_CASE("random calls on small tables agree with the model", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(2);
  bk::table_options options = EVERY_PLAN();
  options.load_factor = seed % 2 == 0 ? 0.95 : 0.5;
  for (bk::table_type type : table_types) {
    for (const bool grows : {false, true}) {
      type.grows = grows;
      CAPTURE(type.key, type.value.value_or(bk::row_type{}), grows, options.plan);
      modelled_table table{s, {s, type, grows ? 0U : 100U, options}};
      run_random_calls(table, s, seed + type.key.bytes(), 300, 200, 30);
    }
  }
}

TEST_CASE("random calls on tables of many segments agree with the model", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(1);
  const auto [plan, threads] = GENERATE(table<bk::plan, std::size_t>(
      {{bk::plan::direct, 1}, {bk::plan::partitioned, 64}, {bk::plan::sliced, 2}}));
  const thread_count scope{threads};
  for (const std::size_t index : {0, 4, 7, 9}) {
    bk::table_type type = table_types[index];
    type.grows = index == 7;
    CAPTURE(index, plan);
    modelled_table table{s, {s, type, type.grows ? 0U : 22'000U, {0.9, plan}}};
    run_random_calls(table, s, seed + index + threads, 30'000, 40'000, 14);
  }
}

TEST_CASE("threads that pick their rows agree with the model, also when the table fills",
          "[table]") {
  const bk::stream s{bk::device::cpu()};
  const std::uint64_t seed = BYKEY_SEED(1);
  const auto [index, threads] =
      GENERATE(table<std::size_t, std::size_t>({{1, 64}, {5, 2}, {9, 3}}));
  const thread_count scope{threads};
  bk::table_type type = table_types[index];
  type.grows = false;
  modelled_table table{s, {s, type, 70'000, {.load_factor = 0.95}}};
  run_random_calls(table, s, seed + index, 100'000, 120'000, 12);
}

TEST_CASE("repeats are merged among rows that find their home bucket full", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  std::mt19937_64 random{BYKEY_SEED(1)};
  using enum modelled_table::action;
  const auto action = GENERATE(insert, assign, apply);
  for (const std::size_t index : {0, 1, 4, 5}) {
    bk::table_type type = table_types[index];
    type.grows = false;
    modelled_table table{s, {s, type, 14'000, {0.9, bk::plan::partitioned}}};
    const auto bytes_of = [](std::uint64_t word, std::size_t count) {
      return std::string{reinterpret_cast<const char*>(&word), count};
    };
    // The second batch meets keys that the first has left away from their home.
    std::size_t fresh = 0;
    for (const std::size_t percent : {75, 25}) {
      modelled_table::rows keys;
      modelled_table::rows values;
      for (const std::size_t end = fresh + table.table().capacity() * percent / 100; fresh < end;) {
        const std::uint64_t key = fresh > 0 && random() % 20 == 0 ? random() % fresh : fresh++;
        keys.push_back(bytes_of(key, type.key.bytes()));
        values.push_back(bytes_of(random(), table.value_bytes()));
      }
      CAPTURE(index, action, percent);
      table.insert(table.value_bytes() > 0 ? action : insert, keys, values, {});
      table.check_items();
      table.find(keys, {}, std::string(table.value_bytes(), 0));
    }
  }
}

// Large enough for two radix passes on the GPU, and when sliced for two spans.
TEST_CASE("random calls on a large table agree with the model", "[table]") {
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(1);
  using enum bk::plan;
  for (const auto& [index, plan] :
       {std::pair{1, partitioned}, {4, partitioned}, {5, partitioned}, {5, sliced}}) {
    CAPTURE(index, plan);
    bk::table_type type = table_types[index];
    type.grows = false;
    modelled_table table{s, {s, type, 2'500'000, {.plan = plan}}};
    run_random_calls(table, s, seed + index, 30'000, 40'000, 14);
  }
}
