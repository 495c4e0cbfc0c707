#include <array>

#include "reference.hpp"

namespace {

using key_types =
    bt::type_list<std::int8_t, std::uint16_t, std::int64_t, bk::uint128, bk::half, bk::bfloat16,
                  float, double, std::array<int, 2>, std::array<float, 2>, std::array<char, 3>>;

}  // namespace

TEST_CASE("reduce_by_key joins adjacent keys only", "[runs]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> keys{s, {5, 1, -7, -7, -7, 1}};
  const bk::vector<int> values{s, {2, 3, 1, 4, 6, 9}};
  const auto [run_keys, sums] = bk::reduce_by_key(s, keys, values);
  CHECK_THAT(run_keys, bt::equals(s, {5, 1, -7, 1}));
  CHECK_THAT(sums, bt::equals(s, {2, 3, 11, 9}));
  CHECK_THAT(bk::reduce_by_key(s, keys, values, bk::minimum{}).second, bt::equals(s, {2, 3, 1, 9}));
  CHECK_THAT(bk::reduce_by_key(s, keys, values, bk::maximum{}, bk::default_equal{}).second,
             bt::equals(s, {2, 3, 6, 9}));
}

TEST_CASE("the maximum of negative floats is negative", "[runs]") {
  const bk::stream s = BYKEY_STREAM();
  const auto [keys, maxima] =
      bk::reduce_by_key(s, bk::vector<int>{s, {3, 3, 8, 8}},
                        bk::vector<float>{s, {-1.5, -0.25, 77.1F, 2}}, bk::maximum{});
  CHECK_THAT(keys, bt::equals(s, {3, 8}));
  CHECK_THAT(maxima, bt::equals(s, {-0.25F, 77.1F}));
}

TEST_CASE("no rows have no runs, and one row has one", "[runs]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::vector<int> none;
  CHECK(bk::reduce_by_key(s, none, none).first.empty());
  CHECK(bk::run_length_encode(s, none).second.empty());
  CHECK(bk::unique_by_key(s, none, none).second.empty());
  CHECK_THAT(bk::reduce_by_key(s, bk::vector<int>{s, {22}}, bk::vector<int>{s, {-9}}),
             bt::equals(s, {std::pair{22, -9}}));
}

TEST_CASE("keys scanned from a few marks give long runs", "[runs]") {
  const bk::stream s = BYKEY_STREAM();
  bk::vector<int> keys{s, 4'096};
  const bk::vector<int> ones{s, 4'096, 1};
  CHECK_THAT(bk::reduce_by_key(s, keys, ones), bt::equals(s, {std::pair{0, 4'096}}));

  for (const std::size_t mark : {100, 2'049, 4'095}) keys.set(s, mark, 1);
  bk::inclusive_scan(s, keys, bk::into(keys));
  const auto [run_keys, lengths] = bk::reduce_by_key(s, keys, ones);
  CHECK_THAT(run_keys, bt::equals(s, {0, 1, 2, 3}));
  CHECK_THAT(lengths, bt::equals(s, {100, 1'949, 2'046, 1}));
  using int2 = std::array<int, 2>;
  CHECK_THAT(
      bk::reduce_by_key(s, keys, bk::vector<int2>{s, 4'096, {1, -1}}).second,
      bt::equals(s, {int2{100, -100}, int2{1'949, -1'949}, int2{2'046, -2'046}, int2{1, -1}}));
}

BYKEY_TEST_LIST("runs of every key type keep their first key's bits", "[runs]", key_types) {
  const bk::stream s = BYKEY_STREAM();
  constexpr std::size_t size = 20'000;
  const auto edges = bt::edge_values<TestType>(s);
  std::vector<int> picks = bt::runs<int>(s, size, 1, 1, 4).to_host(s);
  for (int& pick : picks) pick = static_cast<unsigned>(pick) % edges.size();
  const auto keys = bk::gather(s, edges, bk::vector{s, picks});

  const std::vector<std::int64_t> offsets = reference::run_offsets(keys.to_host(s));
  std::vector<std::int64_t> lengths(offsets.size());
  std::adjacent_difference(offsets.begin(), offsets.end(), lengths.begin());
  lengths.erase(lengths.begin());
  const auto first_keys = reference::firsts(keys.to_host(s), offsets);

  CHECK_THAT(bk::run_length_encode(s, keys), bt::bitwise_equals(s, std::tie(first_keys, lengths)));
  CHECK_THAT(bk::unique_by_key(s, keys, keys),
             bt::bitwise_equals(s, std::tie(first_keys, first_keys)));
  CHECK_THAT(bk::unique_by_key(s, keys, bk::counting{0, size}).second,
             bt::equals(s, std::span{offsets}.first(lengths.size())));
}

BYKEY_TEST_LIST("run lengths are right for every short input", "[runs]", key_types) {
  const bk::stream s = BYKEY_STREAM();
  const auto picks = bt::runs<std::uint8_t>(s, 200, 1, 1, GENERATE(2, 30)).to_host(s);
  const auto keys = bk::gather(s, bt::uniform<TestType>(s, 256, 2),
                               bk::vector{s, std::vector<int>(picks.begin(), picks.end())});
  for (std::size_t size = 1; size <= keys.size(); ++size) {
    const std::vector host = bk::to_host(s, keys.slice(0, size));
    const std::vector<std::int64_t> offsets = reference::run_offsets(host);
    std::vector<std::int64_t> lengths;
    for (std::size_t i = 1; i < offsets.size(); ++i) lengths.push_back(offsets[i] - offsets[i - 1]);
    const auto first_keys = reference::firsts(host, offsets);
    REQUIRE_THAT(bk::run_length_encode(s, keys.slice(0, size)),
                 bt::bitwise_equals(s, std::tie(first_keys, lengths)));
  }
}

TEST_CASE("a struct whose bytes decide equality is a key", "[runs]") {
  const bk::stream s = BYKEY_STREAM();
  struct cell {
    int x, y, z;
  };
  const bk::vector<cell> keys{s, {{1, 2, 3}, {1, 2, 3}, {1, 2, 4}}};
  CHECK_THAT(bk::run_length_encode(s, keys).second, bt::equals(s, {2, 1}));
}

TEST_CASE("outputs need hold only the runs there are", "[runs]") {
  const bk::stream s = BYKEY_STREAM();
  constexpr std::size_t runs = 30'000;
  const auto keys = bt::runs<int>(s, std::vector<std::size_t>(runs, 5), 1);
  const std::size_t room = GENERATE_COPY(as<std::size_t>{}, 0, 1, 12'345, runs - 1, runs);
  bk::vector<int> run_keys{s, runs + 1, -1};
  bk::vector<int> lengths{s, runs + 1, -1};
  const auto count =
      bk::run_length_encode(s, keys, bk::into(run_keys.slice(0, room), lengths.slice(0, room)));
  if (room < runs) CHECK_REFUSED(count.get(), "run_length_encode: an output is too short");
  CHECK(count.get() == runs);

  std::vector<int> expected_keys = bt::distinct<int>(s, room, 1).to_host(s);
  std::vector<int> expected_lengths(room, 5);
  expected_keys.resize(runs + 1, -1);
  expected_lengths.resize(runs + 1, -1);
  CHECK_THAT(run_keys, bt::equals(s, expected_keys));
  CHECK_THAT(lengths, bt::equals(s, expected_lengths));
}

BYKEY_TEST("one run may be longer than 2^31 rows", "[runs][large]") {
  const bk::stream s = BYKEY_STREAM();
  constexpr std::int64_t size = (std::int64_t{1} << 31) + 5;
  const bk::vector<std::uint8_t> keys{s, size, 7};
  bk::vector<std::uint8_t> key{s, 1};
  bk::vector<std::int64_t> length{s, 1};
  CHECK(bk::run_length_encode(s, keys, bk::into(key, length)).get() == 1);
  CHECK(key.get(s, 0) == 7);
  CHECK(length.get(s, 0) == 2'147'483'653);
}
