#include <bykey/runtime/arguments.hpp>

#include "support.hpp"

static_assert(bk::row_type_of<const std::int16_t> == bk::row_type{bk::element_type::int16});
static_assert(bk::row_type_of<bk::uint128>.bytes() == 16);
static_assert(bk::row_type_of<std::array<bk::half, 3>> ==
              bk::row_type{bk::element_type::float16, 3});
static_assert(bk::row_type_of<std::pair<int, int>> == bk::row_type{bk::element_type::opaque, 8});
static_assert(!std::is_constructible_v<bk::span<int>, const std::vector<int>&>);
static_assert(!std::is_constructible_v<bk::mutable_column, const std::vector<int>&>);

TEST_CASE("spans and columns keep their array's device and owner", "[span][column]") {
  const bk::stream s = BYKEY_STREAM();
  bk::vector<int> numbers{s, std::array{10, 11, 12, 13}};
  const bk::span<int> middle = numbers.slice(1, 2);
  CHECK_THAT(middle, equals(s, {11, 12}));
  CHECK(middle.slice(2, 0).empty());
  CHECK_THROWS_AS(middle.slice(3, 0), bk::invalid_argument);
  CHECK_THROWS_AS(middle.slice(1, SIZE_MAX), bk::invalid_argument);

  const bk::column rows = bk::mutable_column{middle};
  CHECK(rows.data == numbers.data() + 1);
  CHECK(rows.bytes() == 8);
  CHECK(rows.type == bk::row_type_of<int>);
  CHECK(rows.device == s.device());
  CHECK(rows.owner == numbers.owner());
}

TEST_CASE("a vector may outlive its stream, and cannot be too large", "[vector]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> zeros = [&] {
    const bk::stream maker{s.device()};
    bk::vector<int> made{maker, 3};
    s.wait_for(maker);
    return made;
  }();
  CHECK_THAT(zeros, equals(s, {0, 0, 0}));
  CHECK_THROWS_AS(bk::vector<int>(s, SIZE_MAX / 2), bk::out_of_memory);
}

TEST_CASE("bad arguments are named with their call and value", "[arguments]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::detail::argument_checker check{"find", s};
  bk::vector<int> keys{s, 4};
  const auto rows_at = [&](const void* data) {
    return bk::column{data, 1, bk::row_type_of<int>, s.device()};
  };
  CHECK_NOTHROW(check.array("keys", keys, bk::row_type_of<int>));
  CHECK_NOTHROW(check.apart("keys", keys.slice(0, 2), "out", keys.slice(2, 2)));
  CHECK_THROWS_WITH(check.array("keys", keys, bk::row_type_of<std::array<float, 2>>),
                    "find: keys has type int32, not float32[2]");
  CHECK_THROWS_WITH(check.array("keys", rows_at(nullptr)), "find: keys is null, with size 1");
  CHECK_THROWS_WITH(check.array("keys", rows_at(reinterpret_cast<char*>(keys.data()) + 1)),
                    ContainsSubstring("not aligned"));
  CHECK_THROWS_WITH(check.flags("found", keys), ContainsSubstring("one byte each"));
  CHECK_THROWS_WITH(check.same_size("keys", keys, "values", keys.slice(0, 3)),
                    "find: keys has 4 rows, but values has 3");
  CHECK_THROWS_WITH(check.holds("out", keys, 5), "find: out has 4 rows, but needs 5");
  CHECK_THROWS_WITH(check.apart("keys", keys.slice(0, 3), "out", keys.slice(2, 2)),
                    ContainsSubstring("overlaps out"));
  if (s.device().is_cuda()) {
    CHECK_THROWS_WITH(check.array("keys", std::vector{1}), ContainsSubstring("keys is on cpu"));
  }
}

TEST_CASE("a vector grows by no more than there is room for", "[vector]") {
  const bk::stream plain = BYKEY_STREAM();
  bk::testing::limited_memory memory{2100};
  const bk::stream s = plain.with_memory(memory);
  bk::vector<char> bytes{s, 1000};
  bytes.resize(s, 1001);
  CHECK(bytes.to_host(s) == std::vector<char>(1001));
}
