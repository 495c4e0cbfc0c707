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

/// Looks up `Count` keys of a word layout, with all their home buckets in flight together, and
/// calls `answer(j, hit, value)` for each.
template <class Layout, unsigned Count, class Answer>
__device__ void find_words(const table_core<Layout, quiet_reader>& core,
                           const typename Layout::word (&keys)[Count], bool with_values,
                           const Answer& answer) {
  using word = typename Layout::word;
  typename table_core<Layout, quiet_reader>::query queries[Count];
  word seen[Count][Layout::slots];
#pragma unroll
  for (unsigned j = 0; j < Count; ++j) {
    queries[j] = core.query_for(keys[j]);
    load_words<false>(seen[j], core.keys_of(queries[j].home));
  }
  bool hits[Count];
  word values[Count];
#pragma unroll
  for (unsigned j = 0; j < Count; ++j) {
    const std::uint64_t position = core.find(queries[j], scan_words(seen[j], queries[j].bits));
    hits[j] = is_position(position);
    values[j] =
        Layout::has_value_words && with_values && hits[j] ? __ldg(core.value_word(position)) : 0;
  }
#pragma unroll
  for (unsigned j = 0; j < Count; ++j) answer(j, hits[j], values[j]);
}

template <class Layout>
inline constexpr unsigned lookups_per_thread = Layout::has_rows ? 1 : 2;

template <class Layout>
__global__ void __launch_bounds__(lookup_threads)
    lookup_kernel(const __grid_constant__ table_ref table,
                  const __grid_constant__ lookup_batch batch) {
  constexpr unsigned each = lookups_per_thread<Layout>;
  const table_core<Layout, quiet_reader> core{table};
  const std::size_t first = std::size_t{blockIdx.x} * lookup_threads * each + threadIdx.x;
  const auto wanted = [&](std::size_t row) {
    return batch.mask == nullptr || batch.mask[row] != 0;
  };
  std::uint32_t hits = 0;
  if constexpr (Layout::has_rows) {
    if (first < batch.count) {
      const std::uint64_t position =
          wanted(first) ? core.find(core.query_for(batch.keys[first])) : absent;
      hits = is_position(position);
      batch.answer(first, core, is_position(position), position);
    }
  } else {
    typename Layout::word keys[each];
    load_keys(keys, batch.keys, table.key_element,
              [&](unsigned j) { return min(first + j * lookup_threads, batch.count - 1); });
    find_words(core, keys, batch.values.data != nullptr, [&](unsigned j, bool hit, auto value) {
      const std::size_t row = first + j * lookup_threads;
      if (row >= batch.count) return;
      hit = hit && wanted(row);
      hits += hit;
      store_answer(batch, row, hit, value);
    });
  }
  if (batch.hits != nullptr) add_block_sum(batch.hits, hits);
}

template <class Layout>
__global__ void __launch_bounds__(lookup_threads)
    erase_kernel(table_ref table, field keys, std::size_t count, std::uint64_t* erased) {
  const table_core<Layout, racing_reader> core{table};
  std::uint32_t mine = 0;
  for (std::size_t row = thread_in_grid(); row < count; row += threads_in_grid()) {
    mine += core.erase(core.query_for(keys[row]));
  }
  const std::uint32_t sum = __reduce_add_sync(all_lanes, mine);
  if (threadIdx.x % warp_size != 0 || sum == 0) return;
  core.note_erased(sum);
  atomic_add(erased, sum);
}

template <class Layout>
__global__ void __launch_bounds__(lookup_threads) copy_items_kernel(table_ref from, table_ref to) {
  const table_core<Layout, racing_reader> source{from};
  const table_core<Layout, racing_reader> target{to};
  // One more slot is the side bucket's.
  for (std::size_t i = thread_in_grid(); i <= from.slot_count(); i += threads_in_grid()) {
    target.adopt(source, i);
  }
  if (thread_in_grid() == 0) to.state->size = to.state->reserved = from.state->size;
}

}  // namespace bykey::detail::gpu
