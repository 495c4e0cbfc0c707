// Folding rows whose groups are known, on the GPU. Neighbouring threads take neighbouring cells, so
// a row of several values costs about as much as one. Words go straight to the totals, but for
// those of the groups that a block keeps in shared memory. If not all fit, the first group to come
// to a place keeps it, and frequent groups come early.
#include <bit>

#include "core/scratch.hpp"
#include "core/value_words.hpp"
#include "cuda/fold_tile.cuh"

namespace bykey::detail::gpu {
namespace {

constexpr unsigned threads = 1024;
constexpr unsigned items = 4;
constexpr std::uint32_t most_kept_words = 8192;
constexpr std::uint32_t vacant = ~0U;

struct kept_groups {
  /// For groups. If fewer than the groups, 0 or a power of two, and each then has a tag.
  std::uint32_t places;
  /// Of each word, so that threads seldom meet on one. A power of two.
  std::uint32_t copies;
  /// The rows of a block.
  std::uint32_t share;
  /// The groups of this launch.
  std::size_t first_group, group_count;
};

/// A cheap sign that many lanes have the same index.
__device__ bool lanes_meet(std::uint32_t index, unsigned distance, bool valid) {
  const std::uint32_t other = __shfl_sync(all_lanes, index, threadIdx.x + distance);
  return __any_sync(all_lanes, valid && other == index) != 0;
}

template <fold_op Op, bool Digits = false>
__global__ void __launch_bounds__(threads)
    fold_numbered_kernel(const __grid_constant__ numbered_fold job, kept_groups kept) {
  extern __shared__ uint4 dynamic_shared[];
  const std::uint32_t each = job.words_each();
  const std::uint32_t kept_words = kept.places * each;
  auto* words = reinterpret_cast<std::uint64_t*>(dynamic_shared);
  auto* tags = reinterpret_cast<std::uint32_t*>(words + kept_words * kept.copies);
  const bool tagged = kept.places < job.group_count;
  const unsigned place_bits = __ffs(kept.places) - 1;
  for (unsigned i = threadIdx.x; i < kept_words * kept.copies; i += threads) {
    words[i] = identity_of(Op);
  }
  for (unsigned i = threadIdx.x; tagged && i < kept.places; i += threads) tags[i] = vacant;
  wait_for_earlier_kernel();
  if (gridDim.x == 1 && job.first_row == 0) {
    for (std::size_t i = threadIdx.x; i < job.group_count * each; i += threads) {
      job.totals[i] = identity_of(Op);
    }
  }
  __syncthreads();

  const word_recipe& recipe = job.recipe;
  const std::uint32_t width = recipe.values.width;
  const std::size_t first = std::size_t{blockIdx.x} * kept.share;
  const auto count = static_cast<std::uint32_t>(min(std::size_t{kept.share}, job.count - first));
  const std::uint32_t row_step = threads / width;
  const std::uint32_t element_step = threads % width;
  std::uint32_t next_row = threadIdx.x / width;
  std::uint32_t next_element = threadIdx.x % width;
  while (__any_sync(all_lanes, next_row < count)) {
    std::uint32_t rows[items];
    std::uint32_t elements[items];
    std::size_t groups[items];
    std::uint64_t mine[items];
#pragma unroll
    for (unsigned j = 0; j < items; ++j) {
      rows[j] = next_row;
      elements[j] = next_element;
      next_element += element_step;
      next_row += row_step + (next_element >= width ? 1 : 0);
      next_element -= next_element >= width ? width : 0;
      const std::size_t at = first + min(rows[j], count - 1);
      groups[j] = job.groups[at];
      mine[j] = recipe.values.bits((job.first_row + at) * width + elements[j]);
    }
#pragma unroll
    for (unsigned j = 0; j < items; ++j) {
      if (groups[j] - kept.first_group >= kept.group_count) {
        groups[j] = kept.first_group;
        rows[j] = count;
      }
      const std::size_t cell = groups[j] * width + elements[j];
      mine[j] = Digits || Op == fold_op::add_real ? word_of(recipe.real(mine[j], cell))
                : Op == fold_op::add ? recipe.values.word(mine[j])
                                     : recipe.word(mine[j], job.first_row + first + rows[j], cell);
    }
#pragma unroll
    for (unsigned j = 0; j < items; ++j) {
      const bool counts = rows[j] < count && mine[j] != identity_of(Op);
      bool is_kept = counts && kept.places > 0;
      auto place = static_cast<std::uint32_t>(groups[j]);
      if (is_kept && tagged) {
        place &= kept.places - 1;
        const auto tag = static_cast<std::uint32_t>(groups[j] >> place_bits);
        std::uint32_t seen = atomic_load(tags + place);
        if (seen == vacant) seen = atomicCAS(tags + place, vacant, tag);
        is_kept = seen == vacant || seen == tag;
      }
      const std::size_t cell = groups[j] * width + elements[j];
      const std::uint32_t index =
          (place * kept.copies + (rows[j] & (kept.copies - 1))) * width + elements[j];
      const auto fold = [&](std::size_t total, std::uint32_t kept_word, std::uint64_t word) {
        if (is_kept) fold_in_shared(Op, words + kept_word, word);
        if (counts && !is_kept) fold_blindly(Op, job.totals + total, word);
      };
      // Lanes this far apart have one word if they have one group.
      const std::uint32_t distance = kept.copies * width;
      if constexpr (Digits) {
        recipe.format.split(real_of(mine[j]), cell, [&](unsigned digit, std::uint64_t word) {
          constexpr unsigned digits = fixed_point::digits;
          if (word != 0) fold(cell * digits + digit, index * digits + digit, word);
        });
      } else if (Op != fold_op::add && distance < 8 && lanes_meet(index, distance, is_kept)) {
        fold_as_warp(Op, words, index, mine[j], is_kept);
        if (counts && !is_kept) fold_blindly(Op, job.totals + cell, mine[j]);
      } else {
        fold(cell, index, mine[j]);
      }
    }
  }
  __syncthreads();

  for (unsigned i = threadIdx.x; i < kept_words; i += threads) {
    const std::uint32_t place = i / each;
    const std::uint32_t part = i % each;
    std::uint64_t total = identity_of(Op);
    for (unsigned j = 0; j < kept.copies; ++j) {
      const std::uint32_t copy = (j + place) & (kept.copies - 1);
      total = combine(Op, total, words[(place * kept.copies + copy) * each + part]);
    }
    if (total == identity_of(Op)) continue;
    const std::size_t group = tagged ? std::size_t{tags[place]} << place_bits | place : place;
    fold_blindly(Op, job.totals + group * each + part, total);
  }
}

/// Going through the rows a few times, each for the groups that fit the L2 cache, costs less than
/// missing it.
std::size_t passes_for(device where, const numbered_fold& job) {
  const std::size_t known = job.recipe.known != nullptr ? job.recipe.values.width : 0;
  const std::size_t bytes = job.group_count * (job.words_each() + known) * sizeof(std::uint64_t);
  const std::size_t passes = divide_up(bytes, attribute(where, cudaDevAttrL2CacheSize) * 4 / 5);
  const bool pays = job.scattered && passes <= 5 && job.count >= 4 * job.group_count;
  return pays && job.recipe.values.width == 1 ? passes : 1;
}

}  // namespace

void fold_numbered(const stream& s, const numbered_fold& job) {
  const std::size_t each = job.words_each();
  const std::size_t share =
      std::max(divide_up(job.count, attribute(s.device(), cudaDevAttrMultiProcessorCount)),
               divide_up(2 * threads, job.recipe.values.width));
  // A short share does not pay for clearing and reading many words.
  const std::size_t room = std::min<std::size_t>(most_kept_words, share * each) / each;
  const bool all_fit = job.group_count <= room;
  const std::size_t places = all_fit ? job.group_count : std::bit_floor(room);
  const std::size_t copies =
      all_fit ? std::min<std::size_t>(std::bit_floor(room / places), warp_size) : 1;
  const std::size_t bytes = places * (copies * each * sizeof(std::uint64_t) + (all_fit ? 0 : 4));
  const std::size_t blocks = divide_up(job.count, share);
  if (blocks > 1) job.clear(s);
  using enum fold_op;
  const fold_op op = job.recipe.op();
  const auto kernel = job.recipe.words_each() > 1 ? fold_numbered_kernel<add, true>
                      : op == add                 ? fold_numbered_kernel<add>
                      : op == least               ? fold_numbered_kernel<least>
                                                  : fold_numbered_kernel<add_real>;
  const std::size_t at_once = divide_up(job.group_count, passes_for(s.device(), job));
  for (std::size_t first = 0; first < job.group_count; first += at_once) {
    launch(s, early(blocks, threads, bytes), kernel, job,
           kept_groups{static_cast<std::uint32_t>(places), static_cast<std::uint32_t>(copies),
                       static_cast<std::uint32_t>(share), first, at_once});
  }
}

}  // namespace bykey::detail::gpu
