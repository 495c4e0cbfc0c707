#include <array>
#include <cmath>
#include <limits>

#include "support.hpp"

namespace {

template <class Key, class Value>
void check_same_items(const scene& at, const mpi::sharded_map<Key, Value>& sharded,
                      const bk::hash_map<Key, Value>& plain) {
  const auto [keys, values] = plain.items(at.s);
  CHECK(sharded.size(at.s).get() == keys.size());
  CHECK_THAT(sharded.items(at.s),
             equals_as_map(at.s, std::pair{at.owned(keys, keys), at.owned(keys, values)}));
}

struct exclusive_or {
  BYKEY_HOST_DEVICE int operator()(int a, int b) const { return a ^ b; }
};

}  // namespace

using narrow_and_wide = type_list<type_list<std::uint64_t, std::int32_t>,
                                  type_list<std::array<int, 3>, std::array<std::int64_t, 2>>>;

BYKEY_TEST_LIST("a sharded map equals one map after every call", "", narrow_and_wide) {
  using key = get<0, TestType>;
  using value = get<1, TestType>;
  EVERY_SCENE(at);
  const spread how = EVERY_SPREAD();
  const std::uint64_t seed = BYKEY_SEED(1);
  const bk::stream& s = at.s;
  mpi::sharded_map<key, value> sharded{s, at.world};
  bk::hash_map<key, value> plain{s};

  // Each batch has keys of the one before it, and new ones.
  const bk::vector pool = keys_of<key>(s, how, seed);
  const std::size_t size = (pool.size() * 7 + 9) / 10;
  const auto batch = [&](std::size_t step) {
    return std::pair{bk::copy(s, pool.slice(step * (pool.size() - size) / 3, size)),
                     uniform<value>(s, size, seed + step)};
  };
  {
    const auto [keys, values] = batch(0);
    CHECK(sharded.insert(s, at.mine(keys), at.mine(values)).get() ==
          plain.insert(s, keys, values).get());
    check_same_items(at, sharded, plain);
  }
  {
    const auto [keys, values] = batch(1);
    CHECK(sharded.insert_or_assign(s, at.mine(keys), at.mine(values)).get() ==
          plain.insert_or_assign(s, keys, values).get());
    check_same_items(at, sharded, plain);
  }
  {
    const auto [keys, values] = batch(2);
    CHECK(sharded.insert_or_apply(s, at.mine(keys), at.mine(values), bk::plus{}).get() ==
          plain.insert_or_apply(s, keys, values, bk::plus{}).get());
    check_same_items(at, sharded, plain);
  }

  const value fallback = uniform<value>(s, 1, at.world.rank()).to_host(s)[0];
  const auto [values, found] = sharded.find(s, at.mine(pool), fallback);
  const auto expected = plain.find(s, at.mine(pool), fallback);
  CHECK_THAT(values, equals(s, expected.values));
  CHECK_THAT(found, equals(s, expected.found));
  CHECK_THAT(sharded.contains(s, at.mine(pool)), equals(s, expected.found));
  CHECK(sharded.count(s, at.mine(pool)).get() == plain.count(s, pool).get());

  const bk::vector gone = batch(3).first;
  CHECK(sharded.erase(s, at.mine(gone)).get() == plain.erase(s, gone).get());
  check_same_items(at, sharded, plain);
  sharded.clear(s);
  CHECK(sharded.size(s).get() == 0);
}

TEST_CASE("a sharded set has one owner for both zeros, and one for all NaNs") {
  const scene at{BYKEY_STREAM()};
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const bk::vector<float> keys{at.s, {0.0F, -0.0F, nan, -nan, std::nanf("7")}};
  mpi::sharded_set<float> set{at.s, at.world};
  CHECK(set.insert(at.s, at.mine(keys)).get() == bk::insert_counts{2, 3});
  CHECK_THAT(set.contains(at.s, keys), equals(at.s, {1, 1, 1, 1, 1}));
  CHECK(over_all_ranks(std::ssize(set.items(at.s)), MPI_SUM) == 2);
}

TEST_CASE("a sharded table takes empty batches on all ranks") {
  const scene at{BYKEY_STREAM()};
  const bk::vector<int> none;
  mpi::sharded_map<int, int> map{at.s, at.world};
  CHECK(map.insert(at.s, none, none).get() == bk::insert_counts{});
  CHECK(map.find(at.s, none).values.empty());
  CHECK(map.erase(at.s, none).get() == 0);
}

TEST_CASE("a sharded lookup takes a mask, and outputs longer than its keys") {
  const scene at{BYKEY_STREAM()};
  const bk::stream& s = at.s;
  const bk::vector<int> keys{s, {1, 2, 3}};
  mpi::sharded_map<int, int> map{s, at.world};
  map.insert(s, keys.slice(0, 2), keys.slice(1, 2));
  bk::vector<int> values{s, 4, 9};
  const int fallback = -1;
  const bk::vector<bk::flag> mask{s, {0, 1, 1}};
  map.untyped().find(s, keys, {.values = values, .fallback = &fallback, .mask = mask});
  CHECK_THAT(values, equals(s, {-1, 3, -1, 9}));
}

TEST_CASE("a sharded map applies an operator of the caller's") {
  const scene at{bk::stream{bk::device::cpu()}, deal::uneven};
  const bk::vector keys = keys_of<int>(at.s, spread::skewed, 1);
  const bk::vector values = uniform<int>(at.s, keys.size(), 2);
  mpi::sharded_map<int, int> sharded{at.s, at.world};
  bk::hash_map<int, int> plain{at.s};
  sharded.insert_or_apply(at.s, at.mine(keys), at.mine(values), exclusive_or{});
  plain.insert_or_apply(at.s, keys, values, exclusive_or{});
  check_same_items(at, sharded, plain);
}

TEST_CASE("batches that one rank has no room for change a sharded map in slices") {
  limited_memory memory;
  const scene at = scene::numbered(BYKEY_STREAM(), GENERATE(0, 2));
  if (at.world.size() == 1) return;
  const bk::stream& s = at.s;
  const bk::stream tight = s.with_memory(memory);
  // The rows take 128 bytes, so that a rank's share of them is at least 2.5 MB. Their keys repeat
  // across ranks and slices.
  using value = std::array<std::int64_t, 15>;
  constexpr std::size_t size = 100'000;
  const bk::vector values = uniform<value>(s, size, 1);
  const auto keys = [&](std::size_t pool) { return sampled<std::int64_t>(s, size, 2, pool); };
  mpi::sharded_map<std::int64_t, value> sharded{s, at.world};
  bk::hash_map<std::int64_t, value> plain{s};
  const auto check = [&](const bk::vector<std::int64_t>& batch, const auto& change) {
    const auto expected = change(plain, s, batch, values).get();
    // So that the limit is one on scratch alone.
    sharded.reserve(s, 3 * plain.size(s).get());
    const std::size_t refusals = memory.stats().refusals;
    CHECK(change(sharded, tight, at.mine(batch), at.mine(values)).get() == expected);
    if (at.is_last()) CHECK(memory.stats().refusals > refusals);
    check_same_items(at, sharded, plain);
  };
  if (at.is_last()) memory.set_limit(1 << 20);
  check(keys(30'000), [](auto& map, auto& on, const auto& batch, const auto& rows) {
    return map.insert(on, batch, rows);
  });
  check(keys(40'000), [](auto& map, auto& on, const auto& batch, const auto& rows) {
    return map.insert_or_assign(on, batch, rows);
  });
}

TEST_CASE("a shard grows by its distinct keys in slices, and then needs no more memory") {
  static limited_memory* starved = nullptr;
  limited_memory memory;
  starved = &memory;
  const scene at{bk::stream{bk::device::cpu()}, deal::uneven};
  if (at.world.size() == 1) return;
  const bk::stream tight = at.s.with_memory(memory);
  const bk::vector keys = sampled<double>(at.s, rows_in_all, 1, 4'000);
  const bk::vector values = uniform<int>(at.s, keys.size(), 2);
  mpi::sharded_map<double, int> sharded{at.s, at.world};
  bk::hash_map<double, int> plain{at.s};

  // The first allocation is the result's, and the second starts the attempt on the whole batch.
  memory.fail_allocation(at.world.rank() == 0 ? 2 : 0);
  const auto starving = [](int a, int b) {
    starved->set_limit(0);
    return a ^ b;
  };
  CHECK(sharded.insert_or_apply(tight, at.mine(keys), at.mine(values), starving).get() ==
        plain.insert_or_apply(at.s, keys, values, exclusive_or{}).get());
  check_same_items(at, sharded, plain);
  CHECK(sharded.untyped().shard().capacity() < 4'000);

  memory.set_limit(limited_memory::no_limit);
  memory.fail_allocation(at.is_last() ? 2 : 0);
  const bk::vector gone = bk::copy(at.s, keys.slice(0, 3'000));
  CHECK(sharded.erase(tight, at.mine(gone)).get() == plain.erase(at.s, gone).get());
  check_same_items(at, sharded, plain);
}

TEST_CASE("a shard grows only for keys that are new") {
  const scene at{BYKEY_STREAM()};
  const bk::vector keys = distinct<std::int64_t>(at.s, rows_in_all, 1);
  mpi::sharded_set<std::int64_t> set{at.s, at.world};
  set.reserve(at.s, keys.size());
  const std::size_t bytes = set.untyped().shard().bytes();
  CHECK(set.insert(at.s, at.mine(keys)).get().inserted == keys.size());
  CHECK(set.insert(at.s, keys).get().inserted == 0);
  if (at.world.size() > 1) CHECK(set.untyped().shard().bytes() == bytes);
}
