// Integers of 1 and 2 bytes with no values need not move: their counts say what to write.
#include <algorithm>
#include <numeric>
#include <utility>

#include "core/ordered_kernels.hpp"
#include "cpu/scan_memory.hpp"
#include "cpu/sort_keys.hpp"

namespace bykey::detail::cpu {
namespace {

/// Counting pays from this many rows for each possible key, and a thread from four times as many.
constexpr std::size_t rows_a_key = 2;
constexpr std::size_t fewest_shared_rows = 1 << 16;

/// Writes `count` times `key` and returns their end. Most runs are short, so it writes on past
/// them, up to `limit`, rather than branch on their length.
template <class Word>
Word* write_run(Word key, std::size_t count, Word* to, const Word* limit) {
  constexpr std::size_t short_run = 16;
  if (count <= short_run && std::cmp_greater_equal(limit - to, short_run)) {
    for (std::size_t i = 0; i < short_run; ++i) store_as(to + i, key);
  } else {
    for (std::size_t i = 0; i < count; ++i) store_as(to + i, key);
  }
  return to + count;
}

template <class Word>
bool sort_words(const stream& s, const sort_job& job) {
  constexpr std::size_t all_keys = std::size_t{1} << (8 * sizeof(Word));
  if (job.rows < rows_a_key * all_keys || job.rows > UINT32_MAX) return false;
  const std::size_t pieces = std::clamp<std::size_t>(
      job.rows / std::max(4 * rows_a_key * all_keys, fewest_shared_rows), 1, cpu_threads());
  scan_scratch scratch{s, pieces * all_keys * sizeof(std::uint32_t)};
  auto* const counts = reinterpret_cast<std::uint32_t*>(scratch.data());
  const auto flip = static_cast<Word>(job.format.flip);

  parallel_tasks(
      pieces, [=, rows = job.rows, keys = static_cast<const Word*>(job.keys)](std::size_t piece) {
        std::uint32_t* const mine = counts + piece * all_keys;
        std::fill_n(mine, all_keys, 0);
        const Word* const end = keys + rows * (piece + 1) / pieces;
#pragma GCC unroll 4
        for (const Word* key = keys + rows * piece / pieces; key != end; ++key)
          ++mine[load_as<Word>(key) ^ flip];
      });
  for (std::size_t piece = 1; piece < pieces; ++piece) {
    std::transform(counts, counts + all_keys, counts + piece * all_keys, counts, std::plus{});
  }
  parallel_tasks(pieces, [=, sorted = static_cast<Word*>(job.sorted_keys)](std::size_t piece) {
    const std::size_t first = all_keys * piece / pieces, end = all_keys * (piece + 1) / pieces;
    Word* to = sorted + std::reduce(counts, counts + first);
    const Word* const limit = to + std::reduce(counts + first, counts + end);
    for (std::size_t rank = first; rank < end; ++rank) {
      to = write_run(static_cast<Word>(rank ^ flip), counts[rank], to, limit);
    }
  });
  return true;
}

}  // namespace

bool sort_by_counting(const stream& s, const sort_job& job) {
  if (job.value_bytes > 0 || job.format.infinity != 0) return false;
  if (job.format.bytes == 1) return sort_words<std::uint8_t>(s, job);
  return job.format.bytes == 2 && sort_words<std::uint16_t>(s, job);
}

}  // namespace bykey::detail::cpu
