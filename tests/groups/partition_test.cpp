#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <vector>

#include <bykey/bykey.hpp>
#include <bykey/testing.hpp>

namespace bk = bykey;
using namespace bykey::testing;
using Catch::Matchers::ContainsSubstring;

namespace {

/// The part of each row. Checks that each is listed once, and in order within its part.
std::vector<int> parts_of(const bk::stream& s, const bk::key_columns& keys, int parts,
                          std::uint64_t seed = 0) {
  bk::vector<std::int32_t> rows{s, keys.rows()};
  bk::vector<std::int64_t> offsets{s, static_cast<std::size_t>(parts) + 1};
  bk::partition_by_key(s, keys, rows, offsets, seed);
  const std::vector listed = rows.to_host(s);
  const std::vector starts = offsets.to_host(s);
  REQUIRE(starts.front() == 0);
  REQUIRE(starts.back() == std::ssize(listed));
  std::vector<int> found(listed.size(), -1);
  bool in_order = true;
  for (int part = 0; part < parts; ++part) {
    in_order &= std::is_sorted(listed.begin() + starts[part], listed.begin() + starts[part + 1]);
    for (std::int64_t at = starts[part]; at < starts[part + 1]; ++at) found.at(listed[at]) = part;
  }
  CHECK(in_order);
  CHECK(std::ranges::count(found, -1) == 0);
  return found;
}

}  // namespace

BYKEY_TEST("partition_by_key keeps equal keys together, alike on every back end", "",
           type_list<std::int16_t, std::uint64_t, std::array<int, 3>>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const int parts = GENERATE(1, 3, 255, 256, 1000);
  const std::size_t size = GENERATE(0, 3, 140'001);
  const bk::vector keys = sampled<key>(s, size, 1, 500);
  const std::vector on_host = keys.to_host(s);
  const std::vector found = parts_of(s, keys, parts);

  std::map<key, int> first_part;
  std::vector<int> expected;
  for (std::size_t row = 0; row < size; ++row) {
    expected.push_back(first_part.emplace(on_host[row], found[row]).first->second);
  }
  CHECK_THAT(found, equals(expected));
  CHECK_THAT(found, equals(parts_of(bk::stream{bk::device::cpu()}, on_host, parts)));
}

TEST_CASE("partition_by_key spreads regular keys evenly, and by its seed") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector keys = sequence<std::int64_t>(s, 50'000, 0, GENERATE(1LL, 5LL, 1LL << 32));
  const std::vector found = parts_of(s, keys, 5);
  for (int part = 0; part < 5; ++part)
    CHECK(std::abs(std::ranges::count(found, part) - 10'000) < 500);
  CHECK_THAT(found, !equals(parts_of(s, keys, 5, 1)));
}

TEST_CASE("partition_by_key has one part for both zeros, and one for all NaNs") {
  const bk::stream s = BYKEY_STREAM();
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const bk::vector<double> keys{s, {0.0, -0.0, nan, -nan, std::nan("7")}};
  const std::vector found = parts_of(s, keys, 1000);
  CHECK_THAT(found, equals({found[0], found[0], found[2], found[2], found[2]}));
}

TEST_CASE("partition_by_key refuses short outputs") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> keys{s, {1, 2, 3}};
  bk::vector<int> one{s, 1};
  bk::vector<int> three{s, 3};
  CHECK_THROWS_WITH(bk::partition_by_key(s, keys, one, three), ContainsSubstring("rows has 1"));
  CHECK_THROWS_WITH(bk::partition_by_key(s, keys, three, one), ContainsSubstring("offsets has 1"));
  CHECK_THROWS_WITH(bk::partition_by_key(s, keys, three, three), ContainsSubstring("overlaps"));
}
