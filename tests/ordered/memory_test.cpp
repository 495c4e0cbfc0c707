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
  const auto values = bk::copy(s, bk::counting{0, rows});
  bk::scatter(s.with_memory(memory), values, indices, bk::into(output));
  CHECK_THAT(output, bt::equals(s, expected));
}

TEST_CASE("sorts run in windows where memory is short", "[memory]") {
  const bk::stream plain = BYKEY_STREAM();
  constexpr std::size_t size = 60'007;
  const auto check = [&]<class Key>(const bk::vector<Key>& keys) {
    const auto order = GENERATE(bk::sort_order::ascending, bk::sort_order::descending);
    const std::size_t bytes = size * (sizeof(Key) + sizeof(std::int64_t));
    bt::limited_memory memory{bytes * GENERATE(9, 2) / 10};
    memory.fail_allocation(GENERATE(0, 11));
    const bk::stream s = plain.with_memory(memory);
    const std::vector<Key> host = keys.to_host(plain);
    std::vector<std::int64_t> expected(size);
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(expected, [&](std::int64_t a, std::int64_t b) {
      return order == bk::sort_order::ascending ? host[a] < host[b] : host[b] < host[a];
    });

    bk::vector<std::int64_t> numbers{plain, size};
    bk::argsort(s, keys, bk::into(numbers), order);
    CHECK_THAT(numbers, bt::equals(s, expected));
    auto sorted = bk::copy(plain, keys);
    bk::iota(plain, numbers);
    bk::sort_by_key(s, sorted, numbers, order);
    CHECK_THAT(numbers, bt::equals(s, expected));
    CHECK_THAT(sorted, bt::equals(s, bk::gather(plain, keys, numbers).to_host(plain)));
  };
  SECTION("one word") { check(bt::sampled<std::int32_t>(plain, size, 1, 5'000)); }
  SECTION("rows") { check(bt::sampled<std::array<std::int64_t, 3>>(plain, size, 1, 5'000)); }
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
