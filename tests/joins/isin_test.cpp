#include <set>

#include "support.hpp"

BYKEY_TEST("isin agrees with a set", "[isin]",
           type_list<std::uint8_t, std::int16_t, std::uint64_t, float, triple>) {
  using key = get<0, TestType>;
  const bk::stream s = BYKEY_STREAM();
  const bk::plan plan = EVERY_PLAN();
  for (const auto& [rows, member_rows] :
       {std::pair{0, 5}, {5, 0}, {10'000, 3000}, {5000, 20'000}, {700, 6000}}) {
    const std::size_t pool = sizeof(key) == 1 ? 256 : 5000;
    const auto keys = sampled<key>(s, rows, 1, pool);
    const auto members = zipf<key>(s, member_rows, 1, pool, sizeof(key) == 1 ? 2 : 1);
    const std::vector<key> listed = members.to_host(s);
    const std::set<key> known{listed.begin(), listed.end()};
    std::vector<bk::flag> expected;
    for (const key& each : keys.to_host(s)) expected.push_back(known.contains(each));
    bk::vector<bk::flag> flags{s, keys.size(), 7};
    bk::isin(s, keys, members, flags, plan);
    CHECK_THAT(flags, equals(s, expected));
    CHECK_THAT(bk::isin(s, keys, members), equals(s, expected));
  }
}

BYKEY_TEST("isin refuses flags that overlap its members", "[isin]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<bk::flag> keys{s, 3};
  bk::vector<bk::flag> members{s, 3};
  CHECK_THROWS_WITH(bk::isin(s, keys, members, bk::into(members)), ContainsSubstring("members"));
}
