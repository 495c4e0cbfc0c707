#include <algorithm>
#include <ranges>

#include "support.hpp"

namespace {

using bk::dispatch_key;
using bk::make_dispatch_key;
using key_set = bk::dispatch_key_set;

constexpr bool holds_one_key(dispatch_key key) {
  const key_set alone{key};
  return alone.has(key) && alone.highest() == key && alone.size() == 1 && !alone.empty() &&
         alone.add(key) == alone && (alone | alone) == alone && alone.remove(key).empty() &&
         key_set::full().has(key) && key_set::from_bits(alone.bits()) == alone;
}

constexpr bool combines(dispatch_key low, dispatch_key high) {
  const key_set both = key_set{low}.add(high);
  return both == (key_set{high} | key_set{low}) && both.highest() == high &&
         (both & key_set{low}) == key_set{low} && both - key_set{low} == key_set{high} &&
         (key_set{low} & key_set{high}).empty();
}

constexpr key_set sparse{make_dispatch_key(63), make_dispatch_key(0), make_dispatch_key(20),
                         make_dispatch_key(3)};

static_assert(sizeof(key_set) == 8);
static_assert(std::ranges::forward_range<key_set>);
static_assert(key_set{}.empty() && key_set::from_bits(0) == key_set{dispatch_key::undefined});
static_assert(key_set{}.highest() == dispatch_key::undefined);
static_assert(key_set{}.begin() == key_set{}.end());
static_assert(!key_set::full().has(dispatch_key::undefined));
static_assert(key_set::from_bits(1).empty());
static_assert(std::ranges::all_of(key_set::full(), holds_one_key));
static_assert(combines(dispatch_key::cpu, dispatch_key::trace));
static_assert(std::ranges::equal(sparse, std::array{3, 20, 63}, {}, {}, make_dispatch_key));
static_assert(*key_set::iterator{sparse, 4} == make_dispatch_key(20));
static_assert(key_set::iterator{sparse, 64} == sparse.end());

}  // namespace

TEST_CASE("each pair of dispatch keys combines", "[dispatch_key_set]") {
  for (int high = 2; high < bk::dispatch_key_count; ++high) {
    for (int low = 1; low < high; ++low) {
      REQUIRE(combines(make_dispatch_key(low), make_dispatch_key(high)));
    }
  }
}

TEST_CASE("a key set iterates from low to high", "[dispatch_key_set]") {
  int expected = 1;
  for (const dispatch_key key : key_set::full()) REQUIRE(static_cast<int>(key) == expected++);
  CHECK(expected == 64);
  auto position = sparse.begin();
  const auto first = position++;
  CHECK(*first == make_dispatch_key(3));
  CHECK(*position == make_dispatch_key(20));
}

TEST_CASE("keys and iterators out of range throw", "[dispatch_key_set]") {
  CHECK_THROWS_MATCHES(make_dispatch_key(64), bk::invalid_argument, says("64"));
  CHECK_THROWS_AS(make_dispatch_key(-1), bk::invalid_argument);
  CHECK_THROWS_AS(key_set{dispatch_key{64}}, bk::invalid_argument);
  CHECK_THROWS_AS(sparse.has(dispatch_key{255}), bk::invalid_argument);
  CHECK_THROWS_AS(key_set::iterator(sparse, 65), bk::invalid_argument);
  CHECK_THROWS_AS(*sparse.end(), bk::invalid_argument);
  CHECK_THROWS_AS(++sparse.end(), bk::invalid_argument);
}

TEST_CASE("a key set prints its names", "[dispatch_key_set]") {
  std::ostringstream out;
  out << key_set{} << key_set{dispatch_key::trace, dispatch_key::cpu, make_dispatch_key(63)};
  CHECK(out.str() == "{}{cpu, trace, 63}");
}
