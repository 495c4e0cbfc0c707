#include "core/distinct_count.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include <bykey/core/key_order.hpp>
#include <bykey/cpu/parallel.hpp>

#include "cpu/each_cell.hpp"
#include "cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/distinct_count.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

namespace bykey::detail::cpu {
/// Hashes those of the rows that count, whatever their type, and returns their number. It gains
/// nothing from vector instructions, so one copy serves all targets.
std::size_t hash_any_rows(const sketch_batch& batch, std::size_t first, std::size_t count,
                          std::uint64_t* hashes);
}  // namespace bykey::detail::cpu

HWY_BEFORE_NAMESPACE();
namespace bykey::detail::cpu::HWY_NAMESPACE {
namespace {

/// Hashing is a loop of its own, so that the compiler can give it vector instructions.
constexpr std::size_t chunk_rows = 256;

template <class Word>
void hash_words(const sketch_ref sketch, const std::byte* data, std::size_t count,
                std::uint64_t* HWY_RESTRICT hashes) {
  const auto* keys = reinterpret_cast<const Word*>(data);
  if (!is_floating(sketch.element)) {
    for (std::size_t i = 0; i < count; ++i) hashes[i] = mix(sketch.seed ^ keys[i]);
    return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    hashes[i] = mix(sketch.seed ^
                    canonical_bits<std::common_type_t<Word, unsigned>>(keys[i], sketch.element));
  }
}

/// `hash_cell`, with the words read in a way that suits their width.
[[gnu::flatten]] bool hash_wide_keys(field keys, std::size_t count, std::uint64_t seed,
                                     std::uint64_t* HWY_RESTRICT hashes) {
  return hash_wide_cells(keys, count, hashes, [seed](std::uint32_t bytes, const auto& word_at) {
    std::uint64_t hash = seed;
    for (std::uint32_t word = 0; 8 * word < bytes; ++word) hash = mix(hash ^ word_at(word));
    return hash;
  });
}

/// Returns how many of the rows count.
std::size_t hash_chunk(const sketch_batch batch, std::size_t first, std::size_t count,
                       std::uint64_t* hashes) {
  const auto hash_as = [&]<class Word>(Word) {
    if (!batch.is_array_of<Word>()) return false;
    count = rows_that_count(batch.keys.from(first), count);
    hash_words<Word>(batch.sketch, batch.keys[first].data, count, hashes);
    return true;
  };
  if (visit_word(batch.keys.bytes, hash_as)) return count;
  const bool is_plain =
      batch.mask == nullptr && batch.skip == nullptr && !is_floating(batch.sketch.element);
  if (is_plain && hash_wide_keys(batch.keys.from(first), count, batch.sketch.seed, hashes))
    return count;
  return hash_any_rows(batch, first, count, hashes);
}

void add_rows(const sketch_batch& batch, std::size_t begin, std::size_t end,
              std::uint32_t* registers) {
  const unsigned precision = batch.sketch.precision;
  std::uint64_t hashes[chunk_rows];
  for (std::size_t first = begin; first < end; first += chunk_rows) {
    const std::size_t count = hash_chunk(batch, first, std::min(chunk_rows, end - first), hashes);
    for (std::size_t i = 0; i < count; ++i) {
      const auto [index, rank] = update_for(hashes[i], precision);
      registers[index] = std::max(registers[index], rank);
    }
  }
}

/// Counting each rank by itself, in vectors of bytes, beats adding one to a count for each
/// register.
void count_ranks(const sketch_ref& sketch, rank_counts& with_rank) {
  namespace hn = hwy::HWY_NAMESPACE;
  constexpr std::size_t block = 512;
  const hn::CappedTag<std::uint8_t, 64> d;
  with_rank = {};
  std::uint32_t used = 0;
  for (std::size_t first = 0; first < sketch.size(); first += block) {
    alignas(64) std::uint8_t ranks[block] = {};
    const std::uint32_t* registers = sketch.registers + first;
    std::uint8_t highest = 0;
    for (std::size_t i = 0; i < std::min<std::size_t>(block, sketch.size()); ++i) {
      ranks[i] = static_cast<std::uint8_t>(registers[i]);
      highest = std::max(highest, ranks[i]);
    }
    for (std::uint8_t rank = 1; rank <= highest; ++rank) {
      std::uint32_t count = 0;
      for (std::size_t i = 0; i < block; i += hn::Lanes(d)) {
        count += hn::CountTrue(d, hn::Eq(hn::Load(d, ranks + i), hn::Set(d, rank)));
      }
      with_rank.at(rank) += count;
      used += count;
    }
  }
  with_rank[0] = sketch.size() - used;
}

}  // namespace
}  // namespace bykey::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bykey::detail::cpu {
namespace {

HWY_EXPORT(add_rows);
HWY_EXPORT(count_ranks);

}  // namespace

std::size_t hash_any_rows(const sketch_batch& batch, std::size_t first, std::size_t count,
                          std::uint64_t* hashes) {
  each_cell(
      batch.keys.from(first), count,
      [hashes, sketch = batch.sketch](std::size_t i, cell key) { hashes[i] = sketch.hash(key); });
  if (batch.mask == nullptr && batch.skip == nullptr) return count;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < count; ++i) {
    hashes[kept] = hashes[i];
    kept += batch.wants(first + i);
  }
  return kept;
}

void add_to_sketch(const sketch_batch& batch) {
  const auto add = HWY_DYNAMIC_DISPATCH(add_rows);
  // A task is long enough that merging its own sketch costs little.
  const std::size_t grain = 4 * std::max<std::size_t>(batch.sketch.size(), 1 << 15);
  if (batch.count <= grain || cpu_threads() == 1) {
    return add(batch, 0, batch.count, batch.sketch.registers);
  }
  std::mutex mutex;
  const std::size_t share = batch.count / (4 * cpu_threads());
  parallel_ranges(batch.count, std::max(grain, share), [&](std::size_t begin, std::size_t end) {
    std::vector<std::uint32_t> mine(batch.sketch.size());
    add(batch, begin, end, mine.data());
    const std::scoped_lock lock{mutex};
    merge_sketch(batch.sketch, mine.data());
  });
}

void count_ranks(const sketch_ref& sketch, rank_counts* with_rank) {
  HWY_DYNAMIC_DISPATCH(count_ranks)(sketch, *with_rank);
}

void merge_sketch(const sketch_ref& sketch, const std::uint32_t* others) {
  std::transform(others, others + sketch.size(), sketch.registers, sketch.registers,
                 [](std::uint32_t a, std::uint32_t b) { return std::max(a, b); });
}

}  // namespace bykey::detail::cpu
#endif
