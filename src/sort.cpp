#include <bykey/sort.hpp>

#include <bykey/runtime/any_vector.hpp>

#include "core/elementwise.hpp"
#include "core/ordered_kernels.hpp"
#include "core/search_job.hpp"
#include "core/slices.hpp"
#include "ordered_call.hpp"

namespace bykey {
namespace detail {
namespace {

void run_sort(const stream& s, const sort_job& job) {
  if (job.rows == 0) return;
  if (s.device().is_cpu()) return cpu::sort(s, job);
  if constexpr (has_cuda) gpu::sort(s, job);
}

/// Sorts by one word of the keys after the other, from the last, which counts least. The CPU first
/// tries whether the first word alone tells nearly all keys apart.
void argsort_rows(const stream& s, const column& keys, const mutable_column& indices,
                  sort_order order) {
  const field cells{keys};
  const buffer words{s, checked_bytes(keys.size, sizeof(std::uint64_t))};
  const auto sort_by_word = [&](std::uint32_t word, const index_array& so_far) {
    run_elementwise(
        s, order_word_job{
               keys.size, cells, {keys.type, order}, word, so_far, words.data<std::uint64_t>()});
    run_sort(s, {.rows = keys.size,
                 .format = key_format{element_type::uint64},
                 .keys = words.data(),
                 .sorted_keys = words.data(),
                 .value_bytes = static_cast<std::uint32_t>(indices.type.bytes()),
                 .values = so_far.data,
                 .sorted_values = indices.data});
  };
  const std::uint32_t word_count = (cells.bytes + 7) / 8;
  if (s.device().is_cpu() && word_count > 2) {
    sort_by_word(0, {});
    if (cpu::break_ties(cells, {keys.type, order}, words.data<std::uint64_t>(),
                        slice_of(indices, 0, keys.size)))
      return;
  }
  for (std::uint32_t word = word_count; word-- > 0;) {
    sort_by_word(word, word + 1 < word_count ? index_array{indices} : index_array{});
  }
}

/// `values` may have no bytes. Memory for every step is taken before the first write to either.
void sort_in_place(const stream& s, const mutable_column& keys, const mutable_column& values,
                   sort_order order) {
  const bool one_word = is_one_word(keys.type);
  const std::size_t value_bytes = values.type.bytes();
  if (one_word && (value_bytes == 0 || field{values}.holds<std::uint32_t>() ||
                   field{values}.holds<std::uint64_t>())) {
    return run_sort(s, {keys.size, key_format{keys.type.element, order}, keys.data, keys.data,
                        static_cast<std::uint32_t>(value_bytes), values.data, values.data});
  }
  const row_numbers permutation{s, keys.size};
  const buffer moved{s, std::max(one_word ? 0 : keys.bytes(), values.bytes())};
  const auto reorder = [&](const mutable_column& rows) {
    permute(s, rows, permutation.rows, moved.data());
    copy_bytes(s, rows.data, moved.data(), rows.bytes());
  };
  if (one_word) {
    sort_words(s, keys, keys.data, permutation.rows, order);
  } else {
    argsort_rows(s, keys, permutation.rows, order);
    reorder(keys);
  }
  if (value_bytes > 0) reorder(values);
}

/// Sorts `rows` rows with `sort_window(first, count)`, which is stable and changes nothing if it
/// runs out of memory. Where the whole does not fit, it is cut into k blocks, and k rounds sort
/// pairs of neighbouring blocks, the even and the odd pairs by turns. That takes k times as long.
void sort_in_windows(std::size_t rows, std::size_t first_blocks,
                     function_ref<void(std::size_t, std::size_t)> sort_window) {
  constexpr std::size_t most_blocks = 128;
  for (std::size_t blocks = first_blocks;; blocks += blocks / 2) {
    const std::size_t block = divide_up(rows, blocks);
    try {
      if (blocks == 2) return sort_window(0, rows);
      for (std::size_t round = 0; round < blocks; ++round) {
        for (std::size_t first = round % 2 * block; first + block < rows; first += 2 * block) {
          sort_window(first, std::min(2 * block, rows - first));
        }
      }
      return;
    } catch (const out_of_memory&) {
      if (blocks >= most_blocks || block < 2) throw;
    }
  }
}

void sort_within_memory(const stream& s, const mutable_column& keys, const mutable_column& values,
                        sort_order order) {
  sort_in_windows(keys.size, 2, [&](std::size_t first, std::size_t count) {
    sort_in_place(s, slice_of(keys, first, count), slice_of(values, first, count), order);
  });
}

void argsort_within_memory(const stream& s, const column& keys, const mutable_column& indices,
                           sort_order order) {
  try {
    if (!is_one_word(keys.type)) return argsort_rows(s, keys, indices, order);
    const buffer sorted_keys{s, keys.bytes()};
    sort_words(s, keys, sorted_keys.data(), indices, order);
  } catch (const out_of_memory&) {
    if (keys.size < 2) throw;
    run_elementwise(s, move_job{.rows = keys.size,
                                .from = {.step = 1},
                                .to = indices.data,
                                .part_bytes = static_cast<std::uint32_t>(indices.type.bytes())});
    sort_in_windows(keys.size, 3, [&](std::size_t first, std::size_t count) {
      const mutable_column rows = slice_of(indices, first, count);
      any_vector their_keys{s, count, keys.type};
      permute(s, keys, rows, their_keys.data());
      sort_in_place(s, their_keys.view(), rows, order);
    });
  }
}

void check_keys(const ordered_call& call, const column& keys) {
  call.numbers("keys", keys.type);
  call.stored("keys", keys);
}

void search(const char* name, const stream& s, const column& keys, const input_column& queries,
            const mutable_column& indices, sort_order order, bool after_equals) {
  const ordered_call call{name, s};
  check_keys(call, keys);
  call.typed("queries", queries, keys.type);
  call.indices("indices", indices, keys.size);
  call.holds("indices", indices, queries.size());
  call.apart("indices", indices, "keys", keys);
  call.apart("indices", indices, "queries", queries.stored());
  call.run(queries.size(), [&] {
    search_job job{field{keys},  keys.size, keys.type,      order,
                   after_equals, {},        queries.size(), mutable_index_array{indices}};
    const open_input input{s, queries, keys.type.bytes(), job.queries};
    if (s.device().is_cpu()) return cpu::search(job);
    if constexpr (has_cuda) gpu::run_elementwise(s, job);
  });
}

}  // namespace

row_numbers::row_numbers(const stream& s, std::size_t count) {
  const row_type type{count <= UINT32_MAX ? element_type::uint32 : element_type::int64};
  memory_ = buffer{s, checked_bytes(count, type.bytes())};
  rows = {memory_.data(), count, type, s.device()};
}

void sort_words(const stream& s, const column& keys, void* sorted_keys,
                const mutable_column& indices, sort_order order) {
  run_sort(s, {keys.size, key_format{keys.type.element, order}, keys.data, sorted_keys,
               static_cast<std::uint32_t>(indices.type.bytes()), nullptr, indices.data});
}

}  // namespace detail

void sort(const stream& s, const mutable_column& keys, sort_order order) {
  const detail::ordered_call call{"sort", s};
  detail::check_keys(call, keys);
  const mutable_column no_values{nullptr, 0, {element_type::opaque, 0}, s.device()};
  call.run(keys.size, [&] { detail::sort_within_memory(s, keys, no_values, order); });
}

void sort_by_key(const stream& s, const mutable_column& keys, const mutable_column& values,
                 sort_order order) {
  const detail::ordered_call call{"sort_by_key", s};
  detail::check_keys(call, keys);
  call.stored("values", values);
  call.same_size("values", values, "keys", keys);
  call.apart("values", values, "keys", keys);
  call.run(keys.size, [&] { detail::sort_within_memory(s, keys, values, order); });
}

void argsort(const stream& s, const column& keys, const mutable_column& indices, sort_order order) {
  const detail::ordered_call call{"argsort", s};
  detail::check_keys(call, keys);
  call.indices("indices", indices, keys.size > 0 ? keys.size - 1 : 0);
  call.holds("indices", indices, keys.size);
  call.apart("indices", indices, "keys", keys);
  call.run(keys.size, [&] { detail::argsort_within_memory(s, keys, indices, order); });
}

void lower_bound(const stream& s, const column& keys, const input_column& queries,
                 const mutable_column& indices, sort_order order) {
  detail::search("lower_bound", s, keys, queries, indices, order, false);
}

void upper_bound(const stream& s, const column& keys, const input_column& queries,
                 const mutable_column& indices, sort_order order) {
  detail::search("upper_bound", s, keys, queries, indices, order, true);
}

}  // namespace bykey
