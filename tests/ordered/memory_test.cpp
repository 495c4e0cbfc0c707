// The calls on ordered data where memory is short.
#include "reference.hpp"

namespace {

constexpr std::size_t rows = 300'000;

}  // namespace

TEST_CASE("a scatter runs in slices where memory is short", "[memory]") {
  const bk::stream s = BYKEY_STREAM();
  const thread_count cap{64};
  const auto indices = bt::uniform<int>(s, rows, 1, 0, 99'999);
  std::vector<int> expected(100'000);
  int row = 0;
  for (const int index : indices.to_host(s)) expected[index] = row++;

  // No limit, then room for half of the rows and for a few; each allocation fails in turn as well.
  bt::limited_memory memory{GENERATE(as<std::size_t>{}, SIZE_MAX, 10 * rows, rows / 4)};
  memory.fail_allocation(GENERATE(0, 1, 2, 3, 4, 5, 6, 7, 8));
  bk::vector<int> output{s, expected.size()};
  bk::scatter(s.with_memory(memory), bk::counting{0, rows}, indices, bk::into(output));
  CHECK_THAT(output, bt::equals(s, expected));
}

TEST_CASE("a small result needs no room for every row", "[memory]") {
  const bk::stream plain = BYKEY_STREAM();
  bk::vector<int> keys{plain, 4 * rows, 7};
  keys.set(plain, rows, 8);
  bk::vector<bool> flags{plain, keys.size()};
  flags.set(plain, rows, true);
  const thread_count cap{2};
  bt::limited_memory memory{1 << 20};
  const bk::stream s = plain.with_memory(memory);

  const auto [run_keys, lengths] = bk::run_length_encode(s, keys);
  CHECK_THAT(run_keys, bt::equals(s, {7, 8, 7}));
  CHECK_THAT(lengths, bt::equals(s, {rows, std::size_t{1}, 3 * rows - 1}));
  CHECK_THAT(bk::reduce_by_key(s, keys, keys, bk::maximum{}).second, bt::equals(s, {7, 8, 7}));
  CHECK_THAT(bk::unique_by_key(s, keys, bk::counting{0, keys.size()}).second,
             bt::equals(s, {std::size_t{0}, rows, rows + 1}));
  CHECK_THAT(bk::copy_if(s, keys, flags), bt::equals(s, {8}));

  bk::iota(plain, keys);
  CHECK_THROWS_AS(bk::run_length_encode(s, keys), bk::out_of_memory);
  CHECK_NOTHROW(s.wait());
}
