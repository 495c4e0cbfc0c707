#include <bykey/testing.hpp>

namespace bk = bykey;
using namespace bykey::testing;

// ctest hides the output of tests that pass, but it lists this one as skipped.
BYKEY_TEST("the GPU part of the suite runs", "[streams]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  CHECK(s.device().is_cuda());
}

BYKEY_TEST("a test runs on each back end with each seed", "[streams]",
           type_list<std::uint64_t, bk::half>, value_list<1, 1000>) {
  using key = get<0, TestType>;
  constexpr std::size_t count = get<1, TestType>::value;
  const bk::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(2);
  const bk::vector<key> keys = distinct<key>(s, count, seed);
  CHECK_THAT(keys, equals(s, keys.to_host(s)));
  CHECK_THAT(queries<key>(s, count, seed, count, 1.0), equals_as_multiset(s, keys));
}
