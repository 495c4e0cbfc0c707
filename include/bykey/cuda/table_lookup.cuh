// The direct lookup on the GPU, and the other kernels that take one thread a key.
#pragma once

#include <bykey/cuda/table_insert.cuh>

namespace bykey::detail::gpu {

inline constexpr unsigned lookup_threads = 256;

/// Reads `Count` cells as words; `row_of(j)` is the j-th one's row. The choice of width stands
/// outside the loops, so that all the loads are in flight together.
template <class Word, unsigned Count, class RowOf>
__device__ void load_column(Word (&to)[Count], const field& from, const RowOf& row_of) {
  const auto each = [&]<class Stored>(Stored) {
#pragma unroll
    for (unsigned j = 0; j < Count; ++j) {
      to[j] = __ldcs(reinterpret_cast<const Stored*>(from[row_of(j)].data));
    }
  };
  if (from.holds<Word>()) return each(Word{});
  if (sizeof(Word) > 4 && from.holds<std::uint32_t>()) return each(std::uint32_t{});
#pragma unroll
  for (unsigned j = 0; j < Count; ++j) to[j] = 0;
#pragma unroll 1
  for (std::uint32_t at = 0; at < from.bytes; ++at) {
#pragma unroll
    for (unsigned j = 0; j < Count; ++j) {
      to[j] |= Word{load_as<std::uint8_t>(from[row_of(j)].data + at)} << (8 * at);
    }
  }
}

/// As `load_column`, and makes the keys canonical.
template <class Word, unsigned Count, class RowOf>
__device__ void load_keys(Word (&to)[Count], const field& from, element_type element,
                          const RowOf& row_of) {
  load_column(to, from, row_of);
  if (!is_floating(element)) return;
#pragma unroll
  for (unsigned j = 0; j < Count; ++j) to[j] = canonical_bits(to[j], element);
}

template <class Word>
__device__ void store_answer(const lookup_batch& batch, std::size_t row, bool hit, Word value) {
  if (batch.found != nullptr) batch.found[row] = hit;
  const Word answer = hit ? value : static_cast<Word>(batch.fallback_word);
  if (batch.values.holds<Word>()) {
    __stcs(reinterpret_cast<Word*>(batch.values.data) + row, answer);
  } else if (batch.values.data != nullptr) {
    batch.values[row].set_word(0, answer);
  }
}

template <class Word>
struct word_answer {
  bool hit;
  Word value;
  bool has_room;
};

/// Whether two neighbouring lanes read their home buckets together. A request costs about the same
/// for one sector as for two, but one lane can ask for only half a sector.
template <class Layout, bool WithValues>
inline constexpr bool reads_in_pairs = WithValues && shape_of<Layout>.bytes() == 64;

/// Looks for `wanted` in a bucket. Its values are read along with its keys: by the time that the
/// keys had been compared, the line would have left the L1 cache.
template <bool WithValues, unsigned Slots, class Word>
__device__ word_answer<Word> read_bucket(const Word* bucket, Word wanted) {
  Word seen[WithValues ? 2 * Slots : Slots];
  load_words<false>(seen, bucket);
  // Until there are holes, a bucket fills from the front.
  word_answer<Word> answer{false, 0, seen[Slots - 1] == ~Word{0}};
#pragma unroll
  for (unsigned slot = 0; slot < Slots; ++slot) {
    answer.hit |= seen[slot] == wanted;
    if (WithValues && seen[slot] == wanted) answer.value = seen[WithValues ? Slots + slot : 0];
  }
  return answer;
}

/// As `read_bucket`, for a whole warp. Each lane reads its own keys and its neighbour's values.
template <class Core, class Word>
__device__ word_answer<Word> read_buckets_in_pairs(const Core& core, std::uint32_t bucket,
                                                   Word wanted) {
  constexpr unsigned slots = Core::slots;
  const bool odd = threadIdx.x % 2 != 0;
  const Word* keys = core.keys_of(bucket);
  const Word* values = core.keys_of(__shfl_xor_sync(all_lanes, bucket, 1)) + slots;
  Word of_even[slots];
  Word of_odd[slots];
  load_words<false>(of_even, odd ? values : keys);
  load_words<false>(of_odd, odd ? keys : values);
  unsigned found = slots;
#pragma unroll
  for (unsigned slot = 0; slot < slots; ++slot) {
    if ((odd ? of_odd[slot] : of_even[slot]) == wanted) found = slot;
  }
  const unsigned asked = __shfl_xor_sync(all_lanes, found, 1);
  Word value = 0;
#pragma unroll
  for (unsigned slot = 0; slot < slots; ++slot) {
    if (slot == asked) value = odd ? of_even[slot] : of_odd[slot];
  }
  return {found < slots, __shfl_xor_sync(all_lanes, value, 1),
          (odd ? of_odd[slots - 1] : of_even[slots - 1]) == Core::empty};
}

/// Looks for `wanted` in a bucket in the faster of those two ways. The whole warp calls it.
template <bool WithValues, class Layout, class Word>
__device__ word_answer<Word> read_buckets(const table_core<Layout, quiet_reader>& core,
                                          std::uint32_t bucket, Word wanted) {
  if constexpr (reads_in_pairs<Layout, WithValues>) {
    return read_buckets_in_pairs(core, bucket, wanted);
  } else {
    return read_bucket<WithValues, Layout::slots>(core.keys_of(bucket), wanted);
  }
}

/// Looks up a key of a word layout. The whole warp calls it.
template <bool WithValues, class Layout>
__device__ auto find_word(const table_core<Layout, quiet_reader>& core, typename Layout::word key) {
  const auto query = core.query_for(key);
  std::uint32_t bucket = query.home;
  auto answer = read_buckets<WithValues>(core, bucket, query.bits);
  // Where most keys are found at home, the rest are likely to lie further on, and for a few
  // buckets it is cheaper to go and look than to read the marks.
  const std::uint32_t unasked = __popc(__ballot_sync(all_lanes, answer.hit)) > 20 ? 6 : 0;
  for (std::uint32_t visited = 1; !answer.hit && visited != core.ref().probe_limit; ++visited) {
    const bool go_and_look = visited <= unasked && !answer.has_room;
    if (!go_and_look && !core.may_have_passed(bucket, answer.has_room, query)) break;
    bucket = core.next(bucket, visited, query.hash);
    answer = read_bucket<WithValues, Layout::slots>(core.keys_of(bucket), query.bits);
  }
  return answer;
}

/// A thread reads this many keys at once, to have fewer waits for them.
inline constexpr unsigned lookups_per_thread = 2;

template <class Layout, bool WithValues>
__global__ void __launch_bounds__(lookup_threads)
    lookup_kernel(const __grid_constant__ table_ref table,
                  const __grid_constant__ lookup_batch batch) {
  const table_core<Layout, quiet_reader> core{table};
  const auto row_of = [](unsigned j) {
    return (std::size_t{blockIdx.x} * lookups_per_thread + j) * lookup_threads + threadIdx.x;
  };
  typename Layout::word keys[lookups_per_thread];
  load_keys(keys, batch.keys, table.key_element,
            [&](unsigned j) { return min(row_of(j), batch.count - 1); });
  std::uint32_t hits = 0;
#pragma unroll
  for (unsigned j = 0; j < lookups_per_thread; ++j) {
    const std::size_t row = row_of(j);
    const bool wanted = row < batch.count && (batch.mask == nullptr || batch.mask[row] != 0);
    const auto answer = find_word<WithValues>(core, keys[j]);
    hits += answer.hit && wanted;
    if (row < batch.count) store_answer(batch, row, answer.hit && wanted, answer.value);
  }
  if (batch.hits != nullptr) add_block_sum(batch.hits, hits);
}

template <class Layout>
__global__ void __launch_bounds__(lookup_threads)
    lookup_rows_kernel(const __grid_constant__ table_ref table,
                       const __grid_constant__ lookup_batch batch) {
  const table_core<Layout, quiet_reader> core{table};
  cell_copier copy{batch.values.bytes, batch.values.alignment};
  std::uint32_t hits = 0;
  const auto answer = [&](std::size_t row) {
    const bool wanted = batch.mask == nullptr || batch.mask[row] != 0;
    const std::uint64_t position = wanted ? core.find(core.query_for(batch.keys[row])) : absent;
    const bool hit = is_position(position);
    hits += hit;
    if (!copy.is_wide()) return batch.answer(row, core, hit, position);
    if (batch.found != nullptr) batch.found[row] = hit;
    copy(batch.values[row], hit ? static_cast<cell>(core.value_at(position)) : batch.fallback);
  };
  for_each_in_step(batch.count, answer, [&] { copy.finish(); });
  if (batch.hits != nullptr) add_block_sum(batch.hits, hits);
}

template <class Layout>
__global__ void __launch_bounds__(lookup_threads)
    erase_kernel(table_ref table, field keys, std::size_t count, std::uint64_t* erased) {
  const table_core<Layout, racing_reader> core{table};
  std::uint32_t mine = 0;
  for_each_in_step(count, [&](std::size_t row) { mine += core.erase(core.query_for(keys[row])); });
  with_block_sum(mine, [&](std::uint32_t sum) {
    table.note_erased(sum);
    atomic_add(erased, sum);
  });
}

template <class Layout>
__global__ void __launch_bounds__(lookup_threads) copy_items_kernel(table_ref from, table_ref to) {
  const table_core<Layout, racing_reader> source{from};
  const table_core<Layout, racing_reader> target{to};
  const std::uint64_t first = target.first_to_adopt(source);
  cell_copier copy{Layout::has_rows ? to.value_bytes : 0, alignment_in(to.value_bytes)};
  const auto adopt = [&](std::uint64_t i) {
    target.adopt(source, first + i, [&](mutable_cell into, cell value) { copy(into, value); });
  };
  for_each_in_step(from.slot_count() + 1 - first, adopt, [&] { copy.finish(); });
}

}  // namespace bykey::detail::gpu
