#include <algorithm>

#include <bykey/testing.hpp>

using namespace bykey::testing;

BYKEY_TEST("reversing keeps the elements and changes their order", "", type_list<int, double>) {
  const bykey::stream s = BYKEY_STREAM();
  const auto keys = distinct<get<0, TestType>>(s, 1000, BYKEY_SEED(2));
  auto reversed = keys.to_host(s);
  std::ranges::reverse(reversed);
  CHECK_THAT(reversed, equals_as_multiset(s, keys) && !equals(s, keys));
}
