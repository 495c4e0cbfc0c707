#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "support.hpp"

namespace {

bk::vector<std::uint8_t> bytes_in(const bk::stream& s, const bk::column& rows) {
  return {s, bk::span{static_cast<const std::uint8_t*>(rows.data), rows.bytes(), rows.device}};
}

/// Compares with one process. Rounding may differ only where `exact` is false.
void check_group_by(const scene& at, const std::vector<bk::column>& keys, const bk::column& values,
                    const std::vector<bk::aggregation>& kinds, bk::group_options options,
                    bool exact) {
  const bk::stream& s = at.s;
  const bk::vector all_rows = sequence<int>(s, values.size);
  const auto rows_of = [&](const bk::column& all, bk::span<const int> rows) {
    bk::any_vector some{s, rows.size(), all.type};
    bk::gather(s, bk::input_column{all}, rows, some.view());
    return some;
  };
  const bk::any_vector my_values = rows_of(values, at.mine(all_rows));
  std::vector<bk::any_vector> memory;
  std::vector<bk::column> my_keys;
  for (const bk::column& each : keys) {
    my_keys.push_back(memory.emplace_back(rows_of(each, at.mine(all_rows))).view());
  }
  std::vector<bk::aggregate> all;
  std::vector<bk::aggregate> mine;
  for (const bk::aggregation kind : kinds) {
    all.push_back({kind, values});
    mine.push_back({kind, my_values.view()});
  }

  const bk::any_groups found = mpi::group_by(s, at.world, my_keys, mine, options);
  const bk::any_groups whole = bk::group_by(s, keys, all, options);
  std::vector<bk::column> whole_keys;
  for (const bk::any_vector& each : whole.keys) whole_keys.push_back(each.view());
  const bk::vector owned = at.owned(whole_keys, sequence<int>(s, whole_keys[0].size));

  const auto check_column = [&](const bk::any_vector& got, const bk::any_vector& of, bool rounds) {
    const bk::any_vector expected = rows_of(of.view(), owned);
    REQUIRE(got.type() == expected.type());
    const auto doubles = [](const bk::any_vector& rows) {
      return bk::span{rows.data<double>(), rows.view().bytes() / 8, rows.device()};
    };
    if (rounds) {
      CHECK_THAT(doubles(got), approx_equals(s, doubles(expected), {1e-7, 1e-9}));
    } else {
      CHECK_THAT(bytes_in(s, got.view()), equals(s, bytes_in(s, expected.view())));
    }
  };
  for (std::size_t i = 0; i < keys.size(); ++i)
    check_column(found.keys.at(i), whole.keys[i], false);
  REQUIRE(found.values.size() == kinds.size());
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    CAPTURE(i);
    using enum bk::aggregation;
    const bool adds_reals = whole.values[i].type().element == bk::element_type::float64 &&
                            (kinds[i] == sum || kinds[i] == mean);
    const bool rounds = (kinds[i] == variance && !options.reproducible) || (adds_reals && !exact);
    check_column(found.values[i], whole.values[i], rounds);
  }
}

const std::vector<bk::aggregation> every_kind = [] {
  using enum bk::aggregation;
  return std::vector{variance, sum, count, min, max, mean, first, last, argmin, argmax};
}();

}  // namespace

TEST_CASE("group_by equals one process's for every aggregate") {
  EVERY_SCENE(at);
  const spread how = EVERY_SPREAD();
  const std::uint64_t seed = BYKEY_SEED(1);
  const bk::stream& s = at.s;
  const bk::vector keys = keys_of<std::int64_t>(s, how, seed);

  // Few values, so that extremes tie across ranks.
  check_group_by(at, {keys}, uniform<int>(s, keys.size(), seed, -5, 5), every_kind, {}, true);
  // A large mean, which a variance must not lose its digits to, in rows of two.
  const bk::vector reals = uniform<double>(s, 2 * keys.size(), seed, 1e6, 1e6 + 1);
  const bk::column pairs{reals.data(), keys.size(), {bk::element_type::float64, 2}, s.device()};
  check_group_by(at, {keys}, pairs, every_kind, {bk::order::sorted}, false);
}

TEST_CASE("reproducible sums have one process's bits") {
  const scene at{BYKEY_STREAM(), deal::uneven};
  const bk::vector keys = keys_of<int>(at.s, spread::skewed, 1);
  check_group_by(at, {keys}, uniform<float>(at.s, keys.size(), 2), every_kind,
                 {.reproducible = true}, true);
}

TEST_CASE("group_by takes edge values as keys and values, in several columns") {
  const scene at{BYKEY_STREAM()};
  const bk::stream& s = at.s;
  const std::size_t size = GENERATE(std::size_t{0}, std::size_t{60}, rows_in_all);
  const bk::vector edges = edge_values<float>(s);
  const auto drawn = [&](std::uint64_t seed) {
    return bk::gather(s, edges, uniform<int>(s, size, seed, 0, std::ssize(edges) - 1));
  };
  const bk::vector small = uniform<std::int8_t>(s, size, 3, 0, 99);
  using enum bk::aggregation;
  check_group_by(at, {drawn(1), small}, drawn(2), {min, max, first, last, argmin, argmax}, {},
                 true);
  // Where the largest numbers cancel, what is left of a sum depends on its order.
  std::vector<float> addends = drawn(2).to_host(s);
  for (float& value : addends) {
    if (std::isfinite(value)) value = std::clamp(value, -1000.0F, 1000.0F);
  }
  check_group_by(at, {drawn(1)}, bk::vector{s, addends}, {mean, variance}, {}, false);
  // Their sums wrap around, and their means do not.
  const bk::vector large = uniform<std::int64_t>(s, size, 4, INT64_MAX / 2, INT64_MAX);
  check_group_by(at, {small}, large, {sum, mean}, {}, false);
}

TEST_CASE("group_by tells columns apart that are one array on some ranks only") {
  const scene at{BYKEY_STREAM()};
  const bk::vector<int> keys{at.s, {7}};
  const bk::vector<int> one{at.s, {1}};
  const bk::vector<int> five{at.s, {5}};
  const auto [groups, a, b] =
      mpi::group_by(at.s, at.world, keys, agg::max(one), agg::max(at.is_last() ? five : one));
  CHECK_THAT(a, equals(at.s, at.owned(keys, one)));
  CHECK_THAT(b, equals(at.s, at.owned(keys, five)));
}

TEST_CASE("unique equals one process's") {
  EVERY_SCENE(at);
  const spread how = EVERY_SPREAD();
  const bk::stream& s = at.s;
  const bk::vector keys = keys_of<std::uint32_t>(s, how, BYKEY_SEED(1));
  const bk::unique_options options{at_number == 1 ? bk::order::sorted : bk::order::first_seen, true,
                                   true, true};
  const auto found = mpi::unique(s, at.world, at.mine(keys), options);
  const auto whole = bk::unique(s, keys, options);
  CHECK_THAT(found.keys, equals(s, at.owned(whole.keys, whole.keys)));
  CHECK_THAT(found.first, equals(s, at.owned(whole.keys, whole.first)));
  CHECK_THAT(found.counts, equals(s, at.owned(whole.keys, whole.counts)));
  const bk::vector end_to_end = bk::gather(s, whole.keys, at.by_owner(whole.keys).first);
  CHECK_THAT(bk::gather(s, end_to_end, found.inverse), equals(s, at.mine(keys)));
  CHECK_THAT(mpi::unique(s, at.world, at.mine(keys), {bk::order::any}).keys,
             equals_as_multiset(s, found.keys));
}

TEST_CASE("inner_join equals one process's") {
  EVERY_SCENE(at);
  const spread how = EVERY_SPREAD();
  const std::uint64_t seed = BYKEY_SEED(1);
  const bk::stream& s = at.s;
  const bk::vector left = keys_of<double>(s, how, seed);
  const bk::vector right = sampled<double>(s, GENERATE(0, 5'000), seed, 2'000);
  const auto found = mpi::inner_join(s, at.world, at.mine(left), at.mine(right));
  const auto whole = bk::inner_join(s, left, right);
  const bk::vector keys = bk::gather(s, left, whole.left);
  CHECK_THAT(found.left, equals(s, at.owned(keys, whole.left)));
  CHECK_THAT(found.right, equals(s, at.owned(keys, whole.right)));
}

BYKEY_TEST("more than 2^31 rows reach one rank", "[large]") {
  const scene at{BYKEY_GPU_STREAM(), deal::uneven};
  const bk::stream& s = at.s;
  constexpr std::int64_t size = (std::int64_t{1} << 31) + 5;
  // The last rank has all left rows, and rank 0 owns them. Only the very last has a match.
  const bk::vector candidates = sequence<int>(s, 100);
  const std::vector by_owner = at.by_owner(candidates).first.to_host(s);
  const std::size_t rows = at.is_last() ? size : 0;
  bk::vector<int> left{s, rows, by_owner[0]};
  if (rows > 0) left.set(s, rows - 1, by_owner[1]);
  const bk::vector<int> right{s, at.is_last() ? 1U : 0U, by_owner[1]};

  const bk::vector found = mpi::inner_join(s, at.world, left, right).left;
  CHECK_THAT(found, equals(s, std::vector(at.world.rank() == 0 ? 1 : 0, size - 1)));
}
