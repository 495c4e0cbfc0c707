#include <concepts>

#include <bykey/testing.hpp>

using namespace bykey::testing;

namespace {

template <class T>
concept ordered = requires(T value) { value < value; };
template <class T>
concept addable = requires(T value) { value + value; };

using bare = custom_type<5>;
static_assert(sizeof(bare) == 5 && std::has_unique_object_representations_v<bare>);
static_assert(!std::equality_comparable<bare> && !ordered<bare> && !addable<bare>);
static_assert(ordered<custom_type<1, with_order>> &&
              !std::equality_comparable<custom_type<1, with_order>>);

}  // namespace

BYKEY_TEST("a custom type acts as a wide integer", "[custom_type]") {
  using wide = custom_type<9, with_equality, with_order, with_addition>;
  const wide most = wide::from(UINT64_MAX);
  const wide carried = most + wide::from(1);
  CHECK(carried.bytes[8] == 1);
  CHECK(carried != wide::from(0));
  CHECK(most < carried);
  CHECK_FALSE(most < most);
  CHECK(wide::from(255) < wide::from(256));
  CHECK(wide::from(200) + wide::from(100) == wide::from(300));
}
