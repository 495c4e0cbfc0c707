// What the calls must not touch, and what they must refuse.
#include <array>

#include "folds.hpp"

namespace {

using narrow_types = bt::type_list<std::uint8_t, std::uint16_t, int>;

/// A range that starts `offset` elements into a buffer of random values.
template <class T>
class fenced {
 public:
  fenced(const bk::stream& s, std::size_t offset, std::size_t size)
      : stream_{s},
        all_{bt::uniform<T>(s, offset + size + 100, offset)},
        expected_{all_.to_host(s)},
        offset_{offset},
        range{all_.slice(offset, size)} {}

  /// The range starts with `written`, and all else is as it was.
  void check(const bk::vector<T>& written) {
    std::ranges::copy(written.to_host(stream_), expected_.begin() + offset_);
    REQUIRE_THAT(all_, bt::equals(stream_, expected_));
  }

 private:
  bk::stream stream_;
  bk::vector<T> all_;
  std::vector<T> expected_;
  std::size_t offset_;

 public:
  const bk::span<T> range;
};

}  // namespace

BYKEY_TEST_LIST("ranges may start anywhere, and nothing outside them is touched", "[bounds]",
                narrow_types) {
  using T = TestType;
  const bk::stream s = BYKEY_STREAM();
  const std::size_t size = GENERATE(3, 9'001);
  for (std::size_t offset = 1; offset <= 15; ++offset) {
    CAPTURE(size, offset);
    const auto all_keys = bt::runs<T>(s, size + offset, 1, 1, 5);
    const auto all_values = bt::uniform<T>(s, size + offset, 2);
    const auto keys = all_keys.slice(offset, size);
    const auto values = all_values.slice(offset, size);
    if (offset % 7 == 1) check_folds(s, keys, values, T{1}, bk::plus{});
    auto aligned_keys = bk::copy(s, keys);
    auto aligned_values = bk::copy(s, values);

    fenced<T> alike{s, offset, size};
    fenced<T> unlike{s, 16 - offset, size};
    for (fenced<T>* output : {&alike, &unlike}) {
      bk::inclusive_scan(s, values, bk::into(output->range));
      output->check(bk::inclusive_scan(s, aligned_values));
    }
    bk::reduce_by_key(s, keys, values, bk::into(alike.range, unlike.range));
    const auto [run_keys, sums] = bk::reduce_by_key(s, aligned_keys, aligned_values);
    alike.check(run_keys);
    unlike.check(sums);

    const auto flags = bt::uniform<bk::flag>(s, size + offset, 3, 0, 1);
    bk::copy_if(s, values, flags.slice(offset, size), bk::into(unlike.range));
    unlike.check(bk::copy_if(s, aligned_values, bk::copy(s, flags.slice(offset, size))));

    bk::copy(s, keys, bk::into(alike.range));
    bk::copy(s, values, bk::into(unlike.range));
    bk::sort_by_key(s, alike.range, unlike.range);
    bk::sort_by_key(s, aligned_keys, aligned_values);
    alike.check(aligned_keys);
    unlike.check(aligned_values);
  }
}

TEST_CASE("an index out of range moves nothing and is thrown later", "[bounds]") {
  const bk::stream s = BYKEY_STREAM();
  const std::int64_t bad = GENERATE(as<std::int64_t>{}, -1, 3, INT64_MIN, INT64_MAX);
  const bk::vector<std::int64_t> indices{s, {2, bad, 0}};
  const bk::vector<int> values{s, {10, 20, 30}};
  bk::vector<int> output{s, 5};
  bk::gather(s, values, indices, bk::into(output.slice(1, 3)));
  CHECK_REFUSED(s.wait(), "gather: an index is out of range (" + std::to_string(bad));
  CHECK_THAT(output, bt::equals(s, {0, 30, 0, 10, 0}));

  bk::fill(s, output, 0);
  bk::scatter(s, values, indices, bk::into(output.slice(1, 3)),
              GENERATE(bk::duplicates::ordered, bk::duplicates::any));
  CHECK_REFUSED(s.wait(), "scatter: an index is out of range");
  CHECK_THAT(output, bt::equals(s, {0, 30, 0, 10, 0}));
}

TEST_CASE("a bad offset writes nothing outside and is thrown later", "[bounds]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::constant ones{1, 100'000};
  auto offsets = bt::sequence<std::int64_t>(s, 101, 0, 1'000);
  const auto [index, bad] = GENERATE(table<std::size_t, std::int64_t>({{0, -1},
                                                                       {0, 99'999},
                                                                       {50, INT64_MIN},
                                                                       {50, 3},
                                                                       {50, 99'000},
                                                                       {50, INT64_MAX},
                                                                       {100, 100'001}}));
  offsets.set(s, index, bad);
  bk::vector<int> output{s, 102, -1};
  bk::segmented_reduce(s, ones, offsets, bk::into(output.slice(1, 100)));
  CHECK_REFUSED(s.wait(), "segmented_reduce: an offset is out of order or past the values");
  CHECK(output.get(s, 0) == -1);
  CHECK(output.get(s, 101) == -1);
}

TEST_CASE("copy_if fills a short output and then throws", "[bounds]") {
  const bk::stream s = BYKEY_STREAM();
  bk::vector<int> output{s, 3};
  const auto count = bk::copy_if(s, bk::counting{5, 9'000}, bk::vector<bool>{s, 9'000, true},
                                 bk::into(output.slice(0, 2)));
  CHECK_REFUSED(count.get(), "(9000, but the limit is 2)");
  CHECK_THAT(output, bt::equals(s, {5, 6, 0}));
}

TEST_CASE("bad arguments are refused before anything changes", "[bounds]") {
  const bk::stream s = BYKEY_STREAM();
  bk::vector<int> a{s, {3, 1, 2, 0}}, b{s, 4, 1}, c{s, 4, 2}, d{s, 4, 3}, three{s, 3};
  bk::vector<float> floats{s, 4};
  const auto front = a.slice(0, 3), back = a.slice(1, 3);

  CHECK_REFUSED(bk::reduce_by_key(s, a, three), "reduce_by_key: values has 3 rows, but keys has 4");
  CHECK_REFUSED(bk::inclusive_scan_by_key(s, a, three), "values has 3 rows, but keys has 4");
  CHECK_REFUSED(bk::sort_by_key(s, a, three), "sort_by_key: values has 3 rows, but keys has 4");
  CHECK_REFUSED(bk::scatter(s, three, a, bk::into(b)), "values has 3 rows, but indices has 4");
  CHECK_REFUSED(bk::copy_if(s, a, bk::vector<bool>{s, 3}), "values has 4 rows, but flags has 3");
  CHECK_REFUSED(bk::transform(s, a, three, bk::plus{}), "right has 3 rows, but left has 4");

  CHECK_REFUSED(bk::inclusive_scan(s, a, bk::into(three)), "output has 3 rows, but needs 4");
  CHECK_REFUSED(bk::argsort(s, a, bk::into(three)), "indices has 3 rows, but needs 4");
  CHECK_REFUSED(bk::lower_bound(s, a, b, bk::into(three)), "indices has 3 rows, but needs 4");
  CHECK_REFUSED(bk::gather(s, b, a, bk::into(three)), "output has 3 rows, but needs 4");
  CHECK_REFUSED(bk::copy(s, a, bk::into(three)), "output has 3 rows, but needs 4");
  CHECK_REFUSED(bk::segmented_reduce(s, a, b, bk::into(c.slice(0, 2))), "has 2 rows, but needs 3");
  CHECK_REFUSED(bk::reduce(s, a, bk::into(c.slice(0, 0))), "has 0 rows, but needs 1");

  CHECK_REFUSED(bk::inclusive_scan(s, front, bk::into(back)), "overlaps values");
  CHECK_REFUSED(bk::inclusive_scan_by_key(s, a, b, bk::into(a)), "overlaps keys");
  CHECK_REFUSED(bk::reduce_by_key(s, a, b, bk::into(a, c)), "overlaps keys");
  CHECK_REFUSED(bk::reduce_by_key(s, a, b, bk::into(c, b)), "overlaps values");
  CHECK_REFUSED(bk::unique_by_key(s, a, b, bk::into(d, d)), "overlaps run_values");
  CHECK_REFUSED(bk::sort_by_key(s, front, back), "overlaps keys");
  CHECK_REFUSED(bk::argsort(s, a, bk::into(a)), "overlaps keys");
  CHECK_REFUSED(bk::gather(s, a, b, bk::into(a)), "overlaps values");
  CHECK_REFUSED(bk::scatter(s, b, a, bk::into(a)), "overlaps indices");
  CHECK_REFUSED(bk::copy(s, front, bk::into(back)), "overlaps values");
  CHECK_REFUSED(bk::transform(s, three, front, bk::into(back), bk::plus{}), "overlaps right");

  const bk::mutable_column opaque{a.data(), 4, {bk::element_type::opaque, 4}, s.device()};
  CHECK_REFUSED(bk::inclusive_scan(s, a, floats), "output has type float32, not int32");
  CHECK_REFUSED(bk::exclusive_scan(s, a, b, c), "initial has 4 rows, not 1");
  CHECK_REFUSED(bk::inclusive_scan(s, opaque, opaque), "values has type bytes[4], not numbers");
  CHECK_REFUSED(bk::sort(s, opaque), "keys has type bytes[4], not numbers");
  CHECK_REFUSED(bk::iota(s, opaque), "type is bytes[4]");
  CHECK_REFUSED(bk::gather(s, a, floats), "indices has type float32");
  const bk::column huge{a.data(), std::size_t{1} << 31, {bk::element_type::int8}, s.device()};
  CHECK_REFUSED(bk::run_length_encode(s, huge, b, c), "int32, which cannot hold 2147483648");

  CHECK_THAT(a, bt::equals(s, {3, 1, 2, 0}));
  CHECK_THAT(three, bt::equals(s, {0, 0, 0}));
}

TEST_CASE("host memory is refused on a GPU stream", "[bounds]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  std::vector<int> host{2, 1};
  CHECK_REFUSED(bk::inclusive_scan(s, host), "values is on cpu");
  CHECK_REFUSED(bk::sort(s, host), "keys is on cpu");
  CHECK_REFUSED(bk::fill(s, host, 0), "output is on cpu");
  CHECK_REFUSED((bk::vector<int>{s, 1}.get(bk::stream{bk::device::cpu()}, 0)),
                "the stream is on cpu");
}
