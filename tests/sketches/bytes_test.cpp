// The stored forms, and their readers under damaged input.
#include <random>

#include "support.hpp"

namespace {

using int_filter = bk::bloom_filter<int>;
using int_sketch = bk::hyperloglog<int>;
constexpr auto parquet = bk::bloom_format::parquet;

bytes bytes_of(std::initializer_list<int> values) {
  bytes all;
  for (const int value : values) all.push_back(static_cast<std::byte>(value));
  return all;
}

bytes changed(bytes stored, std::size_t at, int value) {
  stored.at(at) = static_cast<std::byte>(value);
  return stored;
}

bytes resized(bytes stored, std::size_t size) {
  stored.resize(size);
  return stored;
}

/// Gives a stored sketch a checksum that fits.
bytes sealed(bytes stored) {
  if (stored.size() < 8) return stored;
  const std::uint64_t checksum = xxh64_of(std::span{stored}.first(stored.size() - 8));
  std::memcpy(&stored[stored.size() - 8], &checksum, 8);
  return stored;
}

/// One to three random edits, mostly of the header.
bytes mutated(bytes stored, std::mt19937_64& random) {
  for (std::size_t edits = 1 + random() % 3; edits > 0 && !stored.empty(); --edits) {
    const std::size_t at = random() % std::min<std::size_t>(stored.size(), 8 << random() % 6);
    const auto value = static_cast<std::byte>(random() >> random() % 64);
    switch (random() % 8) {
      case 0: stored.resize(random() % (2 * stored.size())); break;
      case 1: stored.insert(stored.begin() + at, value); break;
      case 2: stored.erase(stored.begin() + at); break;
      case 3: stored[at] ^= std::byte{1} << random() % 8; break;
      default: stored[at] = value;
    }
  }
  // A copy has no spare capacity, so a sanitizer sees any read past the end.
  return {stored.begin(), stored.end()};
}

/// Each mutation is either refused, or loaded and then passes `load`'s own checks.
template <class Load>
void fuzz(const bytes& sound, std::uint64_t seed, const Load& load) {
  std::mt19937_64 random{seed};
  int refused = 0;
  constexpr int rounds = 5000;
  for (int round = 0; round < rounds; ++round) {
    try {
      load(mutated(sound, random));
    } catch (const bk::invalid_argument&) {
      ++refused;
    }
  }
  CHECK(refused > rounds / 10);
  CHECK(refused < rounds);
}

}  // namespace

TEST_CASE("a filter goes to bytes and back", "[bloom]") {
  const bk::stream s = BYKEY_STREAM();
  const auto keys = sequence<int>(s, 500);
  int_filter filter{s, 1024};
  filter.add(s, keys);
  const bytes bitset = filter.to_bytes(s);
  const bytes stored = filter.to_bytes(s, parquet);
  CHECK((resized(stored, 16) ==
         bytes_of({0x15, 0x80, 0x10, 0x1c, 0x1c, 0, 0, 0x1c, 0x1c, 0, 0, 0x1c, 0x1c, 0, 0, 0})));
  CHECK((int_filter::from_bytes(s, stored, parquet).to_bytes(s) == bitset));
  CHECK(count_set(s, int_filter::from_bytes(s, bitset).contains(s, keys)) == keys.size());

  const auto refuses = [&](const bytes& data, const char* cause) {
    CHECK_THROWS_WITH(int_filter::from_bytes(s, data, parquet), ContainsSubstring(cause));
  };
  for (const std::size_t size : {0, 2, 15, 16, 1008, 1039}) {
    refuses(resized(stored, size), "truncated");
  }
  refuses(resized(stored, 1072), "too long");
  refuses(changed(stored, 4, 0x2c), "the algorithm BLOCK");
  refuses(changed(stored, 8, 0x2c), "the hash XXHASH");
  refuses(changed(stored, 12, 0x2c), "the compression UNCOMPRESSED");
  refuses(changed(stored, 1, 0x81), "gives -1025 bytes");
  refuses(bytes_of({0x15, 0xff, 0xff, 0xff, 0xff, 0xff, 1}), "more than 32 bits");
  refuses(resized(changed(stored, 1, 0x82), 1041), "multiple of 32");
  CHECK_THROWS_WITH(int_filter::from_bytes(s, stored), ContainsSubstring("1040 bytes"));
  CHECK_THROWS_WITH(int_filter::from_bytes(s, {}), ContainsSubstring("0 bytes"));
}

TEST_CASE("a sketch goes to bytes and back", "[hyperloglog]") {
  const bk::stream s = BYKEY_STREAM();
  int_sketch sketch{s, 4, 7};
  sketch.add(s, sequence<int>(s, 1000));
  const bytes stored = sketch.to_bytes(s);
  // Any change to these needs a new version of the format.
  CHECK(
      (resized(stored, 16) == bytes_of({'b', 'k', 'H', 'L', 1, 4, 4, 1, 7, 0, 0, 0, 0, 0, 0, 0})));
  CHECK(xxh64_of(stored) == 0x67f54e2c61031264);
  const int_sketch loaded = int_sketch::from_bytes(s, stored);
  CHECK(loaded.seed() == 7);
  CHECK(loaded.estimate(s).get() == sketch.estimate(s).get());
  CHECK((bk::any_hyperloglog::from_bytes(s, stored).to_bytes(s) == stored));

  const auto refuses = [&](const bytes& data, const char* cause) {
    CHECK_THROWS_WITH(int_sketch::from_bytes(s, data), ContainsSubstring(cause));
  };
  for (std::size_t size = 0; size < stored.size(); ++size) {
    refuses(resized(stored, size), "truncated");
  }
  refuses(resized(stored, stored.size() + 1), "too long");
  refuses(changed(stored, 0, 'x'), "not a bykey sketch");
  refuses(changed(stored, 4, 2), "format 2");
  refuses(changed(stored, 5, 64), "precision 64");
  refuses(changed(stored, 20, 0), "damaged");
  refuses(sealed(changed(stored, 6, 16)), "unknown element type");
  refuses(sealed(changed(stored, 7, 3)), "int32[3], not int32");
  refuses(sealed(changed(stored, 20, 62)), "holds 62");
}

TEST_CASE("the reader of filters survives fuzzing", "[bloom]") {
  const bk::stream s{bk::device::cpu()};
  fuzz(int_filter{s, 96}.to_bytes(s, parquet), BYKEY_SEED(2), [&](const bytes& data) {
    const bytes bitset = int_filter::from_bytes(s, data, parquet).to_bytes(s);
    REQUIRE(std::ranges::equal(bitset, std::span{data}.last(bitset.size())));
  });
}

TEST_CASE("the reader of sketches survives fuzzing", "[hyperloglog]") {
  const bk::stream s{bk::device::cpu()};
  int_sketch sketch{s, 5};
  sketch.add(s, sequence<int>(s, 40));
  // Without a fitting checksum, few mutations would reach the later checks.
  fuzz(sketch.to_bytes(s), BYKEY_SEED(2), [&](const bytes& data) {
    const auto loaded = bk::any_hyperloglog::from_bytes(s, sealed(data));
    REQUIRE((loaded.to_bytes(s) == sealed(data)));
    REQUIRE(std::isfinite(loaded.estimate(s).get()));
  });
}
