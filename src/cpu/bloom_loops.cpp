#include "cpu/bloom_loops.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/each_cell.hpp"
#include "cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/bloom_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bykey::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Keys are hashed a chunk at a time, in a loop that the compiler can give vector instructions.
/// The blocks of one chunk are on their way from memory while the chunk before it is worked on.
constexpr std::size_t chunk_rows = 64;
/// A smaller filter stays in the L2 cache, where prefetching only costs instructions.
constexpr std::size_t fewest_prefetched_blocks = (512 << 10) / bloom_block_bytes;

alignas(bloom_block_bytes) constexpr auto salts = [] {
  std::array<std::uint32_t, bloom_block_words> all{};
  for (unsigned word = 0; word < all.size(); ++word) all[word] = bloom_salt(word);
  return all;
}();

constexpr hn::CappedTag<std::uint32_t, bloom_block_words> tag;

/// The bits of a hash in a vector of words from number `first` on.
HWY_INLINE auto bits_of(std::uint64_t hash, std::size_t first) {
  const auto low = hn::Set(tag, static_cast<std::uint32_t>(hash));
  return hn::Shl(hn::Set(tag, 1), hn::ShiftRight<27>(hn::Mul(low, hn::Load(tag, &salts[first]))));
}

/// Narrow integers are hashed as 32 bits.
template <class Integer>
void hash_words(const bloom_batch& batch, std::uint64_t* HWY_RESTRICT hashes) {
  using word = std::common_type_t<Integer, std::uint32_t>;
  const auto* keys = reinterpret_cast<const Integer*>(batch.keys.data);
  for (std::size_t i = 0, count = batch.count; i < count; ++i) {
    hashes[i] = xxh64_of_word(static_cast<word>(keys[i]), sizeof(word));
  }
}

[[gnu::flatten]] HWY_NOINLINE bool hash_wide_keys(const bloom_batch& batch,
                                                  std::uint64_t* HWY_RESTRICT hashes) {
  return hash_wide_cells(
      batch.keys, batch.count, hashes,
      [](std::uint32_t bytes, const auto& word_at) { return xxh64(bytes, word_at); });
}

HWY_INLINE std::size_t hash_all(const bloom_batch& batch, std::uint64_t* HWY_RESTRICT hashes) {
  const row_type key = batch.filter.key;
  if (batch.has_plain<std::uint64_t>()) {
    hash_words<std::uint64_t>(batch, hashes);
  } else if (batch.has_plain<std::uint32_t>()) {
    hash_words<std::uint32_t>(batch, hashes);
  } else if (key == row_type_of<std::int16_t>) {
    hash_words<std::int16_t>(batch, hashes);
  } else if (key == row_type_of<std::uint16_t>) {
    hash_words<std::uint16_t>(batch, hashes);
  } else if (key == row_type_of<std::int8_t>) {
    hash_words<std::int8_t>(batch, hashes);
  } else if (key == row_type_of<std::uint8_t>) {
    hash_words<std::uint8_t>(batch, hashes);
  } else if (is_floating(key.element) || !hash_wide_keys(batch, hashes)) {
    hash_any_keys(batch, hashes);
  }
  return batch.count;
}

HWY_INLINE std::size_t hash_wanted(const bloom_batch& batch, std::uint64_t* HWY_RESTRICT hashes) {
  if (batch.mask == nullptr)
    return hash_all(batch.slice(0, rows_that_count(batch.keys, batch.count)), hashes);
  hash_all(batch, hashes);
  std::size_t kept = 0;
  for (std::size_t i = 0; i < batch.count; ++i) {
    hashes[kept] = hashes[i];
    kept += batch.wants(i);
  }
  return kept;
}

/// Calls `visit(position, hash, block)` for each hash. `fill(first, hashes)` writes the hashes of
/// the chunk that starts at `first`, and returns their number.
template <class Fill, class Visit>
HWY_INLINE void for_each_block(const bloom_ref filter, std::size_t count, const Fill& fill,
                               const Visit visit) {
  const auto block = [&](std::uint64_t hash) { return filter.block(filter.block_of(hash)); };
  const bool prefetches = filter.blocks >= fewest_prefetched_blocks;
  alignas(64) std::uint64_t chunks[2][chunk_rows];
  std::uint64_t* current = chunks[0];
  std::uint64_t* next = chunks[1];
  std::size_t size = 0;
  for (std::size_t first = 0; first < count + chunk_rows; first += chunk_rows) {
    const std::size_t next_size = first < count ? fill(first, next) : 0;
    const std::size_t ahead = prefetches ? next_size : 0;
    const auto visit_at = [&](std::size_t i) HWY_ATTR {
      visit(first - chunk_rows + i, current[i], block(current[i]));
    };
    const std::size_t both = std::min(size, ahead);
    for (std::size_t i = 0; i < both; ++i) {
      prefetch(block(next[i]));
      visit_at(i);
    }
    for (std::size_t i = both; i < ahead; ++i) prefetch(block(next[i]));
    for (std::size_t i = both; i < size; ++i) visit_at(i);
    std::swap(current, next);
    size = next_size;
  }
}

struct set_bits {
  HWY_INLINE void operator()(std::size_t, std::uint64_t hash, std::uint32_t* block) const {
    for (std::size_t word = 0; word < bloom_block_words; word += hn::Lanes(tag)) {
      hn::Store(hn::Or(hn::Load(tag, block + word), bits_of(hash, word)), tag, block + word);
    }
  }
};

struct test_bits {
  HWY_INLINE void operator()(std::size_t row, std::uint64_t hash, std::uint32_t* block) const {
    auto missing = hn::Zero(tag);
    for (std::size_t word = 0; word < bloom_block_words; word += hn::Lanes(tag)) {
      missing = hn::Or(missing, hn::AndNot(hn::Load(tag, block + word), bits_of(hash, word)));
    }
    found[row] = hn::AllTrue(tag, hn::Eq(missing, hn::Zero(tag)));
  }
  flag* found;
};

void add_hashes(const bloom_ref& filter, const std::uint64_t* hashes, std::size_t count) {
  const auto fill = [=](std::size_t first, std::uint64_t* chunk) {
    const std::size_t size = std::min(chunk_rows, count - first);
    std::copy_n(hashes + first, size, chunk);
    return size;
  };
  for_each_block(filter, count, fill, set_bits{});
}

void add(const bloom_batch& batch) {
  const auto fill = [batch](std::size_t first, std::uint64_t* chunk)
                        HWY_ATTR { return hash_wanted(batch.slice(first, chunk_rows), chunk); };
  for_each_block(batch.filter, batch.count, fill, set_bits{});
}

void contains(const bloom_batch& batch) {
  const auto fill = [batch](std::size_t first, std::uint64_t* chunk)
                        HWY_ATTR { return hash_all(batch.slice(first, chunk_rows), chunk); };
  for_each_block(batch.filter, batch.count, fill, test_bits{batch.found});
  if (!batch.revises_hits()) return;
  for (std::size_t row = 0; row < batch.count; ++row) {
    batch.found[row] = batch.answer(row, batch.found[row] != 0);
  }
}

std::size_t hash(const bloom_batch& batch, std::uint64_t* hashes) {
  return hash_wanted(batch, hashes);
}

void select_bloom_loops(bloom_loops* loops) { *loops = {hash, add_hashes, add, contains}; }

}  // namespace
}  // namespace bykey::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bykey::detail::cpu {
namespace {

HWY_EXPORT(select_bloom_loops);

}  // namespace

const bloom_loops& best_bloom_loops() {
  static const bloom_loops loops = [] {
    bloom_loops best{};
    HWY_DYNAMIC_DISPATCH(select_bloom_loops)(&best);
    return best;
  }();
  return loops;
}

}  // namespace bykey::detail::cpu
#endif
