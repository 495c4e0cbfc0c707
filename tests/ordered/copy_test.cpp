#include <array>
#include <cmath>
#include <list>

#include "reference.hpp"

namespace {

using row_types = bt::type_list<std::uint8_t, std::int16_t, float, std::int64_t, bk::int128,
                                std::array<char, 3>, std::array<int, 3>, std::array<int, 6>,
                                std::array<int, 9>, std::array<double, 40>>;

}  // namespace

BYKEY_TEST_LIST("rows of any size are filled, gathered, scattered and selected", "[copy]",
                row_types) {
  const bk::stream s = BYKEY_STREAM();
  const std::size_t size = GENERATE(0, 1, 65, sizeof(TestType) > 16 ? 3'000 : 20'000);
  const auto values = bt::uniform<TestType>(s, size, 1);
  const std::vector<TestType> host = values.to_host(s);
  const auto indices = bt::uniform<std::int64_t>(s, size, 2, 0, std::max<std::size_t>(size, 1) - 1);
  const std::vector<std::int64_t> rows = indices.to_host(s);
  CHECK_THAT(bk::gather(s, values, indices), bt::equals(s, reference::pick(host, rows)));

  const TestType blank = bt::uniform<TestType>(s, 1, 3).get(s, 0);
  bk::vector<TestType> output{s, size};
  std::vector<TestType> expected(size, blank);
  bk::fill(s, output, blank);
  CHECK_THAT(output, bt::equals(s, expected));

  bk::scatter(s, values, indices, bk::into(output));
  for (std::size_t i = 0; i < size; ++i) expected[rows[i]] = host[i];
  CHECK_THAT(output, bt::equals(s, expected));

  const auto flags = bt::uniform<bk::flag>(s, size, 4, 0, 2);
  const std::vector<bk::flag> keep = flags.to_host(s);
  expected.clear();
  for (std::size_t i = 0; i < size; ++i) {
    if (keep[i] != 0) expected.push_back(host[i]);
  }
  CHECK_THAT(bk::copy_if(s, values, flags), bt::equals(s, expected));
  CHECK_THAT(bk::copy_if(s, bk::constant{blank, size}, flags),
             bt::equals(s, std::vector(expected.size(), blank)));
}

BYKEY_TEST_LIST("a fill may start and end anywhere in a vector", "[copy]", row_types) {
  const bk::stream s = BYKEY_STREAM();
  const std::vector<TestType> rows = bt::uniform<TestType>(s, 2, 1).to_host(s);
  for (const std::size_t first : {0, 1, 3, 15}) {
    for (const std::size_t size : {1, 2, 16, 37}) {
      bk::vector<TestType> output{s, 64, rows[0]};
      bk::fill(s, output.slice(first, size), rows[1]);
      std::vector<TestType> expected(64, rows[0]);
      std::fill_n(expected.begin() + first, size, rows[1]);
      REQUIRE_THAT(output, bt::bitwise_equals(s, expected));
    }
  }
}

BYKEY_TEST_LIST("copy_if is right for every short length", "[copy]", row_types) {
  const bk::stream s = BYKEY_STREAM();
  const auto values = bt::uniform<TestType>(s, 200, 1);
  const auto flags = bt::uniform<bk::flag>(s, 200, 2, 0, GENERATE(1, 50));
  const std::vector<TestType> host = values.to_host(s);
  const std::vector<bk::flag> keep = flags.to_host(s);
  std::vector<TestType> expected;
  for (std::size_t size = 1; size <= host.size(); ++size) {
    if (keep[size - 1] != 0) expected.push_back(host[size - 1]);
    REQUIRE_THAT(bk::copy_if(s, values.slice(0, size), flags.slice(0, size)),
                 bt::bitwise_equals(s, expected));
  }
}

TEST_CASE("copy_if of a count lists the flagged rows", "[copy]") {
  const bk::stream s = BYKEY_STREAM();
  constexpr int size = 300'000;
  const int every = GENERATE(1, 2, 1'000, 100'000, size + 1);
  const auto rows = bt::sequence<int>(s, size / every, every - 1, every);
  bk::vector<bool> flags{s, size};
  bk::scatter(s, bk::constant{true, rows.size()}, rows, bk::into(flags));
  CHECK_THAT(bk::copy_if(s, bk::counting{0, size}, flags), bt::equals(s, rows));
}

TEST_CASE("the last of equal indices wins a scatter", "[copy]") {
  const bk::stream s = BYKEY_STREAM();
  const thread_count cap{GENERATE(as<std::size_t>{}, 1, 2, 64)};
  const auto indices = bt::sequence<std::uint8_t>(s, 256 * 400).to_host(s);
  const bk::vector wide{s, std::vector<unsigned>(indices.begin(), indices.end())};
  bk::vector<int> output{s, 256};
  bk::scatter(s, bk::counting{0, wide.size()}, wide, bk::into(output));
  CHECK_THAT(output, bt::equals(s, bt::sequence<int>(s, 256, 256 * 399)));
}

using index_types = bt::type_list<int, unsigned, std::int64_t>;
BYKEY_TEST_LIST("threads share a scatter to a large output, bad indices too", "[copy]",
                index_types) {
  const bk::stream s = BYKEY_STREAM();
  const thread_count cap{GENERATE(as<std::size_t>{}, 2, 3, 64)};
  constexpr int size = 200'003;
  std::vector<TestType> rows = bt::uniform<TestType>(s, 150'001, 1, 0, size - 1).to_host(s);
  const auto values = bt::sequence<std::int64_t>(s, rows.size());
  const int odd_one = GENERATE_COPY(size - 1, size, -1);
  rows[77] = odd_one;
  std::vector<std::int64_t> expected(size, -1);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (static_cast<std::size_t>(rows[i]) < size) expected[rows[i]] = i;
  }
  bk::vector<std::int64_t> output{s, size, -1};
  bk::scatter(s, values, bk::vector{s, rows}, bk::into(output));
  if (odd_one != size - 1) CHECK_REFUSED(s.wait(), "scatter: an index is out of range");
  CHECK_THAT(output, bt::equals(s, expected));
}

TEST_CASE("the last of equal indices wins where rows are whole cache lines", "[copy]") {
  const bk::stream s = BYKEY_STREAM();
  const thread_count cap{2};
  using row = std::array<int, 16>;
  const auto values = bt::uniform<row>(s, 70'000, 1);
  std::vector<int> rows(values.size());
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = i / 2 * 15;
  const bk::vector indices{s, rows};
  bk::vector<row> output{s, 530'000, bk::uninitialized};
  bk::scatter(s, values, indices, bk::into(output));
  const auto odd = bt::sequence<int>(s, rows.size() / 2, 1, 2);
  CHECK_THAT(bk::gather(s, output, bk::gather(s, indices, odd)),
             bt::equals(s, bk::gather(s, values, odd)));
}

TEST_CASE("a scatter by a permutation undoes its gather", "[copy]") {
  const bk::stream s = BYKEY_STREAM();
  const auto values = bt::uniform<int>(s, 100'000, 1);
  const auto permutation = bk::argsort(s, values);
  bk::vector<int> back{s, values.size()};
  bk::scatter(s, bk::gather(s, values, permutation), permutation, bk::into(back),
              bk::duplicates::any);
  CHECK_THAT(back, bt::equals(s, values));
}

TEST_CASE("iota counts in integers and floats", "[copy]") {
  const bk::stream s = BYKEY_STREAM();
  bk::vector<std::int8_t> bytes{s, 4};
  bk::iota(s, bytes, 126);
  CHECK_THAT(bytes, bt::equals(s, {126, 127, -128, -127}));
  bk::vector<float> floats{s, 3};
  bk::iota(s, floats, 0.5, -0.25);
  CHECK_THAT(floats, bt::equals(s, {0.5, 0.25, 0.0}));
  bk::iota(s, bk::mutable_column{floats}, 4, -3);
  CHECK_THAT(floats, bt::equals(s, {4, 1, -2}));
  bk::iota(s, bk::mutable_column{bytes}, 1, -1);
  CHECK_THAT(bytes, bt::equals(s, {1, 0, -1, -2}));
}

TEST_CASE("copy goes between the host and the stream's device", "[copy]") {
  const bk::stream s = BYKEY_STREAM();
  bk::vector<int> values{s, 4};
  bk::copy(s, std::array{1, 2}, bk::into(values.slice(1, 3)));
  std::array<int, 5> back{9, 9, 9, 9, 9};
  bk::copy(s, values, bk::into(back));
  CHECK(back == std::array{0, 1, 2, 0, 9});
}

TEST_CASE("transform has the built-in operators on every back end", "[copy]") {
  const bk::stream s = BYKEY_STREAM();
  bk::vector<int> values{s, {5, -7, 2}};
  CHECK_THAT(bk::transform(s, values, bk::constant{0, 3}, bk::maximum{}), bt::equals(s, {5, 0, 2}));
  bk::transform(s, values, bk::counting{10, 3}, bk::into(values), bk::plus{});
  CHECK_THAT(values, bt::equals(s, {15, 4, 14}));
  using point = std::array<float, 2>;
  CHECK_THAT(bk::transform(s, bk::vector<point>{s, {{1, 8}, {6, 3}}}, bk::constant{point{4, 5}, 2},
                           bk::minimum{}),
             bt::equals(s, {point{1, 5}, point{4, 3}}));
}

TEST_CASE("transform takes any length and alignment", "[copy]") {
  const bk::stream s = BYKEY_STREAM();
  const std::size_t size = GENERATE(7, 8, 70'003);
  const std::size_t offset = GENERATE(0, 1);
  const auto values = bt::uniform<short>(s, size + 1, 1);
  const std::vector<short> host = values.to_host(s);
  std::vector<short> expected(size + 2, -1);
  for (std::size_t i = 0; i < size; ++i)
    expected[i] = std::max<short>({host[offset + i], host[i], 9});
  bk::vector<short> output{s, size + 2, -1};
  const bk::span results = output.slice(0, size);
  bk::transform(s, values.slice(offset, size), values.slice(0, size), bk::into(results),
                bk::maximum{});
  bk::transform(s, bk::constant<short>{9, size}, results, bk::into(results), bk::maximum{});
  CHECK_THAT(output, bt::equals(s, expected));
}

TEST_CASE("a count of doubles is rounded once", "[copy]") {
  const bk::stream s = BYKEY_STREAM();
  const double step = GENERATE(0.1, 0.375, 1 + 0x1p-40);
  std::vector<double> expected(70'000);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = std::fma(i, step, 0.3);
  CHECK_THAT(bk::copy(s, bk::counting{0.3, expected.size(), step}),
             bt::bitwise_equals(s, expected));
}

TEST_CASE("a vector is made from a size, a value or a range", "[vector]") {
  const bk::stream s = BYKEY_STREAM();
  CHECK_THAT((bk::vector<int>{s, 2}), bt::equals(s, {0, 0}));
  CHECK_THAT((bk::vector<int>{s, 3, 258}), bt::equals(s, {258, 258, 258}));
  CHECK_THAT((bk::vector<int>{s, {3}}), bt::equals(s, {3}));
  CHECK_THAT((bk::vector<int>{s, std::list{4, 5}}), bt::equals(s, {4, 5}));
  CHECK_THAT((bk::vector<bool>{s, std::vector{true, false}}), bt::equals(s, {true, false}));
}

TEST_CASE("a vector is resized, and read and written by element", "[vector]") {
  const bk::stream s = BYKEY_STREAM();
  bk::vector<int> values;
  values.resize(s, 2, 7);
  values.set(s, 1, -300);
  values.resize(s, 4);
  CHECK_THAT(values, bt::equals(s, {7, -300, 0, 0}));
  CHECK(values.get(s, 1) == -300);

  const int* before = values.data();
  values.resize(s, 1);
  values.resize(s, 2, 9);
  CHECK(values.data() == before);
  values.shrink_to_fit(s);
  CHECK(values.capacity() == 2);
  CHECK_REFUSED(values.get(s, 2), "vector::get: index is 2, but the size is 2");
  CHECK_REFUSED(values.set(s, 2, 0), "vector::set: index is 2");
  CHECK_THROWS_AS(values.resize(s, SIZE_MAX / 2), bk::out_of_memory);
  CHECK_THAT(values, bt::equals(s, {7, 9}));
}
